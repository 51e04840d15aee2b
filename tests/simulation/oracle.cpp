#include "tests/simulation/oracle.h"

#include <algorithm>
#include <ranges>
#include <set>

#include "actors/router/command_input.h"
#include "base/packing.h"
#include "cluster/protocol/command_records.h"
#include "cluster/streams/log_writer.h"
#include "engine/content.h"
#include "engine/engine.h"
#include "formats/extract/decoder.h"
#include "formats/extract/subject.h"
#include "formats/output/outcome_json.h"
#include "formats/rules/file.h"
#include "proto/command.pb.h"
#include "proto/log.pb.h"

namespace recon::sim {
namespace {

struct InputEntry {
  Nanos time = 0;  // the running maximum in its stream
  std::string stream;
  std::uint32_t place = 0;
  MessagePtr message;
};

// A version of the rule, a command or an era, with its place among the inputs' records.
struct Change {
  Nanos time = 0;
  std::map<std::string, std::pair<std::uint64_t, std::uint32_t>> first_unread;  // by stream
  RulePtr rule;
  pb::Command command = {};
  Nanos stored = 0;  // the running maximum of the commands' times
  std::uint64_t era = 0;
};

Change change_after(const pb::Frame& frame, Nanos time) {
  Change change{.time = time};
  for (const pb::Cursor& cursor : frame.cursors()) {
    change.first_unread[cursor.stream()] = {cursor.sequence() + 1, cursor.records()};
  }
  return change;
}

// A frame's commands come before its events, and all at one time.
Nanos time_of_commands(const pb::Frame& frame) {
  for (const pb::Section& section : frame.sections()) {
    for (std::string_view rest = section.records(); !rest.empty();) {
      const RecordView record = first_record(rest);
      if (record.kind == RecordKind::kResolve || record.kind == RecordKind::kRedriven) {
        return record.time;
      }
      rest.remove_prefix(record.size());
    }
  }
  throw Error("a frame has passed a command, and holds nothing of it");
}

std::deque<Change> changes_in_log(Cluster& cluster, const Names& names) {
  std::deque<MessagePtr> commands;
  for (const auto& accepted : cluster.jetstream.accepted(names.history_stream())) {
    if (accepted.sender == "operator" && accepted.message->subject == names.command("any")) {
      commands.push_back(accepted.message);
    }
  }
  std::deque<Change> changes;
  pb::Frame frame;
  Nanos stored = 0;
  for (const auto& accepted : cluster.jetstream.accepted(names.log_stream())) {
    const pb::Frame before = frame;
    frame.ParseFromString(accepted.message->body);
    if (frame.era() != before.era()) {
      changes.push_back(change_after(before, before.clock()));
      changes.back().era = frame.era();
    }
    for (; !commands.empty() && commands.front()->sequence <= frame.command_sequence();
         commands.pop_front()) {
      changes.push_back(change_after(before, time_of_commands(frame)));
      changes.back().command.ParseFromString(commands.front()->body);
      changes.back().stored = stored = std::max(stored, commands.front()->time);
    }
    for (std::string_view rest = frame.for_all(); !rest.empty();) {
      const RecordView record = first_record(rest);
      rest.remove_prefix(record.size());
      if (record.kind != RecordKind::kRule) continue;
      pb::RuleRecord stored;
      stored.ParseFromString(std::string(record.payload));
      changes.push_back(change_after(frame, record.time));
      changes.back().rule = with_authorship(*compile_definition(stored.definition()),
                                            unpack_parts<Authorship>(stored.authorship()));
    }
  }
  if (changes.empty()) throw Error("the log holds no rule");
  if (!commands.empty()) throw Error("a command never entered the log");
  return changes;
}

std::vector<InputEntry> merged_inputs(Cluster& cluster, const RulePlan& plan,
                                      std::uint32_t partition) {
  std::map<std::string, std::set<std::string>> subjects;
  for (const RulePlan::Input& input : plan.inputs) {
    subjects[input.stream].insert(plan.subject_of(input, std::to_string(partition)));
  }
  std::vector<InputEntry> merged;
  std::uint32_t place = 0;
  for (const auto& [stream, wanted] : subjects) {
    Nanos time = kDawn;
    for (const auto& accepted : cluster.jetstream.accepted(stream)) {
      if (!wanted.contains(accepted.message->subject)) continue;
      time = std::max(time, accepted.message->time);
      merged.push_back({time, stream, place, accepted.message});
    }
    ++place;
  }
  std::ranges::stable_sort(merged, {}, &InputEntry::time);
  return merged;
}

class ModelShard final : public Listener {
 public:
  explicit ModelShard(std::uint32_t shard)
      : engine({.shard = shard, .compile = compile_definition}), shard_(shard) {}

