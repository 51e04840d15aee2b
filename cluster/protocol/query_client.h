#pragma once

#include <cstdint>
#include <deque>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "engine/breaks.h"
#include "engine/open_records.h"
#include "engine/rule.h"
#include "runtime/broker.h"

// Asks the shards' owners, wherever they are. A question is repeated until it is answered or its
// shard has been silent for `patience`; silence shows in the result, and is never thrown.
namespace recon {

inline constexpr Nanos kQueryPatience = 2 * kSecond;

struct KeyQuery {
  std::vector<std::string> keys;  // as outcomes show them
  bool wants_json = false;
  bool wants_trail = false;
  // By partition: a shard answers only once it has applied this frame of its log.
  std::map<std::uint32_t, std::uint64_t> frames = {};
  Nanos patience = kQueryPatience;
};

struct KeyAnswer {
  bool answered = false;
  // Empty if the key is not held. Its status may be any, not only a break's.
  std::optional<Break> held;
  std::string json;                // of append_key_json, if wanted and held
  std::vector<std::string> trail;  // if wanted: the key's blocks that are not stored yet
  bool trail_has_holes = false;
  std::uint64_t frame = 0;  // the last that the shard had applied
  Nanos clock = 0;
  std::vector<std::string> namesakes;  // for a key_in_any_scope: a few of those that are held
};

// One answer for each key, in their order. There may be any number.
Task<std::vector<KeyAnswer>> ask_keys(Loop& loop, Broker& broker, RulePtr rule, KeyQuery query);

struct BreakPage : FoundBreaks {
  std::vector<std::uint32_t> unanswered;  // shards, without which the rest is partial
  std::optional<Nanos> clock;             // the earliest of those that answered
};

// Where keys are very long, a page may hold fewer than `query.limit` and still have more.
Task<BreakPage> ask_breaks(Loop& loop, Broker& broker, RulePtr rule, BreakQuery query,
                           Nanos patience = kQueryPatience);

struct OpenPage : OpenRecords {
  std::vector<std::uint32_t> unanswered;  // shards
};

Task<OpenPage> ask_open(Loop& loop, Broker& broker, RulePtr rule, OpenQuery query);

// One shard's breaks that wait to be merged with the others'.
struct BreakLane {
  std::deque<Break> breaks;
  bool has_more = true;
  std::size_t last_fill = 0;
  std::optional<BreakRank> after;
  std::optional<Nanos> clock;
};

// Goes through all the breaks that match, in order and in bounded memory. A key that changes
// meanwhile may show as it was or as it is. Ages are counted from when the walk began.
class BreakWalk {
 public:
  // `query.limit` is ignored. The loop and the broker must outlive this.
  BreakWalk(Loop& loop, Broker& broker, RulePtr rule, BreakQuery query);

  // Some more; none at the end.
  Task<std::vector<Break>> next();

  // These are known after the first call, but a shard may also fall silent later.
  [[nodiscard]] Nanos clock() const { return clock_; }
  [[nodiscard]] const BreakTotals& totals() const { return totals_; }
  [[nodiscard]] const std::vector<std::uint32_t>& unanswered() const { return unanswered_; }

 private:
  Task<> refill();

  Loop& loop_;
  Broker& broker_;
  RulePtr rule_;
  BreakQuery query_;
  std::vector<BreakLane> lanes_;  // by shard
  Nanos clock_ = kNever;
  BreakTotals totals_;
  std::vector<std::uint32_t> unanswered_;
};

}  // namespace recon
