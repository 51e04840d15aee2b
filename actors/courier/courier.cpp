#include "actors/courier/courier.h"

#include <absl/container/flat_hash_set.h>

#include <algorithm>

#include "cluster/streams/parked_store.h"

namespace recon {
namespace {

constexpr std::size_t kWindowItems = 256;
constexpr std::size_t kMostItemsWithStuck = 1024;  // each is named in the stored cursor
constexpr std::size_t kWindowBytes = std::size_t{4} << 20;
constexpr std::size_t kMostUnderWay = 32;
constexpr Nanos kLongestBackoff = 5 * kMinute;
constexpr Nanos kLongestPause = kHour;
constexpr Nanos kStorePeriod = kSecond;
// The news of a retry is a plain message, which may be lost.
constexpr Nanos kRetryCheckPeriod = 10 * kSecond;
constexpr Nanos kFailurePause = 500 * kMillisecond;
constexpr Nanos kWarningPause = 30 * kSecond;
constexpr Nanos kCountingPause = 3 * kSecond;

}  // namespace

Nanos delivery_backoff(Nanos first, std::uint32_t failures, double chance) {
  const Nanos longest = std::max(first, kLongestBackoff);
  Nanos span = first;
  for (std::uint32_t i = 1; i < failures && span < longest; ++i) span *= 2;
  return static_cast<Nanos>(static_cast<double>(std::min(span, longest)) * (0.8 + 0.4 * chance));
}

Courier::Courier(Context& context, DeliveryTarget target, Nanos& paused_until, DeliveryMeter& meter)
    : context_(context),
      loop_(context.loop),
      broker_(context.broker),
      target_(std::move(target)),
      names_{target_.rule->name},
      writer_(target_),
      cursor_(broker_, target_),
      paused_until_(paused_until),
      meter_(meter),
      job_(loop_.start(run())) {}

void Courier::wind_down() {
  is_winding_down_ = true;
  hurry_.raise();
}

bool Courier::is_at_rest() const { return under_way_ == 0 && cursor_.is_stored(); }

void Courier::add_unstored(DeliveryProgress& progress) const {
  if (is_cursor_refused_) progress[{target_.name, target_.kind()}] = cursor_.first_needed();
}

pb::TargetReport Courier::backlog() const {
  pb::TargetReport report;
  report.set_name(target_.name);
  report.set_kind(target_.kind());
  report.set_backlog(window_.size() + unread_);
  if (!window_.empty())
    report.set_waiting_since(std::ranges::min_element(window_, {}, &Entry::since)->since);
  return report;
}

Task<> Courier::run() {
  co_await persevere(&Courier::load);
  const Job reading = loop_.start(persevere(&Courier::read));
  const Job retrying = loop_.start(persevere(&Courier::read_retries));
  const Job storing = loop_.start(persevere(&Courier::keep_cursor));
  const Job counting = loop_.start(persevere(&Courier::count_unread));
  while (true) {
    forget_dropped();
    std::erase_if(window_, [this](const Entry& entry) {
      if (entry.is_finished) window_bytes_ -= entry.item.message.size();
      return entry.is_finished;
    });
    report();
    stuck_ = window_.size() < kWindowItems ? 0 : count_stuck();
    if (!is_full()) {
      has_room_for_retries_.raise();
      has_room_.raise();
    }
    const Nanos next = is_winding_down_ ? kNever : start_attempts();
    const Nanos rest = next == kNever ? kNever : next - loop_.now();
    co_await loop_.wait(has_work_, rest);
  }
}

Task<> Courier::persevere(Step step) {
  while (true) {
    try {
      Task<> task = (this->*step)();
      co_await task;
      co_return;
    } catch (const Error& error) {
      complain(error);
    }
    co_await loop_.sleep(kFailurePause);
  }
}

Task<> Courier::load() {
  co_await cursor_.load();
  co_await look_for_drop();
  const Nanos left = std::min(cursor_.paused_until() - context_.runtime.wall_time(), kLongestPause);
  if (left > 0) paused_until_ = std::max(paused_until_, loop_.now() + left);
}

Task<> Courier::read() {
  const DeliveryCursor::Start start = co_await cursor_.find_start();
  if (start.has_lost) {
    warn("outcomes were purged from the stream while they waited, and will not be delivered", {});
  }
  has_moved_.raise();
  const std::unique_ptr<Reader> reader = co_await broker_.open_reader(
      names_.outcome_stream(), target_.filters(), start.sequence, has_arrived_);
  while (true) {
    const MessageBatch batch = reader->take();
    for (std::size_t i = 0; i < batch.size(); ++i) {
      stopped_at_ = batch[i].sequence;
      while (is_full() && batch[i].time > dropped_at_) co_await loop_.wait(has_room_);
      stopped_at_ = 0;
      const std::uint64_t known = batch.size() - 1 - i + batch.pending;
      unread_ = known == 0 ? 0 : std::max(known, unread_ - std::min<std::uint64_t>(unread_, 1));
      admit(batch[i]);
    }
    co_await loop_.wait(has_arrived_);
  }
}

Task<> Courier::read_retries() {
  const auto news = broker_.subscribe(retry_news_subject(names_), has_retries_);
  for (bool has_just_retried = false;;) {
    news->take();
    if (!std::exchange(has_just_retried, false)) co_await look_for_drop();
    std::optional<ParkedItem> queued =
        co_await next_retry(broker_, names_, target_.name, target_.is_repair, next_retry_);
    for (const std::string& name : target_.earlier_names) {
      auto other = co_await next_retry(broker_, names_, name, target_.is_repair, next_retry_);
      if (other && (!queued || other->sequence < queued->sequence)) queued = std::move(other);
    }
    if (!queued) {
      co_await loop_.wait(has_retries_, kRetryCheckPeriod);
      continue;
    }
    // A few get in even when it is full, so that a backlog cannot starve them.
    const auto is_retry = [](const Entry& entry) { return entry.retry_sequence != 0; };
    while (is_full() && std::ranges::count_if(window_, is_retry) >= std::ptrdiff_t{kMostUnderWay}) {
      co_await loop_.wait(has_room_for_retries_);
    }
    next_retry_ = queued->sequence + 1;
    has_just_retried = news->take().empty();
    admit(Entry{.item = std::move(queued->item),
                .since = context_.runtime.wall_time(),
                .retry_sequence = queued->sequence});
  }
}

// A reader that stands still does not learn what has been stored since.
Task<> Courier::count_unread() {
  for (;; co_await loop_.sleep(kCountingPause)) {
    if (stopped_at_ == 0) continue;
    const Signal arrived;
    const std::unique_ptr<Reader> reader = co_await broker_.open_reader(
        names_.outcome_stream(), target_.filters(), stopped_at_, arrived);
    co_await loop_.wait(arrived, kCountingPause);
    const MessageBatch batch = reader->take();
    if (stopped_at_ != 0 && !batch.empty()) unread_ = batch.size() + batch.pending;
  }
}

Task<> Courier::look_for_drop() {
  const Nanos time = co_await backlog_dropped_at(broker_, names_, target_.name);
  if (time <= dropped_at_) co_return;
  dropped_at_ = time;
  has_work_.raise();
  has_room_.raise();
}

void Courier::forget_dropped() {
  for (Entry& entry : window_) {
    if (entry.since > dropped_at_ || entry.retry_sequence != 0 || entry.is_finished ||
        entry.attempt.running())
      continue;
    cursor_.finish(entry.item.id());
    entry.is_finished = true;
    has_moved_.raise();
  }
}

Task<> Courier::keep_cursor() {
  while (true) {
    while (cursor_.is_stored()) co_await loop_.wait(has_moved_);
    if (!is_winding_down_) co_await loop_.wait(hurry_, kStorePeriod);
    try {
      co_await cursor_.store();
      is_cursor_refused_ = false;
    } catch (const BrokerError& error) {
      is_cursor_refused_ = error.kind() == BrokerError::Kind::kRefused;
      throw;
    }
  }
}

// Stuck entries leave room for other keys, unless everything fails. Then more would only use up
// their attempts.
bool Courier::is_full() const {
  const std::size_t counted = window_.size() - (newly_failed_ < kWindowItems ? stuck_ : 0);
  return counted >= kWindowItems || window_.size() >= kMostItemsWithStuck ||
         window_bytes_ >= kWindowBytes;
}

std::size_t Courier::count_stuck() const {
  absl::flat_hash_set<std::pair<std::string_view, std::string_view>> failing;
  std::size_t count = 0;
  for (const Entry& entry : window_) {
    const std::pair<std::string_view, std::string_view> key(entry.item.key, entry.item.source);
    if (entry.attempts > 0) failing.insert(key);
    count += failing.count(key);
  }
  return count;
}

void Courier::report() {
  DeliveryCounts counts = std::exchange(unreported_, {});
  for (const Entry& entry : window_) {
    counts.waiting_since = std::min(counts.waiting_since, entry.since);
  }
  meter_.report(counts);
}

void Courier::admit(const MessageBatch::Message& message) {
  try {
    for (DeliveryItem& item : target_.items_of(message)) {
      if (message.time <= dropped_at_) break;
      const auto attempts = cursor_.begin(message.sequence, item.id());
      if (!attempts) continue;
      admit(Entry{.item = std::move(item), .since = message.time, .attempts = *attempts});
    }
  } catch (const Error& error) {
    warn("a message of the outcome stream is skipped",
         {{"sequence", std::to_string(message.sequence)}, {"error", error.what()}});
  }
  cursor_.pass(message.sequence, message.time);
  has_moved_.raise();
}

void Courier::admit(Entry entry) {
  window_bytes_ += entry.item.message.size();
  window_.push_back(std::move(entry));
  has_work_.raise();
}

// Requests are evenly spaced, so no second sees more than the rate.
Nanos Courier::start_attempts() {
  const Nanos now = loop_.now();
  Nanos next = kNever;
  absl::flat_hash_set<std::pair<std::string_view, std::string_view>> keys;
  for (Entry& entry : window_) {
    const bool is_first_of_key = keys.emplace(entry.item.key, entry.item.source).second;
    if (!is_first_of_key || entry.attempt.running()) continue;
    if (under_way_ == kMostUnderWay) return kNever;
    const Nanos opening = std::max(next_start_, paused_until_);
    if (opening > now) return opening;
    if (entry.due > now) {
      next = std::min(next, entry.due);
      continue;
    }
    next_start_ = now + kSecond / target_.endpoint.rate;
    ++under_way_;
    entry.attempt = loop_.start(attempt(entry));
  }
  return next;
}

Task<> Courier::attempt(Entry& entry) {
  AttemptResult result;
  try {
    const Nanos now = context_.runtime.wall_time();
    auto sending =
        send_item(context_, target_.rule, entry.item, writer_.write(entry.item, now / kSecond));
    result = co_await sending;
  } catch (const std::exception& error) {
    result = {AttemptResult::Kind::kGiveUp, error.what()};
  }
  ++entry.attempts;
  if (result.kind == AttemptResult::Kind::kDone) {
    newly_failed_ = 0;
  } else {
    note_failure(entry, result);
  }
  if (result.kind != AttemptResult::Kind::kRetry || entry.attempts >= target_.endpoint.attempts) {
    co_await finish(entry, result);
  }
  --under_way_;
  has_moved_.raise();
  has_work_.raise();
}

void Courier::note_failure(Entry& entry, const AttemptResult& result) {
  ++unreported_.failed_attempts;
  if (entry.attempts == 1) ++newly_failed_;
  if (entry.retry_sequence == 0) cursor_.count_attempt(entry.item.id());
  const double chance = static_cast<double>(context_.runtime.random() % 1000) / 1000;
  entry.due = loop_.now() + delivery_backoff(target_.endpoint.backoff, entry.attempts, chance);
  if (const Nanos pause = std::min(result.pause, kLongestPause); pause > 0) {
    paused_until_ = std::max(paused_until_, loop_.now() + pause);
    cursor_.pause_until(context_.runtime.wall_time() + pause);
  }
  warn("an attempt to deliver failed", {{"id", entry.item.id()}, {"error", result.error}});
}

// The item stays unfinished in the cursor, or in the queue of retries, until it is parked.
Task<> Courier::finish(Entry& entry, const AttemptResult& result) {
  const bool is_delivered = result.kind == AttemptResult::Kind::kDone;
  for (bool is_safe = is_delivered;;) {
    try {
      if (!is_safe) {
        ParkedItem parked{entry.item, entry.attempts, result.error};
        co_await park(broker_, names_, std::move(parked));
        is_safe = true;
      }
      if (entry.retry_sequence != 0) {
        co_await broker_.delete_message(names_.state_stream(), entry.retry_sequence);
      }
      break;
    } catch (const BrokerError& error) {
      complain(error);
    }
    co_await loop_.sleep(kFailurePause);
  }
  if (entry.retry_sequence == 0) cursor_.finish(entry.item.id());
  entry.is_finished = true;
  ++(is_delivered ? unreported_.delivered : unreported_.parked);
  if (is_delivered) co_return;
  warn("a message is parked; `recon parked` lists all that are",
       {{"id", entry.item.id()}, {"error", result.error}});
}

// The node reports an outage of NATS, and the rest passes by itself.
void Courier::complain(const std::exception& error) {
  const auto* const from_nats = dynamic_cast<const BrokerError*>(&error);
  if (from_nats != nullptr && from_nats->kind() != BrokerError::Kind::kRefused) return;
  warn("deliveries are held up", {{"error", error.what()}});
}

void Courier::warn(const std::string& message, LogFields more) {
  const auto [last, is_first] = warned_at_.emplace(message, loop_.now());
  if (!is_first && loop_.now() - last->second < kWarningPause) return;
  last->second = loop_.now();
  more.insert(
      more.begin(),
      {{"reconciliation", names_.name}, {"target", target_.name}, {"kind", target_.kind()}});
  context_.runtime.probe().log(Severity::kWarning, message, more);
}

}  // namespace recon