  bool wants(const OutcomeHeading& heading) override { return heading.number != 0; }

  void on_outcome(const Outcome& outcome) override {
    const OutcomeHeading& heading = outcome.heading;
    const std::string kind = is_settled(heading.status) ? "settled." : "break.";
    ExpectedMessage& message = add(heading.is_action ? "action." + outcome.action
                                                     : kind + std::string(name_of(heading.status)),
                                   outcome.decided);
    message.batched = engine.rule()->matched == MatchedMode::kBatch &&
                      message.topic == "settled.matched" && !heading.follows_alarm;
    message.outcome = outcome;
    append_outcome_json(message.body, context_of(*engine.rule()), outcome);
  }

  void on_rejected(std::uint64_t number, Nanos time, const Rejected& rejected,
                   std::string_view place) override {
    append_rejected_json(add("rejected." + rejected.source, time).body, context_of(*engine.rule()),
                         number, time, rejected, place);
  }

  void on_rule(std::uint64_t number, Nanos time, const Rule& rule) override {
    append_rule_json(add("notice.rule", time).body, context_of(rule), number, time);
  }

  Engine engine;
  std::vector<ExpectedMessage> messages;
  std::uint64_t era = 0;

 private:
  [[nodiscard]] BodyContext context_of(const Rule& rule) const {
    return {.rule = rule, .shard = shard_, .era = era};
  }

  ExpectedMessage& add(std::string topic, Nanos time) {
    return messages.emplace_back(ExpectedMessage{.topic = std::move(topic), .decided = time});
  }

  std::uint32_t shard_;
};

// Of one partition.
class Model {
 public:
  Model(const RulePlan& plan, std::uint32_t partition, std::deque<Change> changes)
      : partition_(partition), changes_(std::move(changes)) {
    for (std::uint32_t shard = partition; shard < plan.shards; shard += plan.partitions) {
      shards_.try_emplace(shard, shard);
    }
    while (!rule_) take_next_change();
  }

  void name_place(const InputEntry& entry) {
    if (!places_.emplace(entry.stream, entry.place).second) return;
    ByteWriter record;
    write_place(record, kDawn, entry.place, entry.stream);
    apply_to_all(record);
  }

  void take_message(const InputEntry& entry) {
    std::uint32_t index = 0;
    take_changes_before(entry, index);

    const StoredMessage& stored = *entry.message;
    const std::string padded = stored.body + std::string(kPayloadPadding, '\0');
    const InputMessage message{stored.subject, stored.headers,
                               std::string_view(padded).substr(0, stored.body.size()),
                               Origin{entry.place, stored.sequence}, entry.time};
    for (std::size_t source = 0; source < decoders_.size(); ++source) {
      const std::string& subject = rule_->sources[source].subjects.front();
      if (with_partition(subject, std::to_string(partition_)) != stored.subject) continue;
      DecodedRecords records;
      decoders_[source].decode(message, records);
      route(records, entry, index);
    }
  }

  void finish(Nanos clock, Expectation& expectation) {
    while (!changes_.empty()) take_next_change();
    expectation.redriven_events += redriven_events_;
    if (partition_ > 0 && expectation.versions != versions_) {
      throw Error("the partitions' logs hold different versions of the rule");
    }
    expectation.versions = versions_;
    expectation.totals += filtered_;
    for (auto& [number, shard] : shards_) {
      shard.engine.advance(clock, shard);
      expectation.totals += shard.engine.totals();
      expectation.shards.at(number) = std::move(shard.messages);
    }
  }

