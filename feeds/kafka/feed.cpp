// All partitions of a topic, from offsets that recon keeps itself.
#include <absl/cleanup/cleanup.h>
#include <absl/strings/match.h>
#include <fmt/format.h>
#include <fmt/ranges.h>
#include <poll.h>

#include <array>
#include <numeric>
#include <span>

#include "feeds/kafka/client.h"
#include "proto/copy.pb.h"
#include "runtime/blocking_loop.h"

namespace recon::kafka {
namespace {

constexpr std::size_t kTakenAtOnce = 1024;
constexpr std::size_t kShownPartitions = 8;
constexpr Nanos kStallPatience = 10 * kSecond;

class TopicFeed {
 public:
  explicit TopicFeed(FeedPort& port)
      : port_(port),
        reader_(port.settings(), "read_committed"),
        prober_(port.settings(), "read_uncommitted") {
    position_.ParseFromString(port.request().position);
    if (position_.topic() != reader_.topic_name()) position_.Clear();
    position_.set_topic(reader_.topic_name());
    marks_.set_positions({position_.offsets().begin(), position_.offsets().end()});
    port.position = [this] {
      position_.mutable_offsets()->Assign(marks_.positions().begin(), marks_.positions().end());
      return position_.SerializeAsString();
    };
    fcntl(arrivals_.reader.get(), F_SETFL, O_NONBLOCK);
    fcntl(arrivals_.writer.get(), F_SETFL, O_NONBLOCK);
    rd_kafka_queue_io_event_enable(queue_.get(), arrivals_.writer.get(), "!", 1);
  }
  TopicFeed(const TopicFeed&) = delete;
  TopicFeed& operator=(const TopicFeed&) = delete;
  ~TopicFeed() {
    for (std::size_t partition = 0; partition < places_.size(); ++partition)
      rd_kafka_consume_stop(reader_.topic(), static_cast<int>(partition));
    rd_kafka_queue_io_event_enable(queue_.get(), -1, nullptr, 0);
  }

  void run() {
    const std::size_t partitions = prober_.count_partitions();
    if (!port_.follows() && port_.request().purpose != TapRequest::Purpose::kReadOnce) return;
    start_partitions(partitions);
    if (!port_.follows()) marks_.probe(1, reader_.offsets_at(RD_KAFKA_OFFSET_END, partitions));
    for (;;) {
      if (const auto time = marks_.is_probing() ? std::nullopt : port_.take_probe()) probe(*time);
      const std::size_t count = consume();
      if (count > 0) moved_at_ = BlockingLoop::now();
      if (const auto mark = marks_.take_mark()) {
        port_.mark(*mark);
        if (!port_.follows()) return;
      }
      report();
      if (count == kTakenAtOnce) continue;
      port_.flush();
      if (port_.has_probe()) continue;
      // A broker that is gone sends no error here, so the next question has to find that out.
      if (marks_.is_probing() && BlockingLoop::now() - moved_at_ > kStallPatience)
        prober_.count_partitions();
      port_.wait(kSecond, arrivals_.reader.get(), POLLIN);
      std::array<char, 64> drained{};
      while (read(arrivals_.reader.get(), drained.data(), drained.size()) > 0) continue;
    }
  }

 private:
  void probe(Nanos time) {
    // A leader that has just changed is found by asking again.
    for (int attempts = 3;; port_.wait(kRetryPause)) {
      try {
        const std::size_t partitions = prober_.count_partitions();
        if (partitions != places_.size()) start_partitions(partitions);
        moved_at_ = BlockingLoop::now();
        return marks_.probe(time, prober_.offsets_at(RD_KAFKA_OFFSET_END, partitions));
      } catch (const Error&) {
        if (--attempts == 0) throw;
      }
    }
  }

  void start_partitions(std::size_t partitions) {
    if (partitions < places_.size()) throw Error("the topic has lost partitions");
    const OffsetMarks::Offsets firsts = prober_.offsets_at(RD_KAFKA_OFFSET_BEGINNING, partitions);
    const OffsetMarks::Offsets ends = prober_.offsets_at(RD_KAFKA_OFFSET_END, partitions);
    OffsetMarks::Offsets positions = marks_.positions();
    if (positions.empty()) {
      const Nanos start = port_.request().start;
      positions = start > 0 ? prober_.offsets_at(start / kMillisecond, partitions) : firsts;
      if (std::ranges::max(positions) > 0)
        port_.announce(CopiedKind::kUnread, "it held more before the start");
    }
    const std::string cluster = prober_.cluster_id();
    const bool is_another =
        positions.size() > partitions ||
        (!position_.cluster().empty() && !cluster.empty() && position_.cluster() != cluster);
    std::vector<std::string> losses;
    if (is_another) losses.emplace_back("the topic was created again, or is another cluster's");
    positions.resize(partitions);
    OffsetMarks::Offsets reread(position_.reread_until().begin(), position_.reread_until().end());
    reread.resize(partitions);
    for (std::size_t partition = places_.size(); partition < partitions; ++partition) {
      const std::int64_t position = positions[partition];
      if (is_another || position > ends[partition]) {
        reread[partition] = ends[partition];
        if (!is_another)
          losses.push_back(fmt::format(
              "partition {} ends before offset {}, so it was cut short or created again", partition,
              position));
      } else if (position < firsts[partition]) {
        losses.push_back(fmt::format("offsets {} to {} of partition {} expired unread", position,
                                     firsts[partition] - 1, partition));
      } else {
        continue;
      }
      positions[partition] = firsts[partition];
    }
    losses.resize(std::min(losses.size(), kShownPartitions));
    if (!losses.empty()) port_.announce(CopiedKind::kLost, fmt::to_string(fmt::join(losses, "; ")));
    const bool has_moved = positions != marks_.positions() || !losses.empty();
    position_.set_cluster(cluster);
    position_.mutable_reread_until()->Assign(reread.begin(), reread.end());
    if (!losses.empty()) position_.set_reread_from(port_.request().mark / kMillisecond);
    marks_.set_positions(positions);
    if (has_moved && port_.follows()) port_.commit();
    for (std::size_t partition = places_.size(); partition < partitions; ++partition) {
      if (rd_kafka_consume_start_queue(reader_.topic(), static_cast<int>(partition),
                                       positions[partition], queue_.get()) != 0)
        reader_.fail(fmt::format("partition {} cannot be read", partition), rd_kafka_last_error());
      places_.push_back(fmt::format("partition {}, offset", partition));
    }
  }

