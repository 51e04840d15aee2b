#include "engine/key_state.h"

#include <algorithm>
#include <bit>

#include "base/packing.h"
#include "engine/verdict.h"

namespace recon {
namespace {

constexpr std::uint64_t kLargeEventCount = 16;
constexpr int kStatusMask = 0x07;
constexpr int kDormantStatus = 0x07;
constexpr int kConvertedFlag = 0x08;
constexpr int kConflictFlag = 0x10;
constexpr int kAlarmedFlag = 0x20;
constexpr int kLateFlag = 0x40;
constexpr int kAwaitsDeadlineFlag = 0x80;
constexpr std::uint32_t kHasRow = 1 << 16;  // beside the next firing
constexpr std::uint32_t kHasDues = 1 << 17;
constexpr std::uint32_t kHasBequest = 1 << 18;
constexpr std::uint32_t kAwaitsHandOver = 1 << 19;
constexpr std::uint32_t kIsBackfilled = 1 << 20;
constexpr std::uint32_t kIsQuiet = 1 << 21;
constexpr std::uint32_t kIsDueAtOnce = 1 << 22;
constexpr std::uint32_t kHasLostACheck = 1 << 23;
constexpr std::uint32_t kHasCasework = 1 << 24;
constexpr std::uint32_t kHasProposal = 1 << 25;
constexpr std::uint32_t kOwesOutcome = 1 << 26;
constexpr std::uint64_t kHasFirstHeard = 128;  // beside the number of origins
constexpr std::uint64_t kImpliedDigest = 1;
static_assert(kMaxActions * kMaxActionTimes < kHasRow && kMaxShownEvents < kHasFirstHeard);

// Times are packed as distances from the first, which are short.
void pack_offset(ByteWriter& out, Nanos time, Nanos base) {
  out.varint(static_cast<std::uint64_t>(time) - static_cast<std::uint64_t>(base));
}
Nanos unpack_offset(ByteReader& in, Nanos base) {
  return static_cast<Nanos>(static_cast<std::uint64_t>(base) + in.varint());
}

void pack_digests(ByteWriter& out, const absl::btree_set<std::uint64_t>& digests) {
  out.varint(digests.size());
  for (const std::uint64_t digest : digests) out.fixed(digest);
}

void unpack_digests(ByteReader& in, absl::btree_set<std::uint64_t>& digests) {
  for (auto left = in.varint(); left > 0; --left) {
    digests.insert(digests.end(), in.fixed<std::uint64_t>());
  }
}

void pack_stand_ins(ByteWriter& out, const SourceHistory& history) {
  out.varint(history.stand_ins.size() * 2 + (history.has_only_answered ? 1 : 0));
  history.stand_ins.for_each([&out](const StandIn& stand_in) {
    out.varint(stand_in.index);
    out.fixed(stand_in.values);
    out.sized(stand_in.content);
  });
}

void unpack_stand_ins(ByteReader& in, SourceHistory& history) {
  const std::uint64_t tag = in.varint();
  history.has_only_answered = tag % 2 == 1;
  for (auto left = tag / 2; left > 0; --left) {
    history.stand_ins.add({in.varint(), in.fixed<std::uint64_t>(), std::string(in.sized())});
  }
}

[[gnu::noinline]] void pack_history(ByteWriter& out, const SourceHistory& history, Detail detail) {
  if (detail == Detail::kWhole) {
    pack_digests(out, history.seen);
    pack_digests(out, history.ids);
    out.varint(history.items.size());
    for (const auto& [item, content] : history.items) {
      out.sized(item);
      out.sized(content);
    }
  } else {
    for (int left_out = 0; left_out < 3; ++left_out) out.varint(0);
  }
  for (const Tally& tally : history.tallies) tally.pack(out, detail);
  const bool with_stand_ins = detail == Detail::kWhole && !history.stand_ins.empty();
  out.varint(history.conflict_count * 2 + (with_stand_ins ? 1 : 0));
  if (with_stand_ins) pack_stand_ins(out, history);
  for (const SourceHistory::Conflict& conflict : history.conflicts) {
    pack_origin(out, conflict.origin);
    out.sized(conflict.content);
  }
}

[[gnu::noinline]] void unpack_history(ByteReader& in, const Source& source,
                                      SourceHistory& history) {
  unpack_digests(in, history.seen);
  unpack_digests(in, history.ids);
  for (auto left = in.varint(); left > 0; --left) {
    const std::string_view item = in.sized();
    history.set_item(item, in.sized());
  }
  if (source.expect == Expect::kMany) history.tallies.resize(source.fields.size());
  for (Tally& tally : history.tallies) tally.unpack(in);
  const std::uint64_t tag = in.varint();
  if (tag % 2 == 1) unpack_stand_ins(in, history);
  history.conflict_count = tag / 2;
  history.conflicts.resize(std::min<std::uint64_t>(history.conflict_count, kMaxShownConflicts));
  for (SourceHistory::Conflict& conflict : history.conflicts) {
    conflict.origin = unpack_origin(in);
    conflict.content = in.sized();
  }
}

[[gnu::noinline]] std::uint64_t digest_of_present(const KeyState& key, const Terms& terms) {
  thread_local ByteWriter scratch;
  return outcome_digest(key, terms, scratch);
}

[[gnu::noinline]] void pack_casework(ByteWriter& out, const Casework& casework) {
  Packer(out).take(casework);
}

[[gnu::noinline]] void unpack_casework(ByteReader& in, KeyState& key) {
  Unpacker(in).take(key.ensure_casework());
  if (key.head.has_proposal != (key.proposal() != nullptr)) ByteReader::fail();
}

}  // namespace

void SourceHistory::set_item(std::string_view item, std::string_view content) {
  const auto [entry, is_new] = items.try_emplace(std::string(item));
  item_bytes += (is_new ? item.size() : 0) + content.size() - entry->second.size();
  entry->second = content;
}

void SourceHistory::erase_item(std::string_view item) {
  const auto found = items.find(item);
  if (found == items.end()) return;
  item_bytes -= item.size() + found->second.size();
  items.erase(found);
}

std::size_t SourceHistory::remembered_bytes() const {
  std::size_t bytes = (seen.size() + ids.size()) * sizeof(std::uint64_t) + item_bytes;
  for (const Tally& tally : tallies) bytes += tally.distinct_bytes;
  return bytes;
}

void SourceState::own_bytes() {
  packed = {};
  if (held_bytes_.data() != owned_bytes_.data()) hold(owned_bytes_.assign(held_bytes_), fields_);
}

void SourceState::unpack_held() const {
  held_.unpack(held_bytes(), fields_);
  is_unpacked_ = true;
}

void KeyHead::pack(ByteWriter& out) const {
  out.varint(terms);
  out.fixed(static_cast<std::uint8_t>(
      (is_dormant ? kDormantStatus : static_cast<int>(status)) |
      (has_conflict ? kConflictFlag : 0) | (alarmed ? kAlarmedFlag : 0) | (late ? kLateFlag : 0) |
      (awaits_deadline ? kAwaitsDeadlineFlag : 0) | (earlier_terms > 0 ? kConvertedFlag : 0)));
  if (earlier_terms > 0) {
    out.varint(earlier_terms);
    out.varint(std::uint64_t{excused} * 2 + (is_stale ? 1 : 0));
    out.varint(spared);
  }
  out.varint(next_firing | (has_row ? kHasRow : 0) | (dues ? kHasDues : 0) |
             (has_bequest ? kHasBequest : 0) | (awaits_hand_over ? kAwaitsHandOver : 0) |
             (backfilled != 0 ? kIsBackfilled : 0) | (is_quiet ? kIsQuiet : 0) |
             (is_due_at_once ? kIsDueAtOnce : 0) | (has_lost_a_check ? kHasLostACheck : 0) |
             (has_casework ? kHasCasework : 0) | (has_proposal ? kHasProposal : 0) |
             (owes_outcome ? kOwesOutcome : 0));
  out.fixed(first_seen);
  pack_offset(out, round_start, first_seen);
  if (backfilled != 0) [[unlikely]] {
    pack_offset(out, backfilled, first_seen);
    pack_offset(out, newest, first_seen);
  }
  if (dues) [[unlikely]] {
    pack_offset(out, dues->deadline, first_seen);
    pack_offset(out, dues->next, dues->deadline);
    pack_offset(out, dues->last, first_seen);
    out.varint(dues->overdue);
  }
  out.varint(revision);
  if (revision == 0) return;
  pack_offset(out, last_outcome, first_seen);
  out.fixed(digest);
}

KeyHead KeyHead::unpack(ByteReader& in) {
  KeyHead head;
  head.terms = static_cast<std::uint32_t>(in.varint());
  const auto flags = in.fixed<std::uint8_t>();
  head.is_dormant = (flags & kStatusMask) == kDormantStatus;
  if (!head.is_dormant) head.status = static_cast<Status>(flags & kStatusMask);
  if (head.status > Status::kResolved) ByteReader::fail();
  head.has_conflict = (flags & kConflictFlag) != 0;
  head.alarmed = (flags & kAlarmedFlag) != 0;
  head.late = (flags & kLateFlag) != 0;
  head.awaits_deadline = (flags & kAwaitsDeadlineFlag) != 0;
  if ((flags & kConvertedFlag) != 0) {
    head.earlier_terms = static_cast<std::uint32_t>(in.varint());
    if (head.earlier_terms > head.terms) ByteReader::fail();
    const std::uint64_t tag = in.varint();
    head.excused = static_cast<SourceSet>(tag / 2);
    head.is_stale = tag % 2 == 1;
    head.spared = static_cast<SourceSet>(in.varint());
  }
  const auto marks = static_cast<std::uint32_t>(in.varint());
  head.next_firing = marks & (kHasRow - 1);
  head.has_row = (marks & kHasRow) != 0;
  head.has_bequest = (marks & kHasBequest) != 0;
  head.awaits_hand_over = (marks & kAwaitsHandOver) != 0;
  head.is_quiet = (marks & kIsQuiet) != 0;
  head.is_due_at_once = (marks & kIsDueAtOnce) != 0;
  head.has_lost_a_check = (marks & kHasLostACheck) != 0;
  head.has_casework = (marks & kHasCasework) != 0;
  head.has_proposal = (marks & kHasProposal) != 0;
  if (head.has_proposal && !head.has_casework) ByteReader::fail();
  head.owes_outcome = (marks & kOwesOutcome) != 0;
  head.first_seen = in.fixed<Nanos>();
  head.round_start = unpack_offset(in, head.first_seen);
  if ((marks & kIsBackfilled) != 0) [[unlikely]] {
    head.backfilled = unpack_offset(in, head.first_seen);
    head.newest = unpack_offset(in, head.first_seen);
  }
  if ((marks & kHasDues) != 0) [[unlikely]] {
    const Nanos deadline = unpack_offset(in, head.first_seen);
    head.dues = {deadline, unpack_offset(in, deadline), unpack_offset(in, head.first_seen),
                 static_cast<SourceSet>(in.varint())};
  }
  head.revision = in.varint();
  if (head.revision == 0) return head;
  head.last_outcome = unpack_offset(in, head.first_seen);
  head.digest = in.fixed<std::uint64_t>();
  return head;
}

SourceState& KeyState::report(std::size_t source) {
  SourceState& state = sources[source];
  state.packed = {};
  if (!has_reported(source)) {
    reported |= source_bit(source);
    state.count = 0;
    state.origins.clear();
    state.history.reset();
    state.first_heard.reset();
  }
  return state;
}

Casework& KeyState::ensure_casework() {
  if (!casework) casework = std::make_unique<Casework>();
  head.has_casework = true;
  return *casework;
}

Casework& KeyState::note_deed(std::uint64_t id) {
  std::vector<std::uint64_t>& deeds = ensure_casework().deeds;
  if (deeds.size() == Casework::kKeptDeeds) deeds.erase(deeds.begin());
  deeds.push_back(id);
  return *casework;
}

std::size_t KeyState::origin_count() const {
  std::size_t count = 0;
  for (SourceSet left = reported; left != 0; left &= left - 1) {
    count += sources[static_cast<std::size_t>(std::countr_zero(left))].origins.size();
  }
  return count;
}

bool KeyState::is_large() const {
  for (SourceSet left = reported; left != 0; left &= left - 1) {
    const SourceState& state = sources[static_cast<std::size_t>(std::countr_zero(left))];
    if (!state.history) continue;
    std::size_t size = state.history->seen.size() +
                       std::max(state.history->items.size(), state.history->stand_ins.size());
    for (const Tally& tally : state.history->tallies) size += tally.size() + tally.by_day.size();
    if (size > kLargeEventCount) return true;
  }
  return false;
}

std::size_t KeyState::rough_bytes() const {
  std::size_t bytes =
      head.status == Status::kResolved ? resolved_by.size() + resolved_for.size() : 0;
  for (SourceSet left = reported; left != 0; left &= left - 1) {
    const SourceState& state = sources[static_cast<std::size_t>(std::countr_zero(left))];
    std::size_t contents = 1;
    if (state.history) {
      const SourceHistory& history = *state.history;
      bytes += history.remembered_bytes();
      contents += history.conflicts.size() + history.stand_ins.size();
    }
    bytes += contents * state.held_bytes().size();
  }
  return bytes;
}

void KeyState::own_bytes() {
  for (SourceSet left = reported; left != 0; left &= left - 1) {
    sources[static_cast<std::size_t>(std::countr_zero(left))].own_bytes();
  }
}

void KeyState::reset(const KeyHead& new_head, const Terms& terms) {
  head = new_head;
  reported = 0;
  casework.reset();
  if (sources.size() < terms.roles.size()) sources.resize(terms.roles.size());
  if (!terms.of_links) return tie.reset();
  if (!tie) tie = std::make_unique<Tie>();
  tie->loosen();
  tie->apart.clear();
}

[[gnu::flatten]] void KeyState::pack(ByteWriter& out, Detail detail) const {
  head.pack(out);
  out.varint(reported);
  for (SourceSet left = reported; left != 0; left &= left - 1) {
    const SourceState& state = sources[static_cast<std::size_t>(std::countr_zero(left))];
    if (!state.packed.empty()) {
      out.raw(state.packed);
      continue;
    }
    out.varint(state.count * 2 + (state.history ? 1 : 0));
    out.varint(state.origins.size() | (state.first_heard ? kHasFirstHeard : 0));
    if (state.first_heard) [[unlikely]] {
      out.fixed(state.first_heard->earliest);
      pack_offset(out, state.first_heard->latest, state.first_heard->earliest);
    }
    for (const Origin origin : state.origins) pack_origin(out, origin);
    out.sized(state.held_bytes());
    if (state.history) pack_history(out, *state.history, detail);
  }
  if (tie) tie->pack(out);
  if (head.has_bequest) out.sized(bequest);
  if (head.has_casework) pack_casework(out, *casework);
  if (head.status != Status::kResolved) return;
  out.sized(resolved_by);
  out.sized(resolved_for);
  out.fixed(resolution_asked);
}

[[gnu::flatten]] void KeyState::unpack_sources(ByteReader& in, const Terms& terms) {
  const std::uint64_t all = in.varint();
  if (all >> terms.roles.size() != 0) ByteReader::fail();
  for (auto left = static_cast<SourceSet>(all); left != 0; left &= left - 1) {
    const auto index = static_cast<std::size_t>(std::countr_zero(left));
    const Source& source = terms.rule->sources[index];
    SourceState& state = report(index);
    const char* const start = in.rest().data();
    const std::uint64_t tag = in.varint();
    state.count = tag / 2;
    std::uint64_t origins = in.varint();
    if ((origins & kHasFirstHeard) != 0) [[unlikely]] {
      const auto earliest = in.fixed<Nanos>();
      state.first_heard = {earliest, unpack_offset(in, earliest)};
    }
    for (origins &= ~kHasFirstHeard; origins > 0; --origins) {
      state.origins.push_back(unpack_origin(in));
    }
    state.hold(in.sized(), source.fields.size());
    if (tag % 2 == 1) {
      unpack_history(in, source, state.ensure_history());
    } else if (source.expect == Expect::kMany) {
      ByteReader::fail();
    }
    state.packed = {start, in.rest().data()};
  }
  if (tie) tie->unpack(in);
  if (head.has_bequest) bequest = in.sized();
  if (head.has_casework) unpack_casework(in, *this);
  if (head.status == Status::kResolved) {
    resolved_by = in.sized();
    resolved_for = in.sized();
    resolution_asked = in.fixed<Nanos>();
  }
  if (head.digest == kImpliedDigest) [[unlikely]]
    head.digest = digest_of_present(*this, terms);
}

void KeyState::imply_digest(std::string& record, const Terms& terms) const {
  if (head.revision == 0 || head.digest != digest_of_present(*this, terms)) return;
  ByteReader in(record);
  in.sized();
  KeyHead::unpack(in);
  std::memcpy(&record[record.size() - in.rest().size() - sizeof head.digest], &kImpliedDigest,
              sizeof head.digest);
}

}  // namespace recon
