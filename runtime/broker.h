#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/error.h"
#include "runtime/loop.h"

namespace recon {

class BrokerError : public Error {
 public:
  enum class Kind : std::uint8_t {
    kUnavailable,  // no connection, no leader or no answer in time: a write may yet take effect
    kConflict,     // the expected sequence did not hold, perhaps through our own earlier attempt
    kNoStream,
    kRefused,  // the server said no: full, too large, not permitted
  };
  BrokerError(Kind kind, const std::string& what) : Error(what), kind_(kind) {}
  [[nodiscard]] Kind kind() const { return kind_; }

 private:
  Kind kind_;
};

// Nothing listens on JetStream's API. In an election something does.
class NoJetStream : public BrokerError {
 public:
  explicit NoJetStream(const std::string& what) : BrokerError(Kind::kUnavailable, what) {}
};

inline BrokerError try_again(const std::string& why) {
  return {BrokerError::Kind::kUnavailable, why};
}

struct Connection {
  bool up = false;
  std::string problem;    // why it is not up
  bool unusable = false;  // waiting will not help: the server is too old, or refuses our login
  std::size_t max_payload = std::size_t{1} << 20;  // headers included

  // What recon stores is at most this large, headers included. A message is fetched in base64, and
  // a leaf node drops its connection, for all its clients, at an answer over max_payload.
  [[nodiscard]] std::size_t max_stored() const;
};

enum class Retention : std::uint8_t { kLimits, kInterest, kWorkQueue };

struct StreamSpec {
  std::string name;
  std::vector<std::string> subjects;
  Nanos max_age = 0;  // 0: no limit
  int replicas = 0;   // 0: three on a NATS cluster, else one
  // No setting but `max_age` lets it drop, change or add a message. So it is when created.
  bool keeps_all = false;
  bool is_compressed = false;  // on the server's disk; an update never turns that off
};

// In NATS's notation, such as "orders.*" to "eu.{{wildcard(1)}}".
struct SubjectTransform {
  std::string from = ">";
  std::string to{};  // empty: the subject stays
  bool operator==(const SubjectTransform&) const = default;
};

// A stream that another one mirrors or sources.
struct Upstream {
  std::string stream;
  std::string api{};  // the prefix of its JetStream API, if it is in another domain or account
  std::vector<SubjectTransform> transforms{{}};  // what none of them matches is not copied
  bool operator==(const Upstream&) const = default;
};

// How messages reach a stream, beside being published to its subjects.
struct Inflow {
  std::vector<Upstream> upstreams;
  // A mirror keeps its one origin's sequences and times. Sourced messages get new ones.
  bool is_mirror = false;
  std::optional<SubjectTransform> transform;  // for all that it matches, however that came
  bool operator==(const Inflow&) const = default;
};

// What a stream's leader knows of an upstream.
struct UpstreamContact {
  std::string stream;
  std::string api{};
  std::optional<Nanos> silence{};  // empty if it has never heard it
  std::uint64_t lag = 0;           // messages still to copy, as of the last one copied
  std::string error{};
};

// What makes a stream remove messages by itself, beside `max_age`. 0 is no limit.
struct StreamLimits {
  std::uint64_t messages = 0;  // both 0 too if a full stream refuses new messages
  std::uint64_t bytes = 0;
  std::uint64_t per_subject = 0;   // likewise
  bool has_unmarked_ttls = false;  // a message can expire by its own TTL, with none in its place
};

using SubjectCounts = std::map<std::string, std::uint64_t>;

struct StreamInfo {
  StreamSpec spec;
  Retention retention = Retention::kLimits;
  Nanos created = 0;
  std::uint64_t messages = 0;
  std::uint64_t bytes = 0;
  std::uint64_t first_sequence =
      0;  // with no messages: last_sequence + 1, or 0 if it never had any
  std::uint64_t last_sequence = 0;
  Nanos first_time = 0;
  Nanos last_time = 0;
  Nanos now = 0;  // the answering server's clock
  // How long ago the leader last heard a quorum: 0 with one replica. Empty if the answer is not a
  // leader's, or it has heard none.
  std::optional<Nanos> quorum_silence;

