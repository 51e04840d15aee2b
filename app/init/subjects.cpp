#include <fmt/format.h>

#include <algorithm>

#include "app/init/input.h"
#include "app/ops/cluster_client.h"
#include "base/error.h"
#include "cluster/inputs/peek.h"
#include "cluster/inputs/stream_finder.h"
#include "cluster/inputs/stream_search.h"
#include "cluster/streams/scan.h"
#include "formats/extract/limits.h"
#include "formats/extract/subject.h"
#include "formats/files/compression.h"
#include "match/columns.h"

namespace recon::init {
namespace {

constexpr std::uint64_t kMaxStreamSpan = 50'000;  // messages, of whatever subject
constexpr std::uint64_t kMaxFetchedSpan = 5'000;  // where each takes a request
constexpr std::size_t kMaxStreamBytes = 128 << 20;

// The messages of one subject in one stream, by their sequences.
struct Stretch {
  std::size_t input = 0;
  std::string subject;
  std::string stream;
  bool allows_readers = false;  // a work queue's would take its messages away
  std::uint64_t first = 0;
  std::uint64_t last = 0;
  Nanos last_time = 0;
  Nanos cut_time = kDawn;  // of the first, if earlier ones are left out
};

class StreamSampler {
 public:
  explicit StreamSampler(const NatsSettings& nats)
      : client_(nats), has_domain_(!nats.access.domain.empty()) {}

  void find(std::size_t input, const std::string& subject) {
    StreamFinder finder(client_.broker());
    auto streams = client_.persist([&] { return finder.taking(subject); });
    if (streams.empty()) streams = client_.persist([&] { return finder.storing(subject); });
    if (streams.empty()) {
      throw Error(
          fmt::format("no stream holds the subject {}; check it, or create a stream and "
                      "let some events arrive",
                      subject));
    }
    for (const std::string& stream : streams) {
      const bool allows_readers = finder.info(stream).retention != Retention::kWorkQueue;
      if (!allows_readers && has_domain_) {
        throw Error(fmt::format(
            "stream {} is a work queue, whose messages can only be fetched in a way that may break "
            "a leaf node's connection; connect to a server of its own domain, without one named",
            stream));
      }
      const StreamShare share = finder.share(stream, {subject}, {streams.begin(), streams.end()});
      for (const std::string& stored : disjoint_cover(share.stored.ours)) {
        add({input, stored, stream, allows_readers});
      }
    }
  }

  // The busiest subject says how far back all go. One that had ended by then is left as it is.
  void align() {
    Nanos start = kDawn;
    for (const Stretch& stretch : stretches) start = std::max(start, stretch.cut_time);
    for (Stretch& stretch : stretches) {
      if (start == kDawn || start > stretch.last_time) continue;
      stretch.cut_time = start;
      stretch.first = client_.persist(
          [&] { return bisect_by_time(messages_of(stretch), stretch.first, stretch.last, start); });
    }
  }

  // False if there were too many bytes to keep.
  bool read(const Stretch& stretch, MessageBatch& all) {
    if (stretch.allows_readers) {
      StreamScan scan(client_.loop(), client_.broker(), stretch.stream, {stretch.subject},
                      stretch.first, stretch.last);
      while (all.bytes() < kMaxStreamBytes && client_.persist([&] { return scan.next(); })) {
        for (const MessageBatch::Message& message : scan.messages()) all.add(message);
      }
    } else {
      for (auto from = stretch.first; from <= stretch.last && all.bytes() < kMaxStreamBytes;) {
        const auto message = next(stretch, from);
        if (!message) break;
        all.add({.sequence = message->sequence, .time = message->time, .body = message->body});
        from = message->sequence + 1;
      }
    }
    return all.bytes() < kMaxStreamBytes;
  }

  std::vector<Stretch> stretches;

 private:
  void add(Stretch stretch) {
    Broker& broker = client_.broker();
    Peeker peeker(broker, stretch.stream, stretch.subject);
    const auto last = client_.persist([&] {
      return stretch.allows_readers ? peeker.last()
                                    : broker.last_message(stretch.stream, stretch.subject);
    });
    if (!last) return;
    stretch.last = last->sequence;
    stretch.last_time = last->time;
    const std::uint64_t span = stretch.allows_readers ? kMaxStreamSpan : kMaxFetchedSpan;
    stretch.first = next(stretch, 1).value_or(*last).sequence;
    if (stretch.last - stretch.first >= span) {
      const StoredMessage first = next(stretch, stretch.last - span + 1).value_or(*last);
      stretch.first = first.sequence;
      stretch.cut_time = first.time;
    }
    stretches.push_back(std::move(stretch));
  }

  NextMessage messages_of(const Stretch& stretch) {
    return [&stretch, &broker = client_.broker()](std::uint64_t from) {
      return stretch.allows_readers ? peek_at(broker, stretch.stream, stretch.subject, from)
                                    : broker.next_message(stretch.stream, stretch.subject, from);
    };
  }

  std::optional<StoredMessage> next(const Stretch& stretch, std::uint64_t from) {
    return client_.persist([&] { return messages_of(stretch)(from); });
  }

  ClusterClient client_;
  bool has_domain_;
};

std::string name_for_subject(std::string subject) {
  std::erase_if(subject, [](char c) { return c == '*' || c == '>'; });
  std::ranges::replace_if(
      subject, [](char c) { return c == '.' || c == '/'; }, '_');
  while (subject.ends_with('_')) subject.pop_back();
  subject.erase(0, subject.find_first_not_of('_'));
  return source_name_for(subject.empty() ? "events" : subject);
}

}  // namespace

std::vector<Input> Input::of_subjects(const NatsSettings& nats,
                                      const std::vector<std::string>& subjects) {
  for (const std::string& subject : subjects) {
    if (!is_valid_filter(subject)) throw Error(fmt::format("'{}' is not a subject", subject));
  }
  StreamSampler sampler(nats);
  for (std::size_t i = 0; i < subjects.size(); ++i) sampler.find(i, subjects[i]);
  sampler.align();
  std::vector<Input> inputs(subjects.size());
  for (std::size_t i = 0; i < subjects.size(); ++i) {
    Input& input = inputs[i];
    input.name = name_for_subject(subjects[i]);
    input.origin = subjects[i];
    input.format = "JSON messages";
    input.is_subject = true;
    const auto messages = std::make_shared<MessageBatch>();
    for (const Stretch& stretch : sampler.stretches) {
      if (stretch.input != i) continue;
      input.is_whole &= sampler.read(stretch, *messages) && stretch.cut_time == kDawn;
    }
    input.scan_ = [messages](Input& self, Visit visit) {
      for (std::size_t at = 0; at < messages->size(); ++at) {
        const MessageBatch::Message message = (*messages)[at];
        std::string_view body = message.body;
        std::string unpacked;
        if (const Compression how = compression_of(body); how != Compression::kNone) {
          std::string problem;
          const auto keep = [&unpacked](std::string_view part) { unpacked += part; };
          if (decompress(how, body, kMaxExpandedBytes, keep, problem)) body = unpacked;
        }
        self.visit_json(body, message.time, visit);
      }
    };
  }
  return inputs;
}

}  // namespace recon::init
