#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <utility>
#include <vector>

#include "actors/router/router.h"
#include "cluster/streams/frame_builder.h"
#include "cluster/streams/log_writer.h"
#include "cluster/streams/rule_store.h"
#include "engine/estate.h"

namespace recon {

// What a router does beside merging while its generation is in silence. It keeps the clock behind
// that of the generation before, so that both come to stand at one time, and copies that one's keys
// from its snapshots into the log. The settled ones come early, which keeps the hand-over short.
class Rebuilding {
 public:
  // `version` has the rebuild. What has been copied is known only for as long as the writer lasts.
  Rebuilding(Router& router, LogWriter& log, const RuleVersion& version);

  // The clock must not pass it.
  [[nodiscard]] Nanos ceiling() const { return ceiling_; }
  // Finds out how far the generation before has come.
  Task<> look();
  // For when all up to the ceiling is in the log. True once it has taken over.
  Task<bool> go_on();

 private:
  [[nodiscard]] bool is_sealed() const;
  Task<> copy_keys(bool is_last);
  Task<> copy_shard(std::uint32_t shard, bool is_last);
  Task<> name_places(Estate& estate);
  // False if it has left some out, which may yet change.
  Task<bool> copy_records(Estate& estate, std::vector<std::string_view> records, bool is_last);
  Task<> append_frame();
  Task<> hand_over();

  Router& router_;
  Broker& broker_;
  LogWriter& log_;
  RulePtr before_;
  Rebuild rebuild_;
  std::vector<LoggedFrame> ends_;  // of the logs before, without their records
  Nanos ceiling_ = kDawn;
  Nanos looked_at_ = 0;
  bool has_copied_ = false;
  FrameBuilder builder_;
  std::map<std::string, std::uint32_t> places_;
  // The segments whose live keys are all in the log, with their dead ones then.
  std::map<std::uint64_t, std::string> copied_;
};

}  // namespace recon
