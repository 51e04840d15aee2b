#include "cluster/protocol/commands.h"

#include <fmt/format.h>

#include <algorithm>
#include <limits>

#include "cluster/protocol/command_records.h"
#include "cluster/streams/log_writer.h"
#include "engine/partition.h"
#include "engine/stored.h"
#include "proto/command.pb.h"

namespace recon {
namespace {

constexpr std::size_t kHeaderRoom = 640;
constexpr std::size_t kResolutionBytes = 112;  // of a record, beside its texts
constexpr Nanos kFirstPause = 2 * kMillisecond;
constexpr Nanos kLongestPause = 100 * kMillisecond;

pb::Command command_for(const Rule& rule) {
  pb::Command command;
  stamp(command);
  command.set_reconciliation(rule.name);
  return command;
}

void fill(pb::SourceMessage& message, const Answer& answer) {
  message.set_body(answer.body);
  message.set_subject(answer.subject);
  message.set_headers(answer.headers);
}

void fill_as_seen(pb::ResolveCommand::Key& stored, const auto& key) {
  stored.set_key(key.key);
  stored.set_first_seen(key.first_seen);
  stored.set_revision(key.revision);
  stored.set_held_digest(key.held_digest);
}

pb::Command repair_command(const Rule& rule, std::string_view source, std::string_view key,
                           Nanos first_seen, const std::vector<Answer>& answers) {
  pb::Command command = command_for(rule);
  pb::RepairCommand& repair = *command.mutable_repair();
  repair.set_source(std::string(source));
  repair.set_key(std::string(key));
  repair.set_first_seen(first_seen);
  for (const Answer& answer : answers) fill(*repair.add_answers(), answer);
  return command;
}

pb::Command redrive_command(const Rule& rule, const Redrive& redrive) {
  pb::Command command = command_for(rule);
  pb::RedriveCommand& stored = *command.mutable_redrive();
  stored.set_shard(redrive.shard);
  stored.set_source(redrive.source);
  stored.set_stream(redrive.stream);
  stored.set_sequence(redrive.sequence);
  fill(*stored.mutable_message(), redrive.message);
  stored.set_by(redrive.by);
  stored.set_attempt(redrive.attempt);
  stored.set_record(redrive.record);
  stored.set_is_excerpt(redrive.is_excerpt);
  stored.set_time(redrive.time);
  return command;
}

CommandTrial try_command(const pb::Command& command, const Broker& broker, const RulePtr& rule,
                         std::uint32_t partition) {
  const std::size_t max_payload = broker.connection().max_payload;
  if (command.ByteSizeLong() + kHeaderRoom > broker.connection().max_stored()) {
    return {"it is too large to be stored again under the NATS server's max_payload"};
  }
  // No real origin takes more bytes.
  const Origin widest{std::numeric_limits<std::uint32_t>::max(),
                      std::numeric_limits<std::uint64_t>::max(), command.redrive().record()};
  try {
    CommandRecords records =
        records_of(command, {rule, partition, 0, widest, FrameBuilder::least_room(max_payload), 0,
                             rule->generation > 1});
    if (!records.rejection.empty()) return {std::move(records.rejection)};
    return {std::nullopt, std::move(records.only_key)};
  } catch (const UnfitCommand& unfit) {
    return {unfit.what()};
  }
}

std::uint32_t partition_holding(const Rule& rule, std::string_view key) {
  return shard_of_key(rule, key) % rule.partitions;
}

Task<Append> message_of(Broker& broker, Names names, pb::Command command,
                        std::optional<Warrant> warrant) {
  if (!warrant) co_return Append{.body = command.SerializeAsString()};
  command.mutable_voucher()->set_subject(warrant->author.subject);
  command.mutable_voucher()->set_may_approve(warrant->may_approve);
  co_return co_await warrant->notary.sign(broker, names, std::move(command));
}

Task<Receipt> store(Broker& broker, Names names, const char* kind, pb::Command command,
                    std::optional<Warrant> warrant = {}) {
  Append message = co_await message_of(broker, names, std::move(command), std::move(warrant));
  message.subject = names.command(kind);
  const std::uint64_t sequence = co_await broker.append(message);
  co_return Receipt{names.partition, sequence};
}

// Empty if it is not there yet.
Task<std::optional<std::uint64_t>> frame_holding(Broker& broker, Names names,
                                                 std::uint64_t sequence, Nanos& stored) {
  if (stored == kNever) {
    const std::string own = names.command(">");
    const auto message = co_await broker.message_at(names.history_stream(), own, sequence);
    if (!message) co_return std::nullopt;
    stored = message->time;
  }
  const LoggedFrame last = co_await last_frame(broker, names);
  // The sequence alone may be that of an earlier stream of the same name.
  if (last.frame.command_sequence() < sequence || last.frame.command_anchor() < stored) {
    co_return std::nullopt;
  }
  if (last.frame.has_load() && last.frame.command_sequence() == sequence) co_return std::nullopt;
  co_return last.frame.number();
}

}  // namespace

std::optional<std::string> repair_obstacle(const Broker& broker, const RulePtr& rule,
                                           std::string_view source, std::string_view key,
                                           const std::vector<Answer>& answers) {
  return try_command(repair_command(*rule, source, key, kNever, answers), broker, rule,
                     partition_holding(*rule, key))
      .obstacle;
}

Task<Receipt> submit_repair(Broker& broker, RulePtr rule, std::string source, std::string key,
                            Nanos first_seen, std::vector<Answer> answers) {
  if (const auto obstacle = repair_obstacle(broker, rule, source, key, answers)) {
    throw Error(*obstacle);
  }
  const Names names = names_of(*rule, partition_holding(*rule, key));
  auto storing =
      store(broker, names, "repair", repair_command(*rule, source, key, first_seen, answers));
  co_return co_await storing;
}

std::optional<std::string> repair_payload(std::string_view command) {
  pb::Command stored;
  if (!stored.ParseFromArray(command.data(), static_cast<int>(command.size())) ||
      !stored.has_repair()) {
    return std::nullopt;
  }
  std::string bodies;
  for (const pb::SourceMessage& answer : stored.repair().answers()) {
    if (!bodies.empty() && !bodies.ends_with('\n')) bodies += '\n';
    bodies += answer.body();
  }
  return bodies;
}

// Half of what a frame is sure to hold, so that events keep moving beside a long run of these.
ResolveBatch::ResolveBatch(const Broker& broker, RulePtr rule, std::uint32_t partition,
                           Errand errand)
    : rule_(std::move(rule)),
      partition_(partition),
      errand_(std::move(errand)),
      room_(FrameBuilder::least_room(broker.connection().max_payload) / 2) {}

bool ResolveBatch::add(const Key& key) {
  const std::size_t bytes = kResolutionBytes + key.key.size() + errand_.by.size() +
                            errand_.reason.size() + errand_.code.size() + errand_.owner.size() +
                            (errand_.warrant ? errand_.warrant->author.subject.size() : 0);
  if (!empty() && bytes_ + bytes > room_) return false;
  bytes_ += bytes;
  keys_.push_back(key);
  return true;
}

void ResolveBatch::clear() {
  keys_.clear();
  bytes_ = 0;
}

Task<Receipt> ResolveBatch::submit(Broker& broker) const {
  pb::Command command = command_for(*rule_);
  pb::ResolveCommand& resolve = *command.mutable_resolve();
  // An older router would take any other deed for a resolution.
  if (errand_.kind != Deed::kResolve) stamp(command, 2);
  resolve.set_by(errand_.by);
  resolve.set_reason(errand_.reason);
  resolve.set_deed(static_cast<std::uint32_t>(errand_.kind));
  resolve.set_code(errand_.code);
  resolve.set_owner(errand_.owner);
  resolve.set_id(errand_.id);
  for (const Key& key : keys_) {
    pb::ResolveCommand::Key& stored = *resolve.add_keys();
    fill_as_seen(stored, key);
    stored.set_proposal(key.proposal);
  }
  return store(broker, names_of(*rule_, partition_), "resolve", std::move(command),
               errand_.warrant);
}

Task<Receipt> submit_linking(Broker& broker, RulePtr rule, const Linking& linking,
                             const std::optional<Warrant>& warrant) {
  pb::Command command = command_for(*rule);
  pb::LinkCommand& link = *command.mutable_link();
  link.set_by(linking.by);
  link.set_reason(linking.reason);
  link.set_parts(linking.parts);
  link.set_id(linking.id);
  for (const Resolution& key : linking.keys) fill_as_seen(*link.add_keys(), key);
  const std::uint32_t partition = partition_holding(*rule, linking.keys.at(0).key);
  if (const auto obstacle = try_command(command, broker, rule, partition).obstacle) {
    throw Error(fmt::format("nothing was changed, because {}: name fewer keys", *obstacle));
  }
  return store(broker, names_of(*rule, partition), "link", std::move(command), warrant);
}

CommandTrial try_redrive(const Broker& broker, const RulePtr& rule, const Redrive& redrive) {
  return try_command(redrive_command(*rule, redrive), broker, rule,
                     redrive.shard % rule->partitions);
}

Task<std::optional<Receipt>> submit_redrive(Broker& broker, RulePtr rule, Redrive redrive) {
  const Names names = names_of(*rule, redrive.shard % rule->partitions);
  const std::string subject =
      names.command(fmt::format("redrive.{}.{}", redrive.shard, redrive.number));
  const std::string body = redrive_command(*rule, redrive).SerializeAsString();
  const auto sequence = co_await broker.append_once(names.history_stream(), subject, body);
  if (!sequence) co_return std::nullopt;
  co_return Receipt{names.partition, *sequence};
}

std::string redrive_filter(const Rule& rule) {
  return names_of(rule).history("command.*.redrive.*.*");
}

Task<std::optional<std::uint64_t>> await_logged(Loop& loop, Broker& broker, RulePtr rule,
                                                Receipt receipt, Nanos timeout) {
  const Names names = names_of(*rule, receipt.partition);
  const Nanos deadline = later(loop.now(), timeout);
  Nanos stored = kNever;
  for (Nanos pause = kFirstPause;; pause = std::min(2 * pause, kLongestPause)) {
    try {
      const auto frame = co_await frame_holding(broker, names, receipt.sequence, stored);
      if (frame) co_return frame;
    } catch (const BrokerError& error) {
      if (error.kind() != BrokerError::Kind::kUnavailable) throw;
    }
    if (loop.now() >= deadline) co_return std::nullopt;
    co_await loop.sleep(pause);
  }
}

}  // namespace recon
