#include "tests/simulation/operators.h"

#include <fmt/format.h>

#include <algorithm>

#include "actors/router/command_input.h"
#include "engine/scope.h"
#include "engine/stored.h"
#include "proto/command.pb.h"

namespace recon::sim {
namespace {

constexpr std::size_t kRecentMessages = 8;

// The first member of this name: a number, or text without escapes, which may begin a list.
std::string member(const std::string& body, const std::string& name) {
  std::size_t start = body.find('"' + name + "\":") + name.size() + 3;
  start = body.find_first_not_of("[\"", start);
  return body.substr(start, body.find_first_of("\",", start) - start);
}

}  // namespace

void Operators::plan_random(Nanos span) {
  World& world = cluster_.world;
  for (Nanos offset = 0; offset < span; offset += world.random.between(0, 600 * kMillisecond)) {
    world.after(offset, [this] { act(); });
  }
}

void Operators::act() {
  const auto& all = cluster_.jetstream.accepted(cluster_.names().outcome_stream());
  if (all.empty()) return;
  const std::size_t back = cluster_.world.random.below(std::min(all.size(), kRecentMessages));
  const StoredMessage& seen = *all[all.size() - 1 - back].message;
  const auto shard =
      static_cast<std::uint32_t>(std::stoul(seen.subject.substr(seen.subject.rfind('.') + 1)));
  pb::Command command;
  stamp(command);
  command.set_reconciliation(cluster_.rule().name);
  if (seen.subject.find(".break.") != std::string::npos) {
    resolve(seen.body, command);
  } else if (seen.subject.find(".rejected.") != std::string::npos &&
             redriven_.insert(seen.sequence).second) {
    redrive(seen.body, shard, command);
  } else {
    return;
  }
  const std::string subject = cluster_.names(shard % plan_.partitions).command("any");
  try {
    cluster_.jetstream.append({subject, "", command.SerializeAsString(), {}}, "operator");
  } catch (const BrokerError&) {
    return;  // NATS is full, and the operator gives up
  }
}

void Operators::resolve(const std::string& outcome, pb::Command& command) {
  pb::ResolveCommand& resolve = *command.mutable_resolve();
  resolve.set_by("ann");
  resolve.set_reason("looked into");
  pb::ResolveCommand::Key& key = *resolve.add_keys();
  key.set_key(member(outcome, "key"));
  if (plan_.receivables) append_scope(*key.mutable_key(), std::array{member(outcome, "scope")});
  key.set_revision(std::stoull(member(outcome, "revision")));
  // A body shows milliseconds, and a command needs the very instant.
  for (const Producers::Sent& sent : producers_.sent()) {
    if (sent.key != key.key() || format_time(sent.message->time) != member(outcome, "first_seen")) {
      continue;
    }
    key.set_first_seen(sent.message->time);
    break;
  }
}

void Operators::redrive(const std::string& rejection, std::uint32_t shard, pb::Command& command) {
  pb::RedriveCommand& redrive = *command.mutable_redrive();
  redrive.set_shard(shard);
  redrive.set_source(member(rejection, "source"));
  redrive.set_stream(member(rejection, "stream"));
  redrive.set_sequence(std::stoull(member(rejection, "sequence")));
  // A source of CSV, or of another partition's key, rejects it again.
  redrive.mutable_message()->set_body(
      fmt::format(R"({{"key":"{}","type":"{}","id":"1","amount":10}})", producers_.new_key(),
                  redrive.source()));
}

}  // namespace recon::sim
