#pragma once

#include <absl/container/btree_set.h>

#include <algorithm>
#include <cstdint>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "engine/content.h"
#include "engine/outcome.h"
#include "engine/stand_in_set.h"
#include "engine/tally.h"
#include "engine/terms.h"
#include "engine/tie.h"

namespace recon {

// Of a key whose sources have deadlines of their own.
struct Dues {
  Nanos deadline =
      0;  // the first of a missing source; with none missing, the last for a correction
  Nanos next = kNever;  // of a missing source that is not yet overdue
  Nanos last = 0;       // of any source whose clock has started
  SourceSet overdue = 0;
};

// When a source first reported. A connector, a repair or an outage leaves that in doubt.
struct FirstHeard {
  Nanos earliest = 0;
  Nanos latest = 0;
};

// All that timers need to know of a key.
struct KeyHead {
  std::uint32_t terms = 0;          // the version of the rule that governs it
  std::uint32_t earlier_terms = 0;  // how many versions before that one it opened
  SourceSet excused = 0;  // sources that were not yet read when it opened, so cannot be missed
  SourceSet spared = 0;   // not required before a condition came that cannot be tested yet
  bool is_stale = false;  // a new version changes its verdict, and a timer will publish that
  // It has only events from before the start. It is `waiting`, but neither counted nor judged.
  bool is_dormant = false;
  Status status = Status::kWaiting;
  bool has_conflict = false;
  bool alarmed = false;           // a break or an action was published since its last match
  bool late = false;              // as its last outcome said, unless it is waiting again
  bool awaits_deadline = false;   // a break, which a source may yet fail to report on in time
  bool has_row = false;           // of a table, so it is not forgotten
  bool has_bequest = false;       // from the generation before a rebuild
  bool awaits_hand_over = false;  // which has work to do on it, so it is not forgotten
  bool is_quiet = false;          // its last event was backfilled, and is to page nobody
  bool is_due_at_once = false;    // its round was begun by no event, and past its deadline
  bool has_lost_a_check = false;  // in a rebuild, while it was settled
  bool has_casework = false;
  bool has_proposal = false;
  bool owes_outcome = false;      // for the values that `digest` and `late` already tell of
  std::uint32_t next_firing = 0;  // in its terms' firings
  Nanos first_seen = 0;
  Nanos round_start = 0;
  std::uint64_t revision = 0;
  Nanos last_outcome = 0;    // both only with a revision
  std::uint64_t digest = 0;  // of what that outcome said, once the sources are unpacked too
  Nanos backfilled = 0;      // when it last was, or 0; no timer fires before that
  Nanos newest = 0;          // with that, the latest time of its events then
  std::optional<Dues> dues;

  // Whether a list of breaks may show it: people also work on keys that are none.
  [[nodiscard]] bool is_listed() const {
    return is_break(status) || has_proposal ||
           (has_casework && status == Status::kWaiting && !is_dormant);
  }
  void pack(ByteWriter& out) const;
  static KeyHead unpack(ByteReader& in);
};

// What a source needs beyond its last event. A `one` or `latest` source that has sent one has none.
struct SourceHistory {
  struct Conflict {
    Origin origin;
    std::string content;
  };

  void set_item(std::string_view item, std::string_view content);
  void erase_item(std::string_view item);
  // Of the ids, items and distinct values, as packed but for their lengths.
  [[nodiscard]] std::size_t remembered_bytes() const;

  absl::btree_set<std::uint64_t> seen;                    // digests of an id with its values
  absl::btree_set<std::uint64_t> ids;                     // of a `many` source
  std::map<std::string, std::string, std::less<>> items;  // to packed content
  std::size_t item_bytes = 0;
  std::vector<Tally> tallies;       // by field, of a `many` source
  std::vector<Conflict> conflicts;  // the first few
  std::uint64_t conflict_count = 0;
  StandIns stand_ins;              // those whose values are in force
  bool has_only_answered = false;  // no real event has been taken
};

class SourceState {
 public:
  std::uint64_t count = 0;
  std::vector<Origin> origins;
  std::unique_ptr<SourceHistory> history;
  std::optional<FirstHeard> first_heard;  // if the version that read it had a use for that
  // All of the above as it was unpacked, for as long as it is unchanged. Otherwise empty.
  std::string_view packed;

