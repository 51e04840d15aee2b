#include "cluster/publisher.h"

#include <fmt/format.h>

#include <algorithm>
#include <charconv>

namespace recon {
namespace {

constexpr Nanos kConflictPause = 5 * kMillisecond;
constexpr Nanos kRetryPause = 200 * kMillisecond;

std::uint64_t number_of(const StoredMessage& message) {
  const std::string_view text = find_header(message.headers, kNumberHeader).value_or("");
  std::uint64_t number = 0;
  std::from_chars(text.data(), text.data() + text.size(), number);
  return number;
}

}  // namespace

Publisher::Publisher(Context& context, Names names, std::uint32_t shard, Outbox& outbox,
                     Signal sent)
    : context_(context),
      names_(std::move(names)),
      shard_(shard),
      outbox_(outbox),
      sent_(std::move(sent)) {}

Task<> Publisher::read_back() {
  const Nanos asked_at = context_.loop.now();
  last_sequences_.clear();
  const auto last =
      co_await context_.broker.last_message(names_.outcome_stream(), names_.outcome("*.*", shard_));
  if (last && number_of(*last) > 0) {
    mark_published(number_of(*last));
  } else {
    // Outcomes age out, and the fence with them.
    const SnapshotStore store(context_.broker, names_, shard_);
    const StoredManifest newest = co_await store.newest();
    mark_published(newest.manifest.published());
  }
  confirmed_at_ = asked_at;
}

Task<> Publisher::run() {
  Loop& loop = context_.loop;
  for (;;) {
    while (outbox_.messages().empty()) co_await loop.wait(wake_);
    Nanos pause = kRetryPause;
    const bool had_problem = !problem_.empty();
    try {
      if (confirmed_at_ && loop.now() - *confirmed_at_ < history_ / 4) {
        co_await publish_next();
        problem_.clear();
      } else {
        co_await read_back();
        if (outbox_.messages().empty()) problem_.clear();
      }
      if (had_problem) sent_.raise();
      continue;
    } catch (const BrokerError& error) {
      // After a timeout too: our own attempt may have won.
      confirmed_at_.reset();
      if (error.kind() == BrokerError::Kind::kConflict) {
        pause = kConflictPause;
      } else {
        problem_ = fmt::format("cannot publish to {}: {}", names_.outcome_stream(), error.what());
        sent_.raise();
      }
    }
    co_await loop.sleep(pause);
  }
}

// The condition covers only the subject that is written. It is enough because the expected sequence
// is that of a message with a lower number: if ours is stored already, the subject has moved on.
Task<> Publisher::publish_next() {
  Append message;
  message.subject = names_.outcome(outbox_.messages().front().topic, shard_);
  const auto known = last_sequences_.find(message.subject);
  if (known == last_sequences_.end()) {
    const auto last =
        co_await context_.broker.last_message(names_.outcome_stream(), message.subject);
    if (last) mark_published(number_of(*last));
    last_sequences_[message.subject] = last ? last->sequence : 0;
    co_return;
  }
  const Nanos sent_at = context_.loop.now();
  message.expected_sequence = known->second;
  const std::uint64_t number = compose(message);
  known->second = co_await context_.broker.append(message);
  mark_published(number);
  confirmed_at_ = sent_at;
}

void Publisher::mark_published(std::uint64_t number) {
  const bool had_room = outbox_.has_ample_room();
  outbox_.mark_published(number);
  if (outbox_.messages().empty() || outbox_.has_ample_room() != had_room) sent_.raise();
}

std::uint64_t Publisher::compose(Append& message) const {
  const auto& waiting = outbox_.messages();
  std::uint64_t number = waiting.front().number;
  if (waiting.front().batched) {
    message.body.reserve(std::min(outbox_.bytes() + waiting.size(), outbox_.max_body()) + 2);
    for (const Outbox::Message& next : waiting) {
      const bool fits = message.body.size() + next.body.size() <= outbox_.max_body();
      if (!next.batched || (!fits && !message.body.empty())) break;
      message.body.append(message.body.empty() ? "[" : ",").append(next.body);
      number = next.number;
    }
    message.body += ']';
  } else {
    message.body = waiting.front().body;
  }
  message.headers = fmt::format("{}: {}\r\n", kNumberHeader, number);
  return number;
}

}  // namespace recon
