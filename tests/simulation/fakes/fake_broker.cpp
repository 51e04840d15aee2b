#include "tests/simulation/fakes/fake_broker.h"

#include <any>
#include <utility>

#include "formats/extract/subject.h"

namespace recon::sim {
namespace {

using Kind = BrokerError::Kind;

constexpr Nanos kRequestTimeout = 2 * kSecond;

struct Answer {
  std::any value;
  std::optional<BrokerError> error;
};

// One request, on its way to the servers and back.
struct Exchange : std::enable_shared_from_this<Exchange> {
  Exchange(FakeNetwork& network, LinkPtr link) : network(network), link(std::move(link)) {}

  void send() {
    World& world = network.world;
    const Weather& weather = network.weather;
    stale = link->stale;
    if (network.strikes(weather.loss, Fault::kLoss)) return;
    late = world.random.percent(weather.late);
    const Nanos delay =
        late ? world.random.between(kRequestTimeout, weather.max_lateness) : network.latency();
    world.after(delay, [self = shared_from_this()] { self->arrive(); });
  }

  void arrive() {
    if (network.down) return;
    try {
      serve(*this);
    } catch (const BrokerError& error) {
      reply({.error = error});
    }
  }

  void reply(Answer result) {
    if (network.strikes(network.weather.lost_reply, Fault::kLostAcknowledgement)) return;
    network.world.after(network.latency(), [self = shared_from_this(), result = std::move(result)] {
      if (self->network.connected(*self->link)) self->answer.set(result);
    });
  }
  void succeed(std::any value = {}) { reply({.value = std::move(value)}); }

  // A deposed leader answers reads.
  StreamPtr read(const std::string& name) {
    StreamPtr stream = network.jetstream.stream(name);
    if (stale && stream->deposed) network.world.count(Fault::kStaleRead);
    return stream;
  }
  // It can commit nothing, so a write gets no answer.
  [[nodiscard]] bool can_write(const FakeStream& stream) const { return !stale || !stream.deposed; }

  FakeNetwork& network;
  LinkPtr link;
  std::function<void(Exchange&)> serve;
  Promise<Answer> answer;
  bool stale = false;
  bool late = false;
};

std::optional<StoredMessage> copy_of(const MessagePtr& message) {
  if (!message) return std::nullopt;
  return *message;
}

void serve_info(Exchange& exchange, const std::string& name, bool with_holes) {
  FakeNetwork& network = exchange.network;
  const StreamPtr stream = exchange.read(name);
  StreamInfo state = FakeJetStream::read_state(*stream, exchange.stale);
  if (with_holes) state.holes = stream->view(exchange.stale).holes();
  auto finish = [self = exchange.shared_from_this(), stream,
                 was_deposed = exchange.stale && stream->deposed,
                 heard = stream->deposed ? stream->deposed->heard_quorum : 0,
                 info = std::move(state)]() mutable {
    self->network.jetstream.read_clock(*stream, self->stale, info);
    // One server gives both halves. If it has stepped down, a later deposed leader is another.
    if (was_deposed && (!stream->deposed || stream->deposed->heard_quorum != heard)) {
      info.quorum_silence.reset();
    }
    if (!was_deposed && stream->store.last_sequence() > info.last_sequence) {
      self->network.world.count(Fault::kStoredDuringInfo);
    }
    self->succeed(std::move(info));
  };
  const bool slow = network.world.random.percent(network.weather.slow_info);
  const Nanos longest = slow ? 600 * kMillisecond : 100 * kMicrosecond;
  network.world.after(network.world.random.between(0, longest), std::move(finish));
}

void serve_append(Exchange& exchange, const Append& message) {
  FakeNetwork& network = exchange.network;
  if (exchange.stale &&
      !exchange.can_write(*network.jetstream.stream_of_subject(message.subject))) {
    return;
  }
  if (exchange.late) network.world.count(Fault::kLateAppend);
  if (!exchange.link->alive) network.world.count(Fault::kAppendAfterCrash);
  exchange.succeed(network.jetstream.append(message, exchange.link->node)->sequence);
}

void check_disjoint(const std::vector<std::string>& filters) {
  for (std::size_t i = 0; i < filters.size(); ++i) {
    for (std::size_t j = 0; j < i; ++j) {
      if (filters_overlap(filters[i], filters[j])) {
        throw BrokerError(Kind::kRefused, "consumer subject filters cannot overlap");
      }
    }
  }
}

class FakeBroker final : public Broker {
 public:
  FakeBroker(FakeNetwork& network, LinkPtr link, Loop& loop)
      : network_(network), link_(std::move(link)), loop_(loop) {}

  [[nodiscard]] Connection connection() const override {
    const bool up = network_.connected(*link_);
    return {.up = up,
            .problem = up ? "" : "no server can be reached",
            .max_payload = network_.jetstream.max_payload};
  }

  [[nodiscard]] Loop& loop() const override { return loop_; }

  Task<std::vector<std::string>> find_streams(std::string filter) override {
    return ask<std::vector<std::string>>([filter](Exchange& exchange) {
      exchange.succeed(exchange.network.jetstream.find(filter.empty() ? ">" : filter));
    });
  }

  Task<StreamInfo> stream_info(std::string stream) override {
    return ask<StreamInfo>([stream](Exchange& exchange) { serve_info(exchange, stream, false); });
  }

  Task<StreamInfo> stream_holes(std::string stream) override {
    return ask<StreamInfo>([stream](Exchange& exchange) { serve_info(exchange, stream, true); });
  }

