#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>

#include "persistence/disk.h"
#include "runtime/broker.h"
#include "runtime/endpoints.h"
#include "runtime/loop.h"
#include "runtime/mail.h"
#include "runtime/probe.h"

namespace recon {

class Runtime;

// What a task may touch. It lasts as long as the actor.
struct Context {
  Loop& loop;
  Broker& broker;
  Runtime& runtime;
  std::shared_ptr<Mailbox> mailbox;  // its own, for its inboxes
};

// To an actor's monitor, after all that the actor has sent, unless its handle stopped it.
struct Ended {
  std::optional<std::string> failure{};  // what it threw
};

// This actor has a thread of its own, so that busy shards delay no heartbeat.
inline constexpr const char* kNodeActor = "node";
// And so has this, whose long steps would delay the shards.
inline constexpr const char* kCloserActor = "closer";

// Destroying it stops the actor, perhaps a moment later.
class ActorHandle {
 public:
  virtual ~ActorHandle() = default;
  [[nodiscard]] virtual std::shared_ptr<Mailbox> mailbox() const = 0;
};

// The machine that a node runs on: CAF, LMDB and NATS, or a simulation of them. Thread-safe.
class Runtime {
 public:
  // The function is kept until its task has ended or been cancelled.
  using Body = std::function<Task<>(Context&)>;

  virtual ~Runtime() = default;

  // Runs the task on a loop of its own, beside the others.
  virtual std::unique_ptr<ActorHandle> spawn(std::string name, Body body,
                                             Address<Ended> monitor) = 0;
  // For an actor. Runs work that does not wait, soon and in any order, on a pool. Should that
  // throw, the actor fails.
  virtual void offload(std::function<void()> work) = 0;

  virtual std::uint64_t random() = 0;
  // For what other machines read. No verdict may depend on it.
  virtual Nanos wall_time() = 0;
  virtual Disk& disk() = 0;
  virtual Endpoints& endpoints() = 0;
  virtual Probe& probe() = 0;
};

}  // namespace recon
