#include "app/ops/seen.h"

#include <fmt/format.h>

#include <algorithm>
#include <charconv>

#include "app/ops/request.h"
#include "base/bytes.h"

namespace recon {
namespace {

constexpr std::size_t kMarkDigits = 16;
constexpr std::uint64_t kKeyHalf = 0xffff'ffff'0000'0000;

// One half stands for the key alone, which tells a key that has changed from one that is new.
std::uint64_t mark_of(const Break& one) {
  const std::uint64_t key = hash_bytes(one.key);
  const std::string state = fmt::format("{} {} {} {} {} {}", one.first_seen, one.revision,
                                        one.held_digest, one.at_risk ? one.at_risk->text() : "",
                                        one.currency, one.proposal ? one.proposal->id : 0);
  return (key & kKeyHalf) | (hash_bytes(state, key) & ~kKeyHalf);
}

}  // namespace

std::string seen_mark(const Break& one) { return fmt::format("{:016x}", mark_of(one)); }

Seen::Seen(std::string_view marks) {
  for (; !marks.empty(); marks.remove_prefix(kMarkDigits)) {
    const char* const end = marks.data() + std::min(marks.size(), kMarkDigits);
    if (marks.size() < kMarkDigits ||
        std::from_chars(marks.data(), end, marks_.emplace_back(), 16).ptr != end) {
      throw BadRequest(
          "\"seen\" must be what a dry run, a list of breaks or an explanation gave as that; "
          "write several one after another");
    }
  }
  std::ranges::sort(marks_);
  marks_.erase(std::unique(marks_.begin(), marks_.end()), marks_.end());
}

Seen::Standing Seen::standing_of(const Break& now) const {
  const std::uint64_t mark = mark_of(now);
  if (std::ranges::binary_search(marks_, mark)) return Standing::kSame;
  const auto next = std::ranges::lower_bound(marks_, mark & kKeyHalf);
  const bool has_key = next != marks_.end() && (*next & kKeyHalf) == (mark & kKeyHalf);
  return has_key ? Standing::kChanged : Standing::kUnseen;
}

}  // namespace recon