  Task<std::optional<SubjectCounts>> list_subjects(std::string stream, std::string filter,
                                                   std::size_t most) override {
    using Subjects = std::optional<SubjectCounts>;
    return ask<Subjects>([=](Exchange& exchange) {
      SubjectCounts all;
      for (const MessagePtr& message : exchange.read(stream)->view(exchange.stale).messages()) {
        ++all[message->subject];
      }
      if (all.size() > most) return exchange.succeed(Subjects());
      std::erase_if(all, [&](const auto& one) { return !filter_covers(filter, one.first); });
      exchange.succeed(Subjects(std::move(all)));
    });
  }

  Task<> create_stream(StreamSpec spec) override {
    spec.keeps_all = true;
    return change([spec](FakeJetStream& jetstream) { jetstream.create(spec); });
  }

  Task<> update_stream(StreamSpec spec) override {
    return change([spec](FakeJetStream& jetstream) { jetstream.update(spec); });
  }

  Task<> delete_stream(std::string stream) override {
    return change([stream](FakeJetStream& jetstream) { jetstream.remove(stream); });
  }

  Task<std::optional<StoredMessage>> last_message(std::string stream, std::string filter) override {
    return ask<std::optional<StoredMessage>>([stream, filter](Exchange& exchange) {
      exchange.succeed(copy_of(exchange.read(stream)->view(exchange.stale).last(filter)));
    });
  }

  Task<std::optional<StoredMessage>> next_message(std::string stream, std::string filter,
                                                  std::uint64_t from) override {
    return ask<std::optional<StoredMessage>>([stream, filter, from](Exchange& exchange) {
      exchange.succeed(copy_of(exchange.read(stream)->view(exchange.stale).next({filter}, from)));
    });
  }

  Task<std::uint64_t> append(const Append& message) override {
    return ask<std::uint64_t>([message](Exchange& exchange) { serve_append(exchange, message); });
  }

  Task<> purge(std::string stream, std::string filter, std::uint64_t before) override {
    return change([=](FakeJetStream& jetstream) { jetstream.purge(stream, filter, before); });
  }

  Task<> delete_message(std::string stream, std::uint64_t sequence) override {
    return change([=](FakeJetStream& jetstream) { jetstream.delete_message(stream, sequence); });
  }

  Task<std::unique_ptr<Reader>> open_reader(std::string stream, std::vector<std::string> filters,
                                            std::uint64_t from, Signal arrived) override {
    check_disjoint(filters);
    const Serve look_up = [stream](Exchange& exchange) {
      exchange.succeed(exchange.network.jetstream.stream(stream));
    };
    StreamPtr found = co_await ask<StreamPtr>(look_up);
    co_return network_.open_reader(link_, std::move(found), {filters, from}, arrived);
  }

  Task<> hold(std::string stream, std::vector<std::string> filters, std::string holder,
              std::uint64_t from) override {
    return change([=](FakeJetStream& jetstream) {
      check_disjoint(filters);
      jetstream.hold(stream, holder, {filters, from});
    });
  }

  Task<std::optional<std::uint64_t>> renew_hold(std::string stream, std::string holder) override {
    using From = std::optional<std::uint64_t>;
    return ask<From>([=](Exchange& exchange) {
      const StreamPtr found = exchange.network.jetstream.stream(stream);
      const auto hold = found->holds.find(holder);
      exchange.succeed(hold == found->holds.end() ? From() : From(hold->second.from));
    });
  }

  Task<> release_holds(std::string stream, std::string holder) override {
    return change([=](FakeJetStream& jetstream) { jetstream.release(stream, holder); });
  }

  void publish(const std::string& subject, std::string_view body) override {
    network_.publish(*link_, subject, body);
  }

  Task<bool> is_deserted(std::string subject) override {
    return ask<bool>([subject](Exchange& exchange) {
      exchange.succeed(exchange.stale || !exchange.network.has_subscriber(subject));
    });
  }

  std::unique_ptr<Subscription> subscribe(const std::string& filter, Signal arrived) override {
    return network_.subscribe(link_, filter, std::move(arrived));
  }

 private:
  using Serve = std::function<void(Exchange&)>;

  template <typename T>
  Task<T> ask(Serve serve) {
    if (!network_.connected(*link_)) throw BrokerError(Kind::kUnavailable, "not connected");
    const auto exchange = std::make_shared<Exchange>(network_, link_);
    exchange->serve = serve;
    exchange->send();
    std::optional<Answer> answer = co_await exchange->answer.get(loop_, kRequestTimeout);
    if (!answer) throw BrokerError(Kind::kUnavailable, "no answer in time");
    if (answer->error) throw BrokerError(*answer->error);
    if constexpr (!std::is_void_v<T>) co_return std::any_cast<T>(std::move(answer->value));
  }

  // A server that is cut off from the others changes nothing.
  Task<> change(std::function<void(FakeJetStream&)> apply) {
    return ask<void>([apply = std::move(apply)](Exchange& exchange) {
      if (exchange.stale) return;
      apply(exchange.network.jetstream);
      exchange.succeed();
    });
  }

  FakeNetwork& network_;
  LinkPtr link_;
  Loop& loop_;
};

}  // namespace

std::unique_ptr<Broker> make_fake_broker(FakeNetwork& network, LinkPtr link, Loop& loop) {
  return std::make_unique<FakeBroker>(network, std::move(link), loop);
}

}  // namespace recon::sim
