#include "cluster/copies/copy_stream.h"

#include <fmt/format.h>
#include <snappy.h>

#include <algorithm>

#include "cluster/streams/scan.h"
#include "engine/stored.h"
#include "formats/extract/copied.h"
#include "runtime/tap.h"

namespace recon {

bool is_copy_stream(std::string_view stream) {
  // A reconciliation's name has no capitals.
  constexpr std::string_view kStart = "RECON_";
  const std::size_t capital = stream.find_first_of("ABCDEFGHIJKLMNOPQRSTUVWXYZ", kStart.size());
  return stream.starts_with(kStart) && capital != std::string_view::npos &&
         stream.substr(capital - 1).starts_with("_COPY_");
}

pb::Copy parse_copy(std::string_view body) {
  return parse_stored<pb::Copy>(body, "a connector's copy");
}

void set_copied(pb::Copy& copy, std::string_view records) {
  snappy::Compress(records.data(), records.size(), copy.mutable_records());
}

// A record's own time counts where it lies between the mark before it and its being stored. Any
// other is present from that mark, and may have happened as late as it was stored.
void add_copied(const pb::Copy& copy, const MessageBatch::Message& stored, std::uint64_t from,
                bool tells_origins, MessageBatch& out) {
  using Timing = CopiedRecord::Timing;
  std::uint64_t sequence = stored.sequence * kCopySpan;
  std::string_view place;
  std::string headers;
  const std::string& packed = copy.records();
  thread_local std::string records;
  if (!snappy::Uncompress(packed.data(), packed.size(), &records)) ByteReader::fail();
  for (ByteReader in(records); !in.done();) {
    const CopiedRecord record = CopiedRecord::unpack(in);
    if (!record.place.empty()) place = record.place;
    if (++sequence > end_of_copy(stored.sequence)) ByteReader::fail();
    if (sequence < from) continue;
    MessageBatch::Message message{sequence,       copy.after(), stored.subject,
                                  record.headers, record.body,  stored.time};
    if (record.timing != Timing::kUnknown && !copy.has_no_times() && record.time >= copy.after()) {
      message.latest = std::min(record.time, stored.time);
      if (record.timing == Timing::kExact) message.time = message.latest;
    }
    if (tells_origins) {
      append_escaped_header(
          headers.assign(record.headers), kOriginHeader,
          record.number ? fmt::format("{} {}", place, *record.number) : std::string(place));
      message.headers = headers;
    }
    out.add(message);
  }
}

Task<Notes> read_notes(Broker& broker, Names names, std::string source) {
  Notes notes;
  const auto last = co_await broker.last_message(names.state_stream(), names.note(source));
  if (!last) co_return notes;
  notes.last_sequence = last->sequence;
  StreamScan scan(broker.loop(), broker, names.state_stream(), {names.note(source)}, 1,
                  last->sequence);
  for (bool has_more = true; has_more;) {
    has_more = co_await scan.next();
    for (const MessageBatch::Message& note : scan.messages()) notes.bodies.emplace_back(note.body);
  }
  co_return notes;
}

Task<std::uint64_t> add_note(Broker& broker, Names names, std::string source, std::string body) {
  const Append note{names.note(source), "", std::move(body), std::nullopt};
  co_return co_await broker.append(note);
}

}  // namespace recon
