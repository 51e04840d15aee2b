#pragma once

#include <cstddef>
#include <cstdint>
#include <list>
#include <map>
#include <memory>
#include <string>

#include "actors/courier/sender.h"
#include "cluster/streams/delivery_cursor.h"
#include "cluster/streams/delivery_floor.h"
#include "proto/heartbeat.pb.h"

namespace recon {

// Doubles from `first` with each failure, up to five minutes, and is then spread by a fifth either
// way according to `chance`, from 0 to 1.
Nanos delivery_backoff(Nanos first, std::uint32_t failures, double chance);

// Tells the probe of one target. What still waits at its end is for the next leader to report.
class DeliveryMeter {
 public:
  DeliveryMeter(Probe& probe, DeliveryTarget target) : probe_(probe), target_(std::move(target)) {
    report({});
  }
  DeliveryMeter(const DeliveryMeter&) = delete;
  DeliveryMeter& operator=(const DeliveryMeter&) = delete;
  ~DeliveryMeter() { report({}); }

  void report(const DeliveryCounts& counts) {
    probe_.delivery_measured(target_.rule->name, target_.name, target_.kind(), counts);
  }

 private:
  Probe& probe_;
  DeliveryTarget target_;
};

// Takes one target's messages from the outcome stream until each is delivered or parked. It holds
// a bounded window of them, and works as jobs of the loop for as long as it lives.
class Courier {
 public:
  // `paused_until`, by the loop's clock, is shared by the targets with this address and must
  // outlive it, as must the meter. Throws as RequestWriter does.
  Courier(Context& context, DeliveryTarget target, Nanos& paused_until, DeliveryMeter& meter);

  // Begins no more attempts, and stores each step at once.
  void wind_down();
  // No attempt is under way, and the cursor is stored.
  [[nodiscard]] bool is_at_rest() const;
  // Adds how far it has come, if NATS refuses to store that.
  void add_unstored(DeliveryProgress& progress) const;
  [[nodiscard]] pb::TargetReport backlog() const;

 private:
  struct Entry {
    DeliveryItem item;
    Nanos since = 0;  // when it was stored or, for a retry, taken up; by the wall clock
    std::uint32_t attempts = 0;
    std::uint64_t retry_sequence = 0;  // in the state stream, if an operator queued it
    Nanos due = 0;
    bool is_finished = false;
    Job attempt = {};
  };
  using Step = Task<> (Courier::*)();

  Task<> run();
  // Runs the step again whenever it fails, until it returns.
  Task<> persevere(Step step);
  Task<> load();
  Task<> read();
  Task<> read_retries();
  Task<> keep_cursor();
  Task<> count_unread();
  Task<> look_for_drop();
  void forget_dropped();

  [[nodiscard]] bool is_full() const;
  [[nodiscard]] std::size_t count_stuck() const;
  void report();
  void admit(const MessageBatch::Message& message);
  void admit(Entry entry);
  // Returns when to look again.
  Nanos start_attempts();
  Task<> attempt(Entry& entry);
  void note_failure(Entry& entry, const AttemptResult& result);
  Task<> finish(Entry& entry, const AttemptResult& result);
  void complain(const std::exception& error);
  void warn(const std::string& message, LogFields more);

  Context& context_;
  Loop& loop_;
  Broker& broker_;
  DeliveryTarget target_;
  Names names_;
  RequestWriter writer_;
  DeliveryCursor cursor_;
  Nanos& paused_until_;
  DeliveryMeter& meter_;
  DeliveryCounts unreported_;

  Signal has_work_, has_arrived_, has_room_, has_room_for_retries_, has_retries_, has_moved_,
      hurry_;
  std::list<Entry> window_;
  std::size_t window_bytes_ = 0;
  std::size_t stuck_ = 0;  // entries that have failed, or wait behind one of their key that has
  std::size_t newly_failed_ = 0;  // messages, since one was last delivered
  std::size_t under_way_ = 0;
  std::uint64_t next_retry_ = 1;
  std::uint64_t stopped_at_ = 0;  // the sequence for which the window has no room
  std::uint64_t unread_ = 0;      // an estimate
  Nanos dropped_at_ = 0;          // what was stored by then is given up
  Nanos next_start_ = 0;
  bool is_winding_down_ = false;
  bool is_cursor_refused_ = false;
  std::map<std::string, Nanos> warned_at_;
  Job job_;
};

}  // namespace recon
