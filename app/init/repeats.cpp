#include "app/init/repeats.h"

#include <fmt/format.h>

#include <algorithm>

#include "app/init/links.h"
#include "base/terminal.h"

namespace recon::init {
namespace {

// The rows that an id shows to be deliveries of an earlier one, at another time at most. Empty if
// it is no id: a product's recurs under other keys, and with other values.
std::optional<std::vector<std::size_t>> redeliveries(const Side& side, const Hashes& keys,
                                                     const Column& id) {
  absl::flat_hash_map<std::uint64_t, std::size_t> firsts;
  std::vector<std::size_t> rows;
  for (std::size_t row = 0; row < side.rows(); ++row) {
    const std::size_t first = firsts.try_emplace(id.text->data[row].exact, row).first->second;
    if (first == row) continue;
    const auto is_repeated = [&](const Column& column) {
      return column.is_date || column.cells[row].text == column.cells[first].text;
    };
    if (keys[row] != keys[first] || !std::ranges::all_of(side.columns, is_repeated)) return {};
    rows.push_back(row);
  }
  return rows;
}

// A second one for a key is a conflict there, or is refused.
bool is_message_or_row(const Side& side) {
  return side.input->is_subject || side.input->inlet == Inlet::kPostgres ||
         side.input->inlet == Inlet::kKafka;
}

std::size_t agreeing_in_all(const FieldChoice& choice) {
  std::size_t sum = 0;
  for (const SharedField& field : choice.fields) sum += field.agreement.agreeing;
  return sum;
}

// What tells old records from new: a version, or else the first time that none lacks.
SeriesPtr order_of(const Side& side) {
  SeriesPtr time;
  for (const Column& column : side.columns) {
    if (column.typed == column.text || column.typed->read() < side.rows() || column.is_amount)
      continue;
    if (column.name.has(Meaning::kVersion)) return column.typed;
    if (!time && column.is_date) time = column.typed;
  }
  return time;
}

class RepeatChooser {
 public:
  RepeatChooser(const Study& study, Key& key, FieldChoice& choice)
      : study_(study), key_(key), choice_(choice) {
    repeats_.settings.resize(study.sides.size());
  }

  Repeats choose() && {
    for (const Side& side : study_.sides) choose_id(side);
    for (const Side& side : study_.sides) consider_latest(side);
    const std::size_t sums = keys_that_agree_as_sums();
    for (const Side& side : study_.sides) {
      const std::size_t repeated = key_.pairing.counts(side.index).repeated;
      // Two equal rows of a file are two payments, also in the next export. But a list of orders
      // beside their payments has neither a sum nor a count that another side could bear out.
      const auto has_own = [this](const Side& each) { return has_amount(each); };
      const bool is_list = !has_amount(side) && std::ranges::any_of(study_.sides, has_own);
      if (key_.pairing.expect[side.index] == Expect::kLatest ||
          (repeated == 0 && (is_message_or_row(side) || is_list))) {
        continue;
      }
      repeats_.settings[side.index].emplace_back("expect", "many");
      repeats_.counts_records |= !has_amount(side) || (study_.is_copy() && sums == 0);
      if (repeated == 0) continue;
      repeats_.remarks.push_back(
          fmt::format("{} has several records for {}. {}, so that a double one is a break.",
                      side.input->name, counted(repeated, "key"),
                      has_amount(side) ? "Their amounts add up" : "They are counted"));
    }
    if (sums > 0) {
      repeats_.remarks.push_back(fmt::format(
          "For {}, records agree only once they are added up. To make those a break too, give each "
          "source the field `records: {{sum: [1]}}`, and compare it as a decimal.",
          counted(sums, "key")));
    }
    return std::move(repeats_);
  }

 private:
  [[nodiscard]] bool has_amount(const Side& side) const {
    return std::ranges::any_of(choice_.fields, [&](const SharedField& field) {
      return field.type() == FieldType::kDecimal &&
             std::ranges::count(field.parts, side.index, &Series::side) > 0;
    });
  }

  [[nodiscard]] std::size_t keys_that_agree_as_sums() const {
    const auto amount = std::ranges::find(choice_.fields, FieldType::kDecimal, &SharedField::type);
    if (amount == choice_.fields.end()) return 0;
    const Pairing& pairing = key_.pairing;
    const Series left = pairing.fold(*amount->parts[0]);
    const Series right = pairing.fold(*amount->parts[1]);
    if (pairing.expect[left.side] != Expect::kMany || pairing.expect[right.side] != Expect::kMany)
      return 0;
    return std::ranges::count_if(pairing.shared_keys(left.side, right.side), [&](std::size_t key) {
      return pairing.rows(left.side, key).size() != pairing.rows(right.side, key).size() &&
             left.data[key].agrees_with(right.data[key]) && left.numbers[key].units != 0;
    });
  }

