#include "cluster/nats/bulk_publisher.h"

#include <fmt/format.h>

#include <limits>
#include <thread>
#include <utility>

#include "cluster/nats/api_json.h"
#include "cluster/nats/connector.h"
#include "cluster/nats/request.h"
#include "runtime/blocking_loop.h"

namespace recon {
namespace {

// From 2.11 on a server drops what passes 10,000 messages in a stream's queue.
constexpr std::size_t kMaxInFlight = 2048;
constexpr std::size_t kMaxBytesInFlight = std::size_t{4} << 20;
constexpr Nanos kLongestOutage = 30 * kSecond;
constexpr std::string_view kHeaderFrame = "NATS/1.0\r\n\r\n";

bool arrives_within(const std::shared_future<Reply>& reply, Nanos span) {
  return reply.wait_for(std::chrono::nanoseconds(span)) == std::future_status::ready;
}

}  // namespace

BulkPublisher::BulkPublisher(const NatsClient& client, const std::string& stream,
                             std::string subject)
    : connector_(client.connector()), patience_(kLongestOutage) {
  add_subject(stream, std::move(subject));
}

void BulkPublisher::add_subject(const std::string& stream, std::string subject) {
  BlockingLoop host;
  const std::shared_ptr<Link> link = connector_->link();
  const std::string info = host.run(call_api(host.loop(), link, "STREAM.INFO." + stream, ""));
  // The stream knows an id only for its duplicate window, so nothing is repeated near its end.
  const Nanos window = parse_figure(info, "stream " + stream, "config", "duplicate_window");
  patience_ = std::min(patience_, window / 2);
  const std::size_t overhead =
      kHeaderFrame.size() + id_header(std::numeric_limits<std::uint64_t>::max()).size();
  largest_body_ = link->max_payload() - std::min(overhead, link->max_payload());
  subjects_.push_back({std::move(subject)});
}

void BulkPublisher::add(std::string_view body, std::uint64_t label, std::size_t subject,
                        std::string_view headers) {
  if (in_flight_.size() >= kMaxInFlight || bytes_in_flight_ >= kMaxBytesInFlight) {
    // Waiting for many answers at once saves waking for each.
    arrives_within(in_flight_[in_flight_.size() / 4].reply, kRequestTimeout);
    settle_oldest();
  }
  while (!in_flight_.empty() && arrives_within(in_flight_.front().reply, 0)) settle_oldest();

  std::string all_headers = id_header(stored_ + in_flight_.size()).append(headers);
  in_flight_.push_back(
      {subject, std::move(all_headers), std::string(body), label, BlockingLoop::now()});
  bytes_in_flight_ += body.size();
  send(in_flight_.back());
  // What follows a message that could not be sent must not overtake it on the next connection.
  if (!in_flight_.back().link) finish();
}

void BulkPublisher::finish() {
  while (!in_flight_.empty()) settle_oldest();
}

std::string BulkPublisher::id_header(std::uint64_t number) const {
  return fmt::format("Nats-Msg-Id: {}-{}\r\n", run_, number);
}

void BulkPublisher::send(Message& message) {
  const auto promise = std::make_shared<std::promise<Reply>>();
  message.reply = promise->get_future();
  try {
    message.link = connector_->link();
    message.ticket =
        message.link->request({subjects_.at(message.subject).name, message.headers, message.body},
                              [promise](Reply reply) { promise->set_value(std::move(reply)); });
  } catch (const BrokerError&) {
    std::promise<Reply> failed;
    failed.set_exception(std::current_exception());
    message.reply = failed.get_future();
    message.link = nullptr;
  }
}

std::uint64_t BulkPublisher::await_sequence(const Message& message) const {
  std::optional<Reply> reply;
  if (arrives_within(message.reply, kRequestTimeout)) reply = message.reply.get();
  const std::string& subject = subjects_[message.subject].name;
  return parse_append_answer(answer_of(std::move(reply), *message.link, subject), subject);
}

bool BulkPublisher::is_stored(const Message& message) const {
  try {
    return arrives_within(message.reply, 0) && await_sequence(message) != 0;
  } catch (const BrokerError&) {
    return false;
  }
}

// After a failure the oldest message is repeated alone until it is stored, and then the others.
void BulkPublisher::settle_oldest() {
  Message& oldest = in_flight_.front();
  std::uint64_t sequence = 0;
  bool repeated = false;
  while (sequence == 0) {
    try {
      sequence = await_sequence(oldest);
    } catch (const BrokerError& error) {
      if (error.kind() == BrokerError::Kind::kRefused ||
          BlockingLoop::now() - oldest.first_sent > patience_) {
        throw Failure(oldest.label, error.what());
      }
      std::this_thread::sleep_for(std::chrono::nanoseconds(kRetryPause));
      send(oldest);
      repeated = true;
    }
  }
  const std::uint64_t before = std::exchange(subjects_[oldest.subject].last_sequence, sequence);
  reordered_ = reordered_ || sequence < before;
  ++stored_;
  bytes_in_flight_ -= oldest.body.size();
  in_flight_.pop_front();

  if (!repeated) return;
  for (Message& message : in_flight_) {
    if (!is_stored(message)) send(message);
  }
}

}  // namespace recon
