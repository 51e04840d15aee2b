#include "tests/simulation/workload.h"

#include <fmt/format.h>

#include "engine/partition.h"
#include "formats/rules/file.h"

namespace recon::sim {

RulePtr RulePlan::compile() const {
  std::string yaml = fmt::format(
      "reconciliations:\n  sim:\n    version: {}\n    shards: {}\n    within: {}\n"
      "    remember: {}\n    history: {}\n    matched: {}\n",
      version, shards, format_duration(within), format_duration(remember), format_duration(history),
      matched);
  yaml += receivables ? test::kPairingSettings : "    compare: {amount: {type: decimal}}\n";
  yaml += fmt::format("    partitions: {}\n", reads_as_one ? 1 : partitions);
  if (expire > 0) yaml += fmt::format("    expire: {}\n", format_duration(expire));
  constexpr const char* kEndpoint =
      "{url: 'http://receiver.test/', rate: 1000, attempts: 1000, backoff: 10ms, timeout: 200ms}";
  if (action_after > 0) {
    yaml += fmt::format("    actions: [{{name: nudge, after: {}{}{}}}]\n",
                        format_duration(action_after), repairs ? ", repair: " : "",
                        repairs ? kEndpoint : "");
  }
  if (notifies) {
    yaml += fmt::format("    notify: {{statuses: [missing, mismatched, conflict], webhook: {}}}\n",
                        kEndpoint);
  }
  yaml += "    sources:\n";
  for (const Input& input : inputs) {
    yaml +=
        fmt::format("      {}: {{{}, {}{}{}}}\n", input.source,
                    input.inlet.empty()
                        ? "subject: '" + subject_of(input, reads_as_one ? "*" : "{partition}") + "'"
                        : input.inlet,
                    receivables ? test::kPairedSourceSettings
                                : "key: " + input.key + ", fields: {amount: amount}",
                    input.settings, input.csv ? ", format: csv" : "");
  }
  return parse_rules(yaml, "sim.yaml", RuleUse::kServe).front();
}

std::string RulePlan::subject_of(const Input& input, std::string_view partition) const {
  return partitions == 1 ? input.subject : fmt::format("{}.{}", input.subject, partition);
}

RulePlan random_plan(Random& random) {
  RulePlan plan;
  plan.shards = static_cast<std::uint32_t>(random.between(1, 5));
  if (random.percent(30)) {
    plan.partitions = random.one_of({2U, 2U, 3U});
    plan.shards = plan.partitions * random.one_of({1U, 2U});
  }
  plan.other_subjects = random.percent(60);
  plan.inputs.clear();
  for (const std::string source : {"orders", "payments", "parcels"}) {
    if (plan.inputs.size() == 2 && random.percent(60)) break;
    const std::string stream = random.one_of({"A", "B", "C"});
    RulePlan::Input input{source, stream, stream + "." + source};
    if (random.percent(30)) {
      input.subject = stream + ".mixed";
      input.settings = ", where: {type: " + source + "}";
    } else {
      input.csv = random.percent(30);
    }
    input.settings += random.one_of({"", "", ", expect: latest", ", expect: many, id: id"});
    plan.inputs.push_back(input);
  }
  plan.notifies = random.percent(30);
  draw_terms(plan, random);
  return plan;
}

RulePlan random_plan_with_passes(Random& random) {
  RulePlan plan;
  plan.receivables = {.seed = random.next(), .tenants = random.one_of({1U, 3U, 8U})};
  plan.shards = static_cast<std::uint32_t>(random.between(1, 5));
  plan.other_subjects = random.percent(60);
  if (random.percent(30)) {
    for (RulePlan::Input& input : plan.inputs) {
      input = {input.source, "A", "A.mixed", ", where: {type: " + input.source + "}"};
    }
  }
  plan.notifies = random.percent(30);
  draw_terms(plan, random);
  return plan;
}

void draw_terms(RulePlan& plan, Random& random) {
  const auto span = [&](int low, int high) { return random.between(low, high) * kMillisecond; };
  plan.within = span(200, 3000);
  plan.remember = random.percent(50) ? kHour : span(100, 4000);
  plan.expire = random.percent(50) ? 0 : span(100, 2000);
  plan.action_after = random.percent(50) ? 0 : span(100, 2000);
  plan.matched = random.one_of({"each", "batch", "count"});
  if (!plan.receivables) return;
  // So that each affair can end as it is meant to, and be seen to.
  plan.within = std::min(plan.within, 2 * kSecond);
  plan.remember = std::max(plan.remember, test::kAffairSpan);
  if (plan.expire > 0) plan.expire = test::kAffairSpan;
  if (plan.matched == "count") plan.matched = "each";
}

void Producers::create_streams(int replicas, Retention retention) {
  std::map<std::string, std::set<std::string>> streams;
  for (const RulePlan::Input& input : plan_.inputs) {
    streams[input.stream].insert(plan_.other_subjects ? input.stream + ".>"
                                                      : plan_.subject_of(input, "*"));
  }
  for (const auto& [name, subjects] : streams) {
    cluster_.jetstream.create({name, {subjects.begin(), subjects.end()}, plan_.input_age, replicas},
                              retention);
  }
}

std::uint32_t Producers::partition_of(const std::string& key) const {
  return partition_of_key({.partitions = plan_.partitions, .sources = {Source()}}, key);
}

void Producers::send(std::size_t source, const std::vector<std::string>& keys, int amount) {
  std::map<std::uint32_t, std::vector<std::string>> by_partition;
  for (const std::string& key : keys) {
    by_partition[partition_of(key)].push_back(key);
  }
  for (const auto& [partition, own] : by_partition)
    send_to(plan_.inputs.at(source), partition, own, amount);
}

void Producers::send_to(const RulePlan::Input& input, std::uint32_t partition,
                        const std::vector<std::string>& keys, int amount) {
  const std::string subject = plan_.subject_of(input, std::to_string(partition));
  const auto store = [&](std::string body) {
    return cluster_.jetstream.append({subject, "", std::move(body)}, "producer");
  };
  MessagePtr message;
  if (input.csv) {
    std::string rows = "key,id,amount\n";
    for (const std::string& key : keys) rows += fmt::format("{0},{0}-{1},{1}\n", key, amount);
    message = store(rows);
  }
  for (const std::string& key : keys) {
    if (!input.csv) {
      message = store(fmt::format(R"({{"key":"{0}","type":"{1}","id":"{0}-{2}","amount":{2}}})",
                                  key, input.source, amount));
    }
    sent_.push_back({key, input.source, input.stream, message});
  }
}

void Producers::send_raw(const std::string& subject, std::string body) {
  cluster_.jetstream.append({subject, "", std::move(body)}, "producer");
}

void Producers::post(const test::Posting& posting) {
  const RulePlan::Input& input = plan_.inputs.at(posting.source);
  std::string key = posting.key();
  append_scope(key, std::array{posting.tenant});
  sent_.push_back({key, input.source, input.stream,
                   cluster_.jetstream.append({input.subject, "", posting.json()}, "producer")});
}

void Producers::plan_affair(const test::Receivables& receivables, Nanos offset) {
  const test::Affair affair = receivables.affair(static_cast<std::uint64_t>(++keys_));
  for (const test::Posting& posting : affair.postings) {
    cluster_.world.after(offset + posting.offset, [this, posting] { post(posting); });
  }
}

void Producers::send_lone_record() {
  if (!plan_.receivables) return send(0, {new_key()});
  post(plan_.receivables->affair(static_cast<std::uint64_t>(++keys_)).postings.front());
}

void Producers::plan_steady(Nanos span, Nanos interval) {
  World& world = cluster_.world;
  for (Nanos offset = 0; offset < span; offset += interval) {
    if (plan_.receivables) {
      plan_affair(*plan_.receivables, offset);
      continue;
    }
    const std::string key = new_key();
    const std::size_t sources = plan_.inputs.size() - (keys_ % 4 == 0 ? 1 : 0);
    for (std::size_t source = 0; source < sources; ++source) {
      const Nanos lag = world.random.between(0, plan_.within / 2);
      world.after(offset + lag, [this, source, key] { send(source, {key}); });
    }
  }
}

void Producers::plan_random(Nanos span) {
  World& world = cluster_.world;
  Random& random = world.random;
  const Nanos usual_pause = random.one_of({200, 600, 1500}) * kMillisecond;
  for (Nanos offset = random.between(0, usual_pause); offset < span;) {
    const std::size_t keys = random.percent(4) ? 2 + random.below(30) : 1;
    if (plan_.receivables) {
      for (std::size_t count = 0; count < keys; ++count) plan_affair(*plan_.receivables, offset);
    } else {
      world.after(offset, [this, keys] { open_random_keys(keys); });
    }
    if (!plan_.receivables && random.percent(30)) {
      world.after(offset + random.between(1, kSecond), [this] { send_garbage(); });
    }
    offset += random.between(1, random.percent(4) ? 10 * kSecond : usual_pause);
  }
}

void Producers::open_random_keys(std::size_t count) {
  World& world = cluster_.world;
  Random& random = world.random;
  std::vector<std::string> keys(count);
  for (std::string& key : keys) key = new_key();
  const std::size_t first = random.below(plan_.inputs.size());
  send(first, keys);

  // Two streams never store at one instant here, since no promise says which would come first.
  bool deadline_taken = false;
  for (std::size_t source = 0; source < plan_.inputs.size(); ++source) {
    const int events = random.one_of({0, 1, 1, 1, 1, 2}) - (source == first ? 1 : 0);
    for (int i = 0; i < events; ++i) {
      const bool at_deadline = !deadline_taken && random.percent(20);
      deadline_taken = deadline_taken || at_deadline;
      const Nanos lag = at_deadline ? plan_.within + random.between(-1, 1) : random_lag();
      const int amount = random.percent(85) ? 10 : 9;
      world.after(lag, [this, source, keys, amount] { send(source, keys, amount); });
    }
  }
}

Nanos Producers::random_lag() {
  Random& random = cluster_.world.random;
  if (random.percent(50)) return random.between(1, plan_.within);
  if (random.percent(70)) return plan_.within + random.between(-kSecond / 10, kSecond / 10);
  return plan_.within + random.between(1, 2 * kSecond);
}

void Producers::send_garbage() {
  Random& random = cluster_.world.random;
  const RulePlan::Input& input = plan_.inputs[random.below(plan_.inputs.size())];
  if (plan_.other_subjects && random.percent(50)) {
    return send_raw(input.stream + ".other", "for someone else");
  }
  const std::string key = new_key();
  const std::uint32_t elsewhere = (partition_of(key) + 1) % plan_.partitions;
  const std::string subject = plan_.subject_of(input, std::to_string(elsewhere));
  if (plan_.partitions > 1 && random.percent(40)) {
    return send_raw(subject, fmt::format(R"({{"key":"{}","type":"{}"}})", key, input.source));
  }
  send_raw(subject,
           random.one_of({"", "\xff\xfe not JSON", R"({"key":)", R"({"type":"unknown"})"}));
}

}  // namespace recon::sim
