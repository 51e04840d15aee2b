#pragma once

#include <array>
#include <cstdint>
#include <functional>
#include <random>
#include <string_view>
#include <vector>

#include "base/time.h"
#include "engine/outcome.h"

namespace recon::sim {

// Each is counted when it takes effect, not when it is planned.
enum class Fault : std::uint8_t {
  kDelay,
  kLoss,
  kLateAppend,
  kAppendAfterCrash,
  kLostAcknowledgement,
  kStoredDuringInfo,
  kBrokenReader,
  kLaggingReader,
  kTrimmedUnderReader,
  kStaleRead,
  kClockStepBack,
  kRefusedAppend,
  kNoRoom,
  kNatsDown,
  kNodeCutOff,
  kHeartbeatCut,
  kPause,
  kCrash,
  kAllNodesDown,
  kUnflushedWriteLost,
  kWipedDisk,
  kDamagedDisk,
  kFullDisk,
  kKeysWentCold,
  kSegmentRead,
  kActorThrew,
  kLeave,
  kJoin,
  kWrongClock,
  kRuleRaised,
  kResolved,
  kRedriven,
  kFailedWebhook,
  kRepeatedWebhook,
  kEventAhead,
  kStraggler,
  kRivalRouter,
  kRivalOwner,
  kRivalManifest,
};
inline constexpr auto kFaultNames =
    std::to_array<std::string_view>({"delay",
                                     "loss",
                                     "late append",
                                     "append after its sender's crash",
                                     "lost acknowledgement",
                                     "message stored during stream info",
                                     "broken reader",
                                     "lagging reader",
                                     "log trimmed under a reader",
                                     "stale read",
                                     "broker clock stepped back",
                                     "refused append",
                                     "no room in NATS",
                                     "NATS down",
                                     "node cut off",
                                     "heartbeat cut",
                                     "pause",
                                     "crash",
                                     "all nodes down",
                                     "unflushed write lost",
                                     "wiped disk",
                                     "damaged disk",
                                     "full disk",
                                     "segment of cold keys written",
                                     "segment of cold keys read",
                                     "actor threw",
                                     "leave",
                                     "join",
                                     "wrong node clock",
                                     "rule raised",
                                     "break resolved by an operator",
                                     "event redriven",
                                     "webhook refused",
                                     "webhook taken again",
                                     "event ahead of the clock",
                                     "key with a straggler",
                                     "frame of a rival router",
                                     "outcome of a rival owner",
                                     "manifest of a rival owner"});
static_assert(kFaultNames.size() == static_cast<std::size_t>(Fault::kRivalManifest) + 1);
using FaultCounts = Counts<Fault, kFaultNames.size()>;

inline constexpr Nanos kMicrosecond = 1000;

// The standard distributions differ between libraries, so a seed would not travel with them.
class Random {
 public:
  explicit Random(std::uint64_t seed) : generator_(seed) {}

  std::uint64_t next() { return generator_(); }
  std::size_t below(std::size_t limit) { return next() % limit; }
  // Both ends are included.
  std::int64_t between(std::int64_t low, std::int64_t high) {
    return low + static_cast<std::int64_t>(below(static_cast<std::size_t>(high - low) + 1));
  }
  bool percent(int chance) { return chance > 0 && between(0, 99) < chance; }
  template <typename T>
  T one_of(std::initializer_list<T> choices) {
    return choices.begin()[below(choices.size())];
  }

 private:
  std::mt19937_64 generator_;
};

// Virtual time and all that is due in it, on one thread. The seed decides everything.
class World {
 public:
  static constexpr Nanos kStart = 1'767'225'600 * kSecond;  // 2026-01-01

  explicit World(std::uint64_t seed) : random(seed) {}

  [[nodiscard]] Nanos now() const { return now_; }
  // Things due at one time happen in the order in which they were planned.
  void at(Nanos time, std::function<void()> action);
  void after(Nanos delay, std::function<void()> action) { at(now_ + delay, std::move(action)); }

  void run_for(Nanos span);
  // Looks every `step`. False if the condition did not hold within `limit`.
  bool run_until(const std::function<bool()>& condition, Nanos limit,
                 Nanos step = 100 * kMillisecond);

  void count(Fault fault);
  [[nodiscard]] const FaultCounts& faults() const { return faults_; }

  // A digest of when everything happened and of all that was mixed in.
  [[nodiscard]] std::uint64_t trace() const { return trace_; }
  void mix(std::string_view bytes);
  // Prints a line if `verbose`.
  void note(std::string_view who, std::string_view what) const;

  Random random;
  bool verbose = false;

 private:
  struct Due {
    Nanos time;
    std::uint64_t order;
    std::function<void()> action;
    bool operator<(const Due& other) const {
      return time != other.time ? time > other.time : order > other.order;
    }
  };

  Nanos now_ = kStart;
  std::uint64_t planned_ = 0;
  std::uint64_t trace_ = 0;
  FaultCounts faults_;
  std::vector<Due> heap_;
};

}  // namespace recon::sim
