#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "actors/watch/rate_history.h"
#include "engine/rule.h"
#include "proto/heartbeat.pb.h"
#include "proto/snapshot.pb.h"
#include "runtime/runtime.h"

// All that the actors of one process say to each other. Between processes there is only NATS.
//
//   host ── node ─┬─ router       one for each partition that is routed here
//                 │   └─ connector  one for each source that is not in NATS
//                 ├─ log reader   one for each partition that has shards here
//                 ├─ shard
//                 ├─ closer       once a rule is led here
//                 └─ courier      once a rule with webhooks or repairs is led here
//   live hub, cluster watch       serve the HTTP threads; the host ends the node if one fails
//
// An event goes from its stream through a router into the log, which is a stream too. A log reader
// hands it to its shard in `Records`, and the shard appends the outcome to the outcome stream. The
// courier reads it there. Each parent is also sent `Ended` for a child that stops by itself.
namespace recon {

// To a node: hand the work over and end. To a shard or the courier: store what is held and end.
struct Finish {};

// The host and the node.

struct NodeStopped {
  std::string fatal;  // why, if it was not asked to
};
using HostAddress = Address<Finish, Ended>;
using NodeAddress = Address<Finish>;

// A router.

// From the cluster. They make the router prompt, but are not needed to make it right.
struct Hints {
  Nanos next_outcome = kNever;
  std::uint32_t newest_version = 0;
  bool operator==(const Hints&) const = default;
};
using RouterAddress = Address<Hints>;

// An input's problem until it is first read.
inline constexpr const char* kInputOpening = "opening";

struct RouterStatus {
  std::vector<pb::InputReport> inputs;
  std::string problem;
  std::vector<std::string> strays;  // problems that only the first partition looks for
};

// A router and its connectors.

struct WantMark {
  std::uint64_t logged = 0;  // the sequence up to which the copy is in the log
};
using ConnectorAddress = Address<WantMark>;

// All that the source had by `time` is in this stream, up to this message.
struct Mark {
  Nanos era = 0;
  std::uint64_t through = 0;
  Nanos time = 0;
};

struct ConnectorStatus {
  Mark mark;
  pb::ConnectorReport report;
};

// A log reader and its shards. Each `Records` uses up the seat's one credit, and what follows
// gathers at the reader, within a bound, until the shard has applied them and gives another.

struct Records {
  std::vector<pb::JournalEntry> entries;
  std::uint64_t target = 0;  // the log's last frame when reading began for this seat
};
// The log does not go on from the seat's position.
struct SeatBroken {
  std::string reason;
};
using SeatAddress = Address<Records, SeatBroken>;

// It comes with a credit.
struct TakeSeat {
  std::uint64_t seat = 0;  // random
  std::uint32_t shard = 0;
  pb::LogPosition position;
  std::uint64_t boundary = 0;  // an entry ends at this frame, so that totals can be taken there
  SeatAddress to;
};
struct Credit {
  std::uint64_t seat = 0;
  // Frames without records wait until the clock passes the one, or for as long as the other.
  Nanos wake_after = kDawn;
  Nanos longest_rest = 0;  // with 0 it is answered at once, even by nothing
};
struct LeaveSeat {
  std::uint64_t seat = 0;
};
using LogReaderAddress = Address<TakeSeat, Credit, LeaveSeat>;

// Frames that have nothing for a shard, which has therefore not been woken for them.
struct Rest {
  std::uint32_t shard = 0;
  std::uint64_t after_frame = 0;
  std::uint64_t frame = 0;
  Nanos clock = 0;
  bool operator==(const Rest&) const = default;
};
struct LogReaderStatus {
  std::string problem;
  std::vector<Rest> rests;
};

// A shard.

// After each start of either.
struct UseLogReader {
  LogReaderAddress reader;
};
// How many share the node's memory and time, of all reconciliations.
struct ShardsOnNode {
  std::size_t count = 1;
};
using ShardAddress = Address<UseLogReader, ShardsOnNode, Finish>;

struct ShardStatus {
  bool serving = false;    // it has caught up with the log
  bool is_silent = false;  // its generation has yet to take over
  std::uint64_t frame = 0;
  Nanos clock = 0;
  Nanos next_outcome = kNever;
  Totals totals;
  // The totals at the boundary, or where the shard began if that was later.
  std::optional<Totals> recovered;
  StatusCounts held_keys;
  std::shared_ptr<const BreakTotals> breaks;  // null until they have been surveyed
  std::uint64_t cold_keys = 0;
  std::uint64_t unpublished = 0;
  std::uint64_t journal_bytes = 0;  // since the actor began
  std::string problem;
  std::string fatal;  // this build cannot go on
};

// The courier and the closer.

// The rules whose first router runs here. The courier gets those with endpoints.
struct Lead {
  std::vector<RulePtr> rules;
};
using CourierAddress = Address<Lead, Finish>;
using CloserAddress = Address<Lead>;
struct Backlogs {
  std::map<std::string, std::vector<pb::TargetReport>> by_reconciliation;
};

// The live hub.

struct WatcherCame {
  std::uint64_t watcher = 0;
  RulePtr rule;
  std::function<void(const std::string&)> send;  // queues JSON, and neither waits nor throws
};
struct Wish {
  enum class Verb : std::uint8_t { kWatch, kUnwatch, kSet };
  std::uint64_t watcher = 0;
  Verb verb = Verb::kSet;
  std::set<std::string> keys{};
  std::uint32_t statuses = 0;
  std::string mistake{};           // if it could not be read; it is answered in its turn
  std::shared_ptr<void> credit{};  // given back by being destroyed
};
struct WatcherLeft {
  std::uint64_t watcher = 0;
};
using LiveHubAddress = Address<WatcherCame, Wish, WatcherLeft>;

// The cluster watch.

// What a roll call would give.
struct AskOverview {
  Promise<Overview> answer;
};
struct AskRates {
  std::string reconciliation;
  Nanos span = 0;
  Promise<RateSeries> answer;
};
using WatchAddress = Address<AskOverview, AskRates>;

}  // namespace recon
