#include "formats/extract/naming.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/text.h"
#include "engine/scope.h"
#include "formats/extract/message_headers.h"

namespace recon {

std::string_view Occurrences::identify(const Extraction& record) {
  const std::optional<std::uint64_t>& fingerprint = record.event.fingerprint;
  identity_.clear();
  if (!fingerprint) return identity_;
  fmt::format_to(std::back_inserter(identity_), "{:016x}", *fingerprint);
  if (const std::uint32_t count = ++counts_[*fingerprint]; count > 1) {
    fmt::format_to(std::back_inserter(identity_), "-{}", count);
  }
  return identity_;
}

std::string identity_in_message(std::string_view headers, Origin origin, Nanos stored) {
  std::string_view list = header_value(headers, kIdentityHeader).value_or("");
  for (std::uint32_t before = 1; before < origin.record && !list.empty(); ++before) {
    list.remove_prefix(std::min(list.find(','), list.size() - 1) + 1);
  }
  const std::string_view given = list.substr(0, list.find(','));
  if (!given.empty() && given.find_first_not_of("0123456789abcdef-") == std::string_view::npos) {
    return std::string(given);
  }
  // A stream that is made anew counts from 1 again.
  const std::string place =
      fmt::format("{} {} {} {}", origin.place, origin.position, origin.record, stored);
  return fmt::format("{:016x}", hash_bytes(place));
}

KeyNamer::KeyNamer(const Rule& rule, const Source& source) : rule_(rule), source_(source) {
  for (const std::string& field : rule.scope) {
    const auto compared = std::ranges::find(rule.comparisons, field, &Comparison::field);
    scope_.push_back({index_of(source.fields, field).value_or(0),
                      compared != rule.comparisons.end() && compared->ignore_case});
  }
}

void KeyNamer::name(Extraction& record, std::string_view identity) const {
  Event& event = record.event;
  const auto reject = [&record](std::string reason) {
    record.kind = RecordKind::kRejected;
    record.reason = std::move(reason);
  };
  const bool is_keyless = event.key.empty();
  const std::size_t colon = source_.is_paired ? event.key.find(':') : std::string_view::npos;
  if (colon != std::string_view::npos && index_of(rule_.sources, event.key.substr(0, colon))) {
    return reject(
        fmt::format("the key begins like the name of a record without one; rename source '{}'",
                    event.key.substr(0, colon)));
  }
  std::string& key = record.captures.new_text() = event.key;
  if (is_keyless) key.append(source_.name).append(":").append(event.id.value_or(identity));
  if (!event.id && (is_keyless ? source_.expect != Expect::kOne : source_.overlaps)) {
    event.id = record.captures.new_text() = identity;
  }
  // The key already says which record it is.
  if (is_keyless || source_.expect != Expect::kOne) event.fingerprint.reset();

  std::vector<std::string> values;
  for (const auto [place, ignores_case] : scope_) {
    const std::string_view value = trim(event.values[place].value_or(""));
    if (value.empty())
      return reject(fmt::format("no scope: field '{}' is empty", source_.fields[place].name));
    values.push_back(ignores_case ? fold_case(value) : std::string(value));
  }
  if (!values.empty()) append_scope(key, values);
  if (key.size() > kMaxKeyBytes) {
    return reject(fmt::format("key too long: with its source or scope it has more than {} bytes",
                              kMaxKeyBytes));
  }
  event.key = key;
}

}  // namespace recon
