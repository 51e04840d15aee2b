#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>

#include "engine/casework.h"

namespace recon {

using Roles = std::uint32_t;
namespace role {
inline constexpr Roles kRead = 1;
inline constexpr Roles kAct = 2;
inline constexpr Roles kApprove = 4;
inline constexpr Roles kAdminister = 8;
inline constexpr Roles kIngest = 16;
inline constexpr Roles kAll = 31;
}  // namespace role

// By their bits.
inline constexpr std::array<std::string_view, 5> kRoleNames = {"read", "act", "approve",
                                                               "administer", "ingest"};
inline constexpr std::string_view kEveryReconciliation = "*";

struct Caller {
  std::optional<Author> person;                     // empty for a shared token, and for none
  std::map<std::string, Roles, std::less<>> roles;  // by reconciliation

  // Every role but that of a producer includes reading.
  void grant(std::string_view reconciliation, Roles more) {
    roles[std::string(reconciliation)] |= more | ((more & ~role::kIngest) != 0 ? role::kRead : 0);
  }
  // With no name, those in any.
  [[nodiscard]] Roles roles_in(std::string_view name) const {
    Roles held = 0;
    for (const auto& [where, own] : roles) {
      if (name.empty() || where == name || where == kEveryReconciliation) held |= own;
    }
    return held;
  }
};

}  // namespace recon
