#include "tests/simulation/fakes/fake_network.h"

#include <algorithm>

#include "formats/extract/subject.h"

namespace recon::sim {

class Feed : public Consumer, public std::enable_shared_from_this<Feed> {
 public:
  Feed(FakeNetwork& network, LinkPtr link, StreamPtr stream, Interest interest, Signal arrived)
      : Consumer{std::move(interest), [this] { plan_delivery(); }},
        link(std::move(link)),
        stream(std::move(stream)),
        network_(network),
        arrived_(std::move(arrived)) {}

  MessageBatch take() {
    if (broken_ && batch_.empty()) {
      throw BrokerError(BrokerError::Kind::kUnavailable, "the reader lost its place");
    }
    if (broken_) arrived_.raise();
    if (!batch_.empty()) plan_delivery();
    return std::exchange(batch_, {});
  }

  bool has_passed(std::uint64_t sequence) {
    if (sequence < from || sequence <= looked_through_) return batch_.empty();
    awaited_ = sequence;
    plan_delivery();
    return false;
  }

  [[nodiscard]] std::uint64_t progress() const { return std::max(looked_through_ + 1, from) - 1; }

  void plan_delivery() {
    if (std::exchange(planned_, true)) return;
    later(network_.latency(), &Feed::deliver);
  }

  // Nothing more arrives, and a while later the reader notices.
  void sever() {
    if (std::exchange(severed_, true)) return;
    const bool at_once = network_.world.random.percent(50);
    later(at_once ? 0 : network_.world.random.between(0, 2 * kSecond), &Feed::report_broken);
  }

  const LinkPtr link;
  const StreamPtr stream;
  Nanos stalled_until = 0;

 private:
  void later(Nanos delay, void (Feed::*step)()) {
    network_.world.after(delay, [weak = weak_from_this(), step] {
      if (const auto feed = weak.lock()) (*feed.*step)();
    });
  }

  void report_broken() {
    network_.world.count(Fault::kBrokenReader);
    broken_ = true;
    arrived_.raise();
  }

  void deliver() {
    World& world = network_.world;
    if (stream->deleted || !network_.connected(*link)) sever();
    if (severed_) return;
    if (stalled_until > world.now()) {
      world.count(Fault::kLaggingReader);
      return later(stalled_until - world.now(), &Feed::deliver);
    }
    planned_ = false;
    network_.jetstream.tidy(*stream);
    fill(stream->view(link->stale));
  }

  // Like a real consumer, it passes over what was removed without a word.
  void fill(const MessageStore& store) {
    while (batch_.size() < network_.read_ahead) {
      const MessagePtr message = store.next(filters, from);
      if (!message) break;
      if (delivered_ && message->sequence > from && message->subject.ends_with(".log")) {
        network_.world.count(Fault::kTrimmedUnderReader);
      }
      batch_.add(
          {message->sequence, message->time, message->subject, message->headers, message->body});
      batch_.pending = store.last_sequence() - message->sequence;
      from = message->sequence + 1;
      delivered_ = true;
    }
    if (!store.next(filters, from)) {
      batch_.pending = 0;
      looked_through_ = std::max(looked_through_, store.last_sequence());
    }
    const bool has_answer = awaited_ != 0 && awaited_ <= looked_through_;
    if (has_answer) awaited_ = 0;
    if (has_answer || !batch_.empty()) arrived_.raise();
  }

  FakeNetwork& network_;
  Signal arrived_;
  MessageBatch batch_;
  std::uint64_t looked_through_ = 0;
  std::uint64_t awaited_ = 0;
  bool planned_ = false;
  bool delivered_ = false;
  bool severed_ = false;
  bool broken_ = false;
};

struct FakeNetwork::Inbox {
  std::vector<std::string> take() { return std::exchange(bodies, {}); }

  LinkPtr link;
  std::string filter;
  Signal arrived;
  std::vector<std::string> bodies;
  std::map<std::string, Nanos> last_arrival;  // by sender, to keep its order
};

namespace {

// These own what the world refers to weakly, so that dropping one ends the deliveries.
class FeedHandle final : public Reader {
 public:
  explicit FeedHandle(std::shared_ptr<Feed> feed) : feed_(std::move(feed)) {}
  MessageBatch take() override { return feed_->take(); }
  bool has_passed(std::uint64_t sequence) override { return feed_->has_passed(sequence); }
  [[nodiscard]] std::uint64_t progress() const override { return feed_->progress(); }

