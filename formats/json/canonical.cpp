#include "formats/json/canonical.h"

#include <algorithm>
#include <utility>
#include <vector>

#include "base/decimal.h"
#include "base/json_text.h"
#include "formats/json/padding.h"
#include "formats/json/reader.h"
#include "formats/json/view.h"

namespace recon {
namespace {

// Each level reads its text again, so what lies deeper stays as written.
constexpr int kMaxCanonicalDepth = 32;

void append_canonical(std::string& out, JsonView value, int depth) {
  const bool is_object = value.kind() == Captured::Kind::kObject;
  if (value.kind() == Captured::Kind::kText) return append_json_string(out, composed(value.text()));
  if (depth == kMaxCanonicalDepth || (!is_object && value.kind() != Captured::Kind::kArray)) {
    const auto number = Decimal::parse(value.json());
    out += number ? number->reduced().text() : std::string(value.json());
    return;
  }
  using Member = std::pair<std::string, JsonView>;
  std::vector<Member> members;
  value.all_of([&members](const std::string& name, JsonView member) {
    members.emplace_back(composed(name), member);
    return true;
  });
  if (is_object) std::ranges::stable_sort(members, {}, &Member::first);
  out += is_object ? '{' : '[';
  for (const Member& member : members) {
    if (&member != &members.front()) out += ',';
    if (is_object) {
      append_json_string(out, member.first);
      out += ':';
    }
    append_canonical(out, member.second, depth + 1);
  }
  out += is_object ? '}' : ']';
}

}  // namespace

std::optional<std::string> canonical_json(std::string_view text) {
  if (!text.starts_with('{') && !text.starts_with('[')) return std::nullopt;
  static const PathTrie no_paths;
  Captures captures;
  captures.reset(no_paths.size());
  std::string padded(text);
  std::string problem;
  if (!read_json(pad(padded), no_paths, captures, problem)) return std::nullopt;
  std::string canonical;
  append_canonical(canonical, JsonView(text), 0);
  return canonical;
}

}  // namespace recon
