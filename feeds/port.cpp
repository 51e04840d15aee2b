#include "feeds/port.h"

#include <fmt/format.h>
#include <poll.h>
#include <sys/eventfd.h>

#include <array>

#include "base/terminal.h"
#include "runtime/blocking_loop.h"

namespace recon {
namespace {

constexpr std::size_t kHaulsAhead = 4;
constexpr std::size_t kLeastHaulCost = 1024;
constexpr std::size_t kRefusedExcerpt = 1024;

}  // namespace

FeedPort::FeedPort(TapRequest request, HttpSender sender, Signal arrived)
    : request_(std::move(request)),
      sender_(std::move(sender)),
      arrived_(std::move(arrived)),
      wake_(eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)),
      handed_position_(request_.position),
      confirmed_position_(request_.position) {
  if (!wake_.is_open())
    throw Error("cannot open a descriptor: " + std::generic_category().message(errno));
}

void FeedPort::add(CopiedRecord record) {
  std::string refusal;
  if (const std::size_t size = record.body.size() + record.headers.size();
      size > request_.most_bytes) {
    refusal =
        refusal_headers(fmt::format("the record has {} bytes, and a connector takes {} at most; "
                                    "raise the NATS server's max_payload, and have it sent again",
                                    with_thousands(size), with_thousands(request_.most_bytes)));
    record.headers = refusal;
    record.body = record.body.substr(0, kRefusedExcerpt);
  }
  const std::size_t size = record.body.size() + record.headers.size() + record.place.size();
  if (haul_.count == Haul::kMaxRecords ||
      (haul_.count > 0 && haul_.records.size() + size > request_.haul_bytes))
    hand_over();
  if (haul_.count > 0 && record.place == place_) {
    record.place = {};
  } else {
    place_ = record.place;
  }
  record.pack(haul_.records);
  ++haul_.count;
}

void FeedPort::announce(CopiedKind kind, std::string_view text, CopiedRecord record) {
  const std::string headers = kind_header(kind);
  record.body = text;
  record.headers = headers;
  add(record);
}

void FeedPort::flush() {
  if (haul_.count > 0 || !haul_.notes.empty() || position() != handed_position_) hand_over();
}

void FeedPort::mark(Nanos probe) {
  haul_.mark = probe;
  hand_over();
}

void FeedPort::turn(Haul::Turn turn) {
  haul_.turn = turn;
  hand_over();
}

void FeedPort::commit() {
  haul_.is_awaited = true;
  hand_over();
  std::unique_lock lock(mutex_);
  changed_.wait(lock, [this] { return is_stopped_ || (hauls_.empty() && is_confirmed_); });
  if (is_stopped_) throw FeedStopped();
}

void FeedPort::hand_over() {
  haul_.position = handed_position_ = position();
  std::unique_lock lock(mutex_);
  changed_.wait(
      lock, [this] { return is_stopped_ || waiting_bytes_ < kHaulsAhead * request_.haul_bytes; });
  if (is_stopped_) throw FeedStopped();
  waiting_bytes_ += haul_.records.size() + kLeastHaulCost;
  hauls_.push_back(std::exchange(haul_, {}));
  arrived_.raise();
}

std::optional<Nanos> FeedPort::take_probe() {
  const std::lock_guard lock(mutex_);
  if (is_stopped_) throw FeedStopped();
  return std::exchange(probe_, std::nullopt);
}

std::string FeedPort::confirmed_position() const {
  const std::lock_guard lock(mutex_);
  return confirmed_position_;
}

bool FeedPort::has_probe() const {
  const std::lock_guard lock(mutex_);
  return probe_.has_value();
}

bool FeedPort::wait(Nanos timeout, int descriptor, short events) {
  std::array<pollfd, 2> watched = {{{wake_.get(), POLLIN, 0}, {descriptor, events, 0}}};
  poll(watched.data(), watched.size(),
       static_cast<int>(std::clamp<Nanos>(timeout, 0, kHour) / kMillisecond));
  if (eventfd_t count = 0; watched[0].revents != 0) eventfd_read(wake_.get(), &count);
  const std::lock_guard lock(mutex_);
  if (is_stopped_) throw FeedStopped();
  return watched[1].revents != 0;
}

WebhookResponse FeedPort::send(WebhookRequest request) {
  wait(0);
  BlockingLoop host;
  return host.run(sender_(host.loop(), std::move(request)));
}

void FeedPort::report(TapStatus status) {
  const std::lock_guard lock(mutex_);
  status_ = std::move(status);
}

void FeedPort::wake_feed() {
  changed_.notify_all();
  eventfd_write(wake_.get(), 1);
}

void FeedPort::probe(Nanos time) {
  const std::lock_guard lock(mutex_);
  probe_ = time;
  wake_feed();
}

std::vector<Haul> FeedPort::take() {
  const std::lock_guard lock(mutex_);
  if (hauls_.empty()) {
    if (failure_) std::rethrow_exception(failure_);
    return {};
  }
  taken_position_ = hauls_.back().position;
  is_confirmed_ = false;
  waiting_bytes_ = 0;
  changed_.notify_all();
  return std::exchange(hauls_, {});
}

void FeedPort::confirm() {
  const std::lock_guard lock(mutex_);
  confirmed_position_ = taken_position_;
  is_confirmed_ = true;
  changed_.notify_all();
}

bool FeedPort::has_ended() const {
  const std::lock_guard lock(mutex_);
  return has_ended_ && hauls_.empty() && !failure_;
}

TapStatus FeedPort::status() const {
  const std::lock_guard lock(mutex_);
  return status_;
}

void FeedPort::stop() {
  const std::lock_guard lock(mutex_);
  is_stopped_ = true;
  wake_feed();
}

void FeedPort::end(std::exception_ptr failure) {
  const std::lock_guard lock(mutex_);
  failure_ = std::move(failure);
  has_ended_ = true;
  arrived_.raise();
}

}  // namespace recon
