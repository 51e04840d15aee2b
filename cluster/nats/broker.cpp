#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <charconv>
#include <map>
#include <nlohmann/json.hpp>

#include "base/guarded.h"
#include "cluster/nats/api_json.h"
#include "cluster/nats/append_relay.h"
#include "cluster/nats/connector.h"
#include "cluster/nats/pull_reader.h"
#include "cluster/nats/request.h"

namespace recon {
namespace {

// For what makes the servers elect a leader or go through many files.
constexpr Nanos kSlowRequestTimeout = 5 * kSecond;
constexpr Nanos kDesertionTimeout = 200 * kMillisecond;
constexpr int kClusterReplicas = 3;
constexpr std::size_t kMaxWaitingMessages = 65536;

class PlainSubscription final : public Subscription {
 public:
  PlainSubscription(std::shared_ptr<Connector> connector, const std::string& filter, Signal arrived)
      : connector_(std::move(connector)) {
    auto keep = [waiting = waiting_, arrived = std::move(arrived)](const Delivery& delivery) {
      waiting->with([&delivery](std::vector<std::string>& bodies) {
        if (bodies.size() < kMaxWaitingMessages) bodies.emplace_back(delivery.body);
      });
      arrived.raise();
    };
    number_ = connector_->subscribe(filter, {std::move(keep)});
  }
  ~PlainSubscription() override { connector_->unsubscribe(number_); }

  std::vector<std::string> take() override {
    connector_->throw_if_denied();
    return waiting_->take();
  }

 private:
  using Bodies = Guarded<std::vector<std::string>>;

  std::shared_ptr<Connector> connector_;
  std::shared_ptr<Bodies> waiting_ = std::make_shared<Bodies>();
  std::uint64_t number_ = 0;
};

// The FROM of HOLDER-FROM. The holder "a" does not own "a-1-5", which is that of "a-1".
std::optional<std::uint64_t> held_from(std::string_view consumer, const std::string& holder) {
  if (!consumer.starts_with(holder + "-")) return std::nullopt;
  const char* const end = consumer.data() + consumer.size();
  std::uint64_t from = 0;
  const auto parsed = std::from_chars(consumer.data() + holder.size() + 1, end, from);
  if (parsed.ec != std::errc() || parsed.ptr != end) return std::nullopt;
  return from;
}

std::string about(const std::string& stream) { return "stream " + stream; }

// As check_answer, but one error is expected and gives false.
bool succeeded(std::string_view answer, const std::string& stream, ApiCode expected) {
  try {
    check_answer(answer, about(stream));
    return true;
  } catch (const ApiError& error) {
    if (error.is(expected)) return false;
    throw;
  }
}

BrokerError needs_max_bytes(const StreamSpec& spec, const ApiError& error) {
  return {
      BrokerError::Kind::kRefused,
      fmt::format("{}; create it yourself with the size that it may take, as in `nats stream "
                  "add {} --subjects '{}' --max-bytes 1GB --replicas 3{} --defaults`, and recon "
                  "sets the rest",
                  error.what(), spec.name, fmt::join(spec.subjects, ","),
                  spec.is_compressed ? " --compression s2" : "")};
}

class NatsBroker final : public Broker {
 public:
  NatsBroker(std::shared_ptr<Connector> connector, Loop& loop)
      : connector_(std::move(connector)), loop_(loop) {}

  [[nodiscard]] Connection connection() const override { return connector_->connection(); }
  [[nodiscard]] Loop& loop() const override { return loop_; }

  Task<std::vector<std::string>> find_streams(std::string filter) override {
    return list_names("STREAM.NAMES", std::move(filter), "the list of streams");
  }

  Task<StreamInfo> stream_info(std::string stream) override {
    return get_info(std::move(stream), "");
  }

  Task<StreamInfo> stream_holes(std::string stream) override {
    return get_info(std::move(stream), request_body({{"deleted_details", true}}));
  }

  Task<std::optional<SubjectCounts>> list_subjects(std::string stream, std::string filter,
                                                   std::size_t most) override {
    const std::string info = co_await call("STREAM.INFO", stream, "", kRequestTimeout);
    const std::int64_t count = parse_figure(info, about(stream), "state", "num_subjects");
    if (static_cast<std::size_t>(count) > most) co_return std::nullopt;
    const std::string request = request_body({{"subjects_filter", filter}});
    const std::string answer = co_await call("STREAM.INFO", stream, request, kRequestTimeout);
    co_return parse_subjects(answer, about(stream));
  }

