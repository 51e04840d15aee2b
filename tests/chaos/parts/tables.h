#pragma once

#include <cstdint>
#include <string>
#include <thread>
#include <vector>

#include "runtime/broker.h"
#include "tests/support/postgres_server.h"

namespace recon::chaos {

// Two tables that a second reconciliation follows through the same faults. A key's rows are
// committed together, so it must have exactly one outcome, whatever the timing.
class Tables {
 public:
  static constexpr const char* kName = "tables";

  Tables();  // writes from a thread of its own, until it is stopped

  test::PostgresServer& server() { return server_; }
  // An entry of `reconciliations`.
  [[nodiscard]] std::string rule() const;
  void stop() { writer_ = {}; }
  [[nodiscard]] std::uint64_t keys() const;

  // What is wrong with the outcomes of keys 1 to `keys`.
  static std::vector<std::string> judge(const std::vector<StoredMessage>& outcomes,
                                        std::uint64_t keys);

 private:
  test::PostgresServer server_;
  std::jthread writer_;
};

}  // namespace recon::chaos
