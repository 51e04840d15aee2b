#include "actors/connector/copier.h"

#include <fmt/format.h>

#include <algorithm>

#include "engine/stored.h"
#include "formats/extract/copied.h"

namespace recon {
namespace {

constexpr std::size_t kHaulBytes = std::size_t{512} << 10;
// A position that has moved without a record is stored this seldom.
constexpr Nanos kIdlePositionPeriod = 5 * kSecond;

void add_control(Haul& haul, CopiedKind kind, std::string_view body = {}) {
  const std::string headers = kind_header(kind);
  CopiedRecord{body, headers, "the connector"}.pack(haul.records);
  ++haul.count;
}

void join(Haul& haul, Haul& next) {
  haul.records.raw(next.records.view());
  haul.count += next.count;
  haul.position = std::move(next.position);
  haul.mark = std::max(haul.mark, next.mark);
  haul.turn = next.turn;
  haul.notes.insert(haul.notes.end(), next.notes.begin(), next.notes.end());
  haul.is_awaited = haul.is_awaited || next.is_awaited;
}

}  // namespace

Copier::Copier(Context& context, const ConnectorSettings& settings)
    : context_(context),
      settings_(settings),
      source_(settings.rule->sources[settings.source]),
      names_(names_of(*settings.rule)),
      stream_(names_.copy_stream(source_.name)) {}

Task<TapRequest> Copier::resume(Mark read) {
  const auto stored = co_await context_.broker.last_message(stream_, names_.copy(source_.name));
  if (stored) {
    last_ = parse_copy(stored->body);
    sequence_ = stored->sequence;
  } else {
    // What the source holds already is of any age, so no deadline may pass before it has entered.
    Haul first;
    first.mark = co_await read_clock();
    last_.set_era(first.mark);
    last_.set_start(settings_.start);
    add_control(first, CopiedKind::kGrace);
    co_await append(first);
  }
  if (last_.inlet() != static_cast<std::uint32_t>(source_.inlet)) last_.clear_position();
  if (last_.era() <= read.era && sequence_ < read.through) co_await pass_over_loss(read.through);

  // The rest of a message is for its position and its notes.
  const std::size_t most = context_.broker.connection().max_stored() / 8 * 7;
  haul_bytes_ = std::min(most, kHaulBytes);
  TapRequest request{settings_.rule,
                     settings_.source,
                     TapRequest::Purpose::kFollow,
                     last_.position(),
                     last_.start(),
                     last_.mark(),
                     {},
                     haul_bytes_,
                     most};
  if (source_.inlet == Inlet::kKafka) co_return request;
  Notes notes = co_await read_notes(context_.broker, names_, source_.name);
  last_note_ = notes.last_sequence;
  const auto is_kept = [&notes](const std::string& note) {
    return std::ranges::count(notes.bodies, note) > 0;
  };
  if (!std::ranges::all_of(last_.notes(), is_kept)) {
    co_await keep_notes();
    notes.bodies.insert(notes.bodies.end(), last_.notes().begin(), last_.notes().end());
  }
  request.notes = std::move(notes.bodies);
  co_return request;
}

// The router would take new messages with those sequences for the ones that it has read.
Task<> Copier::pass_over_loss(std::uint64_t through) {
  while (sequence_ <= through) {
    Haul filler;
    filler.position = last_.position();
    if (sequence_ == through) {
      add_control(filler, CopiedKind::kLost,
                  "the connector's stream has lost its newest messages, so records may come twice");
    }
    co_await append(filler);
  }
}

Task<Nanos> Copier::read_clock() {
  const StreamInfo info = co_await context_.broker.stream_info(stream_);
  if (sequence_ != 0 && (info.last_sequence != sequence_ || info.messages == 0)) {
    throw BrokerError(BrokerError::Kind::kConflict, "another connector has appended");
  }
  co_return info.now - (info.spec.replicas > 1 ? settings_.clock_allowance : 0);
}

Task<bool> Copier::store(std::vector<Haul> hauls) {
  bool is_stored = true;
  for (std::size_t next = 0; next < hauls.size();) {
    Haul& haul = hauls[next++];
    const auto goes_on = [&] {
      return haul.turn == Haul::Turn::kNone && haul.notes.empty() &&
             (haul.mark == 0 || !last_.is_settling());
    };
    while (next < hauls.size() && goes_on() &&
           haul.count + hauls[next].count <= Haul::kMaxRecords &&
           haul.records.size() + hauls[next].records.size() <= haul_bytes_) {
      join(haul, hauls[next++]);
    }
    is_stored = haul.position == last_.position();
    const bool is_due =
        !is_stored && context_.loop.now() >= later(appended_at_, kIdlePositionPeriod);
    if (haul.count > 0 || haul.is_awaited || !goes_on() || is_due) {
      co_await append(haul);
      is_stored = true;
    }
    mark_ = std::max(mark_, haul.mark);
  }
  co_return is_stored;
}

Task<> Copier::append(Haul& haul) {
  pb::Copy copy = last_;
  stamp(copy);
  copy.set_inlet(static_cast<std::uint32_t>(source_.inlet));
  copy.set_position(haul.position);
  copy.set_after(std::max(last_.mark(), mark_));
  copy.set_mark(std::max(copy.after(), haul.mark));
  *copy.mutable_notes() = {haul.notes.begin(), haul.notes.end()};
  if (haul.turn == Haul::Turn::kSnapshotBegins) {
    copy.set_is_settling(true);
    copy.set_snapshot_from((sequence_ + 2) * kCopySpan);
    copy.set_snapshot_after(copy.mark());
  } else if (haul.turn == Haul::Turn::kSnapshotEnds) {
    add_control(haul, CopiedKind::kSweep,
                fmt::format("{} {}", copy.snapshot_from(), copy.snapshot_after()));
  } else if (haul.mark != 0 && copy.is_settling()) {
    add_control(haul, CopiedKind::kGrace);
    copy.set_is_settling(false);
  }
  copy.set_has_no_times(last_.is_settling());
  set_copied(copy, haul.records.view());

  const Append message{names_.copy(source_.name), "", copy.SerializeAsString(), sequence_};
  sequence_ = co_await context_.broker.append(message);
  appended_at_ = context_.loop.now();
  copy.clear_records();
  last_ = std::move(copy);
  co_await keep_notes();
}

Task<> Copier::keep_notes() {
  if (last_.notes().empty()) co_return;
  const bool is_behind = co_await has_foreign_note();
  for (const std::string& note : last_.notes()) {
    const std::uint64_t sequence = co_await add_note(context_.broker, names_, source_.name, note);
    if (!is_behind) last_note_ = sequence;
  }
}

Task<bool> Copier::has_foreign_note() {
  const auto last =
      co_await context_.broker.last_message(names_.state_stream(), names_.note(source_.name));
  co_return last && last->sequence > last_note_;
}

}  // namespace recon
