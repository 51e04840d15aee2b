#include "match/key_kinds.h"

#include <absl/strings/ascii.h>
#include <fmt/format.h>

#include <algorithm>
#include <limits>
#include <optional>
#include <set>

#include "base/error.h"
#include "formats/notation/values.h"
#include "match/file_events.h"

namespace recon {
namespace {

constexpr std::uint64_t kTellingKeys = 1000;

// "n.n.Y" for 14.03.2025, and "n-a-Y" for 14-Mar-2025.
std::string pattern_of(std::string_view time) {
  std::string pattern;
  while (!time.empty()) {
    const auto run = [time](bool (*is_alike)(unsigned char)) {
      return static_cast<std::size_t>(std::ranges::find_if_not(time, is_alike) - time.begin());
    };
    const std::size_t digits = run(absl::ascii_isdigit);
    const std::size_t letters = run(absl::ascii_isalpha);
    if (digits > 0) {
      pattern += digits == 4 ? 'Y' : 'n';
    } else {
      pattern += letters > 0 ? 'a' : time.front();
    }
    time.remove_prefix(std::max<std::size_t>(digits + letters, 1));
  }
  return pattern;
}

// How one source writes a part of its keys.
struct PartStyle {
  bool has_value = false;
  bool has_codes = false;
  bool has_numbers = false;
  bool has_odd_numbers = false;  // such as 1,910.00
  std::array<bool, 2> proofs{};  // by Way
  std::set<std::string> time_patterns;
  bool has_time_of_day = false;

  // `settings` tells a time from one that is written alike and read otherwise.
  void take(const std::string& text, const TimeReader& times, const std::string& settings) {
    has_value |= !text.empty();
    if (has_codes || std::ranges::none_of(text, absl::ascii_isdigit)) return;
    const Readings number = read_number(text);
    if ((!number.is_read() || times.claims_number(text)) && times.read(text).is_read()) {
      time_patterns.insert(pattern_of(text) + settings);
      has_time_of_day |= text.find(':') != std::string::npos || number.is_read();
    } else if (!number.is_read() || is_code(text)) {
      has_codes = true;
    } else {
      has_numbers = true;
      has_odd_numbers |= !Decimal::parse(text);
      proofs[0] |= number.ways[1].empty();
      proofs[1] |= number.ways[0].empty();
    }
  }

  [[nodiscard]] bool differs_from(const PartStyle& other) const {
    if (has_numbers && other.has_numbers) {
      return has_odd_numbers != other.has_odd_numbers || (proofs[0] && other.proofs[1]);
    }
    const auto is_shared = [&other](const auto& each) {
      return other.time_patterns.contains(each);
    };
    return !time_patterns.empty() && !other.time_patterns.empty() &&
           std::ranges::none_of(time_patterns, is_shared);
  }
};

// By part and then by source, from the first `keys` of each file.
std::vector<std::vector<PartStyle>> styles_of_keys(const MatchJob& job, std::uint64_t keys) {
  const std::vector<Source>& sources = job.rule->sources;
  std::vector styles(sources.front().key.size(), std::vector<PartStyle>(sources.size()));
  for (const OpenFile& each : job.files) {
    const Source& source = sources[each.source];
    const NotationSettings& settings = *source.notation;
    const TimeReader times(settings.time_format, settings.timezone, settings.year);
    const std::string settings_text = settings.time_format + settings.timezone;
    std::uint64_t count = 0;
    visit_events(*each.file, [&](const Extraction& event, const RawRecord& /*record*/) {
      const std::vector<std::string> parts = parts_of_key(source, event.event.key);
      bool is_told = ++count >= keys;
      for (std::size_t part = 0; part < parts.size(); ++part) {
        PartStyle& style = styles[part][each.source];
        if (count <= keys || !style.has_value) style.take(parts[part], times, settings_text);
        is_told &= style.has_value;
      }
      return !is_told;
    });
  }
  return styles;
}

KeyKind kind_by_style(const std::vector<PartStyle>& styles) {
  const auto any = [&styles](const auto& holds) { return std::ranges::any_of(styles, holds); };
  const bool has_times = any([](const PartStyle& each) { return !each.time_patterns.empty(); });
  const bool differ = any([&](const PartStyle& one) {
    return any([&](const PartStyle& other) { return &one != &other && one.differs_from(other); });
  });
  if (!differ || any(&PartStyle::has_codes) || has_times == any(&PartStyle::has_numbers)) {
    return KeyKind::kText;
  }
  if (!has_times) return KeyKind::kNumber;
  return any(&PartStyle::has_time_of_day) ? KeyKind::kTime : KeyKind::kDate;
}

std::vector<std::optional<KeyKind>> given_kinds(const std::vector<ColumnNames>& keys,
                                                const std::vector<std::string>& given) {
  std::vector<std::optional<KeyKind>> kinds(keys.size());
  for (const std::string& option : given) {
    const std::size_t equals = option.rfind('=');
    const std::string column = option.substr(0, equals);
    const auto reading =
        std::ranges::find(kKeyReadings, option.substr(equals + 1), &KeyReading::name);
    const auto part = std::ranges::find_if(
        keys, [&column](const ColumnNames& names) { return is_called(names, column); });
    if (equals == std::string::npos || reading == kKeyReadings.end() || part == keys.end()) {
      throw Error(fmt::format(
          "--key-as is '{}'; give a column of the key and number, date, time, upper or text, as in "
          "'{}=number'",
          option, keys.front().front()));
    }
    kinds[static_cast<std::size_t>(part - keys.begin())] =
        static_cast<KeyKind>(reading - kKeyReadings.begin());
  }
  return kinds;
}

}  // namespace

std::vector<KeyKind> choose_key_kinds(const std::vector<ColumnNames>& keys,
                                      const std::vector<std::string>& given, MatchJob& job) {
  const std::vector<std::optional<KeyKind>> chosen = given_kinds(keys, given);
  const std::vector<std::vector<PartStyle>> styles = styles_of_keys(job, kTellingKeys);
  std::vector<std::vector<PartStyle>> of_all_keys;
  const auto has_value = [](const std::vector<PartStyle>& part) {
    return std::ranges::any_of(part, &PartStyle::has_value);
  };
  const bool has_header = std::ranges::any_of(
      job.files, [](const OpenFile& each) { return each.file->kind() == FileKind::kCsv; });
  std::vector<KeyKind> kinds;
  for (std::size_t part = 0; part < keys.size(); ++part) {
    const std::string& name = keys[part].front();
    // A part may be empty, so a misspelt one would otherwise agree everywhere.
    if (!has_header && !has_value(styles[part]) && std::ranges::any_of(styles, has_value)) {
      throw Error(fmt::format("no record has a value for '{}'; check the name after --key", name));
    }
    kinds.push_back(chosen[part].value_or(kind_by_style(styles[part])));
    if (chosen[part] || kinds.back() == KeyKind::kText) continue;
    // A later 007 would lose its zeros, and a later time its hour.
    if (of_all_keys.empty()) {
      of_all_keys = styles_of_keys(job, std::numeric_limits<std::uint64_t>::max());
    }
    kinds.back() = kind_by_style(of_all_keys[part]);
    if (kinds.back() == KeyKind::kText) continue;
    job.notes.push_back(
        fmt::format("the key's '{}' was read as a {}, since the files write it differently", name,
                    reading_of(kinds.back()).name));
  }
  return kinds;
}

}  // namespace recon