 private:
  std::shared_ptr<Feed> feed_;
};

template <typename Inbox>
class InboxHandle final : public Subscription {
 public:
  explicit InboxHandle(std::shared_ptr<Inbox> inbox) : inbox_(std::move(inbox)) {}
  std::vector<std::string> take() override { return inbox_->take(); }

 private:
  std::shared_ptr<Inbox> inbox_;
};

}  // namespace

Nanos FakeNetwork::latency() {
  if (strikes(weather.delay, Fault::kDelay)) return world.random.between(0, 400 * kMillisecond);
  return world.random.between(50 * kMicrosecond, 2 * kMillisecond);
}

bool FakeNetwork::strikes(int chance, Fault fault) {
  if (!world.random.percent(chance)) return false;
  world.count(fault);
  return true;
}

void FakeNetwork::publish(const Link& from, const std::string& subject, std::string_view body) {
  if (!connected(from) || body.size() > jetstream.max_payload) return;
  if (tap) tap(from, subject, body);
  std::erase_if(inboxes_, [](const auto& inbox) { return inbox.expired(); });
  for (const auto& weak : inboxes_) {
    const auto inbox = weak.lock();
    if (!connected(*inbox->link)) continue;
    if (inbox->filter != subject && !filter_covers(inbox->filter, subject)) continue;
    if (!unheard.empty() && unheard.contains({from.node, inbox->link->node})) {
      world.count(Fault::kHeartbeatCut);
      continue;
    }
    if (strikes(weather.loss, Fault::kLoss)) continue;
    Nanos& arrival = inbox->last_arrival[from.node];
    arrival = std::max(arrival, world.now() + latency());
    world.at(arrival, [weak, copy = std::string(body)]() mutable {
      const auto receiver = weak.lock();
      if (!receiver) return;
      receiver->bodies.push_back(std::move(copy));
      receiver->arrived.raise();
    });
  }
}

bool FakeNetwork::has_subscriber(const std::string& subject) const {
  return std::ranges::any_of(inboxes_, [&](const auto& weak) {
    const auto inbox = weak.lock();
    return inbox && connected(*inbox->link) && filter_covers(inbox->filter, subject);
  });
}

std::unique_ptr<Subscription> FakeNetwork::subscribe(LinkPtr link, std::string filter,
                                                     Signal arrived) {
  auto inbox =
      std::make_shared<Inbox>(Inbox{std::move(link), std::move(filter), std::move(arrived)});
  inboxes_.push_back(inbox);
  return std::make_unique<InboxHandle<Inbox>>(std::move(inbox));
}

std::unique_ptr<Reader> FakeNetwork::open_reader(LinkPtr link, StreamPtr stream, Interest interest,
                                                 Signal arrived) {
  auto feed = std::make_shared<Feed>(*this, std::move(link), std::move(stream), std::move(interest),
                                     std::move(arrived));
  feed->stream->consumers.push_back(feed);
  feeds_.push_back(feed);
  feed->plan_delivery();
  return std::make_unique<FeedHandle>(std::move(feed));
}

std::vector<std::shared_ptr<Feed>> FakeNetwork::open_feeds() {
  std::erase_if(feeds_, [](const auto& feed) { return feed.expired(); });
  return {feeds_.begin(), feeds_.end()};
}

void FakeNetwork::break_readers(int chance) {
  for (const auto& feed : open_feeds()) {
    if (world.random.percent(chance)) feed->sever();
  }
}

void FakeNetwork::stall_readers(int chance, Nanos span) {
  for (const auto& feed : open_feeds()) {
    if (world.random.percent(chance)) feed->stalled_until = world.now() + span;
  }
}

void FakeNetwork::stall_readers(const std::string& node, const std::string& stream, Nanos span) {
  for (const auto& feed : open_feeds()) {
    if (feed->link->node == node && feed->stream->spec.name == stream) {
      feed->stalled_until = world.now() + span;
    }
  }
}

std::size_t FakeNetwork::count_readers(const std::string& node, const std::string& stream) {
  std::size_t count = 0;
  for (const auto& feed : open_feeds()) {
    if (feed->link->node == node && feed->stream->spec.name == stream) ++count;
  }
  return count;
}

Nanos FakeNetwork::stalled_until() {
  Nanos until = world.now();
  for (const auto& feed : open_feeds()) until = std::max(until, feed->stalled_until);
  return until;
}

void FakeNetwork::break_readers_of(const std::function<bool(const Link&)>& affected) {
  for (const auto& feed : open_feeds()) {
    if (affected(*feed->link)) feed->sever();
  }
}

}  // namespace recon::sim