  std::size_t consume() {
    std::array<rd_kafka_message_t*, kTakenAtOnce> taken{};
    const std::span messages(
        taken.data(),
        std::max<ssize_t>(rd_kafka_consume_batch_queue(queue_.get(), 0, taken.data(), taken.size()),
                          0));
    const absl::Cleanup destroy = [messages] {
      std::ranges::for_each(messages, rd_kafka_message_destroy);
    };
    rd_kafka_poll(reader_.handle(), 0);
    for (const rd_kafka_message_t* message : messages) {
      const auto partition = static_cast<std::size_t>(message->partition);
      if (message->err == RD_KAFKA_RESP_ERR__PARTITION_EOF) {
        marks_.advance(partition, message->offset);
      } else if (message->err != RD_KAFKA_RESP_ERR_NO_ERROR) {
        // Starting again finds out what is lost.
        throw Error(fmt::format("partition {} cannot be read: {}", message->partition,
                                rd_kafka_message_errstr(message)));
      } else if (message->offset >= marks_.positions().at(partition)) {
        if (message->offset >= position_.reread_until(message->partition) ||
            rd_kafka_message_timestamp(message, nullptr) >= position_.reread_from())
          add(*message);
        marks_.advance(partition, message->offset + 1);
      }
    }
    return messages.size();
  }

  // Partitions are read side by side and not by time, so even a broker's time only bounds a
  // record's.
  void add(const rd_kafka_message_t& message) {
    headers_ = message.payload == nullptr ? kind_header(CopiedKind::kDeletion) : "";
    if (message.key != nullptr)
      append_escaped_header(headers_, kKeyHeader,
                            {static_cast<const char*>(message.key), message.key_len});
    add_own_headers(message);
    rd_kafka_timestamp_type_t type{};
    const std::int64_t time = rd_kafka_message_timestamp(&message, &type);
    const bool is_brokers =
        type == RD_KAFKA_TIMESTAMP_LOG_APPEND_TIME && time < kNever / kMillisecond - 1;
    port_.add({{static_cast<const char*>(message.payload), message.len},
               headers_,
               places_[static_cast<std::size_t>(message.partition)],
               static_cast<std::uint64_t>(message.offset),
               is_brokers ? CopiedRecord::Timing::kBy : CopiedRecord::Timing::kUnknown,
               is_brokers ? (time + 1) * kMillisecond : 0});
  }

  void add_own_headers(const rd_kafka_message_t& message) {
    rd_kafka_headers_t* all = nullptr;
    if (rd_kafka_message_headers(&message, &all) != RD_KAFKA_RESP_ERR_NO_ERROR) return;
    const char* name = nullptr;
    const void* value = nullptr;
    std::size_t size = 0;
    for (std::size_t i = 0;
         rd_kafka_header_get_all(all, i, &name, &value, &size) == RD_KAFKA_RESP_ERR_NO_ERROR; ++i) {
      if (std::string_view(name).find_first_of(":\r\n") != std::string_view::npos ||
          absl::StartsWithIgnoreCase(name, std::string(kOwnHeaderPrefix)))
        continue;
      headers_.append(name).append(": ");
      for (const char byte : std::string_view(static_cast<const char*>(value), size))
        headers_ += byte == '\r' || byte == '\n' ? ' ' : byte;
      headers_ += "\r\n";
    }
  }

  void report() {
    const std::span<const std::int64_t> all = marks_.positions();
    TapStatus status{fmt::format("offsets {}{}",
                                 fmt::join(all.first(std::min(all.size(), kShownPartitions)), ", "),
                                 all.size() > kShownPartitions
                                     ? fmt::format(" and {} more", all.size() - kShownPartitions)
                                     : ""),
                     marks_.backlog()};
    if (marks_.is_probing() && BlockingLoop::now() - moved_at_ > kStallPatience)
      status.problem =
          "records wait behind a producer's open transaction, or for a partition's leader";
    port_.report(std::move(status));
  }

  FeedPort& port_;
  Client reader_;
  Client prober_;
  Pipe arrivals_ = open_pipe();
  std::unique_ptr<rd_kafka_queue_t, decltype(&rd_kafka_queue_destroy)> queue_{
      rd_kafka_queue_new(reader_.handle()), rd_kafka_queue_destroy};
  pb::KafkaPosition position_;  // but for the offsets
  OffsetMarks marks_;
  std::vector<std::string> places_;  // of the partitions that are started
  std::string headers_;
  Nanos moved_at_ = BlockingLoop::now();
};

}  // namespace
}  // namespace recon::kafka

void recon::run_kafka_feed(FeedPort& port) { kafka::TopicFeed(port).run(); }
