#pragma once

#include <absl/container/flat_hash_map.h>

#include "engine/engine.h"
#include "match/scratch.h"

namespace recon {

// The keys of an audit that do not fit its memory, in a temporary file.
class ScratchSegments final : public SegmentStore {
 public:
  ScratchSegments(std::size_t memory, const std::filesystem::path& folder)
      : scratch_(MemoryPlan(memory, 1), folder) {}

  void put(std::uint64_t id, std::string_view bytes) override {
    if (!chunks_.contains(id)) chunks_[id] = scratch_.keep(bytes);
  }

  bool get(std::uint64_t id, std::string& bytes) override {
    const auto found = chunks_.find(id);
    if (found != chunks_.end()) bytes = scratch_.load(found->second, buffer_);
    return found != chunks_.end();
  }

 private:
  Scratch scratch_;
  absl::flat_hash_map<std::uint64_t, Chunk> chunks_;
  std::string buffer_;
};

}  // namespace recon
