// Texts that hold the other side's references. All that are connected by them form one link.

#include <absl/container/flat_hash_map.h>
#include <absl/strings/ascii.h>

#include <algorithm>
#include <bitset>
#include <numeric>

#include "engine/pairing/letters.h"
#include "engine/pairing/search.h"

namespace recon::pairing {
namespace {

class MentionSearch {
 public:
  explicit MentionSearch(Search& search)
      : search_(search),
        mention_(search.pass.mentions.value()),
        text_(search.places_of(mention_.text)),
        value_(search.places_of(mention_.value)),
        parents_(search.records.size()) {
    std::iota(parents_.begin(), parents_.end(), 0);
  }

  void run() {
    absl::flat_hash_map<std::uint64_t, std::uint32_t> firsts;  // by link
    for (std::uint32_t record = 0; record < parents_.size(); ++record) {
      if (!search_.may_be_joined(record)) continue;
      unite(record, firsts.try_emplace(search_.records[record].link, record).first->second);
    }
    search_.for_each_bucket([this](const Bucket& bucket) { search_in(bucket); });
    link_what_is_connected();
  }

 private:
  static constexpr std::size_t kSteps = 100'000;
  static constexpr std::size_t kStepsOfRecord = 100;
  // Fewer, without a digit, are found only as words: Ann is not in Hannah.
  static constexpr std::size_t kLettersOfSureValue = 5;
  // Fewer at either end cannot be part of a longer word: R-12 is not in "order 12".
  static constexpr std::size_t kLettersOfSureEnd = 3;
  static constexpr std::size_t kSizesOfStep = 64;

  struct Reference {
    std::uint64_t hash = 0;
    std::uint64_t splits = 0;
    std::uint32_t record = 0;
    bool is_united = false;  // with the others that have this hash; in the first of them
  };

  void search_in(const Bucket& bucket) {
    index(bucket[1 - mention_.source]);
    needs_each_pair_ = !search_.pass.near.empty() || search_.is_anyone_parted(bucket[0]) ||
                       search_.is_anyone_parted(bucket[1]);
    Budget budget(kSteps + kStepsOfRecord * (bucket[0].size() + bucket[1].size()));
    for (const std::uint32_t record : bucket[mention_.source]) {
      if (read_text(record, budget)) continue;
      for (const Records side : bucket) search_.give_up(side);
      unfinished_.insert(unfinished_.end(), bucket[0].begin(), bucket[0].end());
      return;
    }
  }

  void index(Records side) {
    references_.clear();
    sizes_.clear();
    beginnings_.reset();
    for (const std::uint32_t record : side) {
      const Value value = search_.value(record, value_);
      letters_.read(value.is_cut ? "" : value.text());
      if (letters_.text.empty()) continue;
      references_.push_back(
          {hash_bytes(letters_.text), splits_in(0, letters_.text.size()), record});
      beginnings_.set(static_cast<unsigned char>(letters_.text.front()));
      if (std::ranges::count(sizes_, letters_.text.size()) == 0)
        sizes_.push_back(letters_.text.size());
    }
    std::ranges::stable_sort(references_, {}, &Reference::hash);
    std::ranges::sort(sizes_, std::greater());
  }

  [[nodiscard]] bool is_between_digits(std::size_t at) const {
    const std::string& text = letters_.text;
    return at > 0 && at < text.size() && absl::ascii_isdigit(text[at - 1]) &&
           absl::ascii_isdigit(text[at]);
  }

  [[nodiscard]] bool splits_a_number(std::size_t at) const {
    return is_between_digits(at) && (!letters_.is_boundary[at] || letters_.has_decimals_at(at));
  }

  // A bit for each place where a space or punctuation parts two digits.
  [[nodiscard]] std::uint64_t splits_in(std::size_t first, std::size_t size) const {
    std::uint64_t splits = 0;
    for (std::size_t at = 1; at < std::min<std::size_t>(size, 64); ++at) {
      if (letters_.is_boundary[first + at] && is_between_digits(first + at))
        splits |= std::uint64_t{1} << at;
    }
    return splits;
  }

  [[nodiscard]] bool splits_a_word(std::size_t at, std::string_view end) const {
    const std::string& text = letters_.text;
    return !letters_.is_boundary[at] && !absl::ascii_isdigit(text[at - 1]) &&
           !absl::ascii_isdigit(text[at]) && std::ranges::any_of(end, absl::ascii_isdigit);
  }

