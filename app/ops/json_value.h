#pragma once

#include <nlohmann/json_fwd.hpp>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "engine/rule.h"

// JSON as the commands and routes take it in and give it out.
namespace recon {

// In linear time. A number with a fraction becomes the text that was written, so that none is
// rounded. Throws BadRequest, with `what` as the text's name, also if it is nested too deeply for
// code that recurses.
nlohmann::json parse_exactly(std::string_view text, std::string_view what);

// On one line, with whatever is not UTF-8 replaced.
std::string dumped(const nlohmann::ordered_json& json);
// The same, but a string has no quotes.
std::string text_of(const nlohmann::ordered_json& json);

nlohmann::ordered_json text_or_null(const std::string& text);
nlohmann::ordered_json time_json(std::optional<Nanos> time);

// An object with a member for each name, from the `first` on.
template <typename Counts, typename Json = nlohmann::ordered_json>
Json counts_json(std::span<const std::string_view> names, const Counts& counts,
                 std::size_t first = 0) {
  Json json;
  for (std::size_t i = first; i < names.size(); ++i) json[std::string(names[i])] = counts[i];
  return json;
}

// As outcomes show a key: a string, or for a compound one an array.
nlohmann::ordered_json key_json(const Rule& rule, const std::string& key);
// The same for a key that has been parted from its scope.
nlohmann::ordered_json name_json(const Rule& rule, const std::string& name);
// An object with the key's "scope" if it has one, followed by the members of `rest`.
nlohmann::ordered_json with_scope(const Rule& rule, const std::string& key,
                                  const nlohmann::ordered_json& rest);
// The same, with "key" before them.
nlohmann::ordered_json with_key(const Rule& rule, const std::string& key,
                                const nlohmann::ordered_json& rest);

}  // namespace recon
