#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <string_view>

namespace recon {

enum class Status : std::uint8_t {
  kWaiting,
  kMatched,
  kMismatched,
  kMissing,
  kConflict,
  kResolved,
  kWithdrawn  // only of an outcome: a rebuilt rule does not have the key
};
// Those that a key can have.
inline constexpr std::array<std::string_view, 6> kStatusNames = {
    "waiting", "matched", "mismatched", "missing", "conflict", "resolved"};
inline constexpr std::array<std::string_view, 7> kAllStatusNames = {
    "waiting", "matched", "mismatched", "missing", "conflict", "resolved", "withdrawn"};

constexpr std::string_view name_of(Status status) {
  return kAllStatusNames[static_cast<std::size_t>(status)];
}
constexpr bool is_settled(Status status) {
  return status == Status::kMatched || status >= Status::kResolved;
}
constexpr bool is_break(Status status) { return status != Status::kWaiting && !is_settled(status); }

enum class EventResult : std::uint8_t { kAccepted, kDuplicate, kFiltered, kRejected };
inline constexpr std::array<std::string_view, 4> kEventResultNames = {"accepted", "duplicate",
                                                                      "filtered", "rejected"};

}  // namespace recon
