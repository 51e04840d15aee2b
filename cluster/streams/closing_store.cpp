#include "cluster/streams/closing_store.h"

#include <fmt/format.h>

#include <algorithm>

#include "cluster/streams/scan.h"
#include "engine/stored.h"
#include "formats/files/compression.h"

namespace recon {
namespace {

constexpr Nanos kShortestHold = 10 * kSecond;

std::string closing_subject(const Names& names) { return names.note("closing.head"); }
std::string part_subject(const Names& names) { return names.note("closing.part"); }

StoredClosing parse_closing(std::string_view body, std::uint64_t sequence) {
  return {parse_stored<pb::Closing>(body, "a closing"), sequence, sha256(body)};
}

std::string digest_of_part(std::string_view bytes) { return stored_link({1, sha256(bytes)}); }

}  // namespace

Task<StoredClosing> last_closing(Broker& broker, Names names) {
  const auto message = co_await broker.last_message(names.state_stream(), closing_subject(names));
  co_return message ? parse_closing(message->body, message->sequence) : StoredClosing();
}

Task<std::vector<StoredClosing>> all_closings(Broker& broker, Names names) {
  std::vector<StoredClosing> all;
  const StoredClosing last = co_await last_closing(broker, names);
  if (last.sequence == 0) co_return all;
  StreamScan scan(broker.loop(), broker, names.state_stream(), {closing_subject(names)}, 1,
                  last.sequence);
  for (bool has_more = true; has_more;) {
    has_more = co_await scan.next();
    for (const MessageBatch::Message& message : scan.messages()) {
      const std::string previous = all.empty() ? "" : stored_link({1, all.back().link});
      const pb::Closing& own =
          all.emplace_back(parse_closing(message.body, message.sequence)).closing;
      if (own.number() == all.size() && own.previous() == previous) continue;
      throw Damaged(fmt::format("closing {} does not follow the one before it in stream {}",
                                own.number(), names.state_stream()));
    }
  }
  co_return all;
}

Task<std::string> fetch_parts(Broker& broker, Names names, const ClosingParts& parts) {
  std::string packed;
  for (const pb::ClosingPart& part : parts) {
    packed += part.bytes();
    if (part.sequence() == 0) continue;
    const auto message =
        co_await broker.message_at(names.state_stream(), part_subject(names), part.sequence());
    if (!message || digest_of_part(message->body) != part.sha256()) {
      throw Damaged(
          fmt::format("message {} of stream {}, a part of a closing, is missing or altered",
                      part.sequence(), names.state_stream()));
    }
    packed += message->body;
  }
  std::string bytes;
  std::string problem;
  const auto keep = [&bytes](std::string_view more) { bytes += more; };
  if (!packed.empty() && !decompress(Compression::kZstd, packed, INT64_MAX, keep, problem))
    throw Damaged("a closing is damaged: " + problem);
  co_return bytes;
}

Task<> store_parts(Broker& broker, Names names, std::string bytes, ClosingParts& parts) {
  const std::string packed = packed_by_zstd(bytes);
  const std::size_t most = broker.connection().max_stored() / 4 * 3;
  if (packed.size() <= most / 16) {
    parts.Add()->set_bytes(packed);
    co_return;
  }
  for (std::size_t offset = 0; offset < packed.size(); offset += most) {
    const Append message{part_subject(names), "", packed.substr(offset, most), std::nullopt};
    const std::uint64_t sequence = co_await broker.append(message);
    pb::ClosingPart& part = *parts.Add();
    part.set_sequence(sequence);
    part.set_sha256(digest_of_part(message.body));
  }
}

Task<> delete_parts(Broker& broker, Names names, const pb::Closing& closing) {
  const std::array lists = {&closing.summary(), &closing.open(), &closing.stays()};
  for (const ClosingParts* parts : lists) {
    for (const pb::ClosingPart& part : *parts) {
      if (part.sequence() != 0)
        co_await broker.delete_message(names.state_stream(), part.sequence());
    }
  }
}

Task<> store_closing(Broker& broker, Names names, const StoredClosing& previous, pb::Closing next) {
  stamp(next);
  next.set_number(previous.closing.number() + 1);
  if (previous.sequence != 0) next.set_previous(stored_link({1, previous.link}));
  const Append message{closing_subject(names), "", next.SerializeAsString(), previous.sequence};
  std::exception_ptr failure;
  try {
    co_await broker.append(message);
    co_return;
  } catch (const BrokerError& error) {
    if (error.kind() == BrokerError::Kind::kUnavailable) throw;
    failure = std::current_exception();
  }
  // A conflict may be with this very message, if it was sent twice.
  const auto stored =
      co_await broker.next_message(names.state_stream(), message.subject, previous.sequence + 1);
  if (stored && stored->body == message.body) co_return;
  co_await delete_parts(broker, names, next);
  std::rethrow_exception(failure);
}

Task<Nanos> ClosingHold::first_needed(Broker& broker, Names names, std::uint32_t edition,
                                      Nanos history) {
  if (edition < 2) co_return kNever;
  const StoredClosing last = co_await last_closing(broker, names);
  const Nanos now = broker.loop().now();
  if (std::exchange(number_, last.closing.number()) != last.closing.number()) since_ = now;
  if (now - since_ > std::max(history, kShortestHold)) co_return kNever;
  co_return last.closing.to();
}

}  // namespace recon
