#include "tests/chaos/parts/run.h"

#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <cstdio>

#include "cluster/streams/names.h"
#include "engine/content.h"
#include "proto/log.pb.h"
#include "tests/system/harness/client.h"

namespace recon::chaos {
namespace {

constexpr std::size_t kShownFindings = 12;
// In events a second. A few busy tenants would overload a shard.
constexpr std::uint64_t kRateOfTenant = 3;

std::string listed(const Counts& counts) {
  std::string text;
  for (const auto& [name, count] : counts) {
    text += fmt::format("{}{} {}", text.empty() ? "" : ", ", name, count);
  }
  return text;
}

std::string as_lines(const std::vector<StoredMessage>& messages) {
  std::string text;
  for (const StoredMessage& message : messages) {
    text += fmt::format("{} {} {} {} {}\n", message.sequence, message.time,
                        format_time(message.time), message.subject, message.body);
  }
  return text;
}

// Any four seeds in a row have each of partitions and little memory, both and neither. Of any
// eight, two have passes, one of them with little memory.
Variant variant_of(const RunSettings& settings) {
  const std::uint64_t seed = settings.seed;
  const auto several = static_cast<std::uint32_t>(2 + seed / 4 % 3);
  const bool is_whole = seed % 2 == 1 || settings.has_passes.value_or(false);
  Variant variant{settings.partitions.value_or(is_whole ? 1 : several),
                  settings.memory.value_or(seed / 2 % 2 == 1 ? "256KiB" : "")};
  if (settings.has_passes.value_or(is_whole && variant.partitions == 1 && seed / 4 % 2 == 1)) {
    variant.receivables = {.seed = seed, .tenants = settings.rate / kRateOfTenant + 1};
  }
  variant.has_tables = settings.has_connector;
  return variant;
}

class Run {
 public:
  explicit Run(const RunSettings& settings)
      : settings_(settings),
        dice_(settings.seed),
        rig_(settings.sync_interval, settings.clock_allowance, variant_of(settings)),
        producer_(rig_, Traffic(dice_.fork(), settings.rate, rig_.variant())) {}

  bool run() {
    const Variant& variant = rig_.variant();
    say("seed {}: {} events a second, by {}, partitions {}, memory {}, clock allowance {}, {}",
        settings_.seed, settings_.rate, variant.receivables ? "passes" : "keys", variant.partitions,
        variant.memory.empty() ? "default" : variant.memory,
        format_duration(settings_.clock_allowance), rig_.describe_nats());
    try {
      if (!variant.memory.empty()) await_cold_keys();
      inject_faults();
      drain();
      if (rig_.tables() != nullptr) drain_tables(*rig_.tables());
      gather_evidence();
      report(judge(evidence_));
      if (rig_.tables() != nullptr) judge_tables(*rig_.tables());
    } catch (const std::exception& error) {
      fail("stopped in {}: {}", stage_, error.what());
    }
    if (!passed_) keep_logs();
    say("seed {}: {}", settings_.seed, passed_ ? "passed" : "FAILED");
    return passed_;
  }

 private:
  template <typename... Arguments>
  void say(fmt::format_string<Arguments...> text, Arguments&&... arguments) {
    const std::string line = fmt::format(text, std::forward<Arguments>(arguments)...) + "\n";
    report_ += line;
    std::fputs(line.c_str(), stdout);
    std::fflush(stdout);
  }

  template <typename... Arguments>
  void fail(fmt::format_string<Arguments...> text, Arguments&&... arguments) {
    passed_ = false;
    say("  {}", fmt::format(text, std::forward<Arguments>(arguments)...));
  }

  test::Sightings await_calm() {
    await_whole_nats(rig_);
    for (Member* member : rig_.members()) {
      require(member->node->running(), member->node->name() + " keep running");
    }
    return rig_.await_placement(rig_.members());
  }

