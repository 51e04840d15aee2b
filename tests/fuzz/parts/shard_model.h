#pragma once

#include <string>
#include <vector>

#include "engine/engine.h"
#include "tests/engine/memory_segments.h"

namespace recon::fuzz {

// What a shard does with an engine, without the I/O. Damaged bytes throw Error.
class ShardModel final : public Listener {
 public:
  // An empty snapshot stands for a new shard. Rules are named "1" and "2", and not written out.
  explicit ShardModel(std::string_view snapshot = {}, MemorySegments segments = {});

  void apply(std::string_view records, Nanos clock);
  // Asks what operators ask, and requires that a snapshot of the present state can be loaded.
  void examine();

  [[nodiscard]] std::string snapshot() const { return engine_.snapshot(); }
  [[nodiscard]] const MemorySegments& segments() const { return segments_; }

 private:
  EngineOptions options();
  void check_body();

  bool wants(const OutcomeHeading& /*heading*/) override { return true; }
  void on_outcome(const Outcome& outcome) override;
  void on_rejected(std::uint64_t number, Nanos time, const Rejected& rejected,
                   std::string_view place) override;
  void on_gap(std::uint64_t number, Nanos time, const Gap& gap) override;

  MemorySegments segments_;
  Engine engine_;
  std::string body_;
};

// Records of every kind, for keys in every state, in steps that each end at `clock`.
struct Step {
  std::string records;
  Nanos clock = 0;
};
std::vector<Step> sample_steps();

}  // namespace recon::fuzz
