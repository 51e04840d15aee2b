#include "app/init/study.h"

#include <absl/container/flat_hash_set.h>
#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "base/error.h"

namespace recon::init {
namespace {

using Namesakes = std::vector<std::optional<std::size_t>>;

// Adds the pairs of columns that are still free, and alone in having their `name_of`.
void pair_names(const Side& left, const Side& right, Namesakes& namesakes,
                absl::FunctionRef<std::string(const Side&, std::size_t)> name_of) {
  absl::flat_hash_set<std::size_t> taken;
  absl::flat_hash_map<std::string, std::array<std::vector<std::size_t>, 2>> columns;
  for (std::size_t i = 0; i < left.columns.size(); ++i) {
    if (namesakes[i]) {
      taken.insert(*namesakes[i]);
    } else {
      columns[name_of(left, i)][0].push_back(i);
    }
  }
  for (std::size_t i = 0; i < right.columns.size(); ++i) {
    if (!taken.contains(i)) columns[name_of(right, i)][1].push_back(i);
  }
  for (const auto& [name, both] : columns) {
    if (!name.empty() && both[0].size() == 1 && both[1].size() == 1) {
      namesakes[both[0][0]] = both[1][0];
    }
  }
}

std::string letters_of(std::string_view name) {
  std::string letters = plain_name(name);
  std::erase(letters, '_');
  return letters;
}

// Names such as column_2 mean the same only if most columns hold the same.
bool have_one_layout(const Side& left, const Side& right) {
  if (left.columns.size() != right.columns.size()) return false;
  std::size_t alike = 0;
  for (std::size_t i = 0; i < left.columns.size(); ++i) {
    absl::flat_hash_set<std::string> texts;
    for (const Cell& cell : left.columns[i].cells) texts.insert(cell.text);
    const auto is_shared = [&texts](const Cell& cell) { return texts.contains(cell.text); };
    alike += std::ranges::any_of(right.columns[i].cells, is_shared) ? 1 : 0;
  }
  return 2 * alike > left.columns.size();
}

Kinship kinship_of(const Side& left, const Side& right) {
  Kinship kinship{Namesakes(left.columns.size())};
  if (!left.input->has_header && !have_one_layout(left, right)) return kinship;
  Namesakes& namesakes = kinship.namesakes;
  pair_names(left, right, namesakes, [](const Side& side, std::size_t i) { return side.path(i); });
  if (are_other_formats(left, right)) {
    for (std::size_t i = 0; i < namesakes.size(); ++i) {
      if (is_up_to_format(left.path(i))) namesakes[i].reset();
    }
    return kinship;
  }
  const auto count_shared_names = [&namesakes] {
    return static_cast<std::size_t>(
        std::ranges::count_if(namesakes, [](const auto& each) { return each.has_value(); }));
  };
  const std::size_t identical = count_shared_names();
  pair_names(left, right, namesakes,
             [](const Side& side, std::size_t i) { return letters_of(side.path(i)); });
  pair_names(left, right, namesakes, [](const Side& side, std::size_t i) {
    const std::string& path = side.path(i);
    return letters_of(side.input->is_csv() ? path : path.substr(path.rfind('.') + 1));
  });
  const std::size_t shared = count_shared_names();
  const std::size_t widest = std::max(left.columns.size(), right.columns.size());
  // A statement has a balance, which the books lack.
  const auto has_balance = [](const Side& side) {
    return std::ranges::any_of(side.columns,
                               [](const Column& each) { return each.name.has(Meaning::kBalance); });
  };
  // Any two ledgers may share date, reference, text and amount.
  constexpr std::size_t kUsualNames = 4;
  const bool share_most =
      shared > kUsualNames ? 2 * shared >= widest : shared == kUsualNames && shared + 1 >= widest;
  kinship.is_copy = identical == widest || (share_most && has_balance(left) == has_balance(right));
  return kinship;
}

}  // namespace

Study::Study(const std::vector<Input>& inputs, std::vector<Sample> samples) {
  // All sources must cut their days in one zone.
  std::string day_step = "as: date";
  for (const Input& input : inputs) {
    if (const std::string* zone = input.setting("timezone")) day_step = "day_in: " + *zone;
  }
  sides.reserve(inputs.size());
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    sides.emplace_back(i, inputs[i], std::move(samples[i]), day_step);
    for (std::size_t left = 0; left < i; ++left) {
      kinships_[{left, i}] = kinship_of(sides[left], sides[i]);
    }
  }
  leave_out_other_rows(*this);
  for (const Side& side : sides) {
    if (side.rows() > 0) continue;
    throw Error(
        fmt::format("{} has no transactions or other records to learn from", side.input->origin));
  }
  choose_types(*this);
  for (Side& side : sides) find_amounts(side);
}

bool Study::is_copy() const {
  return std::ranges::all_of(sides, [this](const Side& side) {
    return side.index == 0 || kinship(0, side.index).is_copy;
  });
}

bool Study::are_namesakes(const Series& left, const Series& right) const {
  return left.term.form == Term::Form::kColumn && right.term.form == Term::Form::kColumn &&
         kinship(left.side, right.side).namesakes[left.term.column()] == right.term.column();
}

bool Study::is_amount(const Series& series) const {
  return series.type() == FieldType::kDecimal &&
         (series.term.is_worked_out() || column_of(series).is_amount);
}

}  // namespace recon::init
