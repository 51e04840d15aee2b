#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "cluster/protocol/commands.h"
#include "cluster/streams/names.h"
#include "formats/extract/decoder.h"
#include "proto/log.pb.h"

// A load is messages that enter the log at one instant. They are staged in the history stream, each
// as its source's producer would send it, and mean nothing until a command commits them.
namespace recon {

namespace pb {
class LoadCommand;
}

// An older router would move the clock in the middle of one.
inline constexpr std::uint32_t kFirstEditionWithLoads = 2;

struct StagedLoad {
  std::uint64_t id = 0;    // random
  std::uint64_t from = 0;  // no message has a lower sequence
  std::uint64_t messages = 0;
  std::vector<std::string> sources;
  LoadTiming timing = LoadTiming::kOfLoad;
};

// `rule` is the one by which the messages were made. However often it is called, the load enters
// once.
Task<Receipt> commit_load(Broker& broker, RulePtr rule, StagedLoad load);

// Before any of it has entered. `sequence` is the command's.
pb::Load load_of(const pb::LoadCommand& command, std::uint64_t sequence);

struct CommittedLoad {
  pb::Load load;
  Nanos time = 0;
};
// Those that the history stream still has, up to this sequence.
Task<std::vector<CommittedLoad>> committed_loads(Broker& broker, Names names,
                                                 std::uint64_t through);

// Gives each staged message to the source that its subject names.
class StagedDecoders {
 public:
  StagedDecoders(RulePtr rule, const pb::Load& load)
      : rule_(std::move(rule)), timing_(static_cast<LoadTiming>(load.timing())) {}

  // Null if the rule has no such source. It lasts until the next call.
  const MessageDecoder* of(std::string_view subject);

 private:
  RulePtr rule_;
  LoadTiming timing_;
  std::string subject_;
  std::optional<MessageDecoder> decoder_;
};

}  // namespace recon
