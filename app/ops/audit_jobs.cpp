#include "app/ops/audit_jobs.h"

#include <absl/container/flat_hash_map.h>
#include <fmt/format.h>

#include <algorithm>

#include "app/serve/real_endpoints.h"
#include "cluster/inputs/plan.h"
#include "cluster/membership/overview.h"
#include "formats/extract/subject.h"
#include "formats/files/file_content.h"
#include "formats/notation/given_time.h"
#include "formats/rules/change.h"
#include "formats/rules/setting_group.h"
#include "match/scratch.h"

namespace recon {
namespace {

constexpr std::size_t kKeyMemory = std::size_t{256} << 20;
constexpr std::size_t kScratchMemory = std::size_t{64} << 20;

class ScratchSegments final : public SegmentStore {
 public:
  void put(std::uint64_t id, std::string_view bytes) override {
    if (!chunks_.contains(id)) chunks_[id] = scratch_.keep(bytes);
  }

  bool get(std::uint64_t id, std::string& bytes) override {
    const auto found = chunks_.find(id);
    if (found != chunks_.end()) bytes = scratch_.load(found->second, buffer_);
    return found != chunks_.end();
  }

 private:
  Scratch scratch_{MemoryPlan(kScratchMemory, 1), usual_temp_folder()};
  absl::flat_hash_map<std::uint64_t, Chunk> chunks_;
  std::string buffer_;
};

template <typename Make>
auto run_audit(const AuditJob& job, const Make& make) {
  ScratchSegments scratch;
  RealEndpoints endpoints(job.client.nats());
  Audit audit{job.client.loop(), job.client.broker(), job.rule,  scratch,
              kKeyMemory,        job.progress,        &endpoints};
  return job.client.host().run(make(audit));
}

std::optional<Nanos> moment_of(std::string_view name, std::string_view text, Nanos now) {
  if (text.empty()) return std::nullopt;
  if (text == "now") return now;
  const std::string_view span = text.ends_with(" ago") ? text.substr(0, text.size() - 4) : text;
  if (const auto ago = parse_duration(span)) return now - *ago;
  if (const auto time = parse_given_time(text)) return time;
  throw BadRequest(
      fmt::format("{} is \"{}\": give a time such as 2026-03-01T09:00:00Z, a date such as "
                  "2026-03-01, or how long ago, such as 24h",
                  name, text));
}

bool has_variable(std::string_view text) { return text.find("${") != std::string_view::npos; }

std::string outside_settings_of(const Source& source) {
  std::vector<SettingText> settings;
  kInletSettings.write(SettingWriter(settings), source);
  std::string text;
  for (const SettingText& each : settings) text += each.place.back() + each.value;
  return text;
}

bool reads_subject(const Rule& stored, const Source& posted, const std::string& subject) {
  return std::ranges::any_of(stored.sources, [&](const Source& source) {
    return std::ranges::any_of(source.subjects, [&](const std::string& own) {
      if (has_variable(subject)) return source.name == posted.name && own == subject;
      return !has_variable(own) && filter_covers(own, subject);
    });
  });
}

void require_known_variables(const Rule& stored, const Source& posted,
                             std::vector<PathTest> Source::*tests) {
  const auto index = index_of(stored.sources, posted.name);
  for (const PathTest& test : posted.*tests) {
    for (const std::string& value : test.values) {
      const auto has_it = [&](const PathTest& own) {
        return own.path == test.path && own.kind == test.kind &&
               std::ranges::count(own.values, value) > 0;
      };
      if (!has_variable(value)) continue;
      if (index && std::ranges::any_of(stored.sources[*index].*tests, has_it)) continue;
      throw BadRequest(
          fmt::format("source {} compares {} with {}, which the running rule does not: write the "
                      "value out, or use the command recon replay",
                      posted.name, test.path, value),
          403);
    }
  }
}

}  // namespace

std::vector<Option> ReportRequest::options() {
  return {{"--from", &from, "A time, a date or how long ago (default: all of the history)", "WHEN"},
          {"--to", &to, "The same, and left out itself (default: now)", "WHEN"}};
}

Verification AuditJob::verify(const VerifyRequest& request) const {
  Verification result =
      run_audit(*this, [&](Audit& audit) { return verify_outcomes(audit, request.against); });
  if (!result.heads_aged_out.empty()) {
    result.problems.insert(result.problems.begin(),
                           {"unverifiable", std::nullopt, 0, 0,
                            "the report has heads that have aged out, and cannot be confirmed; "
                            "check a report within `history` of its end"});
  }
  return result;
}

PeriodReport AuditJob::report(const ReportRequest& request) const {
  const Nanos now = client.stream_info(names_of(*rule).log_stream()).now;
  const std::optional<Nanos> start = moment_of("from", request.from, now);
  const std::optional<Nanos> end = moment_of("to", request.to, now);
  try {
    return run_audit(*this, [&](Audit& audit) { return report_period(audit, start, end); });
  } catch (const EmptyPeriod& error) {
    throw BadRequest(error.what());
  }
}

Replay AuditJob::replay(const ReplayRequest& request) const {
  try {
    Replay replay = run_audit(*this, [&](Audit& audit) {
      return replay_inputs(audit, request.changed, request.most_listed, request.from);
    });
    replay.later_only = changes_in_reading(*rule, *request.changed);
    return replay;
  } catch (const InputUnusable& error) {
    throw BadRequest(error.what());
  }
}

Reach AuditJob::reach(const RulePtr& next, const std::string& from) const try {
  const Nanos now = client.stream_info(names_of(*rule).log_stream()).now;
  const Nanos asked = moment_of("from", from, now).value_or(kDawn);
  Overview overview = client.host().run(gather_overview(client.loop(), client.broker()));
  const ReconciliationOverview& view = overview.reconciliations[rule->name];
  const std::optional<Totals> totals = view.complete() ? std::optional(view.totals) : std::nullopt;
  return run_audit(*this, [&](Audit& audit) { return find_reach(audit, next, totals, asked); });
} catch (const InputUnusable& error) {
  throw BadRequest(error.what());
}

RulePtr rule_named(const std::vector<RulePtr>& rules, const std::string& name,
                   std::string_view origin) {
  std::vector<std::string_view> others;
  for (const RulePtr& rule : rules) {
    if (rule->name == name) return rule;
    others.push_back(rule->name);
  }
  throw BadRequest(fmt::format("there is no reconciliation \"{}\" in {}, only {}", name, origin,
                               fmt::join(others, ", ")));
}

void require_no_wider_reach(const Rule& posted, const Rule& stored) {
  if (posted.partitions != stored.partitions) {
    throw BadRequest(
        fmt::format("the rule must have the running one's {} partitions", stored.partitions), 403);
  }
  for (const Source& source : posted.sources) {
    for (const std::string& subject : source.subjects) {
      if (reads_subject(stored, source, subject)) continue;
      throw BadRequest(fmt::format("source {} reads {}, which the running rule does not: use the "
                                   "command recon replay, with your own access to NATS",
                                   source.name, subject),
                       403);
    }
    const auto index = index_of(stored.sources, source.name);
    if (outside_settings_of(source) != (index ? outside_settings_of(stored.sources[*index]) : "")) {
      throw BadRequest(fmt::format("source {} must keep the running rule's inputs, registry and "
                                   "pointers: use the command recon replay",
                                   source.name),
                       403);
    }
    require_known_variables(stored, source, &Source::where);
    require_known_variables(stored, source, &Source::deleted);
  }
}

}  // namespace recon
