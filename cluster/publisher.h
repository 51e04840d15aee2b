#pragma once

#include <cstdint>
#include <map>
#include <string>

#include "cluster/outbox.h"
#include "cluster/runtime.h"
#include "cluster/snapshot_store.h"

namespace recon {

// Appends a shard's outbox to the outcome stream, each message once and in order, however many
// owners the shard has at the moment: they all compute the same messages under the same numbers.
class Publisher {
 public:
  // `sent` is raised when the outbox gains ample room or empties, and when problem() changes.
  Publisher(Context& context, Names names, std::uint32_t shard, Outbox& outbox, Signal sent);

  // Finds out how far the shard's outcomes are stored.
  Task<> read_back();

  Task<> run();
  void wake() const { wake_.raise(); }
  // Outcomes age out after this, and what we know of the stream with them.
  void set_history(Nanos history) { history_ = history; }

  [[nodiscard]] const std::string& problem() const { return problem_; }

 private:
  Task<> publish_next();
  void mark_published(std::uint64_t number);
  // Returns the number of the last outcome in it.
  std::uint64_t compose(Append& message) const;

  Context& context_;
  Names names_;
  std::uint32_t shard_;
  Outbox& outbox_;
  Signal sent_;
  Signal wake_;
  Nanos history_ = kSecond;
  std::optional<Nanos> confirmed_at_;
  std::map<std::string, std::uint64_t> last_sequences_;  // by subject
  std::string problem_;
};

}  // namespace recon
