#include "cluster/audit/closings.h"

#include <fmt/format.h>

#include <algorithm>
#include <span>

#include "base/packing.h"
#include "cluster/streams/closing_store.h"

namespace recon {
namespace {

// They are in a serving node's memory until they are stored.
constexpr std::size_t kMostItemsInClosing = 500'000;

// A day may not fit a short `history`, and is then closed in steps.
Nanos closing_step(const Rule& rule) {
  for (const Nanos step : {kDay, 6 * kHour, kHour, 10 * kMinute, kMinute, 10 * kSecond}) {
    if (step <= rule.history / 2) return step;
  }
  return kSecond;
}

Nanos next_multiple(Nanos time, Nanos step) { return (floor_divided(time, step) + 1) * step; }

// A date means midnight in UTC, and a month goes by the rule's calendar, so both end a day.
Nanos next_day_end(const Rule& rule, Nanos time) {
  return std::min(next_multiple(time, kDay), rule.calendar.end_of_day(rule.calendar.day_at(time)));
}

Task<> store_report(Audit& audit, const StoredClosing& previous, PeriodReport report) {
  Broker& broker = audit.broker;
  const Names names = audit.names();
  pb::Closing next;
  next.set_is_first(!report.from && previous.sequence == 0);
  next.set_from(report.from.value_or(report.beginning));
  next.set_to(report.to);
  const Books& books = report.books;
  std::exception_ptr failure;
  try {
    co_await store_parts(broker, names, pack_parts(report), *next.mutable_summary());
    if (books.lists_open && next_day_end(*audit.rule, report.to - 1) == report.to)
      co_await store_parts(broker, names, pack_parts(books.open), *next.mutable_open());
    if (!books.stays.empty()) {
      next.set_last_day(std::ranges::max(books.stays, {}, &Stay::until).until);
      co_await store_parts(broker, names, pack_parts(books.stays), *next.mutable_stays());
    }
  } catch (const BrokerError&) {
    failure = std::current_exception();
  }
  if (failure) {
    co_await delete_parts(broker, names, next);
    std::rethrow_exception(failure);
  }
  co_await store_closing(broker, names, previous, std::move(next));
}

// The last of them within the period that follow each other without a hole.
std::span<const StoredClosing> closings_within(std::span<const StoredClosing> all, Nanos from,
                                               Nanos to) {
  while (!all.empty() && all.back().closing.to() > to) all = all.first(all.size() - 1);
  std::size_t count = 0;
  for (; count < all.size(); ++count) {
    const pb::Closing& own = all[all.size() - 1 - count].closing;
    if (own.from() < from || (count > 0 && own.to() != all[all.size() - count].closing.from()))
      break;
  }
  return all.last(count);
}

// Stays that have ended before `first_day` are left out.
Task<PeriodReport> add_up(Audit& audit, std::span<const StoredClosing> run,
                          std::int64_t first_day) {
  PeriodReport whole;
  for (const StoredClosing& each : run) {
    audit.progress("Closings",
                   static_cast<double>(&each - run.data()) / static_cast<double>(run.size()));
    const pb::Closing& closing = each.closing;
    const std::string summary =
        co_await fetch_parts(audit.broker, audit.names(), closing.summary());
    auto own = unpack_parts<PeriodReport>(summary);
    own.to = closing.to();
    own.books.lists_open = false;
    if (closing.last_day() >= first_day) {
      const std::string stays = co_await fetch_parts(audit.broker, audit.names(), closing.stays());
      own.books.stays = unpack_parts<std::vector<Stay>>(stays);
    }
    &each == run.data() ? static_cast<void>(whole = std::move(own)) : whole.append(std::move(own));
  }
  const pb::Closing& first = run.front().closing;
  whole.from = first.is_first() ? std::nullopt : std::optional(first.from());
  whole.beginning = first.from();
  whole.closings_used = run.size();
  co_return whole;
}

// Empty if the log alone has more of the period's end.
Task<std::optional<PeriodReport>> from_closings(Audit& audit, std::span<const StoredClosing> run,
                                                std::optional<Nanos> to, std::int64_t first_day) {
  const pb::Closing& last = run.back().closing;
  std::optional<PeriodReport> rest;
  try {
    if (to != last.to()) rest = co_await wholly_from_log(audit, last.to(), to);
    if (to != last.to() && !rest) {
      const StreamInfo log = co_await audit.broker.stream_info(audit.names().log_stream());
      if (to.value_or(kNever) > std::max(log.first_time, log.now - audit.rule->history))
        co_return std::nullopt;
    }
  } catch (const EmptyPeriod&) {
    rest.reset();  // the clock stands at the last closing
  }
  PeriodReport whole = co_await add_up(audit, run, first_day);
  whole.ends_earlier = to != last.to();
  if (rest) {
    whole.append(std::move(*rest));
  } else if (!last.open().empty()) {
    const std::string open = co_await fetch_parts(audit.broker, audit.names(), last.open());
    whole.books.open = unpack_parts<std::vector<OpenItem>>(open);
    whole.books.lists_open = true;
  }
  co_return whole;
}

Task<PeriodReport> from_both(Audit& audit, Nanos from, std::optional<Nanos> to,
                             std::int64_t first_day) {
  std::optional<PeriodReport> report;
  const std::function<Task<>()> step = [&]() -> Task<> {
    const std::vector<StoredClosing> all = co_await all_closings(audit.broker, audit.names());
    const auto run = closings_within(all, from, to.value_or(kNever));
    if (!run.empty()) report = co_await from_closings(audit, run, to, first_day);
  };
  co_await attempt(audit, step);
  const std::optional<Nanos> asked = from == kDawn ? std::nullopt : std::optional(from);
  if (!report) co_return co_await report_from_log(audit, asked, to);
  if (asked) report->from = report->from.value_or(report->beginning);
  report->starts_later = asked && report->from != asked;
  co_return std::move(*report);
}

Task<> note_last_closing(Audit& audit, PeriodReport& report) {
  const std::function<Task<>()> step = [&]() -> Task<> {
    const StoredClosing last = co_await last_closing(audit.broker, audit.names());
    if (last.sequence != 0) report.last_closing = {last.closing.number(), last.link};
  };
  co_await attempt(audit, step);
}

}  // namespace

Task<Nanos> close_period(Audit& audit) {
  audit.room = {kMostItemsInClosing, kMostItemsInClosing};
  const Rule& rule = *audit.rule;
  const StoredClosing last = co_await last_closing(audit.broker, audit.names());
  const auto first = co_await rule_from(audit.broker, audit.names(), 1);
  const LogClocks clocks = co_await read_clocks(audit);
  if (!first) throw try_again("the rule is not stored yet");
  // A backlog from before the first start is closed at once, since each closing reads it again.
  const std::optional<Nanos> from =
      last.sequence == 0 ? std::nullopt : std::optional(last.closing.to());
  const Nanos step = closing_step(rule);
  for (Nanos after = from.value_or(first->since);;) {
    const Nanos day_end = next_day_end(rule, after);
    const Nanos due = std::min(day_end, next_multiple(after, step));
    if (clocks.oldest < due) co_return due;
    after = std::min(day_end, std::max(due, floor_divided(clocks.oldest, step) * step));
    std::optional<PeriodReport> report;
    try {
      report = co_await report_from_log(audit, from, after);
    } catch (const EmptyPeriod&) {
      continue;  // the log no longer has it
    }
    if (report->ends_earlier) throw try_again("the log's clock cannot be read");
    co_await store_report(audit, last, std::move(*report));
    co_return after;
  }
}

Task<PeriodReport> report_period(Audit& audit, std::optional<Nanos> from, std::optional<Nanos> to) {
  std::optional<PeriodReport> report;
  if (from) {
    report = co_await wholly_from_log(audit, *from, to);
  } else {
    report = co_await report_from_log(audit, from, to);
  }
  if (!report)
    report = co_await from_both(audit, whole_milliseconds(from.value_or(0)), to, INT64_MAX);
  co_await note_last_closing(audit, *report);
  co_return std::move(*report);
}

Task<PeriodReport> report_by_booking(Audit& audit, BookingDays days) {
  const std::optional<Nanos> now;
  audit.room = {};
  PeriodReport report = co_await from_both(audit, kDawn, now, days.from);
  const Calendar& calendar = audit.rule->calendar;
  const auto is_outside = [&](const auto& one) {
    const std::int64_t day = calendar.day_at(one.asked);
    return day < days.from || day >= days.to;
  };
  std::erase_if(report.resolutions, is_outside);
  std::erase_if(report.deeds, is_outside);
  report.books.go_by_booking(days);
  report.starts_later = report.from && calendar.day_at(*report.from) >= days.from;
  if (days.to != INT64_MAX && calendar.day_at(report.to) < days.to) report.ends_earlier = true;
  if (!report.books.lists_open) report.ends_earlier = true;
  co_await note_last_closing(audit, report);
  co_return report;
}

Task<> verify_closings(Audit& audit, std::optional<ChainHead> earlier, Verification& result) {
  std::vector<StoredClosing> all;
  const std::function<Task<>()> step = [&]() -> Task<> {
    all = co_await all_closings(audit.broker, audit.names());
    for (const StoredClosing& each : all) {
      audit.progress("", 0);
      const std::array lists = {&each.closing.summary(), &each.closing.open(),
                                &each.closing.stays()};
      for (const ClosingParts* parts : lists)
        co_await fetch_parts(audit.broker, audit.names(), *parts);
    }
  };
  try {
    co_await attempt(audit, step);
  } catch (const Damaged& error) {
    result.problems.push_back({"altered", std::nullopt, 0, 0, error.what()});
    co_return;
  }
  result.closings = all.size();
  if (earlier && (earlier->number == 0 || earlier->number > all.size() ||
                  all[earlier->number - 1].link != earlier->link)) {
    result.problems.push_back(
        {"rewritten", std::nullopt, 0, 0,
         fmt::format("closing {} is no longer the one that the report names", earlier->number)});
  }
}

}  // namespace recon
