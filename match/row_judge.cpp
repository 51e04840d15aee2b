#include "match/row_judge.h"

#include "match/multiset.h"

namespace recon {

RowJudge::RowJudge(const MatchJob& job, Listener& listener)
    : job_(job),
      listener_(listener),
      prints_matches_(listener.wants({.status = Status::kMatched, .revision = 1})) {}

[[gnu::flatten]] bool RowJudge::decides(std::span<const RankedEvent> events) {
  const PackedEvent first = PackedEvent::unpack(events.front().payload());
  std::uint32_t source = first.source;
  bool are_alike = !prints_matches_ && events.size() == job_.files.size();
  for (const RankedEvent& each : events.subspan(1)) {
    const PackedEvent event = PackedEvent::unpack(each.payload());
    if (std::exchange(source, event.source) == event.source) {
      judge_multisets(events);
      return true;
    }
    are_alike = are_alike && event.content == first.content;
  }
  if (!are_alike || !is_readable(first.content)) return false;
  ++alike_;
  return true;
}

// A column has its type because all its values fit that, unless one is cut or a tolerance gave it.
bool RowJudge::is_readable(std::string_view content) {
  if (!job_.has_words_among_numbers && content.size() <= kMaxValueBytes) return true;
  const std::vector<Comparison>& comparisons = job_.rule->comparisons;
  content_.unpack(content, comparisons.size());
  return std::ranges::equal(content_.values, comparisons, is_readable_for);
}

[[gnu::noinline]] void RowJudge::judge_multisets(std::span<const RankedEvent> events) {
  RowMultisets rows(job_);
  for (const RankedEvent& each : events) {
    const PackedEvent event = PackedEvent::unpack(each.payload());
    rows.add(event);
    ++totals_.events[job_.rule->sources[event.source].name].of(EventResult::kAccepted);
  }
  const OutcomeHeading heading{.number = 1, .status = rows.judge(), .revision = 1};
  ++totals_.keys.of(heading.status);
  ++totals_.outcomes.of(heading.status);
  for (const std::string& field : rows.differing_fields()) ++totals_.differences[field];
  if (!listener_.wants(heading)) return;
  Outcome outcome{.heading = heading, .key = std::string(events.front().key())};
  rows.describe(outcome);
  listener_.on_outcome(outcome);
}

Totals RowJudge::totals() const {
  Totals all = totals_;
  for (const Source& source : job_.rule->sources)
    all.events[source.name].of(EventResult::kAccepted) += alike_;
  all.keys.of(Status::kMatched) += alike_;
  all.outcomes.of(Status::kMatched) += alike_;
  return all;
}

}  // namespace recon
