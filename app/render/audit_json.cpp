#include <fmt/format.h>

#include <nlohmann/json.hpp>

#include "app/ops/break_filter.h"
#include "app/ops/request.h"
#include "app/render/audit_output.h"
#include "app/render/money_sheet.h"
#include "formats/output/totals_json.h"

namespace recon {
namespace {

using Json = nlohmann::ordered_json;

template <typename T>
Json or_null(const std::optional<T>& value) {
  return value ? Json(*value) : Json();
}
Json unless_zero(std::uint64_t number) { return number == 0 ? Json() : Json(number); }
Json seconds_json(Nanos span) { return static_cast<double>(span) / kSecond; }

// No outcome has the first status, which is waiting.
Json outcomes_json(const StatusCounts& counts) { return counts_json(kStatusNames, counts, 1); }

Json records_json(const PeriodReport::Records& records) {
  Json json = {{"records", records.records}};
  json.update(counts_json(kEventResultNames, records.results));
  json["redriven"] = records.redriven;
  json["adds_up"] = records.adds_up();
  return json;
}

Json sources_json(const PeriodReport& report) {
  Json sources = Json::object();
  for (const auto& [name, records] : report.records) {
    const auto found = report.punctuality.find(name);
    const Punctuality own = found == report.punctuality.end() ? Punctuality() : found->second;
    Json& source = sources[name] = records_json(records);
    source["on_time"] = own.on_time;
    source["missed"] = own.missed;
    source["repaired"] = own.repaired;
    source["completeness"] = or_null(completeness_of(own));
    source["delay"] = nullptr;
    if (own.delay.count() == 0) continue;
    source["delay"] = {{"p50", seconds_json(own.delay.quantile(0.5).value_or(0))},
                       {"p90", seconds_json(own.delay.quantile(0.9).value_or(0))},
                       {"p99", seconds_json(own.delay.quantile(0.99).value_or(0))}};
  }
  return sources;
}

Json keys_json(const PeriodReport::Keys& keys) {
  return {{"open_at_start", keys.open_at_start},
          {"opened", keys.opened},
          {"reopened", keys.reopened},
          {"settled", keys.settled()},
          {"open_at_end", keys.open_at_end()},
          {"matched", keys.matched},
          {"resolved", keys.resolved},
          {"waiting_at_end", keys.waiting_at_end},
          {"breaks_at_end", keys.breaks_at_end},
          {"withdrawn", keys.withdrawn},
          {"adds_up", keys.adds_up()}};
}

Json breaks_json(const PeriodReport& report) {
  const auto& ages = PeriodReport::kAges;
  BreakTotals all;
  Json by_age = Json::array();
  for (std::size_t age = 0; age < report.breaks.size(); ++age) {
    BreakTotals of_age;
    Json row = {{"at_least", age == 0 ? "0s" : format_duration(ages[age - 1])},
                {"under", age < ages.size() ? Json(format_duration(ages[age])) : Json()}};
    for (std::size_t kind = 0; kind < PeriodReport::kBreaks.size(); ++kind) {
      row[std::string(name_of(PeriodReport::kBreaks[kind]))] = report.breaks[age][kind].count;
      of_age += report.breaks[age][kind];
    }
    row["count"] = of_age.count;
    row["at_risk"] = at_risk_json(of_age);
    by_age.push_back(std::move(row));
    all += of_age;
  }
  Json by_status = Json::object();
  for (std::size_t kind = 0; kind < PeriodReport::kBreaks.size(); ++kind) {
    BreakTotals sum;
    for (const auto& of_age : report.breaks) sum += of_age[kind];
    by_status[std::string(name_of(PeriodReport::kBreaks[kind]))] = {{"count", sum.count},
                                                                    {"at_risk", at_risk_json(sum)}};
  }
  return {{"count", all.count},
          {"at_risk", at_risk_json(all)},
          {"oldest", time_json(all.oldest)},
          {"by_status", std::move(by_status)},
          {"by_age", std::move(by_age)}};
}

Json deed_json(const auto& one, Json json) {
  json.update({{"time", format_time(one.time)},
               {"asked", format_time(one.asked)},
               {"by", one.by},
               {"reason", one.reason},
               {"proved", one.sanction.is_proved},
               {"approved_by", text_or_null(one.sanction.approver)}});
  return json;
}

Json deeds_json(const Rule& rule, const PeriodReport& report, bool are_reopenings) {
  Json listed = Json::array();
  for (const PeriodReport::Deed& one : report.deeds) {
    if ((one.kind == Activity::Kind::kReopened) != are_reopenings) continue;
    Json keys = Json::array();
    for (const std::string& key : one.keys) keys.push_back(key_json(rule, key));
    listed.push_back(with_scope(
        rule, one.keys.front(),
        deed_json(one,
                  {{"done", name_of(one.kind)}, {"keys", std::move(keys)}, {"size", one.size}})));
  }
  return listed;
}

Json resolutions_json(const Rule& rule, const PeriodReport& report) {
  std::map<std::string, std::uint64_t> authors;
  Json listed = Json::array();
  for (const PeriodReport::Resolved& one : report.resolutions) {
    ++authors[one.by];
    listed.push_back(
        with_key(rule, one.key,
                 deed_json(one, {{"id", outcome_id(rule, one.shard, one.number, one.era)},
                                 {"code", text_or_null(one.sanction.code)},
                                 {"at_risk", one.at_risk ? Json(one.at_risk->text()) : Json()},
                                 {"currency", text_or_null(one.currency)}})));
  }
  return {{"count", report.resolutions.size()},
          {"expired", report.expired},
          {"by", authors},
          {"truncated", false},
          {"list", std::move(listed)},
          {"reopened", deeds_json(rule, report, true)}};
}

Json links_json(const Rule& rule, const PeriodReport& report) {
  Json by_pass = Json::object();
  for (const auto& [pass, links] : report.links) {
    by_pass[pass] = {{"at_start", links.at_start}, {"at_end", links.at_end}};
  }
  const Json listed = deeds_json(rule, report, false);
  return {{"by_pass", std::move(by_pass)},
          {"by_hand", listed.size()},
          {"truncated", false},
          {"list", listed}};
}

Json gaps_json(const PeriodReport& report) {
  Json listed = Json::array();
  for (const Gap& gap : report.gaps) {
    listed.push_back({{"stream", gap.stream},
                      {"sources", gap.sources},
                      {"reason", gap.reason},
                      {"first_sequence", gap.first_sequence},
                      {"last_sequence", gap.last_sequence},
                      {"from", format_time(gap.from)},
                      {"to", format_time(gap.to)}});
  }
  return {{"count", report.gaps.size()}, {"list", std::move(listed)}};
}

Json verdict_json(const Replay::Verdict& verdict) {
  return {{"status", verdict.status},
          {"missing", verdict.missing},
          {"differences", verdict.differences}};
}

Json side_json(const Totals& totals) {
  Json json = totals_json(totals);
  json["outcomes"] = outcomes_json(totals.outcomes);
  return json;
}

}  // namespace

std::string verification_json(const Rule& rule, const Verification& result) {
  using Range = Verification::Range;
  Json problems = Json::array();
  for (const Verification::Problem& problem : result.problems) {
    const bool has_id = problem.shard && problem.number != 0;
    problems.push_back(
        {{"shard", or_null(problem.shard)},
         {"number", unless_zero(problem.number)},
         {"id",
          has_id ? Json(outcome_id(rule, *problem.shard, problem.number, problem.era)) : Json()},
         {"sequence", unless_zero(problem.sequence)},
         {"kind", problem.kind},
         {"detail", problem.detail}});
  }
  Json ranges = Json::array();
  for (const Range& range : result.ranges) {
    ranges.push_back({{"shard", range.shard},
                      {"first", unless_zero(range.first)},
                      {"last", unless_zero(range.last)}});
  }
  return dumped({{"reconciliation", rule.name},
                 {"ok", result.problems.empty()},
                 {"outcomes", result.total(&Range::outcomes)},
                 {"recomputed", result.total(&Range::recomputed)},
                 {"aged_out", result.total(&Range::aged_out)},
                 {"unpublished", result.total(&Range::unpublished)},
                 {"from", time_json(result.from)},
                 {"to", time_json(result.to)},
                 {"shards", rule.shards},
                 {"problems", std::move(problems)},
                 {"heads_confirmed", result.heads_confirmed},
                 {"heads_aged_out", result.heads_aged_out},
                 {"closings", result.closings},
                 {"ranges", std::move(ranges)}});
}

std::string report_json(const Rule& rule, const PeriodReport& report) {
  Json versions = Json::array();
  for (const PeriodReport::Version& version : report.versions) {
    versions.push_back({{"version", version.version}, {"since", time_json(version.since)}});
    if (const Authorship& own = version.authorship; !own.by.name.empty())
      versions.back().update({{"by", own.by.name},
                              {"proved", own.by.is_proved},
                              {"approved_by", text_or_null(own.approver)}});
    const auto rebuild = report.rebuilds.find(version.version);
    if (rebuild == report.rebuilds.end()) continue;
    const RebuildEffect& effect = rebuild->second;
    versions.back()["rebuild"] = {{"withdrawn", effect.withdrawn},
                                  {"outcomes", outcomes_json(effect.outcomes)},
                                  {"carried", effect.carried}};
  }
  const std::optional<ChainHead>& closing = report.last_closing;
  Json heads = Json::array();
  for (const auto& [shard, head] : report.heads) {
    heads.push_back({{"shard", shard},
                     {"number", head.number},
                     {"link", to_hex(head.link)},
                     {"time", time_json(head.time)}});
  }
  return dumped(
      {{"reconciliation", rule.name},
       {"from", time_json(report.from)},
       {"to", format_time(report.to)},
       {"starts_later", report.starts_later},
       {"ends_earlier", report.ends_earlier},
       {"complete", report.is_complete()},
       {"adds_up", report.is_all_clear()},
       {"match_rate", or_null(report.keys.match_rate())},
       {"events", records_json(report.all_records())},
       {"sources", sources_json(report)},
       {"keys", keys_json(report.keys)},
       {"outcomes", outcomes_json(report.outcomes)},
       {"actions", report.actions},
       {"breaks", breaks_json(report)},
       {"resolutions", resolutions_json(rule, report)},
       {"links", links_json(rule, report)},
       {"gaps", gaps_json(report)},
       {"versions", std::move(versions)},
       {"money", money_json(rule, report)},
       {"closing",
        closing ? Json{{"number", closing->number}, {"link", to_hex(closing->link)}} : Json()},
       {"heads", std::move(heads)}});
}

std::string replay_json(const Rule& rule, const Replay& replay) {
  Json inputs = Json::array();
  for (const Replay::Input& input : replay.inputs) {
    inputs.push_back({{"stream", input.stream},
                      {"messages", input.messages},
                      {"from", time_json(input.first_time)},
                      {"trimmed", input.is_trimmed}});
  }
  Json transitions = Json::array();
  for (const auto& [statuses, count] : replay.transitions) {
    transitions.push_back(
        {{"was", statuses.first}, {"would_be", statuses.second}, {"keys", count}});
  }
  Json changes = Json::array();
  for (const Replay::Change& change : replay.changes) {
    changes.push_back(
        with_key(rule, change.key,
                 {{"was", verdict_json(change.was)}, {"would_be", verdict_json(change.would_be)}}));
  }
  return dumped({{"reconciliation", rule.name},
                 {"clock", format_time(replay.clock)},
                 {"inputs", std::move(inputs)},
                 {"keys", replay.keys},
                 {"changed", replay.changed},
                 {"complete", replay.is_complete()},
                 {"ends_earlier", replay.ends_earlier},
                 {"later_only", replay.later_only},
                 {"transitions", std::move(transitions)},
                 {"was", side_json(replay.was)},
                 {"would_be", side_json(replay.would_be)},
                 {"truncated", replay.changes.size() < replay.changed},
                 {"changes", std::move(changes)}});
}

VerifyRequest heads_in_report(const nlohmann::json& report, const Rule& rule,
                              std::string_view origin) {
  const auto refusal = [origin](std::string_view why) {
    return BadRequest(fmt::format("{} is not what recon report --json prints: {}", origin, why));
  };
  if (!report.is_object()) throw refusal("it is no JSON object");
  const auto name = report.find("reconciliation");
  const auto listed = report.find("heads");
  if (name == report.end() || !name->is_string() || listed == report.end() || !listed->is_array() ||
      listed->empty()) {
    throw refusal("it lacks \"reconciliation\" or \"heads\"");
  }
  if (*name != rule.name) {
    throw BadRequest(fmt::format("{} is a report of {}, not of {}", origin,
                                 name->get<std::string>(), rule.name));
  }
  HeadsByShard heads;
  for (const nlohmann::json& head : *listed) {
    const auto has = [&head](const char* member, nlohmann::json::value_t type) {
      return head.contains(member) && head[member].type() == type;
    };
    constexpr auto kCount = nlohmann::json::value_t::number_unsigned;
    const auto link = has("link", nlohmann::json::value_t::string)
                          ? digest_from_hex(head["link"].get<std::string>())
                          : std::nullopt;
    const auto shard = static_cast<std::uint32_t>(heads.size());
    const auto time = has("time", nlohmann::json::value_t::string)
                          ? parse_time(head["time"].get<std::string>())
                          : std::nullopt;
    const bool has_bad_time = !time && head.contains("time") && !head["time"].is_null();
    if (!link || has_bad_time || !has("number", kCount) || !has("shard", kCount) ||
        head["shard"] != shard) {
      throw refusal(fmt::format("the head of shard {} is missing or malformed", shard));
    }
    heads[shard] = {{head["number"].get<std::uint64_t>(), *link}, time};
  }
  const nlohmann::json closing = report.value("closing", nlohmann::json());
  if (closing.is_null()) return {heads};
  const bool is_sound = closing.contains("link") && closing["link"].is_string() &&
                        closing.value("number", nlohmann::json()).is_number_unsigned();
  const auto link = is_sound ? digest_from_hex(closing["link"].get<std::string>()) : std::nullopt;
  if (!link) throw refusal("its closing is malformed");
  return {heads, ChainHead{closing["number"].get<std::uint64_t>(), *link}};
}

}  // namespace recon