  // Messages are delivered twice. A row that a table has twice is a fault, whatever its id.
  void choose_id(const Side& side) {
    if (side.input->is_statement) {
      repeats_.settings[side.index].emplace_back("id", "id");  // so that downloads may overlap
      return;
    }
    if (side.input->is_csv() || side.input->inlet == Inlet::kPostgres || study_.is_copy() ||
        key_.pairing.counts(side.index).repeated == 0)
      return;
    for (std::size_t i = 0; i < side.columns.size(); ++i) {
      const Column& column = side.columns[i];
      if (key_.taken[side.index][i] || !column.name.has(Meaning::kIdentifier) ||
          column.filled < side.rows() || !may_be_in_key(side, i)) {
        continue;
      }
      const auto rows = redeliveries(side, key_.values[side.index], column);
      if (!rows) continue;
      repeats_.settings[side.index].emplace_back("id", yaml_text(side.path(i)));
      if (!rows->empty()) {
        repeats_.remarks.push_back(fmt::format(
            "Left out as delivered again: {} of {} with the {} and the values of an earlier one.",
            counted(rows->size(), "record"), side.input->name, yaml_text(side.path(i))));
        for (const std::size_t row : *rows) key_.values[side.index][row] = 0;
        key_.pairing = Pairing(key_.values);
        choice_ = choose_fields(study_, key_);
      }
      choice_.taken[side.index][i] = true;
      return;
    }
  }

  // Updates are the rule in a source that has them, and there the first record is out of date. A
  // second payment is an exception, after which the first agrees as well as the last.
  void consider_latest(const Side& side) {
    const std::size_t repeated = key_.pairing.counts(side.index).repeated;
    const bool differs =
        choice_.fields.empty() || std::ranges::any_of(choice_.fields, [](const SharedField& field) {
          return field.agreement.differing() > 0;
        });
    if (repeated == 0 || !differs || side.input->inlet == Inlet::kPostgres) return;
    const SeriesPtr order = order_of(side);
    if (order) key_.pairing.order_by(*order);
    Expect& expect = key_.pairing.expect[side.index];
    expect = Expect::kOne;
    const std::size_t as_first = agreeing_in_all(choose_fields(study_, key_));
    expect = Expect::kLatest;
    FieldChoice latest = choose_fields(study_, key_);
    expect = Expect::kMany;
    const std::size_t agreeing = agreeing_in_all(latest);
    if (agreeing <= std::max(as_first, agreeing_in_all(choice_))) return;

    const auto is_version = [](const Column& each) { return each.name.has(Meaning::kVersion); };
    const bool moves_money = std::ranges::any_of(side.columns, [](const Column& each) {
      return each.is_amount && each.name.has(Meaning::kMoney, Meaning::kDebit, Meaning::kCredit);
    });
    const bool has_versions = std::ranges::any_of(side.columns, is_version);
    if (repeated < 2 || 10 * repeated < key_.pairing.counts(side.index).keys ||
        2 * (agreeing - as_first) < repeated || (moves_money && !has_versions)) {
      repeats_.remarks.push_back(fmt::format(
          "If later records of {} correct earlier ones, set `expect: latest`: {} would then agree.",
          side.input->name, counted(agreeing - agreeing_in_all(choice_), "more value")));
      return;
    }
    expect = Expect::kLatest;
    choice_ = std::move(latest);
    repeats_.settings[side.index].emplace_back("expect", "latest");
    if (order) repeats_.settings[side.index].emplace_back("order_by", side.yaml(order->term));
    repeats_.remarks.push_back(fmt::format(
        "Left out as out of date: all but the last record of {} in {}. If those are no updates, "
        "change `expect: latest` to `many`.",
        counted(repeated, "key"), side.input->name));
  }

  const Study& study_;
  Key& key_;
  FieldChoice& choice_;
  Repeats repeats_;
};

}  // namespace

Repeats choose_repeats(const Study& study, Key& key, FieldChoice& choice) {
  return RepeatChooser(study, key, choice).choose();
}

}  // namespace recon::init
