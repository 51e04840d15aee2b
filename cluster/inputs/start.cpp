#include "cluster/inputs/start.h"

#include <algorithm>

#include "cluster/copies/copy_stream.h"
#include "cluster/inputs/loss.h"
#include "cluster/inputs/stream_search.h"

namespace recon {
namespace {

Nanos earlier(Nanos instant, Nanos span) { return instant < kDawn + span ? kDawn : instant - span; }

// What its other consumers have finished with was never kept for us, and is no accident.
bool has_consumed_holes(const StreamInfo& info) {
  return info.retention == Retention::kInterest && hole_count(info) > 0;
}

Task<pb::Cursor> first_cursor(Broker& broker, StreamInfo info, Nanos start) {
  if (start > info.now) throw InputUnusable("waiting for the start, " + format_time(start), true);
  const std::uint64_t first = co_await sequence_at(broker, info, start, info.last_sequence + 1);
  pb::Cursor cursor;
  cursor.set_stream(info.spec.name);
  cursor.set_is_new(true);
  cursor.set_sequence(first - 1);
  cursor.set_anchor(first > info.last_sequence ? info.now : std::max(start, info.first_time - 1));
  if (has_consumed_holes(info)) cursor.set_lost_through(info.last_sequence);
  co_return cursor;
}

// What the stream has lost from its head, or from anywhere if reading will not show that.
std::optional<Gap> lost_before(const LossFinder& loss, const StreamInfo& info) {
  const bool has_hidden_holes = has_consumed_holes(info);
  if (info.first_sequence <= info.initial_sequence && !has_hidden_holes) return std::nullopt;
  const Nanos end = info.last_time > 0 ? info.last_time + 1 : info.now;
  Gap gap = loss.gap("", kDawn, info.messages == 0 || has_hidden_holes ? end : info.first_time);
  gap.kind = Gap::Kind::kBeforeStart;
  if (loss.overwrites_lose_nothing(info) && !may_have_dropped(info, info.created)) {
    gap.kind = Gap::Kind::kOverwritten;
    gap.to = end;
  }
  return gap;
}

// Whether a stream that the input is sourced from may have lost its head before that was copied. A
// mirror shows so by its own sequences.
Task<bool> origin_may_have_lost(Broker& broker, InputPlan plan) {
  for (const CopyStep& step : plan.steps) {
    if (!step.restamps) continue;
    if (!step.origin.api.empty()) co_return true;
    const auto origin = co_await broker.info_if_any(step.origin.stream);
    if (origin && origin->first_sequence > origin->initial_sequence) co_return true;
  }
  co_return false;
}

}  // namespace

Nanos look_back_to(const Rule& rule, Nanos start) {
  return earlier(earlier(start, longest_wait(rule)), rule.remember);
}

Task<InputStart> start_input(Broker& broker, RulePtr rule, InputPlan plan, const pb::Frame& frame,
                             std::optional<pb::Cursor> known) {
  std::uint32_t new_sources = 0;
  std::vector<std::string> new_names;
  for (const InputPlan::Route& route : plan.routes) {
    const std::string& name = rule->sources[route.source].name;
    if (std::count(frame.new_sources().begin(), frame.new_sources().end(), name) == 0) continue;
    new_sources |= std::uint32_t{1} << route.source;
    new_names.push_back(name);
  }
  InputStart result;
  pb::Cursor& cursor = result.cursor;
  if (known) cursor = *known;
  if (plan.is_copy) {  // its connector knows where the source begins
    cursor.set_stream(plan.stream);
    if (known || !frame.has_silence()) co_return result;
    const StreamInfo copy = co_await broker.stream_info(plan.stream);
    const std::uint64_t first = co_await first_stored_since(broker, copy, "", frame.inputs_from());
    if (first > 1 && copy.first_time <= frame.inputs_from()) {
      cursor.set_sequence(end_of_copy(first - 1));
      cursor.set_anchor(frame.inputs_from());
    }
    co_return result;
  }
  // A version that comes while an input cannot be read waits for nothing.
  const bool is_cut_short = frame.changes_rule() && cursor.sequence() < cursor.earlier_through();
  if (known && new_sources == 0 && !is_cut_short) co_return result;

  const Nanos start = frame.inputs_from();
  const StreamInfo info = co_await broker.stream_info(plan.stream);
  if (!known) cursor = co_await first_cursor(broker, info, start);
  if (rule->edition < 2) co_return result;

  const LossFinder loss(broker, rule, plan);
  std::optional<Nanos> unread_until;
  if (is_cut_short) {
    cursor.set_sequence(cursor.earlier_through());
    cursor.set_records(0);
    unread_until = frame.clock();
  } else if (cursor.records() > 0) {
    unread_until = frame.clock();
  } else if (new_sources != 0) {
    const Nanos edge = look_back_to(*rule, start);
    const std::uint64_t first = co_await sequence_at(broker, info, edge, cursor.sequence() + 1);
    if (info.messages > 0 && info.first_time < edge) unread_until = edge;
    if (first <= cursor.sequence()) {
      if (info.retention != Retention::kInterest) cursor.clear_lost_through();
      cursor.set_earlier_through(cursor.sequence());
      cursor.set_earlier_sources(new_sources);
      cursor.set_sequence(first - 1);
      cursor.set_time(std::max(cursor.time(), start));
    }
  }

  if (auto lost = lost_before(loss, info)) result.doubts.push_back(std::move(*lost));
  // Copies have the time of their arrival, so all that the origins then held came with the first.
  const bool lacks_copies = co_await origin_may_have_lost(broker, plan);
  if (lacks_copies) {
    unread_until =
        std::max(unread_until.value_or(kDawn), info.messages > 0 ? info.first_time : info.now);
  }
  if (unread_until) {
    result.doubts.push_back(loss.gap("", kDawn, *unread_until));
    result.doubts.back().kind = Gap::Kind::kBeforeStart;
  }
  if (known && !is_cut_short) {
    for (Gap& doubt : result.doubts) doubt.sources = new_names;
  }
  co_return result;
}

}  // namespace recon
