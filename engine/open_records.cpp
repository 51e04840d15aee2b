#include "engine/open_records.h"

#include <absl/strings/ascii.h>

#include <algorithm>
#include <tuple>

#include "engine/engine_impl.h"

namespace recon {
namespace {

bool holds_in_any_case(std::string_view whole, std::string_view part) {
  const auto is_alike = [](unsigned char left, unsigned char right) {
    return absl::ascii_tolower(left) == absl::ascii_tolower(right);
  };
  return !part.empty() &&
         std::search(whole.begin(), whole.end(), part.begin(), part.end(), is_alike) != whole.end();
}

bool shows_text(std::string_view key, const SourceState& source, std::string_view text) {
  if (text.empty() || holds_in_any_case(key, text)) return true;
  return std::ranges::any_of(source.held().values, [text](const Value& value) {
    return holds_in_any_case(value.text(), text);
  });
}

}  // namespace

void OpenRecords::Side::keep_first(std::size_t limit) {
  std::ranges::sort(first, {}, [](const OpenRecord& record) {
    return std::tuple(!record.has_suggestions, record.first_seen, std::string_view(record.key));
  });
  first.resize(std::min(first.size(), limit));
}

OpenRecords Engine::open_records(const OpenQuery& query) {
  const std::size_t limit = std::min(query.limit, kMaxOpenRecords);
  KeyStore& keys = impl_->keys_;
  OpenRecords found;
  for (const auto& [name, scope] : impl_->pool_.scopes()) {
    if (!query.scope.empty() && name != query.scope) continue;
    for (const std::uint32_t slot : scope.slots) {
      if (is_settled(keys.head(slot).status)) continue;
      const KeyState& key = keys.open(slot);
      const std::size_t source = key.has_reported(0) ? 0 : 1;
      if (key.is_linked() || !shows_text(keys.key(slot), key.sources[source], query.text)) continue;
      OpenRecords::Side& side = found.by_source[source];
      ++side.count;
      side.first.push_back(
          {std::string(keys.key(slot)), key.head.first_seen, !key.tie->suggestions.empty()});
      if (side.first.size() > 4 * limit) side.keep_first(limit);
    }
  }
  for (OpenRecords::Side& side : found.by_source) side.keep_first(limit);
  return found;
}

}  // namespace recon
