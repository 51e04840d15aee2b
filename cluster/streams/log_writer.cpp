#include "cluster/streams/log_writer.h"

#include <algorithm>

#include "engine/record_proto.h"
#include "engine/stored.h"

namespace recon {
namespace {

// An older node would leave the era out of the ids.
constexpr std::uint32_t kFirstEditionWithEras = 2;

// Room comes at the pace of trimming.
constexpr Nanos kRefusalPause = kSecond;

// Twelve hexadecimal digits.
std::uint64_t new_era(Runtime& runtime) { return runtime.random() >> 16 | std::uint64_t{1} << 47; }

// What a connector tells of its source was lost to the generation before as well.
void note_unread_input(pb::Frame& frame, const Names& names) {
  for (std::string_view rest = frame.for_all(); !rest.empty();) {
    const RecordView record = first_record(rest);
    rest.remove_prefix(record.size());
    if (record.kind != RecordKind::kGap) continue;
    const Gap gap = from_proto(parse_message<pb::GapRecord>(record.payload, "a gap"));
    const bool is_of_stream =
        gap.stream == names.history_stream() ||
        std::ranges::count(frame.cursors(), gap.stream, &pb::Cursor::stream) > 0;
    if (!is_of_stream || gap.kind > Gap::Kind::kBeforeStart) continue;
    const Nanos end = later(gap.to, gap.kind == Gap::Kind::kLost ? 1 : 0);
    if (gap.kind == Gap::Kind::kLost)
      frame.set_lost_until(std::max<Nanos>(frame.lost_until(), end));
    if (frame.has_silence())
      frame.mutable_silence()->set_reach(std::max<Nanos>(frame.silence().reach(), end));
  }
}

}  // namespace

pb::Frame parse_frame(std::string_view bytes) {
  return parse_stored<pb::Frame>(bytes, "a frame of the log");
}

std::string_view section_of(const pb::Frame& frame, std::uint32_t shard) {
  const auto found = std::ranges::lower_bound(frame.sections(), shard, {}, &pb::Section::shard);
  if (found == frame.sections().end() || found->shard() != shard) return "";
  return found->records();
}

pb::LogPosition position_after(const pb::Frame& frame, std::uint64_t sequence) {
  pb::LogPosition position;
  position.set_frame(frame.number());
  position.set_id(frame.id());
  position.set_sequence(sequence);
  position.set_clock(frame.clock());
  position.set_era(frame.era());
  return position;
}

Task<LoggedFrame> last_frame(Broker& broker, Names names) {
  const auto message = co_await broker.last_message(names.log_stream(), names.log());
  LoggedFrame last;
  if (message) last = {parse_frame(message->body), message->sequence};
  co_return last;
}

LogWriter::LogWriter(Context& context, Names names, LoggedFrame last, LogRation& ration)
    : context_(context),
      names_(std::move(names)),
      last_(std::move(last)),
      era_(new_era(context.runtime)),
      ration_(ration) {}

Task<> LogWriter::append_for_all(std::string_view records) {
  frame().clear_sections();
  frame().set_for_all(std::string(records));
  return append();
}

Task<> LogWriter::append() {
  pb::Frame& frame = last_.frame;
  if (edition_of(frame) >= 2) note_unread_input(frame, names_);
  stamp(frame, edition_of(frame));
  frame.set_number(frame.number() + 1);
  frame.set_parent(frame.id());
  frame.set_id(context_.runtime.random() | 1);
  if (edition_of(frame) >= kFirstEditionWithEras) frame.set_era(era_);
  const Append message{names_.log(), "", frame.SerializeAsString(), last_.sequence};
  const std::size_t intended_bytes = ration_.frame_bytes();

  for (bool is_in_doubt = false;; is_in_doubt = true) {
    try {
      if (ration_.is_used_up()) {
        if (problem_.empty()) problem_ = "the log waits for snapshots, as NATS was short of room";
        co_await ration_.renew(last_.sequence);
        if (ration_.frame_bytes() < std::min(intended_bytes, message.body.size())) {
          throw Superseded();
        }
      }
      if (is_in_doubt) {
        const LoggedFrame stored = co_await last_frame(context_.broker, names_);
        if (stored.frame.id() == frame.id()) {
          last_.sequence = stored.sequence;
          break;
        }
        if (stored.frame.id() != frame.parent()) throw Superseded();
      }
      last_.sequence = co_await context_.broker.append(message);
      break;
    } catch (const BrokerError& error) {
      if (error.kind() == BrokerError::Kind::kNoStream) throw;
      if (error.kind() == BrokerError::Kind::kRefused) ration_.note_refusal();
      if (error.kind() != BrokerError::Kind::kConflict) {
        problem_ = std::string("cannot append to the log: ") + error.what();
      }
    }
    Nanos pause = is_in_doubt ? 100 * kMillisecond : 0;
    if (ration_.is_used_up()) pause = kRefusalPause;
    co_await context_.loop.sleep(pause);
  }
  ration_.note_stored(message.body.size());
  problem_.clear();
}

}  // namespace recon
