#include "formats/extract/path.h"

#include <fmt/format.h>

#include <algorithm>
#include <charconv>
#include <optional>

#include "base/error.h"
#include "formats/extract/copied.h"

namespace recon {
namespace {

constexpr std::size_t kMaxSteps = 64;

std::optional<std::size_t> whole_number(std::string_view text) {
  std::size_t number = 0;
  const char* const end = text.data() + text.size();
  const auto [stop, error] = std::from_chars(text.data(), end, number);
  if (error != std::errc() || stop != end) return std::nullopt;
  return number;
}

// Takes "[0]" or "[*]" off the front.
std::optional<PathStep> take_subscript(std::string_view& rest) {
  const std::size_t close = rest.find(']');
  if (close == std::string_view::npos) return std::nullopt;
  const std::string_view inside = rest.substr(1, close - 1);
  rest.remove_prefix(close + 1);
  if (inside == "*") return PathStep{.kind = PathStep::Kind::kEach};
  const auto index = whole_number(inside);
  if (!index) return std::nullopt;
  return PathStep{.kind = PathStep::Kind::kIndex, .index = *index};
}

std::optional<PathStep> take_member(std::string_view& rest, bool is_first) {
  if (!is_first) {
    if (rest.front() != '.') return std::nullopt;
    rest.remove_prefix(1);
  }
  const std::string_view name = rest.substr(0, rest.find_first_of(".["));
  if (name.empty()) return std::nullopt;
  rest.remove_prefix(name.size());
  return PathStep{.name = std::string(name)};
}

std::vector<PathStep> steps_of(std::string_view text) {
  std::vector<PathStep> steps;
  for (std::string_view rest = text; !rest.empty();) {
    auto step = rest.front() == '[' ? take_subscript(rest) : take_member(rest, steps.empty());
    if (!step) return {PathStep{.name = std::string(text)}};
    steps.push_back(std::move(*step));
  }
  if (steps.size() > kMaxSteps) throw Error(fmt::format("a path has at most {} steps", kMaxSteps));
  return steps;
}

// What follows "WORD.", or nothing after a bare WORD.
std::optional<std::string_view> after(std::string_view text, std::string_view word) {
  if (!text.starts_with(word)) return std::nullopt;
  text.remove_prefix(word.size());
  if (text.empty()) return text;
  if (text.front() != '.') return std::nullopt;
  return text.substr(1);
}

Path header_path(std::string_view name) {
  if (name.empty()) throw Error("$header needs a header's name, as in $header.Trace-Id");
  Path path{.kind = Path::Kind::kHeader, .name = std::string(name)};
  for (char& c : path.name) {
    if (c >= 'A' && c <= 'Z') c = static_cast<char>(c - 'A' + 'a');
  }
  return path;
}

Path subject_path(std::string_view text, std::string_view position) {
  if (text == "$subject") return {.kind = Path::Kind::kSubject};
  const auto token = whole_number(position);
  if (!token || *token == 0) {
    throw Error(fmt::format("'{}' needs a token's position from 1, as in $subject.2", text));
  }
  return {.kind = Path::Kind::kSubject, .token = *token};
}

// Of "$message.a.b" or "$message[0].a".
std::optional<Path> message_path(std::string_view text) {
  std::optional<std::string_view> rest = after(text, kMessageWord);
  if (!rest && text.starts_with("$message[")) rest = text.substr(kMessageWord.size());
  if (!rest) return std::nullopt;
  if (rest->empty()) throw Error("$message needs a path, as in $message.batch_id");
  return Path{.name = std::string(text), .steps = steps_of(*rest), .is_in_message = true};
}

}  // namespace

bool Path::has_wildcard() const {
  return std::any_of(steps.begin(), steps.end(),
                     [](const PathStep& step) { return step.kind == PathStep::Kind::kEach; });
}

std::string with_key_as_member(const std::string& text) {
  return after(text, "$key") ? "$." + text : text;
}

Path parse_path(std::string_view text) {
  if (text.empty()) throw Error("a path is empty; name a member or a column, as in order.id");
  if (const auto name = after(text, "$header")) return header_path(*name);
  if (const auto rest = after(text, "$key")) {
    return {.kind = Path::Kind::kHeader, .name = std::string(kKeyHeader), .steps = steps_of(*rest)};
  }
  if (const auto position = after(text, "$subject")) return subject_path(text, *position);
  if (auto path = message_path(text)) return std::move(*path);
  if (text.starts_with("$.$key")) text.remove_prefix(2);  // as with_key_as_member has written it
  return {.name = std::string(text), .steps = steps_of(text)};
}

}  // namespace recon