 private:
  void take_rule(Nanos time, const RulePtr& rule) {
    rule_ = rule;
    decoders_.clear();
    for (std::uint32_t i = 0; i < rule->sources.size(); ++i) {
      decoders_.emplace_back(rule, i, partition_);
    }
    ByteWriter record;
    write_rule(record, time, rule->definition, kEdition, pack_parts(rule->authorship));
    apply_to_all(record);
    versions_.push_back(rule->version);
  }

  void take_command(Nanos time, Nanos stored, const pb::Command& command) {
    Origin origin;
    if (command.has_redrive()) {
      origin = {places_.at(command.redrive().stream()), command.redrive().sequence()};
    }
    const CommandRecords made =
        records_of(command, {rule_, partition_, time, origin, SIZE_MAX, stored});
    for (const auto& [number, records] : made.by_shard) {
      shards_.at(number).engine.apply(records.view(), shards_.at(number));
      for (std::string_view rest = records.view(); !rest.empty();) {
        redriven_events_ += first_record(rest).kind == RecordKind::kEvent ? 1 : 0;
        rest.remove_prefix(first_record(rest).size());
      }
    }
  }

  void take_era(Nanos time, std::uint64_t era) {
    for (auto& [number, shard] : shards_) {
      if (rule_) shard.engine.advance(time, shard);
      shard.era = era;
    }
  }

  void take_next_change() {
    const Change& change = changes_.front();
    if (change.rule) {
      take_rule(change.time, change.rule);
    } else if (change.era != 0) {
      take_era(change.time, change.era);
    } else {
      take_command(change.time, change.stored, change.command);
    }
    changes_.pop_front();
  }

  // `index` counts the records of the entry's message.
  void take_changes_before(const InputEntry& entry, std::uint32_t index) {
    while (!changes_.empty()) {
      Change& next = changes_.front();
      const bool is_unread =
          std::pair(entry.message->sequence, index) >= next.first_unread[entry.stream];
      if (entry.time < next.time || (entry.time == next.time && !is_unread)) return;
      take_next_change();
    }
  }

  void apply_to_all(const ByteWriter& record) {
    for (auto& [number, shard] : shards_) shard.engine.apply(record.view(), shard);
  }

  void route(const DecodedRecords& records, const InputEntry& input, std::uint32_t& index) {
    std::string_view bytes = records.bytes.view();
    for (const DecodedRecords::Entry& entry : records.entries) {
      take_changes_before(input, index++);
      if (entry.kind == RecordKind::kFiltered) {
        ++filtered_.events[rule_->sources[entry.source].name].of(EventResult::kFiltered);
        continue;
      }
      ModelShard& shard = shards_.at(entry.shard);
      shard.engine.apply(bytes.substr(0, entry.size), shard);
      bytes.remove_prefix(entry.size);
    }
  }

  std::uint32_t partition_;
  std::deque<Change> changes_;
  std::map<std::uint32_t, ModelShard> shards_;
  RulePtr rule_;
  std::deque<MessageDecoder> decoders_;
  std::map<std::string, std::uint32_t> places_;  // by stream
  std::vector<std::uint32_t> versions_;
  Totals filtered_;
  std::uint64_t redriven_events_ = 0;
};

// Where events have gone ahead of the clock, only the log tells the order among keys.
class LedLog {
 public:
  LedLog(Cluster& cluster, const RulePlan& plan) : cluster_(cluster) {
    for (std::uint32_t shard = 0; shard < plan.shards; ++shard) shards_.emplace_back(shard);
    for (std::uint32_t partition = 0; partition < plan.partitions; ++partition) {
      for (const auto& each : cluster.jetstream.accepted(cluster.names(partition).log_stream())) {
        const pb::Frame frame = parse_frame(each.message->body);
        for (std::uint32_t shard = partition; shard < plan.shards; shard += plan.partitions)
          take(frame, shard);
      }
    }
  }

