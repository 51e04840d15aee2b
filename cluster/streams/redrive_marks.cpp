#include "cluster/streams/redrive_marks.h"

#include <fmt/format.h>

#include <algorithm>

#include "cluster/inputs/stream_search.h"

namespace recon {
namespace {

constexpr Nanos kClockMargin = kSecond;  // the two streams may be on different servers

std::string mark_subject(const Names& names, std::string_view rejection) {
  return names.delivery(fmt::format("redriven.{}", rejection));
}

}  // namespace

std::string redrive_marks(const Names& names) { return mark_subject(names, "*.*"); }

Task<bool> mark_redrive(Broker& broker, Names names, MessageBatch::Message command) {
  const std::string_view subject = command.subject;
  const std::string_view rejection = subject.substr(subject.rfind('.', subject.rfind('.') - 1) + 1);
  auto marking = broker.append_once(names.state_stream(), mark_subject(names, rejection),
                                    fmt::format("{} {}", command.sequence, command.time));
  const auto sequence = co_await marking;
  co_return sequence.has_value();
}

// A mark is younger than its rejection.
Task<> trim_redrive_marks(Broker& broker, RulePtr rule) {
  const Names names = names_of(*rule);
  const std::string filter = redrive_marks(names);
  const auto oldest = co_await broker.next_message(names.state_stream(), filter, 1);
  if (!oldest) co_return;
  const StreamInfo outcomes = co_await broker.stream_info(names.outcome_stream());
  Nanos needed_from = outcomes.now - rule->history;
  if (outcomes.messages > 0) needed_from = std::min(needed_from, outcomes.first_time);
  needed_from -= kClockMargin;
  if (oldest->time >= needed_from) co_return;
  const StreamInfo state = co_await broker.stream_info(names.state_stream());
  const std::uint64_t needed = co_await first_stored_since(broker, state, filter, needed_from);
  co_await broker.purge(names.state_stream(), filter, needed);
}

}  // namespace recon
