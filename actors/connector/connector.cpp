#include "actors/connector/connector.h"

#include <algorithm>

#include "actors/connector/copier.h"
#include "cluster/inputs/stream_search.h"
#include "formats/rules/inlet.h"

namespace recon {
namespace {

// A probe costs the source a request, or a commit.
constexpr Nanos kShortestProbePeriod = 20 * kMillisecond;
constexpr Nanos kIdleProbePeriod = 2 * kSecond;
constexpr Nanos kSourceRetryPause = kSecond;
constexpr Nanos kLongestSilence = 10 * kSecond;
constexpr Nanos kStatusPeriod = 200 * kMillisecond;
constexpr Nanos kNotePeriod = 2 * kSecond;

class Connector {
 public:
  Connector(ConnectorSettings settings, Context& context, Address<ConnectorStatus> router)
      : settings_(std::move(settings)),
        context_(context),
        source_(settings_.rule->sources[settings_.source]),
        router_(std::move(router)) {}

  void on(WantMark want) {
    logged_ = want.logged;
    wants_mark_ = true;
    wake_.raise();
  }

  Task<> run() {
    const Job reporting = context_.loop.start(keep_reporting());
    const Job trimming = context_.loop.start(keep_trimming());
    for (;;) {
      Nanos pause = 0;
      try {
        co_await copy();
      } catch (const BrokerError& error) {
        // Of two connectors, one should get on with it.
        pause = kRetryPause + static_cast<Nanos>(context_.runtime.random() % kSourceRetryPause / 2);
        failure_ = error.kind() == BrokerError::Kind::kRefused ? error.what() : "";
      } catch (const Error& error) {
        pause = kSourceRetryPause;
        failure_ = error.what();
      }
      report();  // with the last that the tap knows
      tap_.reset();
      co_await context_.loop.sleep(pause);
    }
  }

 private:
  // Returns if the tap has to be opened anew.
  Task<> copy() {
    Loop& loop = context_.loop;
    Copier copier(context_, settings_);
    TapRequest request = co_await copier.resume(settings_.read);
    tap_ = context_.runtime.endpoints().open_tap(std::move(request), wake_);
    heard_at_ = loop.now();
    bool is_probing = false;
    for (Nanos probed_at = kDawn, noted_at = loop.now();;) {
      const auto probe_due = [&] {
        return is_probing ? kNever
                          : later(probed_at, wants_mark_ ? kShortestProbePeriod : kIdleProbePeriod);
      };
      if (probe_due() <= loop.now()) {
        wants_mark_ = false;
        is_probing = true;
        probed_at = loop.now();
        const Nanos time = co_await copier.read_clock();
        tap_->probe(time);
      }
      if (source_.inlet != Inlet::kKafka && loop.now() - noted_at >= kNotePeriod) {
        noted_at = loop.now();
        const bool is_outdated = co_await copier.has_foreign_note();
        if (is_outdated) co_return;
      }
      std::vector<Haul> hauls = tap_->take();
      if (hauls.empty()) {
        co_await loop.wait(wake_, std::min(probe_due(), loop.now() + kNotePeriod) - loop.now());
        continue;
      }
      const bool has_mark = std::ranges::any_of(hauls, &Haul::mark);
      const bool has_records = std::ranges::any_of(hauls, &Haul::count);
      const bool is_stored = co_await copier.store(std::move(hauls));
      settings_.read = copier.mark();
      if (is_stored) tap_->confirm();
      heard_at_ = loop.now();
      if (has_mark || has_records) failure_.clear();
      wants_mark_ = wants_mark_ || has_records;
      if (!has_mark) continue;
      is_probing = false;
      marked_at_ = probed_at;
      status_.mark = copier.mark();
      report();
    }
  }

  void report() {
    pb::ConnectorReport& report = status_.report;
    report.set_reads(inlet_in_words(source_));
    report.set_lag(context_.loop.now() - marked_at_);
    std::string problem = failure_;
    if (tap_) {
      const TapStatus own = tap_->status();
      if (!own.position.empty()) report.set_position(own.position);
      report.set_backlog(own.backlog);
      if (own.held_bytes) report.set_held_bytes(*own.held_bytes);
      if (!own.problem.empty()) problem = own.problem;
      if (problem.empty() && context_.loop.now() - heard_at_ > kLongestSilence)
        problem = "it has not answered for over " + format_duration(kLongestSilence);
    }
    report.set_problem(without_secrets(problem, source_));
    router_.send(status_);
  }

  Task<> keep_reporting() {
    for (;;) {
      report();
      co_await context_.loop.sleep(kStatusPeriod);
    }
  }

  // The stream has no age of its own, which could take what is unread, or the position.
  Task<> keep_trimming() {
    const Nanos history = settings_.rule->history;
    const std::string stream = names_of(*settings_.rule).copy_stream(source_.name);
    for (;;) {
      co_await context_.loop.sleep(std::min(history / 4, kMinute));
      try {
        const StreamInfo info = co_await context_.broker.stream_info(stream);
        const std::uint64_t young =
            co_await first_stored_since(context_.broker, info, "", info.now - history);
        const std::uint64_t before = std::min({young, logged_ / kCopySpan, info.last_sequence});
        if (before > std::max<std::uint64_t>(info.first_sequence, 1))
          co_await context_.broker.purge(stream, "", before);
      } catch (const BrokerError&) {
        continue;  // copying reports trouble with NATS
      }
    }
  }

  ConnectorSettings settings_;
  Context& context_;
  const Source& source_;
  Address<ConnectorStatus> router_;
  Signal wake_;
  std::unique_ptr<Tap> tap_;
  ConnectorStatus status_;
  std::string failure_;
  std::uint64_t logged_ = 0;
  bool wants_mark_ = false;
  Nanos marked_at_ = context_.loop.now();
  Nanos heard_at_ = 0;
};

}  // namespace

Task<> run_connector(ConnectorSettings settings, Context& context, Inbox<ConnectorAddress>& inbox,
                     Address<ConnectorStatus> router) {
  Connector connector(std::move(settings), context, std::move(router));
  inbox.listen([&connector](WantMark want) { connector.on(want); });
  co_await connector.run();
}

}  // namespace recon
