#include "app/init/sample.h"

#include <absl/container/flat_hash_set.h>
#include <absl/strings/ascii.h>
#include <fmt/format.h>

#include <algorithm>
#include <bitset>
#include <limits>

#include "app/init/vocabulary.h"
#include "base/error.h"
#include "base/text.h"

namespace recon::init {
namespace {

constexpr std::size_t kSketchSize = 1024;
constexpr std::size_t kMaxOddRows = 2000;
constexpr std::uint64_t kRowsAtEachEnd = 5;
constexpr std::uint64_t kAllHashes = std::numeric_limits<std::uint64_t>::max();

std::size_t rows_to_hold(const Input& input) {
  constexpr std::size_t kCells = 400'000;
  return std::clamp<std::size_t>(kCells / std::max<std::size_t>(input.columns.size(), 1), 200,
                                 20'000);
}

// Alike for an amount in any notation, sign and unit, since those are not known yet.
std::uint64_t rough_hash(std::string_view text, std::string& scratch) {
  scratch.clear();
  for (const char c : text) {
    const bool counts = absl::ascii_isalnum(c) || !absl::ascii_isascii(c);
    if (counts && (c != '0' || !scratch.empty())) scratch += absl::ascii_tolower(c);
  }
  if (text.find_first_of(".,") != std::string_view::npos) {
    scratch.erase(scratch.find_last_not_of('0') + 1);
  }
  return hash_of(scratch);
}

// What may bear on the type or the notation of its column.
constexpr std::size_t kKindsOfValue = 512;
std::size_t kind_of_value(std::string_view text) {
  constexpr std::size_t kByFeatures = 256;
  const std::string_view bare = trim(text);
  std::size_t features = (bare.size() < text.size() ? 1 : 0) | (bare.starts_with('-') ? 2 : 0) |
                         (bare.size() > 1 && bare[0] == '0' ? 4 : 0);
  for (const char c : bare) {
    if (absl::ascii_isdigit(c)) {
      features |= 8;
    } else {
      features |= absl::ascii_isalpha(c) ? 16 : (c == '.' ? 32 : (c == ',' ? 64 : 128));
    }
  }
  return (features & 8) == 0 && is_null_word(bare) ? kByFeatures + (hash_of(bare) >> 56) : features;
}

// Keeps the smallest hashes, which are those of the same values in any order of the rows.
struct ColumnCensus {
  Hashes sketch;
  std::uint64_t limit = kAllHashes;
  std::bitset<kKindsOfValue> kinds;

  void take(std::uint64_t hash) {
    if (hash < limit) sketch.push_back(hash);
    if (sketch.size() == 2 * kSketchSize) settle();
  }
  void settle() {
    sketch = distinct(std::move(sketch));
    if (sketch.size() <= kSketchSize) return;
    limit = sketch[kSketchSize];
    sketch.resize(kSketchSize);
  }
};

// How many values two columns share, by their sketches.
double estimate_shared(const Hashes& left, const Hashes& right, std::size_t shared) {
  const auto limit = [](const Hashes& sketch) {
    return sketch.size() < kSketchSize ? kAllHashes : sketch.back();
  };
  return static_cast<double>(shared) * static_cast<double>(kAllHashes) /
         static_cast<double>(std::min(limit(left), limit(right)));
}

std::string_view text_at(const Row& row, std::size_t column) {
  return column < row.cells.size() ? std::string_view(row.cells[column].text) : "";
}

}  // namespace

Sampler::Sampler(std::vector<Input>& inputs) : inputs_(inputs) {
  for (Input& input : inputs) survey(input);
}

void Sampler::survey(Input& input) {
  Census& census = censuses_.emplace_back();
  Sample& first = census.first;
  std::vector<ColumnCensus> columns;
  std::string scratch;
  input.scan([&](const Row& row) {
    columns.resize(input.columns.size());
    bool is_odd = false;
    for (std::size_t i = 0; i < columns.size(); ++i) {
      const std::string_view text = text_at(row, i);
      if (!text.empty()) columns[i].take(rough_hash(text, scratch));
      const std::size_t kind = kind_of_value(text);
      is_odd |= !columns[i].kinds[kind];
      columns[i].kinds[kind] = true;
    }
    if (is_odd && census.odd_rows.size() < kMaxOddRows) census.odd_rows.push_back(first.records);
    if (first.records++ < rows_to_hold(input)) first.rows.push_back(row);
  });
  if (first.records == 0) {
    throw Error(input.unreadable == 0
                    ? fmt::format("{} has no records to learn from", input.origin)
                    : fmt::format("none of the {} records of {} can be read as {}",
                                  input.unreadable, input.origin, input.format));
  }
  for (std::uint64_t i = 0; i < std::min(kRowsAtEachEnd, first.records); ++i) {
    census.odd_rows.insert(census.odd_rows.end(), {i, first.records - 1 - i});
  }
  for (ColumnCensus& column : columns) {
    column.settle();
    census.sketches.push_back(std::move(column.sketch));
  }
}

std::vector<Sampler::Anchor> Sampler::anchors() const {
  constexpr std::size_t kMaxAnchors = 3;
  const auto is_held = [](const Census& each) {
    return each.first.rows.size() == each.first.records;
  };
  if (std::ranges::all_of(censuses_, is_held)) return {};
  const std::vector<Hashes>& own = censuses_.front().sketches;
  std::vector<std::pair<double, Anchor>> rivals;
  for (std::size_t i = 0; i < own.size(); ++i) {
    const bool is_identifier = Meanings(inputs_[0].columns[i]).has(Meaning::kIdentifier);
    rivals.emplace_back(is_identifier ? 1.5 : 1, Anchor{i});
  }
  for (std::size_t input = 1; input < inputs_.size(); ++input) {
    const std::vector<Hashes>& other = censuses_[input].sketches;
    const auto overlaps = find_overlaps(own, other);
    for (std::size_t i = 0; i < own.size(); ++i) {
      const Overlap best = overlaps[i].empty() ? Overlap{} : overlaps[i].front();
      rivals[i].first *= estimate_shared(own[i], other[best.right], best.shared);
      rivals[i].second.push_back(best.right);
    }
  }
  std::ranges::stable_sort(rivals, std::greater(), [](const auto& rival) { return rival.first; });
  std::vector<Anchor> best;
  for (const auto& [score, anchor] : rivals) {
    if (score > 0 && best.size() < kMaxAnchors) best.push_back(anchor);
  }
  return best;
}

std::vector<Sample> Sampler::take_first() {
  std::vector<Sample> samples;
  for (Census& census : censuses_) samples.push_back(std::move(census.first));
  return samples;
}

std::vector<Sample> Sampler::take(const Anchor& anchor) {
  constexpr std::size_t kMaxRepeats = 200;
  // By the shortest input, since only its values can be shared.
  std::size_t shortest = 0;
  std::size_t room = rows_to_hold(inputs_.front());
  for (std::size_t i = 0; i < inputs_.size(); ++i) {
    if (censuses_[i].first.records < censuses_[shortest].first.records) shortest = i;
    room = std::min(room, rows_to_hold(inputs_[i]));
  }
  std::vector<Hashes> anchors(inputs_.size());
  absl::flat_hash_set<std::uint64_t> wanted;
  std::string scratch;
  for (std::size_t i = 0; i < inputs_.size(); ++i) {
    inputs_[i].scan([&](const Row& row) {
      anchors[i].push_back(rough_hash(text_at(row, anchor[i]), scratch));
    });
    Hashes sorted = anchors[i];
    std::ranges::sort(sorted);
    std::size_t repeats = 0;
    for (std::size_t at = 0; at < sorted.size(); ++at) {
      const bool is_repeat = at > 0 && sorted[at] == sorted[at - 1];
      if ((i == shortest && at < room) || (is_repeat && ++repeats <= kMaxRepeats)) {
        wanted.insert(sorted[at]);
      }
    }
    for (const std::uint64_t row : censuses_[i].odd_rows) wanted.insert(anchors[i].at(row));
  }
  std::vector<Sample> samples;
  for (std::size_t i = 0; i < inputs_.size(); ++i) {
    Sample& sample = samples.emplace_back();
    inputs_[i].scan([&](const Row& row) {
      const bool is_wanted = wanted.contains(anchors[i].at(sample.records++));
      if (is_wanted && sample.rows.size() < 4 * room + kMaxOddRows) sample.rows.push_back(row);
    });
  }
  return samples;
}

}  // namespace recon::init