  // Only the server knows whether its JetStream is clustered, and it says so by refusing replicas.
  Task<> create_stream(StreamSpec spec) override {
    const bool choose_replicas = spec.replicas == 0;
    if (choose_replicas) spec.replicas = kClusterReplicas;
    while (true) {
      const std::string request = create_stream_request(spec);
      const std::string answer =
          co_await call("STREAM.CREATE", spec.name, request, kSlowRequestTimeout);
      try {
        succeeded(answer, spec.name, ApiCode::kStreamExists);
        co_return;
      } catch (const ApiError& error) {
        if (error.is(ApiCode::kMaxBytesRequired)) throw needs_max_bytes(spec, error);
        if (!choose_replicas || spec.replicas == 1 || !error.is(ApiCode::kNotClustered)) throw;
      }
      spec.replicas = 1;
    }
  }

  Task<> update_stream(StreamSpec spec) override {
    const std::string info = co_await call("STREAM.INFO", spec.name, "", kRequestTimeout);
    co_await order("STREAM.UPDATE", spec.name, update_stream_request(spec, info));
  }

  Task<> delete_stream(std::string stream) override {
    return order("STREAM.DELETE", std::move(stream), "");
  }

  Task<std::optional<StoredMessage>> last_message(std::string stream, std::string filter) override {
    if (filter.empty()) filter = ">";
    return get_message(std::move(stream), request_body({{"last_by_subj", filter}}));
  }

  Task<std::optional<StoredMessage>> next_message(std::string stream, std::string filter,
                                                  std::uint64_t from) override {
    if (filter.empty()) filter = ">";
    from = std::max<std::uint64_t>(from, 1);
    return get_message(std::move(stream), request_body({{"seq", from}, {"next_by_subj", filter}}));
  }

  Task<std::uint64_t> append(const Append& message) override {
    Outgoing outgoing{message.subject, message.headers, message.body};
    std::string headers;
    if (message.expected_sequence) {
      headers = conditional_headers(message.headers, *message.expected_sequence);
      outgoing.headers = headers;
    }
    const std::shared_ptr<Link> link = connector_->link();
    std::optional<Reply> reply = co_await send_request(loop_, *link, outgoing, kRequestTimeout);
    co_return parse_append_answer(answer_of(std::move(reply), *link, message.subject),
                                  message.subject);
  }

  // Each is sent as the answer to the last arrives, which saves waking the loop for it.
  Task<RunEnd> append_run(std::vector<Append> run) override {
    if (run.size() == 1) return Broker::append_run(std::move(run));
    return relay_appends(loop_, connector_->link(), std::move(run));
  }

  Task<> purge(std::string stream, std::string filter, std::uint64_t before) override {
    if (before <= 1) co_return;  // the server would take either to mean everything
    nlohmann::json request = {{"seq", before}};
    if (!filter.empty()) request["filter"] = filter;
    co_await order("STREAM.PURGE", stream, request_body(request));
  }

  // The server has one code for a message that is not there and for a failure, so we look.
  // The stream must have reached the sequence: a replicated one does not answer otherwise.
  Task<> delete_message(std::string stream, std::uint64_t sequence) override {
    // Erasing would overwrite the message's block on every replica's disk.
    const std::string request = request_body({{"seq", sequence}, {"no_erase", true}});
    const std::string answer =
        co_await call("STREAM.MSG.DELETE", stream, request, kSlowRequestTimeout);
    try {
      succeeded(answer, stream, ApiCode::kNoSequence);
      co_return;
    } catch (const ApiError& error) {
      if (!error.is(ApiCode::kDeleteFailed)) throw;
    }
    const std::optional<StoredMessage> left = co_await message_at(stream, "", sequence);
    if (left) check_answer(answer, about(stream));
  }

  Task<std::unique_ptr<Reader>> open_reader(std::string stream, std::vector<std::string> filters,
                                            std::uint64_t from, Signal arrived) override {
    connector_->throw_if_denied();  // callers replace a reader that fails, and would for ever
    const ConsumerSpec spec{std::move(stream), "", std::move(filters), from};
    const std::shared_ptr<Link> link = connector_->link();
    std::unique_ptr<Reader> reader = co_await open_pull_reader(loop_, link, spec, arrived);
    co_return reader;
  }

  // A consumer's start cannot be moved, so each hold is a new one that is never read.
  Task<> hold(std::string stream, std::vector<std::string> filters, std::string holder,
              std::uint64_t from) override {
    Holds holds = co_await holds_of(stream, holder);
    holds.erase(holds.upper_bound(from), holds.end());
    // What a crash left over may take the room that max_consumers leaves for the new one.
    while (holds.size() > 1) {
      const std::string oldest = holds.begin()->second;
      holds.erase(holds.begin());
      co_await delete_consumer(stream, oldest);
    }
    const ConsumerSpec spec{stream, fmt::format("{}-{}", holder, from), std::move(filters), from};
    const std::string consumer = stream + "." + spec.name;
    const std::string request = hold_request(spec);
    const std::string answer =
        co_await call("CONSUMER.CREATE", consumer, request, kSlowRequestTimeout);
    check_answer(answer, about(stream));
    holds.erase(from);
    for (const auto& entry : holds) co_await delete_consumer(stream, entry.second);
  }

