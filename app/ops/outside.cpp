#include "app/ops/outside.h"

#include <fmt/format.h>

#include <set>

#include "app/serve/webhook_client.h"
#include "feeds/files/fetched_file.h"
#include "feeds/taps.h"
#include "formats/binary/schema.h"
#include "formats/extract/message_headers.h"
#include "formats/extract/percent_escapes.h"
#include "formats/extract/source_paths.h"
#include "runtime/blocking_loop.h"

namespace recon {
namespace {

HttpSender own_sender() {
  return std::bind_front(&WebhookClient::send, std::make_shared<WebhookClient>());
}

template <typename Read>
auto naming(const Source& source, const Read& read) {
  try {
    return read();
  } catch (const Error& error) {
    throw Error(fmt::format("cannot read {} of source {}: {}", inlet_in_words(source), source.name,
                            without_secrets(error.what(), source)));
  }
}

// Until `take` returns false.
void for_each_record(const TapRequest& request,
                     const std::function<bool(const CopiedRecord&)>& take) {
  BlockingLoop host;
  Taps taps(own_sender());
  const Signal arrived;
  const std::unique_ptr<Tap> tap = taps.open(request, arrived);
  while (!tap->has_ended()) {
    const std::vector<Haul> hauls = tap->take();
    if (hauls.empty() && !tap->has_ended()) host.wait(arrived);
    for (const Haul& haul : hauls) {
      for (ByteReader in(haul.records.view()); !in.done();) {
        if (!take(CopiedRecord::unpack(in))) return;
      }
    }
  }
}

// A file counts once by its content here too.
std::vector<ReadFile> fetch_files(const TapRequest& request, const PipeRoom& room,
                                  std::uint64_t most) {
  FeedPort port(request, own_sender(), {});
  if (port.source().lookups) throw Error("only a node follows pointers");
  const std::unique_ptr<Shelf> shelf = open_shelf(port);
  const Shelf::Listing listing = shelf->list();
  if (listing.files.size() > kMaxFiles)
    throw Error(fmt::format("at most {} files can be read at once", kMaxFiles));
  std::vector<ReadFile> files;
  std::set<std::string> digests;
  for (const ShelvedFile& file : listing.oldest_first()) {
    auto fetched = fetch_file(*shelf, file, 0,
                              std::min(kFileBytesInMemory, room.memory / listing.files.size()));
    if (!fetched) throw Error(file.name + " has changed while it was read");
    if (!fetched->content) throw Error(fmt::format("{}: {}", file.name, fetched->fault));
    if (digests.insert(fetched->digest).second)
      files.push_back({request.source, file.name, std::move(*fetched->content), room});
    if (most != UINT64_MAX) break;
  }
  if (files.empty()) throw Error("no file matches");
  return files;
}

void write_lines(const TapRequest& request, std::uint64_t most, const ByteSink& sink) {
  const Source& source = request.rule->sources[request.source];
  const auto is_of_body = [](const Path& path) { return path.kind == Path::Kind::kPayload; };
  if (source.lookups || source.format > Format::kJson ||
      !std::ranges::all_of(paths_read_by(source), is_of_body))
    throw Error("only a node reads a topic's keys, headers, pointers and binary records");
  std::string line;
  for_each_record(request, [&](const CopiedRecord& record) {
    const CopiedKind kind = copied_kind(record.headers);
    if (kind == CopiedKind::kRefused)
      throw Error(
          fmt::format("{}: {}", record.body,
                      percent_decoded(header_value(record.headers, kReasonHeader).value_or(""))));
    if (kind > CopiedKind::kDeletion) return true;
    line = record.body.empty() ? "null" : record.body;
    std::ranges::replace(line, '\n', ' ');
    sink(line += '\n');
    return --most > 0;
  });
}

}  // namespace

std::vector<ReadFile> read_outside(const RulePtr& rule, std::uint32_t source, const PipeRoom& room,
                                   std::uint64_t most) {
  const Source& own = rule->sources[source];
  const TapRequest request{rule, source, TapRequest::Purpose::kReadOnce};
  return naming(own, [&] {
    if (own.inlet == Inlet::kFiles) return fetch_files(request, room, most);
    const auto produce = [&](const ByteSink& sink) { write_lines(request, most, sink); };
    return std::vector<ReadFile>{
        {source, own.inlet_settings->name, FileContent::of_parts(produce, room), room}};
  });
}

void visit_outside(const RulePtr& rule, std::uint32_t source, TapRequest::Purpose purpose) {
  naming(rule->sources[source], [&] {
    for_each_record({rule, source, purpose}, [](const CopiedRecord&) { return true; });
  });
}

}  // namespace recon
