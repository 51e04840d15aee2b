#include "match/near_keys.h"

#include <absl/container/btree_set.h>
#include <absl/container/flat_hash_map.h>
#include <absl/strings/ascii.h>
#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <numeric>
#include <optional>
#include <set>

#include "base/terminal.h"
#include "base/text.h"
#include "formats/notation/values.h"
#include "formats/rules/yaml_tree.h"
#include "match/file_events.h"
#include "match/key_kinds.h"

namespace recon {
namespace {

constexpr std::uint64_t kSampledKeys = 20'000;
constexpr std::size_t kCandidatesOfEachForm = 4;
constexpr std::size_t kDayBytes = 10;

using KeySample = absl::btree_set<std::string>;
using KeyParts = std::vector<std::string>;

KeySample sample_keys(const MatchJob& job, std::size_t source, std::uint64_t events) {
  // At a fixed step, two sorted files could keep missing each other.
  const auto is_sampled = [&](std::uint64_t number) {
    return hash_bytes(std::to_string(number), source) % events < kSampledKeys;
  };
  KeySample keys;
  for (const OpenFile& each : job.files) {
    if (each.source != source || events == 0) continue;
    visit_events(*each.file, is_sampled, [&](const Extraction& event, const RawRecord& /*record*/) {
      keys.emplace(event.event.key);
      return keys.size() < 2 * kSampledKeys;
    });
  }
  return keys;
}

// All that a part of a key may mean, each written one way.
struct Meanings {
  std::array<std::string, 2> numbers;  // by Way; empty where that does not fit
  std::array<std::string, 2> times;
  std::string letters;  // and digits, in one case

  explicit Meanings(const std::string& text) : letters(fold_case(text)) {
    static const TimeReader reader({}, {});
    const Readings number = read_number(text);
    const Readings time = number.is_read() ? Readings{} : reader.read(text);
    for (std::size_t way = 0; way < 2; ++way) {
      if (const auto read = Decimal::parse(number.ways[way])) numbers[way] = read->reduced().text();
      if (const auto read = parse_wide_time(time.ways[way])) times[way] = exact_time_text(*read);
    }
    std::erase_if(letters,
                  [](char c) { return absl::ascii_isascii(c) && !absl::ascii_isalnum(c); });
  }

  // Equal in some way for all texts that nearly pair, and for some others.
  [[nodiscard]] std::string loosest(std::size_t way, bool by_day) const {
    const auto either = [way](const std::array<std::string, 2>& ways) {
      return ways[way].empty() ? ways[1 - way] : ways[way];
    };
    if (const std::string time = either(times); !time.empty()) {
      return by_day ? time.substr(0, kDayBytes) : time;
    }
    std::string digits = either(numbers).empty() ? letters : either(numbers);
    std::erase_if(digits, [](char c) { return !absl::ascii_isdigit(c); });
    return digits.empty() ? letters : digits.erase(0, digits.find_first_not_of('0'));
  }
};

struct NearMiss {
  std::string_view cause;  // completes "they differ in"
  std::optional<KeyKind> kind;
  std::string_view setting;  // of a rule, where no kind helps
};

template <typename Alike>
bool any_way(const std::array<std::string, 2>& left, const std::array<std::string, 2>& right,
             const Alike& alike) {
  return std::ranges::any_of(left, [&](const std::string& one) {
    return std::ranges::any_of(right, [&](const std::string& other) {
      return !one.empty() && !other.empty() && alike(one, other);
    });
  });
}

std::optional<NearMiss> near_miss_of(const std::string& left, const std::string& right) {
  const Meanings one(left);
  const Meanings other(right);
  const auto either = [&](const auto& holds) { return holds(left, right) || holds(right, left); };
  if (any_way(one.numbers, other.numbers, std::equal_to())) {
    if (!Decimal::parse(left) || !Decimal::parse(right))
      return NearMiss{"notation", KeyKind::kNumber};
    if (either([](const auto& a, const auto& b) { return a.ends_with(b) && a[0] == '0'; })) {
      return NearMiss{"leading zeros", KeyKind::kNumber};
    }
    const bool is_longer = either([](const auto& a, const auto& b) { return a.starts_with(b); });
    return NearMiss{is_longer ? "trailing zeros" : "notation", KeyKind::kNumber};
  }
  const int clocks =
      int{left.find(':') != std::string::npos} + int{right.find(':') != std::string::npos};
  if (any_way(one.times, other.times, std::equal_to())) {
    return NearMiss{"notation", clocks == 2 ? KeyKind::kTime : KeyKind::kDate};
  }
  const auto share_day = [](const auto& a, const auto& b) {
    return a.starts_with(b.substr(0, kDayBytes));
  };
  if (clocks == 1 && any_way(one.times, other.times, share_day)) {
    return NearMiss{"the time of day", KeyKind::kDate};
  }
  const auto are_opposite = [](const auto& a, const auto& b) {
    return a == "-" + b || b == "-" + a;
  };
  if (any_way(one.numbers, other.numbers, are_opposite)) return NearMiss{"their sign"};
  // 1.5 is not nearly 15.
  if (any_way(one.numbers, other.numbers, std::not_equal_to())) return std::nullopt;
  if (fold_case(left) == fold_case(right)) return NearMiss{"case", KeyKind::kUpper};
  if (one.letters == other.letters) return NearMiss{"spaces or punctuation"};
  if (either([](const auto& a, const auto& b) { return !b.empty() && a.ends_with(b); })) {
    return NearMiss{.cause = "a prefix", .setting = "strip_prefix"};
  }
  return std::nullopt;
}

// The keys that only one of two sources has.
class LoneKeys {
 public:
  LoneKeys(const MatchJob& job, std::size_t other, const KeySample& left, const KeySample& right)
      : job_(job), left_(job.rule->sources.front()), right_(job.rule->sources[other]) {
    for (const std::string& key : right) {
      if (left.contains(key)) continue;
      for (const std::string& form : forms_of(parts_of_key(right_, key))) {
        std::vector<std::string_view>& keys = by_form_[form];
        if (keys.size() < kCandidatesOfEachForm) keys.emplace_back(key);
      }
    }
    for (const std::string& key : left) {
      if (!by_form_.empty() && !right.contains(key)) find_partner(key);
    }
  }

