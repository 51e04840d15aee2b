#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <string_view>

#include "engine/engine.h"
#include "match/item_sort.h"
#include "match/items.h"

namespace recon {

enum class Selection : std::uint8_t {
  kNothing,
  kBreaks,   // the last outcome of each break, by key
  kAll,      // the last outcome of each key, by key
  kHistory,  // every outcome and action, by time and then by key
};

// Which outcomes become rows, and how. Its functions are called from many threads at once.
struct RowStyle {
  Selection selection = Selection::kNothing;
  // Appends an outcome as it will be printed. Keeping that alone takes far less memory.
  std::function<void(std::string& text, const Outcome&)> render;
};

// Gathers the rows of one group. For one thread at a time.
class RowCollector final : public Listener {
 public:
  RowCollector(const RowStyle& style, Scratch& scratch)
      : style_(style), rows_(scratch), rejections_(scratch) {}

  bool wants(const OutcomeHeading& heading) override;
  void on_outcome(const Outcome& outcome) override;
  // Only an event past `max_events`: what cannot be read is reported from the files.
  void on_rejected(std::uint64_t number, Nanos time, const Rejected& rejected,
                   std::string_view place) override;

  ItemRuns finish() { return rows_.finish(); }
  // Of TextRow, whose key is a line for each, sorted as the files are.
  ItemRuns finish_rejections() { return rejections_.finish(); }

 private:
  const RowStyle& style_;
  std::string text_;
  ItemSorter<TextRow> rows_;
  ItemSorter<TextRow> rejections_;
};

// The rows of all groups.
class SortedRows {
 public:
  SortedRows(Selection selection, ItemRuns runs, Scratch& scratch);

  // Visits those that are to be printed, in order. Only a history's rows have a time.
  void for_each(const std::function<void(const TextRow&)>& visit) const;

 private:
  Selection selection_;
  const Scratch& scratch_;
  ItemRuns runs_;
};

}  // namespace recon
