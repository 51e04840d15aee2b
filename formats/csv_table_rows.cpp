#include <algorithm>
#include <array>
#include <numeric>

#include "engine/text.h"
#include "formats/csv_table.h"
#include "formats/json_index.h"
#include "formats/text_encoding.h"

namespace recon {
namespace {

constexpr std::size_t kTotalsLines = 3;  // how near the end a row of totals is looked for
constexpr std::size_t kMaxLabelBytes = 32;

// As loose_name gives them.
constexpr std::array<std::string_view, 18> kTotalsLabels = {
    "total",  "totals",      "grandtotal", "subtotal", "sum",    "summe",
    "gesamt", "gesamtsumme", "totale",     "totaal",   "totaux", "totalgénéral",
    "somme",  "suma",        "summa",      "итого",    "合计",   "合計"};

unsigned byte_sum(std::string_view text) {
  return std::accumulate(text.begin(), text.end(), 0U,
                         [](unsigned sum, char c) { return sum + static_cast<unsigned char>(c); });
}

class TableCutter final : public Cutter {
 public:
  explicit TableCutter(const CsvTable& table)
      : table_(table),
        rows_(table.body, table.dialect, table.first_line),
        header_sum_(byte_sum(table.header.text)),
        last_line_(start_of_last(1)),
        totals_(start_of_last(table.may_end_in_totals ? kTotalsLines : 0)) {}

  bool next(RawRecord& record) override {
    while (rows_.next(record)) {
      // Files that were joined bring their marks and their headers along.
      if (record.text.starts_with(kByteOrderMark)) record.text.remove_prefix(kByteOrderMark.size());
      if (record.text.size() == table_.header.text.size() && is_header_again(record.text)) continue;
      if (is_reordered_) {
        record.problem =
            "a header above has put the columns in another order; give that part as a file of its "
            "own";
      } else if (record.text.data() >= totals_ && is_totals(record.text)) {
        record.problem =
            "it looks like a row of totals; set `footer_lines` to skip it, or to 0 to read it";
      }
      return true;
    }
    return false;
  }

 private:
  [[nodiscard]] const char* start_of_last(std::size_t lines) const {
    return table_.body.data() + without_last_lines(table_.body, lines, table_.dialect).size();
  }

  bool split(std::string_view row) {
    storage_.reset(0);
    return split_row(row, table_.dialect, storage_, cells_) == nullptr;
  }

  [[gnu::noinline]] bool is_header_again(std::string_view row) {
    if (row == table_.header.text) {
      is_reordered_ = false;
      return true;
    }
    if (byte_sum(row) != header_sum_ || !split(row)) return false;
    std::vector<std::string_view> names(table_.columns.begin(), table_.columns.end());
    for (std::string_view& cell : cells_) cell = trim(cell);
    std::erase(names, "");
    std::erase(cells_, "");
    std::ranges::sort(names);
    std::ranges::sort(cells_);
    is_reordered_ |= names == cells_;
    return names == cells_;
  }

  [[gnu::noinline]] bool is_totals(std::string_view row) {
    if (!split(row)) return false;
    const auto is_empty = [](std::string_view cell) { return trim(cell).empty(); };
    const auto label = std::ranges::find_if_not(cells_, is_empty);
    if (label == cells_.end() || label->size() > kMaxLabelBytes) return false;
    if (row.data() < last_line_ && std::ranges::none_of(cells_, is_empty)) return false;
    // A label is capitalised, and a code such as "sum" is not.
    if (const char first = trim(*label).front(); first >= 'a' && first <= 'z') return false;
    std::string word = loose_name(*label);
    if (word.ends_with(':')) word.pop_back();
    return std::ranges::count(kTotalsLabels, word) > 0;
  }

  const CsvTable& table_;
  CsvCutter rows_;
  unsigned header_sum_;
  const char* last_line_;
  const char* totals_;
  bool is_reordered_ = false;
  Captures storage_;
  std::vector<std::string_view> cells_;
};

}  // namespace

std::unique_ptr<Cutter> cut_table(const CsvTable& table) {
  return std::make_unique<TableCutter>(table);
}

}  // namespace recon
