#pragma once

#include <cstdint>
#include <map>
#include <optional>

#include "actors/connector/connector.h"
#include "proto/log.pb.h"
#include "runtime/supervised.h"

namespace recon {

// A router's connectors, which last through its fresh starts.
class Connectors {
 public:
  struct One {
    ConnectorStatus status;
    Signal changed;  // raised at a new mark
    std::optional<Supervised<ConnectorAddress, ConnectorStatus>> actor;
  };

  // Runs those of the rule that is in effect in the log, and no others.
  void follow(Context& context, const ConnectorSettings& settings, const pb::Frame& frame);
  // Runs none, since the generation before does. Its log stands in for their marks.
  void borrow(const Rule& rule, const pb::Frame& before, Nanos clock);
  // Null for a source that is in NATS.
  [[nodiscard]] One* of(std::uint32_t source);
  [[nodiscard]] bool have_problem() const;

 private:
  std::string definition_;
  std::map<std::uint32_t, One> by_source_;
};

}  // namespace recon
