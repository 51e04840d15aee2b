#include "app/render/break_output.h"

#include <fmt/format.h>

#include <nlohmann/json.hpp>

#include "app/ops/break_filter.h"
#include "app/ops/json_value.h"
#include "app/ops/seen.h"
#include "base/json_text.h"
#include "formats/output/outcome_csv.h"
#include "formats/output/outcome_json.h"

namespace recon {
namespace {

std::string number_text(const std::optional<Decimal>& number) {
  return number ? number->text() : "";
}
std::string time_text(std::optional<Nanos> time) { return time ? format_time(*time) : ""; }

// `opening` ends in the colon. Empty text is null.
void append_member(std::string& out, std::string_view opening, std::string_view text) {
  out += opening;
  if (text.empty()) {
    out += "null";
  } else {
    append_json_string(out, text);
  }
}

void append_names(std::string& out, std::string_view opening,
                  const std::vector<std::string>& names) {
  out.append(opening).append("[");
  for (const std::string& name : names) {
    if (&name != names.data()) out += ',';
    append_json_string(out, name);
  }
  out += ']';
}

}  // namespace

void append_break_json(std::string& out, const Rule& rule, const Break& one) {
  out += R"({"key":)";
  append_key(out, rule, one.key);
  append_member(out, R"(,"status":)", name_of(one.status));
  out.append(R"(,"revision":)").append(std::to_string(one.revision));
  append_names(out, R"(,"missing":)", one.missing);
  append_names(out, R"(,"differences":)", one.differences);
  append_member(out, R"(,"amount":)", number_text(one.amount));
  append_member(out, R"(,"currency":)", one.currency);
  append_member(out, R"(,"at_risk":)", number_text(one.at_risk));
  append_member(out, R"(,"first_seen":)", format_time(one.first_seen));
  append_member(out, R"(,"deadline":)", format_time(one.deadline));
  append_member(out, R"(,"decided":)", format_time(one.decided));
  append_member(out, R"(,"seen":)", seen_mark(one));
  if (one.link_size > 0) {
    out += fmt::format(R"(,"link":{{"id":"{:x}","size":{})", one.link_id, one.link_size);
    append_member(out, R"(,"pass":)", one.link_pass);
    out += '}';
  }
  if (one.suggestions > 0) out += fmt::format(R"(,"suggested":{})", one.suggestions);
  if (!one.unfinished.empty()) append_names(out, R"(,"unfinished":)", one.unfinished);
  if (one.uncertain) out += R"(,"uncertain":true)";
  if (!one.owner.empty()) append_member(out, R"(,"owner":)", one.owner);
  if (one.proposal) append_proposal(out, rule, *one.proposal);
  out += '}';
}

std::string summary_members(const BreakPage& page) {
  const BreakTotals& totals = page.totals;
  std::string out = fmt::format(
      R"("count":{},"at_risk":{},"in_other_currencies":{},"partial":{},"unanswered_shards":[{}])",
      totals.count, dumped(at_risk_json(totals)), totals.in_other_currencies,
      !page.unanswered.empty(), fmt::join(page.unanswered, ","));
  append_member(out, R"(,"oldest":)", time_text(totals.oldest));
  append_member(out, R"(,"clock":)", time_text(page.clock));
  return out;
}

std::string break_csv_header() {
  return "key,status,missing,differences,amount,currency,at_risk,revision,first_seen,deadline,"
         "decided,uncertain\n";
}

std::string break_csv_row(const Break& one, bool for_terminal) {
  return csv_line(
      {one.key, std::string(name_of(one.status)), fmt::format("{}", fmt::join(one.missing, "; ")),
       fmt::format("{}", fmt::join(one.differences, "; ")), number_text(one.amount), one.currency,
       number_text(one.at_risk), std::to_string(one.revision), format_time(one.first_seen),
       format_time(one.deadline), format_time(one.decided), one.uncertain ? "true" : "false"},
      for_terminal);
}

std::string page_json(const Rule& rule, const BreakList& page) {
  std::string out = R"({"breaks":[)";
  for (const Break& one : page.breaks) {
    if (&one != page.breaks.data()) out += ',';
    append_break_json(out, rule, one);
  }
  append_member(out, R"(],"next":)", page.next);
  return out + ',' + summary_members(page) + '}';
}

std::string partial_warning(const std::vector<std::uint32_t>& shards) {
  return fmt::format("PARTIAL: {}, so this is a partial list of the breaks",
                     unanswered_text(shards));
}

}  // namespace recon