  StreamLimits limits{};
  std::uint64_t initial_sequence = 1;  // of the first message that it ever had
  // It gives sequences to messages that it does not store: an interest stream to those that nobody
  // wants, a filtered mirror to those that it leaves out.
  bool skips_sequences = false;
  // The sequences between the first and the last that hold no message, ascending. Only from
  // stream_holes.
  std::vector<std::uint64_t> holes{};

  Inflow inflow{};
  std::vector<UpstreamContact> contacts{};
  bool expires_consumers = false;  // even durable ones, once they are idle
  // A setting that no update can undo and that makes it unfit to be one of recon's own, if any.
  std::string unfit_setting{};
  bool denies_purge = false;
  bool denies_delete = false;
};

struct StoredMessage {
  std::uint64_t sequence = 0;
  Nanos time = 0;
  std::string subject;
  std::string headers;  // "Name: value\r\n" for each
  std::string body;
};

// The value of the first header of this name.
std::optional<std::string_view> find_header(std::string_view headers, std::string_view name);

// Messages in one buffer, which has kPayloadPadding readable bytes after any body.
class MessageBatch {
 public:
  struct Message {
    std::uint64_t sequence = 0;
    Nanos time = 0;
    std::string_view subject;
    std::string_view headers;
    std::string_view body;
    Nanos latest = 0;  // of a copied record: by when it had surely happened, if after `time`
  };

  void add(const Message& message);
  [[nodiscard]] Message operator[](std::size_t index) const;
  [[nodiscard]] std::size_t size() const { return entries_.size(); }
  [[nodiscard]] bool empty() const { return entries_.empty(); }
  [[nodiscard]] std::size_t bytes() const { return buffer_.size(); }

  std::uint64_t pending = 0;  // the server's guess at how many follow; it proves nothing

 private:
  struct Entry {
    std::uint64_t sequence;
    Nanos time;
    Nanos latest;
    std::size_t offset;
    std::uint32_t subject_size;
    std::uint32_t headers_size;
    std::uint32_t body_size;
  };
  std::string buffer_;
  std::vector<Entry> entries_;
};

// Reads a stream in order, ahead of its caller by a bounded amount, without acknowledging.
class Reader {
 public:
  virtual ~Reader() = default;

  // What has arrived, perhaps nothing. It never skips a stored message that matches or gives one
  // twice. Once it has lost its place, or cannot tell, it throws BrokerError: open another.
  virtual MessageBatch take() = 0;
  // Whether take() has given every message up to this sequence that matches and is still stored. If
  // it cannot tell it asks the server, and an answer that says so raises `arrived`. Questions and
  // answers can get lost, so call again after a while.
  virtual bool has_passed(std::uint64_t sequence) = 0;
  // The sequence that it has come to. It rises with other subjects' messages too.
  [[nodiscard]] virtual std::uint64_t progress() const = 0;
};

// Plain NATS: at most once, in each sender's order, our own messages included.
class Subscription {
 public:
  virtual ~Subscription() = default;
  virtual std::vector<std::string> take() = 0;
};

struct Append {
  std::string subject;
  std::string headers;
  std::string body;
  // Of the subject's last message, 0 if it has none. Empty: unconditional.
  std::optional<std::uint64_t> expected_sequence;
};

// How far a run of appends got.
struct RunEnd {
  std::size_t stored = 0;      // at least one
  std::uint64_t sequence = 0;  // of the last of those
};

// All that recon asks of NATS, for the tasks of one loop. Every task ends within a few seconds,
// with its result or with BrokerError. An answer may come from a leader that has been deposed.
class Broker {
 public:
  virtual ~Broker() = default;

  [[nodiscard]] virtual Connection connection() const = 0;
  [[nodiscard]] virtual Loop& loop() const = 0;

