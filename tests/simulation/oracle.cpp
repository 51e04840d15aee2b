#include "tests/simulation/oracle.h"

#include <algorithm>
#include <set>

#include "engine/engine.h"
#include "formats/decoder.h"
#include "formats/outcome_json.h"
#include "formats/rule_file.h"
#include "formats/subject.h"
#include "proto/log.pb.h"

namespace recon::sim {
namespace {

struct InputEntry {
  Nanos time = 0;  // the running maximum in its stream
  std::string stream;
  std::uint32_t place = 0;
  MessagePtr message;
};

struct Version {
  Nanos time = 0;
  RulePtr rule;
  std::map<std::string, std::uint64_t> read_before;  // by stream
};

RulePtr compile_once(std::string_view definition) {
  static std::map<std::string, RulePtr, std::less<>> rules;
  if (rules.size() > 16) rules.clear();
  RulePtr& rule = rules[std::string(definition)];
  if (!rule) rule = compile_definition(definition);
  return rule;
}

std::vector<Version> versions_in_log(Cluster& cluster, std::uint32_t partition) {
  std::vector<Version> versions;
  for (const auto& accepted : cluster.jetstream.accepted(cluster.names(partition).log_stream())) {
    pb::Frame frame;
    frame.ParseFromString(accepted.message->body);
    for (std::string_view rest = frame.for_all(); !rest.empty();) {
      const RecordView record = first_record(rest);
      rest.remove_prefix(record.size());
      if (record.kind != RecordKind::kRule) continue;
      pb::RuleRecord stored;
      stored.ParseFromString(std::string(record.payload));
      versions.push_back({record.time, compile_once(stored.definition())});
      for (const pb::Cursor& cursor : frame.cursors()) {
        versions.back().read_before[cursor.stream()] = cursor.sequence();
      }
    }
  }
  return versions;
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
      : engine({.shard = shard, .compile = compile_once}), shard_(shard) {}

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
    append_outcome_json(message.body, {*engine.rule(), shard_}, outcome);
  }

  void on_rejected(std::uint64_t number, Nanos time, const Rejected& rejected,
                   std::string_view place) override {
    append_rejected_json(add("rejected." + rejected.source, time).body, {*engine.rule(), shard_},
                         number, time, rejected, place);
  }

  void on_rule(std::uint64_t number, Nanos time, const Rule& rule) override {
    append_rule_json(add("notice.rule", time).body, {rule, shard_}, number, time);
  }

  Engine engine;
  std::vector<ExpectedMessage> messages;

 private:
  ExpectedMessage& add(std::string topic, Nanos time) {
    return messages.emplace_back(ExpectedMessage{.topic = std::move(topic), .decided = time});
  }

  std::uint32_t shard_;
};

// Of one partition.
class Model {
 public:
  Model(const RulePlan& plan, std::uint32_t partition) : partition_(partition) {
    for (std::uint32_t shard = partition; shard < plan.shards; shard += plan.partitions) {
      shards_.try_emplace(shard, shard);
    }
  }

  void take_rule(Nanos time, const RulePtr& rule) {
    rule_ = rule;
    decoders_.clear();
    for (std::uint32_t i = 0; i < rule->sources.size(); ++i) {
      decoders_.emplace_back(rule, i, partition_);
    }
    ByteWriter record;
    write_rule(record, time, rule->definition);
    apply_to_all(record);
    versions_.push_back(rule->version);
  }

  void take_message(const InputEntry& entry) {
    if (named_places_.insert(entry.place).second) {
      ByteWriter record;
      write_place(record, entry.time, entry.place, entry.stream);
      apply_to_all(record);
    }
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
      route(records);
    }
  }

  void finish(Nanos clock, Expectation& expectation) {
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
  void apply_to_all(const ByteWriter& record) {
    for (auto& [number, shard] : shards_) shard.engine.apply(record.view(), shard);
  }

  void route(const DecodedRecords& records) {
    std::string_view bytes = records.bytes.view();
    for (const DecodedRecords::Entry& entry : records.entries) {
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
  std::map<std::uint32_t, ModelShard> shards_;
  RulePtr rule_;
  std::deque<MessageDecoder> decoders_;
  std::set<std::uint32_t> named_places_;
  std::vector<std::uint32_t> versions_;
  Totals filtered_;
};

void add_partition(Cluster& cluster, const RulePlan& plan, std::uint32_t partition,
                   Expectation& expectation) {
  std::vector<Version> versions = versions_in_log(cluster, partition);
  if (versions.empty()) throw Error("the log holds no rule");
  Model model(plan, partition);
  model.take_rule(0, versions.front().rule);
  auto next = versions.begin() + 1;
  for (const InputEntry& entry : merged_inputs(cluster, plan, partition)) {
    for (; next != versions.end(); ++next) {
      const bool is_unread = entry.message->sequence > next->read_before[entry.stream];
      if (entry.time < next->time || (entry.time == next->time && !is_unread)) break;
      model.take_rule(next->time, next->rule);
    }
    model.take_message(entry);
  }
  for (; next != versions.end(); ++next) model.take_rule(next->time, next->rule);
  model.finish(cluster.world.now() + kDay, expectation);
}

}  // namespace

Expectation consult_oracle(Cluster& cluster, const RulePlan& plan) {
  Expectation expectation;
  expectation.shards.resize(plan.shards);
  for (std::uint32_t partition = 0; partition < plan.partitions; ++partition) {
    add_partition(cluster, plan, partition, expectation);
  }
  return expectation;
}

}  // namespace recon::sim
