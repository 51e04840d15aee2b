#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "base/time.h"
#include "tests/support/receivables.h"

// The main reconciliation of a chaos run, which the nodes, the traffic and the model share.
namespace recon::chaos {

inline constexpr const char* kName = "chaos";
// Near the default. A shard awaits each of its appends, so fewer could not publish a high rate.
inline constexpr std::uint32_t kShards = 36;
inline constexpr Nanos kWithin = 2 * kSecond;
inline constexpr Nanos kExpire = 4 * kSecond;
inline constexpr Nanos kRemember = 3 * kSecond;

struct SourceTerms {
  const char* name;
  const char* stream;
  const char* subject;
};
// An order is `expect: one`. A payment is `expect: latest`, and counts only as a capture.
inline constexpr std::size_t kOrders = 0;
inline constexpr std::size_t kPayments = 1;
inline constexpr std::array<SourceTerms, 2> kSources = {
    {{"orders", "ORDERS", "orders.created"}, {"payments", "PAYMENTS", "payments.changed"}}};

struct ActionTerms {
  const char* name;
  Nanos after;
};
inline constexpr std::array<ActionTerms, 2> kActions = {
    {{"nudge", kSecond}, {"page", 3 * kSecond}}};

// What differs from run to run.
struct Variant {
  std::uint32_t partitions = 1;  // divides kShards
  std::string memory;            // for the nodes' --memory; empty leaves their default
  // With this the records have no keys, and passes link them. It needs one partition.
  std::optional<test::Receivables> receivables = {};
  bool has_tables = false;  // beside this reconciliation

  // Keys must live long enough to fill the memory.
  [[nodiscard]] Nanos remember() const { return memory.empty() ? kRemember : kMinute; }
  // `partition` may also be a wildcard or a placeholder.
  [[nodiscard]] std::string subject(std::size_t source, std::string_view partition) const;
};

std::string rule_file(const Variant& variant);

}  // namespace recon::chaos
