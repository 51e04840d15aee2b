// The only file that includes CAF, which is slow to compile and renames its API between releases.
#include "actors/caf/actor_runtime.h"

#include <algorithm>
#include <bit>
#include <caf/actor_system.hpp>
#include <caf/actor_system_config.hpp>
#include <caf/allowed_unsafe_message_type.hpp>
#include <caf/event_based_actor.hpp>
#include <caf/send.hpp>
#include <caf/typed_actor.hpp>
#include <caf/typed_event_based_actor.hpp>
#include <chrono>
#include <random>

#include "runtime/blocking_loop.h"

#ifdef __SANITIZE_THREAD__
#include <sanitizer/tsan_interface.h>
#endif

namespace recon::messages {

// A signal was raised.
struct Wake {
  bool is_own = false;  // the actor has more to do, and lets others go first
};
struct Alarm {
  Nanos set_for = 0;
};
// Work that the actor had offloaded threw this.
struct Failure {
  std::string what;
};

}  // namespace recon::messages

CAF_ALLOW_UNSAFE_MESSAGE_TYPE(recon::Letter)
CAF_ALLOW_UNSAFE_MESSAGE_TYPE(recon::messages::Wake)
CAF_ALLOW_UNSAFE_MESSAGE_TYPE(recon::messages::Alarm)
CAF_ALLOW_UNSAFE_MESSAGE_TYPE(recon::messages::Failure)

namespace recon {
namespace {

using CafActor =
    caf::typed_actor<caf::reacts_to<Letter>, caf::reacts_to<messages::Wake>,
                     caf::reacts_to<messages::Alarm>, caf::reacts_to<messages::Failure>>;

// Debian's CAF is not instrumented, so the thread sanitizer is shown the order that a mailbox
// gives: what comes before a send to an actor, or before the end of its turn, comes before its next
// turn.
#ifdef __SANITIZE_THREAD__
constexpr auto kShowBefore = __tsan_release;
constexpr auto kShowAfter = __tsan_acquire;
#else
constexpr auto kShowBefore = [](void* /*actor*/) {};
constexpr auto kShowAfter = kShowBefore;
#endif

struct Turn {
  explicit Turn(caf::actor_control_block* own) : actor(own) { kShowAfter(actor); }
  ~Turn() { kShowBefore(actor); }
  caf::actor_control_block* actor;
};

template <typename Message>
void send_if_alive(const caf::actor_addr& address, Message message) {
  if (const auto actor = caf::actor_cast<CafActor>(address)) {
    kShowBefore(caf::actor_cast<caf::actor_control_block*>(actor));
    caf::anon_send(actor, std::move(message));
  }
}

class CafMailbox final : public Mailbox {
 public:
  explicit CafMailbox(caf::actor_addr address) : address_(std::move(address)) {}
  void post(Letter letter) override { send_if_alive(address_, std::move(letter)); }

 private:
  caf::actor_addr address_;
};

// Whose turn this thread is taking, so that work which it hands off can fail it.
thread_local caf::abstract_actor* running_actor = nullptr;

struct Assignment {
  std::string name;
  Runtime::Body body;
  Address<Ended> monitor;
  Runtime* runtime = nullptr;
  ActorRuntime::MakeBroker make_broker;
};

// A long sleep ends a little late, together with others, so that threads are woken less often.
Nanos alarm_for(Nanos now, Nanos due) {
  constexpr Nanos kMostSlack = 20 * kMillisecond;
  const Nanos slack = std::clamp<Nanos>((due - now) / 10, 1, kMostSlack);
  const auto step = static_cast<Nanos>(std::bit_floor(static_cast<std::uint64_t>(slack)));
  return (due / step + 1) * step;
}

// Gives its loop a turn for each message.
class LoopActor final : public CafActor::base {
 public:
  LoopActor(caf::actor_config& config, Assignment assignment)
      : CafActor::base(config), assignment_(std::move(assignment)) {}

  [[nodiscard]] const char* name() const override { return assignment_.name.c_str(); }

  behavior_type make_behavior() override {
    const Turn turn(ctrl());
    send_wake();
    return {[this](Letter& letter) {
              const Turn turn(ctrl());
              take_turn(&letter);
            },
            [this](messages::Wake wake) {
              const Turn turn(ctrl());
              if (wake.is_own) owes_turn_ = false;
              take_turn();
            },
            [this](messages::Alarm alarm) {
              const Turn turn(ctrl());
              if (alarm.set_for == alarm_) alarm_ = kNever;
              take_turn();
            },
            [this](const messages::Failure& failure) {
              const Turn turn(ctrl());
              end({failure.what});
            }};
  }