  // Each key whose own records are in order must have the outcomes that strict order gives.
  Expectation in_place_of(Expectation strict) {
    if (!has_led_) return strict;
    Expectation led = strict;
    led.totals = {};
    for (std::size_t shard = 0; shard < shards_.size(); ++shard) {
      shards_[shard].engine.advance(cluster_.world.now() + kDay, shards_[shard]);
      led.totals += shards_[shard].engine.totals();
      led.shards[shard] = std::move(shards_[shard].messages);
    }
    auto expected = by_key(strict);
    auto found = by_key(led);
    for (const auto& [key, latest] : latest_) {
      if (overtaken_.contains(key)) cluster_.world.count(Fault::kStraggler);
      if (!overtaken_.contains(key) && expected[key] != found[key])
        throw Error("going ahead of the clock has changed the outcomes of " + key);
    }
    if (left_out(led) != left_out(strict))
      throw Error("going ahead of the clock has changed what is filtered or rejected");
    return led;
  }

 private:
  static std::pair<std::uint64_t, std::ptrdiff_t> left_out(const Expectation& all) {
    const auto is_rejection = [](const auto& each) { return each.topic.starts_with("rejected."); };
    return {all.totals.all_events().of(EventResult::kFiltered),
            std::ranges::count_if(all.shards | std::views::join, is_rejection)};
  }

  static std::map<std::string, std::vector<Outcome>> by_key(const Expectation& all) {
    std::map<std::string, std::vector<Outcome>> outcomes;
    for (const ExpectedMessage& message : all.shards | std::views::join) {
      if (!message.outcome) continue;
      outcomes[message.outcome->key].emplace_back(*message.outcome).heading.number = 0;
    }
    return outcomes;
  }

  void take(const pb::Frame& frame, std::uint32_t number) {
    ModelShard& shard = shards_[number];
    const std::string records = std::string(section_of(frame, number)) + frame.for_all();
    for (ByteReader in(records); !in.done();)
      note(first_record(in.raw(first_record(in.rest()).size())));
    shard.era = frame.era();
    shard.engine.apply(records, shard);
    shard.engine.advance(frame.clock(), shard);
  }

  void note(const RecordView& record) {
    if (record.kind == RecordKind::kAhead) cluster_.world.count(Fault::kEventAhead);
    has_led_ = has_led_ || record.kind == RecordKind::kAhead;
    const RecordView own = unwrapped(record);
    std::string key;
    if (own.kind == RecordKind::kEvent) key = PackedEvent::key_of(own.payload);
    if (own.kind == RecordKind::kResolve)
      key = parse_message<pb::ResolveRecord>(own.payload, "a resolution").key();
    if (key.empty()) return;
    if (own.time < latest_[key]) overtaken_.insert(key);
    latest_[key] = std::max(latest_[key], own.time);
  }

  Cluster& cluster_;
  std::deque<ModelShard> shards_;
  std::map<std::string, Nanos> latest_;
  std::set<std::string> overtaken_;
  bool has_led_ = false;
};

Expectation expect(Cluster& cluster, const RulePlan& plan,
                   const std::function<std::deque<Change>(std::uint32_t partition)>& changes) {
  Expectation expectation;
  expectation.shards.resize(plan.shards);
  for (std::uint32_t partition = 0; partition < plan.partitions; ++partition) {
    Model model(plan, partition, changes(partition));
    const std::vector<InputEntry> entries = merged_inputs(cluster, plan, partition);
    for (const InputEntry& entry : entries) model.name_place(entry);
    for (const InputEntry& entry : entries) model.take_message(entry);
    model.finish(cluster.world.now() + kDay, expectation);
  }
  return expectation;
}

}  // namespace

Expectation consult_oracle(Cluster& cluster, const RulePlan& plan) {
  Expectation strict = expect(cluster, plan, [&cluster](std::uint32_t partition) {
    return changes_in_log(cluster, cluster.names(partition));
  });
  if (!cluster.jetstream.clustered) return strict;
  return LedLog(cluster, plan).in_place_of(std::move(strict));
}

Expectation consult_oracle_from_the_start(Cluster& cluster, const RulePlan& plan) {
  return expect(cluster, plan, [&plan](std::uint32_t /*partition*/) {
    return std::deque<Change>{{.rule = plan.compile()}};
  });
}

}  // namespace recon::sim
