#include "actors/shard/log_feed.h"

namespace recon {

LogFeed::LogFeed(Context& context, TakeSeat seat, Signal arrived)
    : context_(context), seat_(std::move(seat)), arrived_(std::move(arrived)) {}

// With a new inbox, so that nothing of an earlier reader's comes between.
void LogFeed::sit_at(LogReaderAddress reader) {
  reader_.send(LeaveSeat{seat_.seat});
  reader_ = std::move(reader);
  inbox_.emplace(context_.mailbox);
  inbox_->listen([this](auto message) {
    on(std::move(message));
    arrived_.raise();
  });
  seat_.seat = context_.runtime.random();
  seat_.to = inbox_->address();
  credit_ = Credit();
  reader_.send(seat_);
}

std::optional<pb::JournalEntry> LogFeed::take(Nanos wake_after, Nanos longest_rest) {
  if (entries_.empty()) {
    if (!failure_.empty()) throw Error(failure_);
    if (!credit_ || wake_after < credit_->wake_after || longest_rest < credit_->longest_rest) {
      credit_ = Credit{seat_.seat, wake_after, longest_rest};
      reader_.send(*credit_);
    }
    return std::nullopt;
  }
  pb::JournalEntry entry = std::move(entries_.front());
  entries_.pop_front();
  return entry;
}

void LogFeed::on(Records records) {
  credit_.reset();
  heard_at_ = context_.loop.now();
  target_ = target_.value_or(records.target);
  for (pb::JournalEntry& entry : records.entries) {
    seat_.position = entry.position();
    entries_.push_back(std::move(entry));
  }
}

void LogFeed::on(SeatBroken broken) { failure_ = std::move(broken.reason); }

}  // namespace recon
