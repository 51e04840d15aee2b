#pragma once

#include <cstddef>
#include <cstdint>
#include <deque>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "engine/outcome.h"
#include "engine/record.h"
#include "engine/rule.h"

namespace recon {

struct Activity;
struct Break;
class BreakView;
struct Holding;
struct OpenQuery;
struct OpenRecords;

// Hears what an engine decides, in the order of the numbers. Arguments last only for the call.
class Listener {
 public:
  virtual ~Listener() = default;

  // Only with `tells_activity`. An event's comes before its outcome's, and that before wants().
  virtual void on_activity(const Activity& /*activity*/) {}

  // Gathering details costs more than deciding, so on_outcome follows only if this is true.
  virtual bool wants(const OutcomeHeading& heading) = 0;
  virtual void on_outcome(const Outcome& outcome) = 0;
  virtual void on_rejected(std::uint64_t number, Nanos time, const Rejected& rejected,
                           std::string_view place) = 0;
  // A gap's notice comes from its partition's first shard alone, and a rule's from shard 0.
  virtual void on_gap(std::uint64_t /*number*/, Nanos /*time*/, const Gap& /*gap*/) {}
  virtual void on_rule(std::uint64_t /*number*/, Nanos /*time*/, const Rule& /*rule*/) {}
  virtual void on_deed(std::uint64_t /*number*/, const Activity& /*deed*/) {}
  // A rebuilt shard ends its silence. Its numbers and its chain go on from these.
  virtual void on_chain(std::uint64_t /*number*/, std::string_view /*link*/) {}
  // It has published all in which it differs from the generation before.
  virtual void on_handed_over(const RebuildEffect& /*effect*/) {}

  // While this is true the engine stops between records and between timers.
  [[nodiscard]] virtual bool full() const { return false; }
};

// Keeps an engine's cold keys, in segments that never change. An id is the hash of the bytes.
class SegmentStore {
 public:
  virtual ~SegmentStore() = default;

  virtual void put(std::uint64_t id, std::string_view bytes) = 0;
  // False if it has been lost. The engine checks what it is given.
  virtual bool get(std::uint64_t id, std::string& bytes) = 0;
  // While this is true, a new rule pauses in rewriting the segments.
  [[nodiscard]] virtual bool full() const { return false; }
};

struct CoolingOptions {
  SegmentStore* store = nullptr;  // without one, every key stays in memory; outlives the engine
  std::size_t segment_bytes = std::size_t{32} << 10;  // a key that does not fit one stays in memory
  // How long a key must have been left alone before cool() moves it.
  Nanos waiting_age = kMinute;
  Nanos decided_age = 5 * kSecond;
};

struct EngineOptions {
  std::uint32_t shard = 0;
  // Builds the rule that a record or a snapshot holds the definition of.
  std::function<RulePtr(std::string_view definition)> compile;
  // For files: nothing is forgotten, every match is numbered, and a rule without `within` has
  // `end_of_input` as every deadline.
  bool for_files = false;
  Nanos end_of_input = kNever;
  CoolingOptions cooling = {};
  bool tells_activity = false;
  // If set, it is told what each key that may have changed was worth before, and is now.
  std::function<void(const Holding& before, const Holding& after)> on_posting = {};
};

// Decides the keys of one shard. It has no clock, I/O or randomness: what it reports depends only
// on the records, not on how they were cut into calls or on snapshots in between. The first record
// must be a rule. For one thread at a time. Damaged bytes throw Damaged, after which it is
// unusable.
class Engine {
 public:
  explicit Engine(EngineOptions options);
  Engine(EngineOptions options, std::string_view snapshot);
  Engine(Engine&&) noexcept;
  Engine& operator=(Engine&&) noexcept;
  ~Engine();

  // Applies records, each after the timers that fall due before its time. Returns the records that
  // are left because the listener or the segment store was full.
  std::string_view apply(std::string_view records, Listener& listener);

  // Fires the timers that fall due before `clock`; no later record may be older than that. False if
  // some are left because the listener was full.
  bool advance(Nanos clock, Listener& listener);

  // Ends the input: fires what is due before `end_of_input`, then every deadline and action.
  void finish(Listener& listener);

  // Above this much memory, the keys that were left alone longest go to the segment store. Where a
  // key is never shows in what the engine reports.
  void set_memory_limit(std::size_t bytes);
  // Moves the keys that have grown old by `clock` to the segment store, if they fill some segments,
  // and rewrites segments that are mostly dead. Only between calls that left nothing over.
  void cool(Nanos clock);

  // Only between calls that left nothing over. It holds the keys in memory, and refers to the
  // segments, which the store must keep for as long as the snapshot may be restored.
  [[nodiscard]] std::string snapshot() const;
  [[nodiscard]] std::vector<std::uint64_t> segment_ids() const;
  [[nodiscard]] std::uint64_t cold_keys() const;

  // These change nothing that the engine reports, and may be called between any two calls.
  // Empty if the key is not held.
  [[nodiscard]] std::optional<KeyReport> inspect(std::string_view key);
  // The key as a list of breaks would show it, whatever its status.
  [[nodiscard]] std::optional<Break> appraise(std::string_view key);
  // The held keys of this name, in whatever scope; two at most.
  [[nodiscard]] std::vector<std::string> namesakes(std::string_view name);
  // The keys that wait for a link, whatever their status.
  [[nodiscard]] OpenRecords open_records(const OpenQuery& query);
  // The breaks as they are now, for another thread to search.
  [[nodiscard]] BreakView view_breaks();
  // Of the held keys, or only those that wait or are breaks, in any order. It reads every segment.
  void for_each_holding(bool only_open, const std::function<void(const Holding&)>& visit);

  // The stream or file that an origin names, or nothing.
  [[nodiscard]] std::string_view place_name(std::uint32_t place) const;
  [[nodiscard]] RulePtr rule() const;           // the latest, or null before the first
  [[nodiscard]] std::uint32_t edition() const;  // that rule's, or 1
  [[nodiscard]] Totals totals() const;
  [[nodiscard]] StatusCounts held_keys() const;       // those not forgotten
  [[nodiscard]] const std::deque<Gap>& gaps() const;  // that it remembers
  [[nodiscard]] std::size_t held_bytes() const;       // roughly a snapshot's size
  [[nodiscard]] std::uint64_t last_number() const;
  [[nodiscard]] bool is_silent() const;  // it is being rebuilt, and numbers nothing

  // Of the events that came ahead of the clock and wait for it. They are in no total yet.
  [[nodiscard]] std::string deferred_records() const;

  // No timer is due before this, and no such event.
  [[nodiscard]] Nanos next_timer() const;
  // No timer publishes anything before this.
  [[nodiscard]] Nanos next_outcome() const;

 private:
  class Impl;
  std::unique_ptr<Impl> impl_;
};

}  // namespace recon
