#pragma once

#include <cstdint>
#include <deque>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "cluster/audit/audit.h"
#include "cluster/streams/chain.h"

// Takes stock of the outcome stream. Shards publish in no fixed order among themselves, so what it
// holds is spooled shard by shard, to be compared with what the log gives.
namespace recon {

// One JSON object of a message in the outcome stream, or a whole body that is no array of them.
struct StoredOutcome {
  std::uint64_t sequence = 0;  // of its message
  Nanos time = 0;
  std::uint64_t number = 0;  // by its id, or else by the header; 0 if neither gives one
  std::uint64_t era = 0;     // by its id
  std::uint64_t form = 0;    // as form_of gives it
  Digest digest{};           // of its bytes
  // What the header says or, within a batch, what follows from the message before.
  std::optional<Digest> link;
  bool has_bad_headers = false;  // its message's number or link is absent, or the number is not its
  bool breaks_chain = false;     // the header's link does not follow from the message before
};

// Stands for a topic, and for whether the outcome is in an array.
std::uint64_t form_of(std::string_view topic, bool is_batched);

struct StreamStock {
  Lineage lineage;            // which has all that has published any of it
  std::vector<Spool> shards;  // of StoredOutcome
  std::uint64_t strays = 0;   // messages on subjects that are no shard's
  std::uint64_t first_stray = 0;
  std::string first_stray_subject;
  std::optional<Nanos> from;  // when the first and the last message were stored
  std::optional<Nanos> to;
};

// All that was stored before this call, and has not aged out.
Task<StreamStock> take_stock(Audit& audit);

// Goes through one shard's spool, which must outlive it.
class StoredOutcomes {
 public:
  explicit StoredOutcomes(const Spool& spool) : spool_(&spool) {}

  // Null past the end. It lasts until that one is popped.
  const StoredOutcome* peek(std::size_t ahead = 0);
  void pop() { read_.pop_front(); }

 private:
  const Spool* spool_;
  std::size_t next_part_ = 0;
  std::deque<StoredOutcome> read_;
};

}  // namespace recon
