#include "engine/record.h"

#include "base/text.h"
#include "engine/content.h"
#include "engine/record_proto.h"

namespace recon {
namespace {

constexpr std::size_t kMaxPayloadBytes = (std::size_t{1} << 24) - 1;
constexpr std::size_t kMaxReasonBytes = 1024;

template <typename WritePayload>
void write_record(ByteWriter& out, Nanos time, RecordKind kind, const WritePayload& write_payload) {
  out.fixed(time);
  out.fixed(std::uint32_t{0});
  const std::size_t start = out.size();
  write_payload();
  const std::size_t size = out.size() - start;
  if (size > kMaxPayloadBytes) throw Error("a record is larger than 16 MiB");
  out.overwrite(start - sizeof(std::uint32_t),
                static_cast<std::uint32_t>(size << 8 | static_cast<std::size_t>(kind)));
}

void write_message(ByteWriter& out, Nanos time, RecordKind kind,
                   const google::protobuf::MessageLite& message) {
  write_record(out, time, kind, [&] { out.raw(message.SerializeAsString()); });
}

void note_key_as_seen(const Resolution& seen, pb::ResolveRecord& record) {
  record.set_key(seen.key);
  record.set_first_seen(seen.first_seen);
  record.set_revision(seen.revision);
  record.set_held_digest(seen.held_digest);
}

template <typename Act, typename Record>
void sign(const Act& act, Record& record) {
  record.set_by(std::string(utf8_prefix(act.by, kMaxResolverBytes)));
  record.set_reason(std::string(utf8_prefix(act.reason, kMaxResolutionReasonBytes)));
  record.set_asked(act.asked);
  record.set_is_proved(act.is_proved);
  record.set_subject(act.subject);
  record.set_id(act.id);
}

pb::RuleRecord rule_record(std::string_view definition, std::uint32_t edition) {
  pb::RuleRecord record;
  record.set_edition(edition);
  record.set_definition(std::string(definition));
  return record;
}

}  // namespace

[[gnu::flatten]] void write_event(ByteWriter& out, Nanos time, const Event& event) {
  write_record(out, time, RecordKind::kEvent, [&] {
    out.fixed(
        static_cast<std::uint8_t>(event.source | (event.doubt > 0 ? PackedEvent::kInDoubt : 0)));
    out.sized(event.key);
    pack_origin(out, event.origin);
    if (event.doubt > 0) out.varint(static_cast<std::uint64_t>(event.doubt));
    Content::pack_marks(out, event);
    for (const auto& value : event.values) Value::pack_text(out, value);
  });
}

void write_rejected(ByteWriter& out, Nanos time, std::string_view source, Origin origin,
                    std::string_view reason, std::string_view payload) {
  write_rejected(out, time,
                 {.source = std::string(source),
                  .origin = origin,
                  .reason = std::string(utf8_prefix(reason, kMaxReasonBytes)),
                  .payload = std::string(payload.substr(0, kMaxShownPayloadBytes)),
                  .truncated = payload.size() > kMaxShownPayloadBytes});
}

void write_rejected(ByteWriter& out, Nanos time, const Rejected& rejected) {
  pb::RejectedRecord record;
  record.set_source(rejected.source);
  record.set_place(rejected.origin.place);
  record.set_position(rejected.origin.position);
  record.set_record(rejected.origin.record);
  record.set_reason(rejected.reason);
  record.set_payload(rejected.payload);
  record.set_truncated(rejected.truncated);
  write_message(out, time, RecordKind::kRejected, record);
}

void write_filtered(ByteWriter& out, Nanos time, std::uint32_t source, std::uint64_t count) {
  write_record(out, time, RecordKind::kFiltered, [&] {
    out.varint(source);
    out.varint(count);
  });
}

void write_gap(ByteWriter& out, Nanos time, const Gap& gap) {
  write_message(out, time, RecordKind::kGap, to_proto(gap));
}

void write_rule(ByteWriter& out, Nanos time, std::string_view definition, std::uint32_t edition,
                std::string_view packed_authorship) {
  pb::RuleRecord record = rule_record(definition, edition);
  record.set_authorship(std::string(packed_authorship));
  write_message(out, time, RecordKind::kRule, record);
}

void write_grace(ByteWriter& out, Nanos time, Nanos until, bool blurs_order) {
  write_record(out, time, RecordKind::kGrace, [&] {
    out.fixed(until);
    out.fixed(blurs_order);
  });
}

void write_place(ByteWriter& out, Nanos time, std::uint32_t place, std::string_view name) {
  write_record(out, time, RecordKind::kPlace, [&] {
    out.varint(place);
    out.raw(name);
  });
}

void write_resolve(ByteWriter& out, Nanos time, const Resolution& resolution) {
  pb::ResolveRecord record;
  note_key_as_seen(resolution, record);
  sign(resolution, record);
  record.set_deed(static_cast<std::uint32_t>(resolution.kind));
  record.set_code(std::string(utf8_prefix(resolution.code, kMaxResolverBytes)));
  record.set_owner(std::string(utf8_prefix(resolution.owner, kMaxResolverBytes)));
  record.set_proposal(resolution.proposal);
  const bool resolves = resolution.kind == Deed::kResolve;
  write_message(out, time, resolves ? RecordKind::kResolve : RecordKind::kDeed, record);
}

void write_link(ByteWriter& out, Nanos time, const Linking& linking) {
  pb::LinkRecord record;
  for (const Resolution& key : linking.keys) note_key_as_seen(key, *record.add_keys());
  sign(linking, record);
  record.set_parts(linking.parts);
  write_message(out, time, RecordKind::kLink, record);
}

void write_sweep(ByteWriter& out, Nanos time, const Sweep& sweep) {
  write_record(out, time, RecordKind::kSweep, [&] {
    out.varint(sweep.source);
    pack_origin(out, sweep.origin);
    out.varint(sweep.first_position);
    out.fixed(sweep.since);
    out.fixed(sweep.until);
  });
}

void write_repair(ByteWriter& out, Nanos time, Nanos first_seen, std::string_view events) {
  write_record(out, time, RecordKind::kRepair, [&] {
    out.fixed(first_seen);
    out.raw(events);
  });
}

void write_redriven(ByteWriter& out, Nanos time, std::string_view source) {
  write_record(out, time, RecordKind::kRedriven, [&] { out.raw(source); });
}

void write_earlier(ByteWriter& out, Nanos time, std::string_view event) {
  write_record(out, time, RecordKind::kEarlier, [&] { out.raw(event); });
}

void write_backfilled(ByteWriter& out, Nanos time, LoadTiming timing, std::string_view event) {
  write_record(out, time, RecordKind::kBackfilled, [&] {
    out.fixed(timing);
    out.raw(event);
  });
}

void write_ahead(ByteWriter& out, Nanos clock, std::string_view record) {
  write_record(out, clock, RecordKind::kAhead, [&] { out.raw(record); });
}

void write_silence(ByteWriter& out, Nanos time, std::string_view definition,
                   std::uint32_t edition) {
  write_message(out, time, RecordKind::kSilence, rule_record(definition, edition));
}

void write_bequest(ByteWriter& out, Nanos time, std::string_view part, bool is_first,
                   bool is_last) {
  write_record(out, time, RecordKind::kBequest, [&] {
    out.fixed(is_first);
    out.fixed(is_last);
    out.raw(part);
  });
}

void write_hand_over(ByteWriter& out, Nanos time, const pb::HandOverRecord& record) {
  write_message(out, time, RecordKind::kHandOver, record);
}

pb::GapRecord to_proto(const Gap& gap) {
  pb::GapRecord stored;
  stored.set_stream(gap.stream);
  for (const std::string& source : gap.sources) stored.add_sources(source);
  stored.set_reason(gap.reason);
  stored.set_first_sequence(gap.first_sequence);
  stored.set_last_sequence(gap.last_sequence);
  stored.set_from(gap.from);
  stored.set_to(gap.to);
  stored.set_kind(static_cast<std::uint32_t>(gap.kind));
  return stored;
}

Gap from_proto(const pb::GapRecord& stored) {
  if (stored.kind() > static_cast<std::uint32_t>(Gap::Kind::kOverdue)) {
    throw Damaged("a gap is of no known kind");
  }
  return {.stream = stored.stream(),
          .sources = {stored.sources().begin(), stored.sources().end()},
          .reason = stored.reason(),
          .first_sequence = stored.first_sequence(),
          .last_sequence = stored.last_sequence(),
          .from = stored.from(),
          .to = stored.to(),
          .kind = static_cast<Gap::Kind>(stored.kind())};
}

Resolution from_proto(const pb::ResolveRecord& stored) {
  if (stored.deed() > static_cast<std::uint32_t>(Deed::kReopen))
    throw Damaged("a deed is of no known kind");
  return {stored.key(),
          stored.first_seen(),
          stored.revision(),
          stored.by(),
          stored.reason(),
          stored.asked(),
          stored.held_digest(),
          stored.is_proved(),
          stored.subject(),
          stored.id(),
          static_cast<Deed>(stored.deed()),
          stored.code(),
          stored.owner(),
          stored.proposal()};
}

Rejected from_proto(const pb::RejectedRecord& stored) {
  return {.source = stored.source(),
          .origin = {stored.place(), stored.position(), stored.record()},
          .reason = stored.reason(),
          .payload = stored.payload(),
          .truncated = stored.truncated()};
}

}  // namespace recon
