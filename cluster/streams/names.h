#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "engine/rule.h"

namespace recon {

// Carries the number of the last outcome in a published message.
inline constexpr std::string_view kNumberHeader = "Recon-Number";
// Carries the shard's chain up to and including that outcome, in hexadecimal.
inline constexpr std::string_view kChainHeader = "Recon-Chain";

// Plain NATS subjects. Each node sends a pb::Heartbeat several times a second, and one with all
// its figures at once when anything arrives on the roll call.
inline constexpr const char* kHeartbeatSubject = "_recon.$nodes.heartbeat";
inline constexpr const char* kRollCallSubject = "_recon.$nodes.call";
// A node subscribes to this, so that NATS can tell the others when its connection has closed.
inline std::string presence_subject(std::uint64_t instance) {
  return "_recon.$nodes." + std::to_string(instance);
}

// The streams and subjects of one reconciliation. Its name has no capitals, so none can clash.
struct Names {
  std::string name;
  std::uint32_t partition = 0;
  std::uint32_t generation = 1;  // each has its own logs, snapshots, timelines and holds

  // Tells a shard from those of other generations, in subjects and on the disk.
  [[nodiscard]] std::uint32_t slot(std::uint32_t shard) const {
    return (generation - 1) * kMaxShards + shard;
  }

  [[nodiscard]] std::string outcome_stream() const { return "RECON_" + name; }
  [[nodiscard]] std::string outcomes() const { return "recon." + name + ".>"; }
  // `topic` is KIND.DETAIL.
  [[nodiscard]] std::string outcome(std::string_view topic, std::uint32_t shard) const {
    return "recon." + name + "." + std::string(topic) + "." + std::to_string(shard);
  }

  // Each partition has a log, in a stream of its own so that NATS can spread them over its servers.
  [[nodiscard]] std::string log_stream() const { return "RECON_" + name + "_LOG" + suffix("_"); }
  [[nodiscard]] std::string log() const { return "_recon." + name + ".log" + suffix("."); }

  [[nodiscard]] std::string state_stream() const { return "RECON_" + name + "_STATE"; }
  [[nodiscard]] std::string rule() const { return "_recon." + name + ".rule"; }
  [[nodiscard]] std::string snapshots() const { return "_recon." + name + ".snapshot.*.*"; }
  [[nodiscard]] std::string manifests() const { return "_recon." + name + ".snapshot.*.manifest"; }
  // `part` is "manifest", "chunk" or "*".
  [[nodiscard]] std::string snapshot(std::uint32_t shard, std::string_view part) const {
    return "_recon." + name + ".snapshot." + std::to_string(slot(shard)) + "." + std::string(part);
  }

  // `rest` says which cursor or parked message, or is ">".
  [[nodiscard]] std::string delivery(std::string_view rest) const {
    return "_recon." + name + ".delivery." + std::string(rest);
  }

  // What a connector has copied of a source. `source` may be "*".
  [[nodiscard]] std::string copy_stream(std::string_view source) const {
    return "RECON_" + name + "_COPY_" + std::string(source);
  }
  [[nodiscard]] std::string copy(std::string_view source) const {
    return "_recon." + name + ".copy." + std::string(source);
  }
  // In the state stream, what is kept for good: a source's files, a registry's schemas, closings
  // and the nodes' public keys.
  [[nodiscard]] std::string note(std::string_view rest) const {
    return "_recon." + name + ".note." + std::string(rest);
  }

  // Operators' commands, loaded files and the keys' timelines, which age out after `history`.
  [[nodiscard]] std::string history_stream() const { return "RECON_" + name + "_HISTORY"; }
  [[nodiscard]] std::string history(std::string_view rest) const {
    return "_recon." + name + ".history." + std::string(rest);
  }

  // Of this partition. `rest` may be ">".
  [[nodiscard]] std::string command(std::string_view rest) const {
    return history("command." + std::to_string(partition) + "." + std::string(rest));
  }
  // What this partition's router reads. Partitions may have changed since a command was stored.
  [[nodiscard]] std::string commands_read(std::string_view rest) const {
    return generation == 1 ? command(rest) : history("command.*." + std::string(rest));
  }
  // Where a load's messages wait for its commit. `source` may be "*".
  [[nodiscard]] std::string staged(std::uint64_t load, std::string_view source) const {
    return history("load." + std::to_string(load) + "." + std::string(source));
  }
  [[nodiscard]] std::string trail(std::uint32_t shard) const {
    return history("trail." + std::to_string(slot(shard)));
  }
  [[nodiscard]] std::string trail_filter(std::uint32_t shard) const {
    return history("filter." + std::to_string(slot(shard)));
  }
  // `part` is "run" or "page".
  [[nodiscard]] std::string trail_index(std::uint32_t shard, std::string_view part) const {
    return history("index." + std::to_string(slot(shard)) + "." + std::string(part));
  }

  // Plain subjects, on which a shard's owner is asked about keys and told which are watched.
  [[nodiscard]] std::string query(std::uint32_t shard) const {
    return "_recon." + name + ".query." + std::to_string(slot(shard));
  }
  [[nodiscard]] std::string watch(std::string_view rest) const {
    return "_recon." + name + ".watch." + std::string(rest);
  }

  // Plain too. A router that lacks room asks for snapshots at the log's sequence in the body.
  [[nodiscard]] std::string snapshot_call() const { return watch("snapshots" + suffix(".")); }

  // The stream that --create-streams makes for subjects that have none.
  [[nodiscard]] std::string created_input_stream() const { return name + "_INPUT"; }
  // Names the consumers that keep an interest stream's messages.
  [[nodiscard]] std::string holder() const { return "recon-" + name + suffix("-P"); }

  [[nodiscard]] std::string suffix(const char* separator) const {
    const std::uint32_t number = slot(partition);
    return number == 0 ? "" : separator + std::to_string(number);
  }
};

inline Names names_of(const Rule& rule, std::uint32_t partition = 0) {
  return {rule.name, partition, rule.generation};
}

}  // namespace recon