  // Before the faults, so that every one of them meets keys on disk.
  void await_cold_keys() {
    await_calm();
    stage_ = "filling the memory";
    std::vector<double> counts;
    const auto has_spilled = [&] {
      counts.clear();
      for (Member* member : rig_.members()) {
        counts.push_back(member->node->metrics().sum("recon_cold_keys"));
      }
      return std::ranges::min(counts) > 0;
    };
    require(test::eventually(has_spilled, 2 * test::kPatience),
            "every node move keys to its disk; lower --memory or raise --rate");
    say("  keys on the nodes' disks: {}", fmt::join(counts, ", "));
  }

  // Faults are dealt from a shuffled deck, so none comes again before all have come.
  void inject_faults() {
    test::Sightings placement = await_calm();
    const Nanos end = wall_time() + settings_.duration;
    std::vector<Fault> deck;
    for (std::size_t dealt = 0; dealt < settings_.faults.size() || wall_time() < end; ++dealt) {
      if (deck.empty()) deck = settings_.faults;
      std::swap(deck.back(), deck[dice_.below(deck.size())]);
      const Fault fault = deck.back();
      deck.pop_back();

      Scene scene{rig_, producer_, dice_.fork(), placement};
      scene.linger(0, kSecond);
      const std::string start = format_time(wall_time());
      stage_ = fmt::format("{} of {}", fault.name, start);
      say("  {} {:<12} {}", start.substr(start.find('T') + 1), fault.name, fault.inject(scene));
      stage_ = "the recovery from " + stage_;
      placement = await_calm();
    }
  }

  // Every key settles or expires, so nothing is due for long after the last event. Under passes a
  // round may begin with their run, and its end wait for another.
  void drain() {
    stage_ = "draining";
    producer_.stop();
    const Nanos life = kWithin + kExpire + (rig_.variant().receivables ? 2 * kSecond : 0);
    test::Client client(rig_.nats().urls());
    await("every shard pass the last timer and publish all that it has", [&] {
      Nanos last_event = 0;
      for (const SourceTerms& source : kSources) {
        last_event = std::max(last_event, client.info(source.stream).last_time);
      }
      return std::ranges::all_of(rig_.await_placement(rig_.members()), [&](const auto& node) {
        return node.second.clock > last_event + life && node.second.unpublished == 0;
      });
    });
  }

  void drain_tables(Tables& tables) {
    stage_ = "draining the tables";
    tables.stop();
    test::Client client(rig_.nats().urls());
    const std::uint64_t keys = tables.keys();
    const bool all_came = test::eventually(
        [&] { return client.info(Names{Tables::kName}.outcome_stream()).messages >= keys; });
    if (!all_came) fail("the tables have {} keys, and fewer outcomes", keys);
    const test::RunResult verified = test::run_recon(rig_.nats().urls(), {"verify", Tables::kName});
    if (verified.status != 0) fail("recon verify: {}{}", verified.out, verified.err);
  }

  void judge_tables(Tables& tables) {
    test::Client client(rig_.nats().urls());
    const std::uint64_t keys = tables.keys();
    require(keys > 0, "any row be written");
    const std::vector<std::string> findings =
        Tables::judge(client.read(Names{Tables::kName}.outcome_stream()), keys);
    say("  tables: {} keys, {} findings", keys, findings.size());
    for (std::size_t index = 0; index < findings.size(); ++index) {
      if (index < kShownFindings) fail("key of the tables {}", findings[index]);
      findings_ += findings[index] + "\n";
    }
  }

  // The nodes end first, so that what they publish on their way out is judged too.
  void gather_evidence() {
    stage_ = "gathering the evidence";
    evidence_.status = test::run_recon(rig_.nats().urls(), {"status", "--json"}).out;
    const test::RunResult verified = test::run_recon(rig_.nats().urls(), {"verify", kName});
    if (verified.status != 0) fail("recon verify: {}{}", verified.out, verified.err);
    for (Member* member : rig_.members()) stop_gently(*member);
    test::Client client(rig_.nats().urls());
    for (const std::size_t source : {kOrders, kPayments}) {
      evidence_.inputs[source] = client.read(kSources[source].stream);
    }
    evidence_.outcomes = client.read(Names{kName}.outcome_stream());
    evidence_.remember = rig_.variant().remember();
    evidence_.receivables = rig_.variant().receivables;
    evidence_.receipts = producer_.receipts();
    for (Names names{kName}; names.partition < rig_.variant().partitions; ++names.partition) {
      auto& log = evidence_.logs.emplace_back();
      for (const StoredMessage& message : client.read(names.log_stream())) {
        pb::Frame frame;
        require(frame.ParseFromString(message.body), "a frame in every message of the log");
        log.push_back({frame.id(), frame.parent()});
        for (const pb::Section& section : frame.sections()) note_times(section.records());
      }
    }
  }