  [[nodiscard]] bool stands_alone(std::size_t first, std::size_t size) const {
    const std::string_view part = std::string_view(letters_.text).substr(first, size);
    const std::size_t end = std::min(size, kLettersOfSureEnd);
    if (splits_a_number(first + size) || splits_a_word(first, part.substr(0, end)) ||
        splits_a_word(first + size, part.substr(size - end))) {
      return false;
    }
    return size >= kLettersOfSureValue ||
           (letters_.is_boundary[first] && letters_.is_boundary[first + size]) ||
           std::ranges::any_of(part, absl::ascii_isdigit);
  }

  // The longest reference that begins here, so 2026-1-B and not 2026-1. But "10, 11" is 1011 only
  // if there is no 10.
  std::span<Reference> named_at(std::size_t first, std::size_t covered, std::size_t end,
                                std::size_t& size) {
    std::span<Reference> joined;
    for (const std::size_t each : sizes_) {
      if (first + each <= covered) break;
      if (first + each > end || !stands_alone(first, each)) continue;
      const std::uint64_t hash = hash_bytes(std::string_view(letters_.text).substr(first, each));
      const auto from = std::ranges::lower_bound(references_, hash, {}, &Reference::hash);
      const std::span named(
          from, std::ranges::upper_bound(from, references_.end(), hash, {}, &Reference::hash));
      if (named.empty()) continue;
      const bool joins_numbers = (splits_in(first, each) & ~named.front().splits) != 0;
      if (joins_numbers && !joined.empty()) continue;
      size = each;
      joined = named;
      if (!joins_numbers) break;
    }
    return joined;
  }

  // False if the budget has run out.
  bool read_text(std::uint32_t record, Budget& budget) {
    const Value value = search_.value(record, text_);
    letters_.read(value.text());
    const std::string_view text = letters_.text;
    const std::size_t end = text.size() - (value.is_cut ? 1 : 0);  // its last number may go on
    for (std::size_t first = 0, covered = 0; first < text.size(); ++first) {
      if (!beginnings_[static_cast<unsigned char>(text[first])] || splits_a_number(first)) continue;
      if (!budget.spend(sizes_.size() / kSizesOfStep)) return false;
      std::size_t size = 0;
      const std::span<Reference> named = named_at(first, covered, end, size);
      if (named.empty()) continue;
      covered = first + size;
      if (!connect(record, named, budget)) return false;
    }
    return true;
  }

  bool connect(std::uint32_t record, std::span<Reference> named, Budget& budget) {
    if (needs_each_pair_ && !budget.spend(named.size())) return false;
    if (!needs_each_pair_ && std::exchange(named.front().is_united, true)) named = named.first(1);
    for (const Reference& reference : named) {
      if (!needs_each_pair_ || search_.may_meet(record, reference.record)) {
        unite(record, reference.record);
      }
    }
    return true;
  }

  std::uint32_t root_of(std::uint32_t record) {
    while (parents_[record] != record) record = parents_[record] = parents_[parents_[record]];
    return record;
  }
  void unite(std::uint32_t one, std::uint32_t other) {
    const std::uint32_t root = root_of(other);
    parents_[root_of(one)] = root;
  }

  void link_what_is_connected() {
    std::vector<bool> is_unfinished(parents_.size());
    for (const std::uint32_t record : unfinished_) is_unfinished[root_of(record)] = true;
    // Each root begins a list of its records.
    constexpr std::uint32_t kEnd = UINT32_MAX;
    std::vector<std::uint32_t> next(parents_.size(), kEnd);
    for (std::uint32_t record = 0; record < parents_.size(); ++record) {
      const std::uint32_t root = root_of(record);
      if (root != record) next[record] = std::exchange(next[root], record);
    }
    std::vector<std::uint32_t> members;
    const auto is_new = [this](std::uint32_t record) { return search_.records[record].link == 0; };
    for (std::uint32_t root = 0; root < parents_.size(); ++root) {
      if (parents_[root] != root || next[root] == kEnd || is_unfinished[root]) continue;
      members.clear();
      for (std::uint32_t record = root; record != kEnd; record = next[record])
        members.push_back(record);
      if (std::ranges::none_of(members, is_new)) continue;
      search_.holds_a_parted_pair(members) ? search_.suggest(members, Doubt::kParted)
                                           : search_.link(members);
    }
  }

  Search& search_;
  const Pass::Mention& mention_;
  Search::FieldPlaces text_;
  Search::FieldPlaces value_;
  std::vector<std::uint32_t> parents_;
  std::vector<std::uint32_t> unfinished_;

  // Of one bucket.
  std::vector<Reference> references_;
  std::vector<std::size_t> sizes_;  // the longest first
  std::bitset<256> beginnings_;
  bool needs_each_pair_ = false;
  Letters letters_;
};

}  // namespace

void link_mentioned(Search& search) { MentionSearch(search).run(); }

}  // namespace recon::pairing
