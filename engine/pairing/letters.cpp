#include "engine/pairing/letters.h"

#include <absl/strings/ascii.h>

#include <array>
#include <utility>

#include "base/text.h"

namespace recon::pairing {
namespace {

// The bytes of the space or punctuation that the text begins with, or 0. Unicode's own tables
// change from release to release, which links must not.
std::size_t size_of_punctuation(std::string_view text) {
  if (absl::ascii_isascii(text.front())) return absl::ascii_isalnum(text.front()) ? 0 : 1;
  if (text.starts_with('\xC2')) return 2;  // U+0080 to U+00BF
  for (const std::string_view block : {"\xE2\x80", "\xE2\x81", "\xE3\x80"}) {
    if (text.starts_with(block)) return 3;  // U+2000 to U+207F, and U+3000 to U+303F
  }
  return 0;
}

}  // namespace

void Letters::read(std::string_view written) {
  std::string folded;
  if (may_compose(written)) written = folded = fold_case(written);
  text.clear();
  is_boundary.clear();
  is_point.clear();
  bool follows_point = false;
  for (bool is_new_word = true; !written.empty();) {
    if (const std::size_t size = size_of_punctuation(written); size > 0) {
      follows_point = !is_new_word && (written.front() == '.' || written.front() == ',');
      written.remove_prefix(std::min(size, written.size()));
      is_new_word = true;
      continue;
    }
    text += absl::ascii_tolower(written.front());
    is_boundary.push_back(std::exchange(is_new_word, false));
    is_point.push_back(std::exchange(follows_point, false));
    written.remove_prefix(1);
  }
  is_boundary.push_back(true);
  is_point.push_back(false);
}

bool Letters::has_decimals_at(std::size_t at) const {
  constexpr std::size_t kDigitsOfListed = 3;
  if (!is_point[at]) return false;
  if (at < kDigitsOfListed || at + kDigitsOfListed > text.size()) return true;
  for (std::size_t each = at - kDigitsOfListed; each < at + kDigitsOfListed; ++each) {
    const bool may_begin = each == at || each == at - kDigitsOfListed;
    if (!absl::ascii_isdigit(text[each]) || (is_boundary[each] && !may_begin)) return true;
  }
  return false;
}

}  // namespace recon::pairing
