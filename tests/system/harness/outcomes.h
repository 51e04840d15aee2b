#pragma once

#include <cstddef>
#include <cstdint>
#include <nlohmann/json.hpp>
#include <string>
#include <string_view>
#include <vector>

#include "tests/system/harness/client.h"

namespace recon::test {

// One body in an outcome stream, or one member of a batch.
struct Published {
  std::string kind;    // break, settled, action, rejected or notice
  std::string detail;  // the status, action, source or kind of notice
  std::uint32_t shard = 0;
  std::uint64_t sequence = 0;  // of its message
  Nanos stored = 0;
  bool batched = false;  // its message is a JSON array
  nlohmann::json body;

  [[nodiscard]] std::string key() const;       // a compound one as JSON; empty if it has none
  [[nodiscard]] std::uint64_t number() const;  // the end of its id
  [[nodiscard]] Nanos time(const std::string& member) const;
};

// Follows a reconciliation's outcome stream, and keeps all that it has seen.
class Outcomes {
 public:
  Outcomes(Client& client, const std::string& reconciliation);

  // Reads what is new, and returns all so far in the stream's order. A later call may move it.
  const std::vector<Published>& read();
  // Reads until there are at least this many. Throws if they do not come.
  const std::vector<Published>& wait_for(std::size_t count);

  // The rest do not read.
  [[nodiscard]] const std::vector<Published>& all() const { return all_; }
  [[nodiscard]] std::vector<Published> of_key(std::string_view key) const;
  [[nodiscard]] std::vector<Published> of_kind(std::string_view kind) const;
  // "KEY DETAIL" for each, or "KIND DETAIL" without a key; sorted by key, then in order.
  [[nodiscard]] std::vector<std::string> summary() const;
  // Each place where a shard's numbers do not go 1, 2, 3: something is lost, repeated or reordered.
  [[nodiscard]] std::vector<std::string> numbering_faults() const;

 private:
  Client& client_;
  std::string stream_;
  std::vector<Published> all_;
};

// One reconciliation's member of `recon status --json`; an empty object if there is none.
nlohmann::json status_of(const std::string& nats_urls, const std::string& reconciliation);

}  // namespace recon::test