  Task<std::optional<std::uint64_t>> renew_hold(std::string stream, std::string holder) override {
    const Holds holds = co_await holds_of(stream, holder);
    if (holds.empty()) co_return std::nullopt;
    const std::shared_ptr<Link> link = connector_->link();
    for (const auto& entry : holds) keep_alive(*link, stream + "." + entry.second);
    co_return holds.begin()->first;
  }

  Task<> release_holds(std::string stream, std::string holder) override {
    const Holds holds = co_await holds_of(stream, holder);
    for (const auto& entry : holds) co_await delete_consumer(stream, entry.second);
  }

  void publish(const std::string& subject, std::string_view body) override {
    try {
      connector_->link()->publish({subject, {}, body});
    } catch (const BrokerError&) {
      return;  // at most once
    }
  }

  Task<bool> is_deserted(std::string subject) override {
    const std::shared_ptr<Link> link = connector_->link();
    const Outgoing empty{subject};
    const std::optional<Reply> reply =
        co_await send_request(loop_, *link, empty, kDesertionTimeout);
    co_return reply && reply->kind == Reply::Kind::kNoResponders;
  }

  std::unique_ptr<Subscription> subscribe(const std::string& filter, Signal arrived) override {
    return std::make_unique<PlainSubscription>(connector_, filter, std::move(arrived));
  }

 private:
  using Holds = std::map<std::uint64_t, std::string>;  // the consumers, by where they begin

  Task<std::string> call(std::string_view verb, const std::string& target, std::string_view body,
                         Nanos timeout) {
    return call_api(loop_, connector_->link(), fmt::format("{}.{}", verb, target),
                    std::string(body), timeout);
  }

  // A call whose answer only says whether it was done.
  Task<> order(const char* verb, std::string stream, std::string body) {
    const std::string answer = co_await call(verb, stream, body, kSlowRequestTimeout);
    check_answer(answer, about(stream));
  }

  Task<StreamInfo> get_info(std::string stream, std::string request) {
    const std::string answer = co_await call("STREAM.INFO", stream, request, kRequestTimeout);
    co_return parse_stream_info(answer, about(stream));
  }

  // Not a direct get, which a stale follower may answer.
  Task<std::optional<StoredMessage>> get_message(std::string stream, std::string request) {
    const std::string answer = co_await call("STREAM.MSG.GET", stream, request, kRequestTimeout);
    try {
      co_return parse_stored_message(answer, about(stream));
    } catch (const ApiError& error) {
      if (!error.is(ApiCode::kNoMessage)) throw;
    }
    co_return std::nullopt;
  }

  Task<std::vector<std::string>> list_names(std::string operation, std::string filter,
                                            std::string topic) {
    std::vector<std::string> names;
    while (true) {
      const std::shared_ptr<Link> link = connector_->link();
      nlohmann::json request = {{"offset", names.size()}};
      if (!filter.empty()) request["subject"] = filter;
      const std::string answer = co_await call_api(loop_, link, operation, request_body(request));
      const NamePage page = parse_names(answer, topic);
      names.insert(names.end(), page.names.begin(), page.names.end());
      if (page.names.empty() || names.size() >= page.total) break;
    }
    std::ranges::sort(names);
    co_return names;
  }

  Task<Holds> holds_of(std::string stream, std::string holder) {
    auto listing = list_names("CONSUMER.NAMES." + stream, "", about(stream));
    const std::vector<std::string> consumers = co_await listing;
    Holds holds;
    for (const std::string& name : consumers) {
      if (const auto from = held_from(name, holder)) holds[*from] = name;
    }
    co_return holds;
  }

  Task<> delete_consumer(std::string stream, std::string name) {
    const std::string consumer = stream + "." + name;
    const std::string answer = co_await call("CONSUMER.DELETE", consumer, "", kSlowRequestTimeout);
    succeeded(answer, stream, ApiCode::kNoConsumer);
  }

  std::shared_ptr<Connector> connector_;
  Loop& loop_;
};

}  // namespace

std::unique_ptr<Broker> NatsClient::broker(Loop& loop) const {
  return std::make_unique<NatsBroker>(connector_, loop);
}

}  // namespace recon