  void on_exit() override {
    const Turn turn(ctrl());
    hosted_.reset();
    assignment_.body = nullptr;
    if (ended_) assignment_.monitor.send(*ended_);
    assignment_.monitor = {};
  }

 private:
  struct Hosted {
    Hosted(Assignment& assignment, const caf::actor_addr& own)
        : loop(BlockingLoop::now(), [own] { send_if_alive(own, messages::Wake{}); }),
          broker(assignment.make_broker(loop)),
          context{loop, *broker, *assignment.runtime, std::make_shared<CafMailbox>(own)},
          job(loop.start(assignment.body(context))) {}

    Loop loop;
    std::unique_ptr<Broker> broker;
    Context context;
    Job job;
  };

  void take_turn(Letter* letter = nullptr) {
    running_actor = this;
    // CAF would end the actor without a word.
    try {
      if (!hosted_) hosted_ = std::make_unique<Hosted>(assignment_, address());
      const Nanos now = BlockingLoop::now();
      const Nanos next = hosted_->loop.run(now, hosted_->job.running() ? letter : nullptr);
      if (!hosted_->job.running()) {
        end({});
      } else if (next <= now) {
        send_wake();
      } else if (next < alarm_) {
        alarm_ = next;
        delayed_send(this, std::chrono::nanoseconds(alarm_for(now, next) - now),
                     messages::Alarm{next});
      }
    } catch (const std::exception& error) {
      end({error.what()});
    }
  }

  void end(Ended ended) {
    ended_ = std::move(ended);
    quit();
  }

  void send_wake() {
    if (!std::exchange(owes_turn_, true)) send(this, messages::Wake{true});
  }

  Assignment assignment_;
  std::unique_ptr<Hosted> hosted_;
  std::optional<Ended> ended_;
  Nanos alarm_ = kNever;
  bool owes_turn_ = false;
};

class Handle final : public ActorHandle {
 public:
  explicit Handle(CafActor actor) : actor_(std::move(actor)) {}
  ~Handle() override { caf::anon_send_exit(actor_, caf::exit_reason::kill); }

  [[nodiscard]] std::shared_ptr<Mailbox> mailbox() const override {
    return std::make_shared<CafMailbox>(actor_.address());
  }

 private:
  CafActor actor_;
};

struct Configuration : caf::actor_system_config {
  explicit Configuration(std::size_t threads) {
    set("scheduler.policy", caf::atom("sharing"));  // idle work-stealing workers poll
    set("scheduler.max-threads", threads);
    set("scheduler.max-throughput", 1);
  }
};

}  // namespace

struct ActorRuntime::System {
  explicit System(std::size_t threads) : configuration(threads), actors(configuration) {}

  Configuration configuration;
  caf::actor_system actors;
};

ActorRuntime::ActorRuntime(std::size_t threads, MakeBroker make_broker, Disk& disk,
                           Endpoints& endpoints, Probe& probe)
    : make_broker_(std::move(make_broker)),
      disk_(disk),
      endpoints_(endpoints),
      probe_(probe),
      system_(std::make_unique<System>(threads)) {}

// Actors that are about to end still call us, and must find system_ set.
ActorRuntime::~ActorRuntime() { system_->actors.await_all_actors_done(); }

std::unique_ptr<ActorHandle> ActorRuntime::spawn(std::string name, Body body,
                                                 Address<Ended> monitor) {
  const bool is_detached = name == kNodeActor || name == kCloserActor;
  Assignment assignment{std::move(name), std::move(body), std::move(monitor), this, make_broker_};
  caf::actor_system& actors = system_->actors;
  return std::make_unique<Handle>(
      is_detached ? actors.spawn<LoopActor, caf::detached>(std::move(assignment))
                  : actors.spawn<LoopActor>(std::move(assignment)));
}

// An actor for each piece, so that the oldest goes to the first thread that is free. It gets
// arguments and not captures, since CAF dereferences a null pointer for a function that takes none.
void ActorRuntime::offload(std::function<void()> work) {
  const auto attempt = [](const std::function<void()>& piece, const caf::actor_addr& owner) {
    try {
      piece();
    } catch (const std::exception& error) {
      send_if_alive(owner, messages::Failure{error.what()});  // or it would wait for ever
    }
  };
  system_->actors.spawn(attempt, std::move(work), running_actor->address());
}

std::uint64_t ActorRuntime::random() {
  thread_local std::mt19937_64 generator = [] {
    std::random_device device;
    std::seed_seq seed{device(), device(), device(), device()};
    return std::mt19937_64(seed);
  }();
  return generator();
}

Nanos ActorRuntime::wall_time() { return recon::wall_time(); }

}  // namespace recon
