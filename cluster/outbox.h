#pragma once

#include <cstddef>
#include <cstdint>
#include <deque>
#include <functional>
#include <string>

#include "engine/engine.h"
#include "formats/outcome_json.h"

namespace recon {

// What a shard has decided and not yet seen stored, ready to be published. When it is full the
// engine stops, which is how a slow outcome stream slows the reading.
class Outbox final : public Listener {
 public:
  struct Message {
    std::uint64_t number = 0;
    std::string topic;  // KIND.DETAIL
    std::string body;
    bool batched = false;  // goes into a JSON array with its neighbours
  };

  // `rule` gives the one in effect.
  Outbox(std::uint32_t shard, std::function<RulePtr()> rule)
      : shard_(shard), rule_(std::move(rule)) {}

  // Bodies show less where they would not fit a message of this size.
  void set_max_payload(std::size_t bytes);
  [[nodiscard]] std::size_t max_body() const { return max_body_; }

  [[nodiscard]] const std::deque<Message>& messages() const { return messages_; }
  void add(Message message);

  // Every number up to this is stored, by us or by another owner.
  [[nodiscard]] std::uint64_t published() const { return published_; }
  void mark_published(std::uint64_t number);

  bool wants(const OutcomeHeading& heading) override { return heading.number > published_; }
  void on_outcome(const Outcome& outcome) override;
  void on_rejected(std::uint64_t number, Nanos time, const Rejected& rejected,
                   std::string_view place) override;
  void on_gap(std::uint64_t number, Nanos time, const Gap& gap) override;
  void on_rule(std::uint64_t number, Nanos time, const Rule& rule) override;
  [[nodiscard]] bool full() const override;
  // An engine that was stopped waits for this, since it is slow at deciding one key at a time.
  [[nodiscard]] bool has_ample_room() const;
  [[nodiscard]] std::size_t bytes() const { return bytes_; }  // of the bodies

 private:
  std::uint32_t shard_;
  std::function<RulePtr()> rule_;
  std::size_t max_body_ = kMaxBodyBytes;
  std::deque<Message> messages_;
  std::size_t bytes_ = 0;
  std::uint64_t published_ = 0;
  std::string body_;
};

}  // namespace recon
