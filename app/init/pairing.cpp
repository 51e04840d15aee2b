#include "app/init/pairing.h"

#include <algorithm>
#include <array>
#include <limits>
#include <numeric>

namespace recon::init {
namespace {

// As the engine does for `many`: numbers add up, and other values must each agree.
void fold_in(Datum& datum, Decimal& number, const Series& series, std::size_t row) {
  const Datum& next = series.data[row];
  if (series.type() == FieldType::kDecimal && datum.state == Datum::State::kRead &&
      next.state == Datum::State::kRead) {
    const auto sum = add(number, series.numbers[row]);
    number = sum.value_or(Decimal{});
    datum = sum ? Datum::of_number(*sum) : Datum{Datum::State::kOdd};
  } else if (!datum.agrees_with(next)) {
    datum.state = Datum::State::kOdd;
    if (datum.loose != next.loose) datum.loose = mix(datum.loose, next.loose);
  }
}

}  // namespace

double Agreement::beyond_chance() const {
  if (filled <= 1) return static_cast<double>(alike);
  const double room = static_cast<double>(filled) - by_chance;
  return room <= 0 ? 0 : std::max(static_cast<double>(alike) - by_chance, 0.0) / room;
}

Pairing::Pairing(const std::vector<Hashes>& keys)
    : expect(keys.size(), Expect::kMany), sides_(keys.size()) {
  absl::flat_hash_map<std::uint64_t, std::uint32_t> numbers;
  numbers.reserve(keys.front().size());
  std::vector<std::vector<std::pair<std::uint32_t, std::uint32_t>>> rows(keys.size());
  for (std::size_t side = 0; side < keys.size(); ++side) {
    for (std::uint32_t row = 0; row < keys[side].size(); ++row) {
      if (keys[side][row] == 0) continue;
      const auto next = static_cast<std::uint32_t>(numbers.size());
      rows[side].emplace_back(numbers.try_emplace(keys[side][row], next).first->second, row);
    }
  }
  keys_ = numbers.size();
  for (std::size_t side = 0; side < keys.size(); ++side) {
    Groups& groups = sides_[side];
    groups.counts = {.keyed_rows = rows[side].size(),
                     .keyless_rows = keys[side].size() - rows[side].size()};
    groups.starts.resize(keys_ + 1);
    for (const auto& [key, row] : rows[side]) ++groups.starts[key + 1];
    std::partial_sum(groups.starts.begin(), groups.starts.end(), groups.starts.begin());
    std::vector<std::uint32_t> ends = groups.starts;
    groups.rows.resize(rows[side].size());
    for (const auto& [key, row] : rows[side]) groups.rows[ends[key]++] = row;
  }
  count();
}

void Pairing::count() {
  shared_ = shared_rows_ = std::numeric_limits<std::size_t>::max();
  std::vector<bool> is_repeated(keys_);
  std::size_t sides_with_keyless = 0;
  for (std::size_t side = 0; side < sides_.size(); ++side) {
    Counts& counts = sides_[side].counts;
    std::size_t shared = 0;
    std::size_t shared_rows = 0;
    for (std::size_t key = 0; key < keys_; ++key) {
      const std::size_t size = rows(side, key).size();
      const std::size_t paired = std::min(size, rows(0, key).size());
      counts.keys += size > 0 ? 1 : 0;
      shared += paired > 0 ? 1 : 0;
      shared_rows += paired;
      if (size < 2) continue;
      ++counts.repeated;
      is_tangled_ |= is_repeated[key];
      is_repeated[key] = true;
    }
    shared_ = std::min(shared_, shared);
    shared_rows_ = std::min(shared_rows_, shared_rows);
    sides_with_keyless += counts.keyless_rows > 0 ? 1 : 0;
  }
  is_tangled_ |= sides_with_keyless > 1;
}

std::span<const std::uint32_t> Pairing::rows(std::size_t side, std::size_t key) const {
  const Groups& groups = sides_[side];
  return {groups.rows.data() + groups.starts[key], groups.starts[key + 1] - groups.starts[key]};
}

std::vector<std::size_t> Pairing::shared_keys(std::size_t left, std::size_t right) const {
  std::vector<std::size_t> shared;
  for (std::size_t key = 0; key < keys_; ++key) {
    if (!rows(left, key).empty() && !rows(right, key).empty()) shared.push_back(key);
  }
  return shared;
}

void Pairing::order_by(const Series& series) {
  Groups& groups = sides_[series.side];
  for (std::size_t key = 0; key < keys_; ++key) {
    std::stable_sort(groups.rows.begin() + groups.starts[key],
                     groups.rows.begin() + groups.starts[key + 1],
                     [&series](std::uint32_t left, std::uint32_t right) {
                       return recon::compare(series.numbers[left], series.numbers[right]) < 0;
                     });
  }
}

Series Pairing::fold(const Series& series) const {
  Series folded{series.term, series.side, std::vector<Datum>(keys_), std::vector<Decimal>(keys_)};
  for (std::size_t key = 0; key < keys_; ++key) {
    std::span<const std::uint32_t> own = rows(series.side, key);
    if (own.empty()) continue;
    if (expect[series.side] == Expect::kOne) own = own.first(1);
    if (expect[series.side] == Expect::kLatest) own = own.last(1);
    folded.data[key] = series.data[own.front()];
    if (!series.numbers.empty()) folded.numbers[key] = series.numbers[own.front()];
    for (const std::uint32_t row : own.subspan(1)) {
      fold_in(folded.data[key], folded.numbers[key], series, row);
    }
  }
  return folded;
}

Agreement Pairing::compare(const Series& left, const Series& right) const {
  const std::vector<Datum> own = fold(left).data;
  const std::vector<Datum> other = fold(right).data;
  const std::vector<std::size_t> shared = shared_keys(left.side, right.side);
  Agreement agreement{.compared = shared.size()};
  absl::flat_hash_map<std::uint64_t, std::array<std::size_t, 2>> counts;
  counts.reserve(shared.size());
  for (const std::size_t key : shared) {
    agreement.agreeing += own[key].agrees_with(other[key]) ? 1 : 0;
    if (own[key].loose == 0 && other[key].loose == 0) continue;
    ++agreement.filled;
    agreement.alike += own[key].loose == other[key].loose ? 1 : 0;
    ++counts[own[key].loose][0];
    ++counts[other[key].loose][1];
  }
  std::size_t pairs = 0;
  for (const auto& [value, both] : counts) pairs += value == 0 ? 0 : both[0] * both[1];
  agreement.by_chance =
      static_cast<double>(pairs) / static_cast<double>(std::max<std::size_t>(agreement.filled, 1));
  return agreement;
}

}  // namespace recon::init
