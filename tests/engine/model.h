#pragma once

#include <map>
#include <string>
#include <vector>

#include "engine/engine.h"
#include "tests/engine/model_key.h"
#include "tests/engine/recorder.h"

namespace recon::model {

// What an Engine must say, worked out the slow and obvious way: no packing, no running sums and no
// timer structure.
class Model {
 public:
  Model(EngineOptions options, Reached& reached)
      : options_(std::move(options)), reached_(reached) {}

  // Call before each record with its time.
  void advance(Nanos clock);
  void finish();

  void rule(Nanos time, const RulePtr& rule);
  void event(Nanos time, const NamedEvent& event);
  void resolve(Nanos time, const Resolution& resolution);
  // The events are of one key and source.
  void repair(Nanos time, Nanos first_seen, const std::vector<NamedEvent>& events);
  void redriven(const std::string& source);
  void filtered(const std::string& source, std::uint64_t count);
  void rejected(Nanos time, const Rejected& rejected, const std::string& place);
  void gap(Nanos time, const Gap& gap);

  [[nodiscard]] const std::vector<Message>& messages() const { return messages_; }
  [[nodiscard]] const std::vector<std::string>& activities() const { return activities_; }
  [[nodiscard]] std::optional<KeyReport> inspect(const std::string& name) const;
  [[nodiscard]] Totals totals() const;
  [[nodiscard]] StatusCounts held_keys() const;
  [[nodiscard]] std::uint64_t last_number() const { return last_number_; }

 private:
  struct Published {
    Status status = Status::kWaiting;
    std::vector<std::string> missing;
    std::vector<std::string> values;
    bool operator==(const Published&) const = default;
  };
  struct Key {
    KeyEvents events;
    std::string name;
    Nanos first_seen = 0;
    Status status = Status::kWaiting;
    Nanos round_start = 0;
    Nanos deadline = 0;
    bool deadline_passed = false;
    std::map<std::size_t, std::uint32_t> firings_passed;  // by action
    std::uint64_t revision = 0;
    Published last;
    Nanos last_decided = kDawn;
    bool last_late = false;
    bool owes_outcome = false;
    bool alarmed = false;
    std::string by;  // all three of its last resolution
    Nanos asked = 0;
    std::string reason;
  };
  struct Timer {
    enum class Kind : std::uint8_t { kOwed, kDeadline, kAction, kExpiry, kForget };
    Nanos time = 0;
    std::string key;
    Kind kind = Kind::kDeadline;
    std::size_t action = 0;
    auto operator<=>(const Timer&) const = default;
  };

  [[nodiscard]] std::vector<Timer> timers(const Key& key) const;
  void fire(const Timer& timer);
  void fire_action(Key& key, const Timer& timer);
  [[nodiscard]] static bool is_passed_over(const Key& key, const Action& action);
  void judge(Key& key, Nanos time);
  void reject(Nanos time, const NamedEvent& event, std::uint32_t max_events);
  void tell(Activity::Kind kind, Nanos time, const NamedEvent& event, const KeyEvents& reader);
  void revise(Key& key, Nanos time);
  [[nodiscard]] static Nanos next_revision_from(const Key& key);
  [[nodiscard]] Outcome describe(const Key& key, Nanos time, bool late) const;
  void start_round(Key& key, Nanos time) const;
  void decide(Key& key, Status status, Nanos time, bool late);
  void publish(Key& key, Nanos time, bool late, const std::string& action,
               std::uint32_t firing = 0);
  [[nodiscard]] bool is_uncertain(const Key& key, const Outcome& outcome) const;

  EngineOptions options_;
  Reached& reached_;
  RulePtr rule_;
  bool input_ended_ = false;
  std::map<std::string, Key> keys_;
  std::set<std::string> forgotten_;
  std::vector<Gap> gaps_;
  Totals totals_;  // of keys, only the forgotten
  std::uint64_t last_number_ = 0;
  std::vector<Message> messages_;
  std::vector<std::string> activities_;
};

}  // namespace recon::model
