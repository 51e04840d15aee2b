#pragma once

#include <cstddef>
#include <cstdint>
#include <deque>
#include <functional>
#include <optional>
#include <string>
#include <string_view>

#include "cluster/streams/chain.h"
#include "engine/engine.h"
#include "formats/output/outcome_json.h"
#include "proto/snapshot.pb.h"

namespace recon {

// What a shard has decided and not yet seen stored, ready to be published. When it is full the
// engine stops, which is how a slow outcome stream slows the reading.
class Outbox : public Listener {
 public:
  struct Message {
    std::uint64_t number = 0;
    std::string topic;  // KIND.DETAIL
    std::string body;
    bool batched = false;  // goes into a JSON array with its neighbours
    Digest link{};         // valid once head_at() has reached it
  };

  // `rule` gives the one in effect.
  Outbox(std::uint32_t shard, std::function<RulePtr()> rule)
      : shard_(shard), rule_(std::move(rule)) {}

  // Bodies show less where they would not fit a message of this size.
  void set_max_payload(std::size_t bytes) { max_payload_ = bytes; }
  [[nodiscard]] std::size_t max_body() const { return max_body(*rule_()); }
  // That of the frames at hand.
  void set_era(std::uint64_t era) { era_ = era; }
  [[nodiscard]] std::uint64_t era() const { return era_; }

  [[nodiscard]] const std::deque<Message>& messages() const { return messages_; }
  virtual void add(Message message);

  // The chain up to the message at this index. Each body is hashed once.
  ChainHead head_at(std::size_t index);

  // Every number up to this is stored, by us or by another owner.
  [[nodiscard]] const ChainHead& published() const { return published_; }
  void mark_published(const ChainHead& head);

  // Takes a message that was read back as proof that all up to its number is stored. False if it
  // does not end with the outcome that has that number here. If that outcome is yet to be decided,
  // the message is taken on trust until then, and those before it are dropped.
  bool accept_stored(const ChainHead& head, std::string_view body);
  // While this is true, what has been dropped may not be stored.
  [[nodiscard]] bool is_trusting() const { return trusted_.has_value(); }
  // The trusted message has proved to be another than the one decided.
  [[nodiscard]] bool is_deceived() const { return is_deceived_; }

  bool wants(const OutcomeHeading& heading) override { return heading.number >= first_wanted(); }
  void on_outcome(const Outcome& outcome) override;
  void on_rejected(std::uint64_t number, Nanos time, const Rejected& rejected,
                   std::string_view place) override;
  void on_gap(std::uint64_t number, Nanos time, const Gap& gap) override;
  void on_rule(std::uint64_t number, Nanos time, const Rule& rule) override;
  void on_deed(std::uint64_t number, const Activity& deed) override;
  void on_chain(std::uint64_t number, std::string_view link) override {
    mark_published(stored_head(number, link));
  }
  [[nodiscard]] bool full() const override;
  // An engine that was stopped waits for this, since it is slow at deciding one key at a time.
  [[nodiscard]] bool has_ample_room() const;
  [[nodiscard]] std::size_t bytes() const { return bytes_; }  // of the bodies

 private:
  struct Trusted {
    ChainHead head;
    std::string body;
  };

  [[nodiscard]] std::uint64_t first_wanted() const {
    return trusted_ ? trusted_->head.number : published_.number + 1;
  }
  [[nodiscard]] BodyContext context_of(const Rule& rule) const {
    return {.rule = rule, .shard = shard_, .era = era_};
  }
  [[nodiscard]] std::size_t max_body(const Rule& rule) const;
  void drop_through(std::uint64_t number);

  std::uint32_t shard_;
  std::uint64_t era_ = 0;
  std::function<RulePtr()> rule_;
  std::size_t max_payload_ = SIZE_MAX;
  std::deque<Message> messages_;
  std::size_t bytes_ = 0;
  std::size_t linked_ = 0;  // how many of the messages have their link
  ChainHead published_;
  std::optional<Trusted> trusted_;
  bool is_deceived_ = false;
  std::string body_;
};

// Gives a new outbox the snapshot's unpublished outcomes and its place in the chain. Call it before
// the outbox is told how far the outcomes are stored.
void restore_outbox(Outbox& outbox, const pb::ShardSnapshot& snapshot);

}  // namespace recon
