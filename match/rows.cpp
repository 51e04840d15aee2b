#include "match/rows.h"

#include <fmt/core.h>

#include <utility>

namespace recon {
namespace {

// A key that has recovered from a break has a row only to hide that break.
bool is_printed(Selection selection, Status status) {
  return selection != Selection::kBreaks || is_break(status);
}

}  // namespace

bool RowCollector::wants(const OutcomeHeading& heading) {
  if (style_.selection == Selection::kHistory) return true;
  if (style_.selection == Selection::kNothing || heading.is_action) return false;
  return is_printed(style_.selection, heading.status) || heading.follows_alarm;
}

void RowCollector::on_rejected(std::uint64_t /*number*/, Nanos /*time*/, const Rejected& rejected,
                               std::string_view place) {
  const Origin origin = rejected.origin;
  // Records can share a line, and then their texts order them.
  const std::string line =
      fmt::format("{}:{}: rejected: {}", place, origin.position, rejected.reason);
  const auto rank = static_cast<Nanos>(rank_of(origin.place, origin.position));
  TextRow{.time = rank, .key = line}.pack(rejections_.out());
  rejections_.end_item();
}

void RowCollector::on_outcome(const Outcome& outcome) {
  const OutcomeHeading& heading = outcome.heading;
  text_.clear();
  if (is_printed(style_.selection, heading.status)) style_.render(text_, outcome);
  // Outside a history, the last outcome of a key sorts first.
  const bool is_history = style_.selection == Selection::kHistory;
  TextRow{is_history ? outcome.decided : 0, outcome.key,
          is_history ? heading.number : ~heading.number, heading.status, text_}
      .pack(rows_.out());
  rows_.end_item();
}

SortedRows::SortedRows(Selection selection, ItemRuns runs, Scratch& scratch)
    : selection_(selection),
      scratch_(scratch),
      runs_(fewer_runs<TextRow>(scratch, std::move(runs))) {}

void SortedRows::for_each(const std::function<void(const TextRow&)>& visit) const {
  std::string last_key;
  merge_runs<TextRow>(scratch_, runs_, [&](const TextRow& row) {
    if (selection_ != Selection::kHistory && row.key == last_key) return;
    last_key = row.key;
    if (is_printed(selection_, row.status)) visit(row);
  });
}

}  // namespace recon
