#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "engine/rule.h"

// Under a rule with a `scope`, a key is held with the values of that, as in: INV-1 in ["acme"].
// This is part of the stored format.
namespace recon {

inline constexpr std::string_view kScopeMark = " in [";

struct KeyName {
  std::string_view name;
  std::string_view scope;  // all that follows the name; empty under a rule without one

  // A JSON array of strings.
  [[nodiscard]] std::string_view scope_values() const {
    return scope.substr(scope.empty() ? 0 : kScopeMark.size() - 1);
  }
};

inline KeyName split_key(const Rule& rule, std::string_view key) {
  const std::size_t mark = rule.scope.empty() ? std::string_view::npos : key.rfind(kScopeMark);
  if (mark == std::string_view::npos) return {key, {}};
  return {key.substr(0, mark), key.substr(mark)};
}

void append_scope(std::string& key, std::span<const std::string> values);

std::uint32_t shard_of_scope(std::string_view scope, std::uint32_t shards);

// Stands in a question for the keys of this name that a shard holds.
std::string key_in_any_scope(std::string_view name, std::uint32_t shard);
// Empty for the scope of any other key.
std::optional<std::uint32_t> shard_asked_by(std::string_view scope);

}  // namespace recon