  // One for each kind of near miss, the most common first.
  [[nodiscard]] std::vector<std::string> notes() const {
    std::vector<std::pair<std::string, Finding>> found(findings_.begin(), findings_.end());
    std::ranges::stable_sort(found, std::greater(),
                             [](const auto& each) { return each.second.keys; });
    std::vector<std::string> notes;
    notes.reserve(found.size());
    for (const auto& [advice, finding] : found) {
      notes.push_back(fmt::format("at least {} of {} would pair with {} but for {}, such as {}{}",
                                  counted(finding.keys, "key"), left_.name, right_.name,
                                  finding.causes, finding.example, finding.advice));
    }
    return notes;
  }

 private:
  struct Finding {
    std::string causes;
    std::string example;
    std::string advice;
    std::uint64_t keys = 0;
  };

  static KeySample forms_of(const KeyParts& parts) {
    std::array<std::string, 4> forms;
    for (const std::string& part : parts) {
      const Meanings meanings(part);
      for (std::size_t i = 0; i < forms.size(); ++i)
        forms[i] += meanings.loosest(i % 2, i >= 2) + '\n';
    }
    return {forms.begin(), forms.end()};
  }

  void find_partner(const std::string& key) {
    const KeyParts parts = parts_of_key(left_, key);
    for (const std::string& form : forms_of(parts)) {
      const auto candidates = by_form_.find(form);
      if (candidates == by_form_.end()) continue;
      for (const std::string_view candidate : candidates->second) {
        const std::optional<Finding> found = examine(parts, parts_of_key(right_, candidate));
        if (!found) continue;
        ++findings_.try_emplace(found->causes + found->advice, *found).first->second.keys;
        return;
      }
    }
  }

  // Empty unless each part is equal, or nearly so.
  [[nodiscard]] std::optional<Finding> examine(const KeyParts& left, const KeyParts& right) const {
    if (left.size() != right.size()) return std::nullopt;
    std::set<std::string_view> causes;
    std::vector<std::string> examples;
    std::vector<std::string> remedies;
    for (std::size_t part = 0; part < left.size(); ++part) {
      if (left[part] == right[part]) continue;
      const std::optional<NearMiss> miss = near_miss_of(left[part], right[part]);
      if (!miss) return std::nullopt;
      causes.insert(miss->cause);
      examples.push_back(fmt::format("{} and {}", in_quotes(left[part]), in_quotes(right[part])));
      if (miss->kind || !miss->setting.empty()) remedies.push_back(remedy(part, *miss));
    }
    return Finding{
        fmt::to_string(fmt::join(causes, " and ")), fmt::to_string(fmt::join(examples, ", with ")),
        remedies.empty() ? ""
                         : fmt::format("; if they are the same, {}", fmt::join(remedies, " and "))};
  }

  [[nodiscard]] std::string remedy(std::size_t part, const NearMiss& miss) const {
    const Expression* path = &left_.key[part];
    while (!path->terms.empty()) path = &path->terms.front();
    if (miss.kind && job_.compares_multisets()) {
      return fmt::format("add --key-as '{}={}'", path->text, reading_of(*miss.kind).name);
    }
    return fmt::format("set `{}` for the key's '{}' in a rule",
                       miss.kind ? reading_of(*miss.kind).step : miss.setting, path->text);
  }

  const MatchJob& job_;
  const Source& left_;
  const Source& right_;
  absl::flat_hash_map<std::string, std::vector<std::string_view>> by_form_;  // the right one's keys
  std::map<std::string, Finding> findings_;
};

}  // namespace

std::vector<std::string> explain_missing_keys(const MatchJob& job, const Totals& totals) {
  const std::vector<Source>& sources = job.rule->sources;
  const auto events_of = [&totals](const Source& source) {
    const EventCounts& counts = totals.events.at(source.name);
    return std::accumulate(counts.begin(), counts.end(), std::uint64_t{0});
  };
  const std::uint64_t keys =
      std::accumulate(totals.keys.begin(), totals.keys.end(), std::uint64_t{0});
  const std::uint64_t missing = totals.keys.of(Status::kMissing);
  const bool is_small = std::ranges::all_of(
      sources, [&](const Source& source) { return events_of(source) <= kSampledKeys; });
  if (!job.rule->passes.empty() || missing < 2 || (!is_small && 2 * missing <= keys)) return {};

  std::vector<std::string> notes;
  const KeySample first = sample_keys(job, 0, events_of(sources.front()));
  for (std::size_t source = 1; !first.empty() && source < sources.size(); ++source) {
    const KeySample other = sample_keys(job, source, events_of(sources[source]));
    const std::vector<std::string> near = LoneKeys(job, source, first, other).notes();
    notes.insert(notes.end(), near.begin(), near.end());
    if (!near.empty() || other.empty() || missing < keys || sources.size() > 2) continue;
    notes.push_back(fmt::format(
        "nothing pairs: {} has keys such as {}, and {} such as {}; check that they name the same "
        "things and cover the same period",
        sources.front().name, echoed(*first.begin()), sources[source].name,
        echoed(*other.begin())));
  }
  return notes;
}

}  // namespace recon
