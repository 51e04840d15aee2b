#include "cluster/protocol/command_records.h"

#include <fmt/format.h>

#include <algorithm>

#include "engine/content.h"
#include "engine/partition.h"
#include "engine/record_proto.h"
#include "engine/stored.h"
#include "proto/command.pb.h"

namespace recon {
namespace {

std::size_t size_of(const FrameBuilder::Group& group) {
  std::size_t bytes = 0;
  for (const auto& [shard, records] : group) bytes += records.size();
  return bytes;
}

std::uint32_t require_own(std::uint32_t shard, const CommandSite& site) {
  if (site.is_shared) return shard % site.rule->shards;  // it may be an earlier generation's
  if (shard < site.rule->shards && shard % site.rule->partitions == site.partition) return shard;
  throw UnfitCommand(
      fmt::format("it is for shard {}, which is not in partition {}", shard, site.partition));
}

std::string no_such_source(std::string_view name, const Rule& rule) {
  return fmt::format("version {} of the rule has no source \"{}\"", rule.version, name);
}

void decode(const MessageDecoder& decoder, const pb::SourceMessage& message,
            const CommandSite& site, DecodedRecords& out,
            const pb::RedriveCommand* redrive = nullptr) {
  std::string body = message.body();
  InputMessage input{message.subject(), message.headers(), pad(body), site.origin, site.time};
  if (redrive != nullptr) {
    input.is_excerpt = redrive->is_excerpt();
    input.redriven_from = redrive->time() != 0 ? redrive->time() : site.time;
  }
  decoder.decode(input, out);
}

std::string reason_in(std::string_view rejected) {
  return parse_message<pb::RejectedRecord>(first_record(rejected).payload, "a rejected record")
      .reason();
}

// An earlier release gives a command no id.
template <typename Act>
void note_author(const pb::Command& command, const auto& part, const CommandSite& site, Act& act) {
  act.by = part.by();
  act.reason = part.reason();
  act.asked = site.stored;
  if (site.rule->edition < 2) return;
  act.is_proved = command.has_voucher();
  act.subject = command.voucher().subject();
  act.id = part.id() != 0 ? part.id() : site.origin.position;
}

void require_allowed(const pb::Command& command, const Rule& rule) {
  const pb::ResolveCommand& errand = command.resolve();
  if (errand.deed() > static_cast<std::uint32_t>(rule.edition < 2 ? Deed::kResolve : Deed::kReopen))
    throw UnfitCommand("it asks for something that this log cannot hold");
  const auto deed = static_cast<Deed>(errand.deed());
  if (deed == Deed::kApprove && !command.voucher().may_approve())
    throw UnfitCommand("no node has vouched that its author may approve");
  if (deed == Deed::kResolve && !rule.codes.empty() &&
      std::ranges::count(rule.codes, errand.code()) == 0) {
    throw UnfitCommand("it has none of the rule's codes");
  }
}

CommandRecords resolve(const pb::Command& whole, const CommandSite& site) {
  require_allowed(whole, *site.rule);
  const pb::ResolveCommand& command = whole.resolve();
  CommandRecords records;
  Resolution resolution{
      .kind = static_cast<Deed>(command.deed()), .code = command.code(), .owner = command.owner()};
  note_author(whole, command, site, resolution);
  std::size_t least_bytes = 0;
  for (const pb::ResolveCommand::Key& key : command.keys()) {
    least_bytes += RecordView::kHeaderBytes + resolution.by.size() + resolution.reason.size();
    if (least_bytes > site.room) throw UnfitCommand("it has more keys than a frame holds");
    resolution.key = key.key();
    resolution.first_seen = key.first_seen();
    resolution.revision = key.revision();
    resolution.held_digest = key.held_digest();
    resolution.proposal = key.proposal();
    const std::uint32_t shard = require_own(shard_of_key(*site.rule, key.key()), site);
    write_resolve(records.by_shard[shard], site.time, resolution);
  }
  return records;
}

CommandRecords link_or_part(const pb::Command& whole, const CommandSite& site) {
  const pb::LinkCommand& command = whole.link();
  if (site.rule->passes.empty()) throw UnfitCommand("the rule has no passes");
  if (command.keys().empty() || command.by().empty()) {
    throw UnfitCommand("it names no key, or nobody who asks for it");
  }
  Linking linking{.parts = command.parts()};
  note_author(whole, command, site, linking);
  std::size_t least_bytes = 0;
  for (const pb::ResolveCommand::Key& key : command.keys()) {
    least_bytes += key.ByteSizeLong() + 1;
    if (least_bytes > site.room) throw UnfitCommand("it has more keys than a frame holds");
    linking.keys.push_back({.key = key.key(),
                            .first_seen = key.first_seen(),
                            .revision = key.revision(),
                            .held_digest = key.held_digest()});
  }
  CommandRecords records;
  const std::uint32_t shard = require_own(shard_of_key(*site.rule, linking.keys[0].key), site);
  write_link(records.by_shard[shard], site.time, linking);
  return records;
}

CommandRecords repair(const pb::RepairCommand& command, const CommandSite& site) {
  const auto source = index_of(site.rule->sources, command.source());
  if (!source) throw UnfitCommand(no_such_source(command.source(), *site.rule));
  if (command.answers().empty()) throw UnfitCommand("there is no answer");
  const MessageDecoder decoder(site.rule, static_cast<std::uint32_t>(*source));
  DecodedRecords decoded;
  for (const pb::SourceMessage& answer : command.answers()) decode(decoder, answer, site, decoded);
  if (decoded.bytes.size() > site.room) throw UnfitCommand("the answer is too large for a frame");

  // A batch may well hold records of other kinds beside those that were asked for.
  const bool may_filter = !site.rule->sources[*source].each.empty() && decoded.bytes.size() > 0;
  std::string_view rest = decoded.bytes.view();
  for (const DecodedRecords::Entry& entry : decoded.entries) {
    if (entry.kind == RecordKind::kFiltered) {
      if (may_filter) continue;
      throw UnfitCommand("the answer does not meet the source's `where`");
    }
    if (entry.kind == RecordKind::kRejected) {
      throw UnfitCommand("the answer cannot be read: " + reason_in(rest));
    }
    const std::string_view key = PackedEvent::key_of(first_record(rest).payload);
    if (key != command.key()) {
      throw UnfitCommand(fmt::format("the answer is for another key, {}", key));
    }
    rest.remove_prefix(entry.size);
  }
  CommandRecords records;
  write_repair(records.by_shard[require_own(shard_of_key(*site.rule, command.key()), site)],
               site.time, command.first_seen(), decoded.bytes.view());
  return records;
}

// It has been marked as redriven, so it must come out as something that is counted.
CommandRecords reject_again(const pb::RedriveCommand& command, const CommandSite& site,
                            std::string reason) {
  const std::string& body = command.message().body();
  const std::size_t kept = std::min(kMaxShownPayloadBytes, site.room / 2);
  CommandRecords records;
  ByteWriter& out = records.by_shard[require_own(command.shard(), site)];
  write_redriven(out, site.time, command.source());
  write_rejected(out, site.time,
                 {command.source(), site.origin, reason, body.substr(0, kept), body.size() > kept});
  records.rejection = std::move(reason);
  return records;
}

CommandRecords redrive(const pb::RedriveCommand& command, const CommandSite& site) {
  if (require_own(command.shard(), site) % site.rule->partitions != site.partition) return {};
  // The name goes into a subject.
  if (command.source().empty() ||
      command.source().find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789_-") !=
          std::string::npos) {
    throw UnfitCommand("it names no source");
  }
  const auto source = index_of(site.rule->sources, command.source());
  if (!source) return reject_again(command, site, no_such_source(command.source(), *site.rule));
  DecodedRecords decoded;
  decode(MessageDecoder(site.rule, static_cast<std::uint32_t>(*source), site.partition),
         command.message(), site, decoded, &command);

  CommandRecords records;
  write_redriven(records.by_shard[require_own(command.shard(), site)], site.time, command.source());
  std::string_view rest = decoded.bytes.view();
  // A bad record among good ones becomes a rejection of its own.
  if (std::ranges::all_of(decoded.entries, [](const DecodedRecords::Entry& entry) {
        return entry.kind == RecordKind::kRejected;
      })) {
    records.rejection = reason_in(rest);
  }
  if (decoded.entries.size() == 1 && decoded.entries[0].kind == RecordKind::kEvent) {
    records.only_key = PackedEvent::key_of(first_record(rest).payload);
  }
  std::uint64_t filtered = 0;
  for (const DecodedRecords::Entry& entry : decoded.entries) {
    filtered += entry.kind == RecordKind::kFiltered ? 1 : 0;
    records.by_shard[entry.shard].raw(rest.substr(0, entry.size));
    rest.remove_prefix(entry.size);
  }
  if (filtered > 0) {
    write_filtered(records.by_shard[require_own(command.shard(), site)], site.time,
                   static_cast<std::uint32_t>(*source), filtered);
  }
  if (size_of(records.by_shard) <= site.room) return records;
  return reject_again(command, site, "what is kept of this message does not fit one frame");
}

// The rejection is not this generation's, and its event may be in any partition now.
CommandRecords redrive_again(const pb::RedriveCommand& command, const CommandSite& site) {
  CommandRecords records;
  const auto source = index_of(site.rule->sources, command.source());
  if (!source) return records;
  DecodedRecords decoded;
  decode(MessageDecoder(site.rule, static_cast<std::uint32_t>(*source)), command.message(), site,
         decoded, &command);
  ByteReader in(decoded.bytes.view());
  for (const DecodedRecords::Entry& entry : decoded.entries) {
    const std::string_view record = in.raw(entry.size);
    if (entry.kind == RecordKind::kEvent) records.by_shard[entry.shard].raw(record);
  }
  return records;
}

CommandRecords translate(const pb::Command& command, const CommandSite& site) {
  if (command.has_resolve()) return resolve(command, site);
  if (command.has_link()) return link_or_part(command, site);
  if (command.has_repair()) return repair(command.repair(), site);
  if (command.has_redrive())
    return (site.is_silent ? redrive_again : redrive)(command.redrive(), site);
  throw UnfitCommand("it asks for nothing");
}

}  // namespace

CommandRecords records_of(const pb::Command& command, const CommandSite& site) {
  CommandRecords records = translate(command, site);
  std::erase_if(records.by_shard, [&site](const auto& each) {
    return each.first % site.rule->partitions != site.partition;
  });
  if (size_of(records.by_shard) > site.room) throw UnfitCommand("it is too large for a frame");
  return records;
}

}  // namespace recon
