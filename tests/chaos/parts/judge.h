#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "cluster/broker.h"
#include "tests/chaos/parts/model.h"

namespace recon::chaos {

// A message that NATS told a producer it had stored.
struct Receipt {
  std::size_t source = 0;
  std::uint64_t sequence = 0;
  std::string body;
};

// What is left of a run once every timer has fired.
struct Evidence {
  std::array<std::vector<StoredMessage>, 2> inputs;  // by source
  std::vector<StoredMessage> outcomes;
  std::string status;  // from `recon status --json`
  std::vector<Receipt> receipts;
  Nanos remember = kRemember;  // of the rule
};

enum class Flaw : std::uint8_t {
  kLost,
  kRepeated,
  kOutOfOrder,
  kFalseBreak,
  kUnexpected,  // any other message that should not be there, or not yet, or not on that subject
  kWrongTotal,
  kBrokerLoss,  // NATS broke what the promises assume
};
inline constexpr std::array<std::string_view, 7> kFlawNames = {
    "lost",       "repeated",     "out of order",       "false breaks",
    "unexpected", "wrong totals", "inputs lost by NATS"};

struct Finding {
  Flaw flaw;
  std::string detail;
};

struct Judgement {
  std::vector<Finding> findings;
  Counts totals;                    // by the model
  Counts expected;                  // messages, by KIND.DETAIL
  std::uint64_t near_deadline = 0;  // keys whose second event came within 20 ms of the deadline

  [[nodiscard]] std::size_t count(Flaw flaw) const;
};

Judgement judge(const Evidence& evidence);

}  // namespace recon::chaos