  // Only views the content.
  void hold(std::string_view content, std::size_t fields) {
    held_bytes_ = content;
    fields_ = fields;
    is_unpacked_ = false;
  }
  void own_bytes();

  // The content last taken. It is unpacked on demand, since a waiting key seldom looks at it.
  [[nodiscard]] std::string_view held_bytes() const { return held_bytes_; }
  [[nodiscard]] const Content& held() const {
    if (!is_unpacked_) unpack_held();
    return held_;
  }

  [[nodiscard]] bool is_repaired() const { return history && !history->stand_ins.empty(); }

  SourceHistory& ensure_history() {
    if (!history) history = std::make_unique<SourceHistory>();
    return *history;
  }

 private:
  void unpack_held() const;

  std::string_view held_bytes_;
  std::string owned_bytes_;
  std::size_t fields_ = 0;
  mutable bool is_unpacked_ = false;
  mutable Content held_;
};

// A key while it is worked on. At rest it is packed: the key, the head, the set of sources that
// have reported, each of those, its tie, its bequest, its casework, and who resolved it and why.
// One object serves key after key, so that an ordinary event allocates nothing.
class KeyState {
 public:
  KeyState() = default;
  KeyState(const KeyState&) = delete;
  KeyState& operator=(const KeyState&) = delete;

  KeyHead head;
  SourceSet reported = 0;
  std::vector<SourceState> sources;  // meaningful where `reported` says
  std::string resolved_by;           // all three meaningful while it is resolved
  std::string resolved_for;
  Nanos resolution_asked = 0;
  std::unique_ptr<Tie> tie;            // exactly where its rule has passes
  std::string bequest;                 // a pb::Bequest, if the head says so
  std::unique_ptr<Casework> casework;  // likewise

  Casework& ensure_casework();
  // Remembers the command's id.
  Casework& note_deed(std::uint64_t id);
  [[nodiscard]] bool has_had(std::uint64_t deed) const {
    return casework && std::ranges::count(casework->deeds, deed) > 0;
  }
  [[nodiscard]] const Proposal* proposal() const {
    return casework && casework->proposal ? &*casework->proposal : nullptr;
  }

  [[nodiscard]] bool is_linked() const { return tie && tie->is_linked(); }
  // The sources that have reported to it or to its link.
  [[nodiscard]] SourceSet heard() const { return is_linked() ? ~SourceSet{0} : reported; }
  [[nodiscard]] bool has_reported(std::size_t source) const {
    return (reported & source_bit(source)) != 0;
  }
  [[nodiscard]] bool has_real_event(std::size_t source) const {
    const SourceHistory* const history = sources[source].history.get();
    return has_reported(source) && (history == nullptr || !history->has_only_answered);
  }
  // Marks the source as having reported, with no events yet if it had not.
  SourceState& report(std::size_t source);
  [[nodiscard]] std::size_t origin_count() const;

  // Too much to pack and unpack for each event.
  [[nodiscard]] bool is_large() const;
  // About what packing would come to.
  [[nodiscard]] std::size_t rough_bytes() const;

  // A key views the record that it was unpacked from and the events that it took. After this it
  // may outlast them.
  void own_bytes();

  void reset(const KeyHead& new_head, const Terms& terms);
  void pack(ByteWriter& out, Detail detail = Detail::kWhole) const;
  // Reads what follows the head.
  void unpack_sources(ByteReader& in, const Terms& terms);
  // In the record that it was unpacked from, puts a mark in place of a digest that unpacking can
  // work out. Marks pack to nothing, and digests not at all.
  void imply_digest(std::string& record, const Terms& terms) const;
};

// A busy key's outcomes are spaced ever further, while its status stays.
inline Nanos next_revision_from(const KeyHead& head) {
  constexpr std::uint64_t kPromptRevisions = 10;
  constexpr std::uint64_t kMostSteps = 100;
  constexpr Nanos kStep = 100 * kMillisecond;
  if (head.revision < kPromptRevisions) return kDawn;
  return later(head.last_outcome, static_cast<Nanos>(std::min(head.revision, kMostSteps)) * kStep);
}

}  // namespace recon
