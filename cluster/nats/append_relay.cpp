#include "cluster/nats/append_relay.h"

#include <absl/cleanup/cleanup.h>
#include <fmt/format.h>

#include <algorithm>
#include <mutex>

#include "cluster/nats/api_json.h"
#include "cluster/nats/request.h"

namespace recon {
namespace {

// After this, the append that is in flight is the last.
constexpr Nanos kLongestRun = 250 * kMillisecond;

// What the delivery thread and the loop share.
class Relay : public std::enable_shared_from_this<Relay> {
 public:
  Relay(Link& link, std::vector<Append> run) : link_(link), run_(std::move(run)) {}

  const Promise<Reply> last_reply;

  void start() {
    const std::lock_guard lock(mutex_);
    address_ = link_.await_replies(
        [self = shared_from_this()](Reply reply) { self->receive(std::move(reply)); });
    expected_ = run_.front().expected_sequence;
    send_next();
  }

  // Returns how many were sent. The link is not used afterwards.
  std::size_t stop() {
    const std::lock_guard lock(mutex_);
    is_stopped_ = true;
    return sent_;
  }

  // Gives up the address, whose callback keeps this alive.
  void abandon() {
    const std::lock_guard lock(mutex_);
    is_stopped_ = true;
    address_ = {};
  }

 private:
  void send_next() {
    const Append& message = run_[sent_];
    const std::string headers =
        expected_ ? conditional_headers(message.headers, *expected_) : message.headers;
    link_.publish({message.subject, headers, message.body}, address_.subject.c_str());
    ++sent_;
  }

  void receive(Reply reply) {
    // A send that fails tells of the lost connection at once, with the lock held.
    if (reply.kind == Reply::Kind::kDisconnected) return last_reply.set(std::move(reply));
    const std::lock_guard lock(mutex_);
    if (is_over_ || (reply.kind == Reply::Kind::kAnswer && goes_on_after(reply.body))) return;
    is_over_ = true;
    last_reply.set(std::move(reply));
  }

  bool goes_on_after(std::string_view answer) {
    try {
      const std::uint64_t sequence = parse_append_answer(answer, run_.front().subject);
      // A new leader may answer again for the message before, which says nothing of this one.
      if (sequence <= expected_) return true;
      if (is_stopped_ || sent_ == run_.size()) return false;
      expected_ = sequence;
      send_next();
      return true;
    } catch (const std::exception&) {
      return false;  // the loop meets it again, in this answer or in its next run
    }
  }

  Link& link_;
  const std::vector<Append> run_;
  std::mutex mutex_;
  Link::ReturnAddress address_;
  std::optional<std::uint64_t> expected_;  // by the append in flight
  std::size_t sent_ = 0;
  bool is_stopped_ = false;
  bool is_over_ = false;
};

}  // namespace

// With a Nats-Msg-Id as well, 2.10 can answer "duplicate" with nothing stored, and 2.11 keeps the
// id of a refused append blocked. So that header is left out.
std::string conditional_headers(std::string_view headers, std::uint64_t expected) {
  std::string all = fmt::format("Nats-Expected-Last-Subject-Sequence: {}\r\n", expected);
  while (!headers.empty()) {
    const std::size_t end = std::min(headers.find('\n'), headers.size() - 1) + 1;
    if (!headers.starts_with("Nats-Msg-Id:")) all.append(headers.substr(0, end));
    headers.remove_prefix(end);
  }
  return all;
}

Task<RunEnd> relay_appends(Loop& loop, std::shared_ptr<Link> link, std::vector<Append> run) {
  const std::string subject = run.front().subject;
  const auto relay = std::make_shared<Relay>(*link, std::move(run));
  const absl::Cleanup on_exit = [&relay] { relay->abandon(); };
  relay->start();
  std::optional<Reply> reply = co_await relay->last_reply.get(loop, kLongestRun);
  const std::size_t sent = relay->stop();
  if (!reply) reply = co_await relay->last_reply.get(loop, kRequestTimeout - kLongestRun);
  co_return RunEnd{sent, parse_append_answer(answer_of(std::move(reply), *link, subject), subject)};
}

}  // namespace recon
