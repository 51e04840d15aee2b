#include "engine/scope.h"

#include <absl/strings/str_replace.h>
#include <fmt/format.h>

#include "base/json_text.h"
#include "base/text.h"
#include "engine/record.h"

namespace recon {

void append_scope(std::string& key, std::span<const std::string> values) {
  std::string list;
  for (const std::string& value : values) {
    if (!list.empty()) list += ',';
    append_json_string(list, value);
  }
  absl::StrReplaceAll({{"[", R"(\u005b)"}}, &list);  // so that no value holds the mark
  key.append(kScopeMark).append(list).append("]");
}

std::uint32_t shard_of_scope(std::string_view scope, std::uint32_t shards) {
  const std::optional<std::uint32_t> asked = shard_asked_by(scope);
  return asked ? *asked % shards : shard_of_key(scope, shards);
}

std::string key_in_any_scope(std::string_view name, std::uint32_t shard) {
  return fmt::format("{}{}{}]", name, kScopeMark, shard);
}

std::optional<std::uint32_t> shard_asked_by(std::string_view scope) {
  if (scope.empty() || scope.substr(kScopeMark.size()).starts_with('"')) return std::nullopt;
  return static_cast<std::uint32_t>(leading_number(scope.substr(kScopeMark.size())));
}

}  // namespace recon