  void note_times(std::string_view records) {
    while (!records.empty()) {
      const RecordView record = first_record(records);
      records.remove_prefix(record.size());
      const RecordView own = unwrapped(record);
      if (own.kind != RecordKind::kEvent) continue;
      const PackedEvent event = PackedEvent::unpack(own.payload);
      evidence_.logged.at(event.source)[event.origin.position] = own.time;
    }
  }

  void report(const Judgement& judgement) {
    say("  input: {} sent, {} acknowledged, {} stored; {} keys answered within 20 ms of the "
        "deadline; {} events counted from between their stamp and their acknowledgement; "
        "{} keys changed by a straggler",
        producer_.sent(), evidence_.receipts.size(),
        evidence_.inputs[kOrders].size() + evidence_.inputs[kPayments].size(),
        judgement.near_deadline, judgement.slowly_committed, judgement.overtaken);
    say("  totals: {}", listed(judgement.totals));
    say("  published: {}; due: {}", evidence_.outcomes.size(), listed(judgement.expected));
    std::vector<std::string> counts;
    for (std::size_t flaw = 0; flaw < kFlawNames.size(); ++flaw) {
      counts.push_back(
          fmt::format("{} {}", judgement.count(static_cast<Flaw>(flaw)), kFlawNames[flaw]));
    }
    say("  findings: {}", fmt::join(counts, ", "));

    std::size_t number = 0;
    for (const Finding& finding : judgement.findings) {
      const std::string line =
          fmt::format("{}: {}", kFlawNames[static_cast<std::size_t>(finding.flaw)], finding.detail);
      if (++number <= kShownFindings) fail("{}", line);
      findings_ += line + "\n";
    }
    std::vector<std::string_view> wanted = {
        "settled.matched",  "settled.resolved", "break.missing",
        "break.mismatched", "break.conflict",   "action.nudge",
        "action.page",      "rejected.orders",  "rejected.payments"};
    if (evidence_.receivables) wanted = test::Receivables::kinds();
    for (const std::string_view what : wanted) {
      if (!judgement.expected.contains(std::string(what)))
        fail("the load led to no {}; raise --rate", what);
    }
  }

  void keep_logs() {
    const std::filesystem::path folder =
        settings_.logs / fmt::format("recon-chaos-{}-{}", settings_.seed, getpid());
    rig_.save_logs(folder);
    test::write_file(folder / "report.txt", report_);
    test::write_file(folder / "findings.txt", findings_);
    if (evidence_.status.empty()) {
      evidence_.status = test::run_recon(rig_.nats().urls(), {"status", "--json"}).out;
    }
    test::write_file(folder / "status.json", evidence_.status);
    test::write_file(folder / "outcomes.txt", as_lines(evidence_.outcomes));
    for (const std::size_t source : {kOrders, kPayments}) {
      test::write_file(folder / fmt::format("{}.txt", kSources[source].name),
                       as_lines(evidence_.inputs[source]));
    }
    say("  the logs are in {}", folder.string());
  }

  const RunSettings& settings_;
  Dice dice_;
  Rig rig_;
  Producer producer_;
  Evidence evidence_;
  std::string stage_ = "the start";
  std::string report_;
  std::string findings_;
  bool passed_ = true;
};

}  // namespace

bool run_chaos(const RunSettings& settings) { return Run(settings).run(); }

}  // namespace recon::chaos