  // The streams with a subject that overlaps the filter, sorted; all for an empty one. A cluster
  // takes the name of a stream without subjects for its subject.
  virtual Task<std::vector<std::string>> find_streams(std::string filter) = 0;
  virtual Task<StreamInfo> stream_info(std::string stream) = 0;
  Task<std::optional<StreamInfo>> info_if_any(std::string stream);
  // The same with `holes`. The server lists them all, so ask only where they are few.
  virtual Task<StreamInfo> stream_holes(std::string stream) = 0;
  // How many messages the stream holds under each subject that matches. Nothing if the stream has
  // more than `most` subjects in all, since listing those would hold the server up.
  virtual Task<std::optional<SubjectCounts>> list_subjects(std::string stream, std::string filter,
                                                           std::size_t most) = 0;
  // A stream of that name that exists already is left as it is. A full stream refuses appends.
  virtual Task<> create_stream(StreamSpec spec) = 0;
  // Sets the subjects, the age and, unless 0, the replicas. It keeps every other setting, but for
  // those that `keeps_all` rules out.
  virtual Task<> update_stream(StreamSpec spec) = 0;
  virtual Task<> delete_stream(std::string stream) = 0;

  // Both ask the leader. `filter` may have wildcards; `from` is inclusive. Only for recon's own
  // streams, whose messages are within max_stored(); for the users' there is peek.h.
  virtual Task<std::optional<StoredMessage>> last_message(std::string stream,
                                                          std::string filter) = 0;
  virtual Task<std::optional<StoredMessage>> next_message(std::string stream, std::string filter,
                                                          std::uint64_t from) = 0;

  // Empty unless the message at this very sequence matches.
  Task<std::optional<StoredMessage>> message_at(std::string stream, std::string filter,
                                                std::uint64_t sequence);
  // Returns the sequence. `message` must outlive the task.
  virtual Task<std::uint64_t> append(const Append& message) = 0;
  // Appends messages of one subject in turn, with one in flight. The first has its own condition,
  // and each other expects the one before it. A slow run ends early. After BrokerError any number
  // of them may be stored.
  virtual Task<RunEnd> append_run(std::vector<Append> run);
  // Makes this the subject's only message, and is safe to repeat. Empty if it has another.
  Task<std::optional<std::uint64_t>> append_once(std::string stream, std::string subject,
                                                 std::string body);
  // Removes the messages below `before` that match; an empty filter matches all.
  virtual Task<> purge(std::string stream, std::string filter, std::uint64_t before) = 0;

  // A message that is gone is no error, but a replicated stream does not answer for a sequence
  // that it has not reached.
  virtual Task<> delete_message(std::string stream, std::uint64_t sequence) = 0;

  // Reads from sequence `from` on. The filters do not overlap; none means all. `arrived` is raised
  // when take() has something to give or to throw.
  virtual Task<std::unique_ptr<Reader>> open_reader(std::string stream,
                                                    std::vector<std::string> filters,
                                                    std::uint64_t from, Signal arrived) = 0;

  // Makes an interest stream keep the matching messages from `from` on, in the name of `holder`,
  // and lets go of what that holder kept before them.
  virtual Task<> hold(std::string stream, std::vector<std::string> filters, std::string holder,
                      std::uint64_t from) = 0;
  // Keeps the hold from expiring for a while, and returns its `from`. Empty if there is none.
  virtual Task<std::optional<std::uint64_t>> renew_hold(std::string stream, std::string holder) = 0;
  virtual Task<> release_holds(std::string stream, std::string holder) = 0;

  // Dropped while there is no connection.
  virtual void publish(const std::string& subject, std::string_view body) = 0;
  // Whether NATS says, within a moment, that nobody subscribes to this subject. Those who do are
  // sent an empty message.
  virtual Task<bool> is_deserted(std::string subject) = 0;
  // Lasts through reconnections, and may be made before the first connection.
  virtual std::unique_ptr<Subscription> subscribe(const std::string& filter, Signal arrived) = 0;
};

}  // namespace recon
