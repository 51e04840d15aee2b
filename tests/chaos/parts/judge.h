#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "runtime/broker.h"
#include "tests/chaos/parts/model.h"

namespace recon::chaos {

// A message that NATS told a producer it had stored.
struct Receipt {
  std::size_t source = 0;
  std::uint64_t sequence = 0;
  std::string body;
  Nanos heard = 0;  // by the clock that the servers share
};

// How a frame of the log names itself and the one before it.
struct FrameLink {
  std::uint64_t id = 0;
  std::uint64_t parent = 0;
};

// What is left of a run once every timer has fired.
struct Evidence {
  std::array<std::vector<StoredMessage>, 2> inputs;  // by source
  std::vector<StoredMessage> outcomes;
  std::string status;  // from `recon status --json`
  std::vector<Receipt> receipts;
  std::vector<std::vector<FrameLink>> logs;              // by partition
  std::array<std::map<std::uint64_t, Nanos>, 2> logged;  // the events' times there, by sequence
  Nanos remember = kRemember;                            // of the rule
  std::optional<test::Receivables> receivables;          // the workload of a rule with passes
};

enum class Flaw : std::uint8_t {
  kLost,
  kRepeated,
  kOutOfOrder,
  kFalseBreak,
  kDelayed,     // an event counted as later than its acknowledgement
  kUnexpected,  // any other message that should not be there, or not yet, or not on that subject
  kWrongLink,   // anything that LinkCheck finds
  kWrongTotal,
  kBrokenChain,
  kForkedLog,   // two routers both appended, whether or not an outcome came to harm
  kBrokerLoss,  // NATS broke what the promises assume
};
inline constexpr std::array<std::string_view, 11> kFlawNames = {
    "lost",           "repeated",         "out of order",       "false breaks",
    "delayed events", "unexpected",       "wrong links",        "wrong totals",
    "broken chains",  "forks in the log", "inputs lost by NATS"};

struct Finding {
  Flaw flaw;
  std::string detail;
};

struct Judgement {
  std::vector<Finding> findings;
  Counts totals;                       // by the model
  Counts expected;                     // messages by KIND.DETAIL, or else affairs by kind
  std::uint64_t near_deadline = 0;     // keys whose second event came within 20 ms of the deadline
  std::uint64_t slowly_committed = 0;  // events that counted as later than their stamps
  std::uint64_t overtaken = 0;         // keys with an event that was judged after a later one

  [[nodiscard]] std::size_t count(Flaw flaw) const;
};

Judgement judge(const Evidence& evidence);

}  // namespace recon::chaos
