#include <fmt/format.h>

#include <nlohmann/json.hpp>

#include "app/api/api.h"
#include "app/ops/audit_jobs.h"
#include "app/ops/breaks.h"
#include "app/ops/explain.h"
#include "app/ops/json_value.h"
#include "app/ops/linker.h"
#include "app/ops/open_list.h"
#include "app/ops/parked.h"
#include "app/ops/rejections.h"
#include "app/ops/resolver.h"
#include "app/render/audit_output.h"
#include "app/render/break_output.h"
#include "app/render/change_output.h"
#include "formats/output/outcome_csv.h"
#include "formats/rules/file.h"

namespace recon {
namespace {

using nlohmann::json;

constexpr std::size_t kPageBytes = std::size_t{4} << 20;
constexpr std::size_t kMaxResolveBytes = std::size_t{16} << 20;  // `seen` of a million keys

template <typename Request>
Request from_query(const ApiCall& call) {
  Request request;
  call.read_query(request.options());
  return request;
}

template <typename Request>
Request from_body(const ApiCall& call) {
  Request request;
  call.read_body(body_members(request.options()));
  request.is_given_up = call.http.is_given_up;
  return request;
}

// The request's, and those that only the route has.
template <typename Request>
std::vector<std::string> parameters_of(const std::vector<std::string>& own = {}) {
  return concatenated({parameter_names(Request().options()), own});
}

// A page of what a stream holds, whose cursor is a sequence.
class StreamPage {
 public:
  explicit StreamPage(const ApiCall& call)
      : room_(call.number("limit", kUsualPage, 1, kLargestPage)) {}

  // False if the item is for the next page.
  bool add(std::uint64_t sequence, std::string_view item) {
    has_more_ = room_ == 0 || items_.size() > kPageBytes;
    if (has_more_) return false;
    items_.append(items_.empty() ? "" : ",").append(item);
    last_ = sequence;
    --room_;
    return true;
  }

  [[nodiscard]] ApiReply reply(std::string_view name) const {
    return {fmt::format(R"({{"{}":[{}],"next":{}}})", name, items_,
                        has_more_ ? fmt::format("\"{}\"", last_) : "null")};
  }

 private:
  std::uint64_t room_;
  std::string items_;
  std::uint64_t last_ = 0;
  bool has_more_ = false;
};

// Its status has been sent by the time that a shard falls silent, so a last row says so.
ApiReply export_csv(ApiCall& call, const BreaksRequest& request) {
  ClusterClient& client = call.client;
  const auto walk = std::make_shared<BreakWalk>(walk_breaks(client, call.rule, request, false));
  const auto more = [&client, walk, has_ended = std::make_shared<bool>(false)] {
    std::string rows;
    if (*has_ended) return rows;
    for (const Break& one : client.host().run(walk->next())) rows += break_csv_row(one, false);
    *has_ended = rows.empty();
    if (!*has_ended || walk->unanswered().empty()) return rows;
    return csv_line({partial_warning(walk->unanswered())}, false);
  };
  const std::string first = more();
  return {break_csv_header() + first, "text/csv; charset=utf-8",
          call.rule->name + (walk->unanswered().empty() ? "-breaks.csv" : "-breaks-partial.csv"),
          more};
}

ApiReply get_breaks(ApiCall& call) {
  const auto request = from_query<BreaksRequest>(call);
  const std::string format = call.parameter("format");
  if (format == "csv") return export_csv(call, request);
  if (!format.empty() && format != "json") throw BadRequest("format must be json or csv");
  return {page_json(*call.rule, list_breaks(call.client, call.rule, request))};
}

ApiReply get_explanation(ApiCall& call) {
  return {dumped(explain_key(call.client, call.rule, from_query<ExplainRequest>(call)))};
}

BodyMember keys_member(const ApiCall& call, std::vector<std::string>& keys) {
  return {"keys", [&call, &keys](const json& all) {
            if (!all.is_array() || all.empty()) {
              throw BadRequest(R"("keys" must be a list of one key or more)");
            }
            for (const json& key : all) keys.push_back(key_in(key, *call.rule));
          }};
}

BodyMember seen_member(std::optional<Seen>& seen) {
  return {"seen", [&seen](const json& marks) {
            if (!marks.is_string()) throw BadRequest(R"("seen" must be a string)");
            seen.emplace(marks.get_ref<const std::string&>());
          }};
}

ApiReply post_resolve(ApiCall& call) {
  ResolveRequest request{.is_given_up = call.http.is_given_up};
  const auto filter = [&](const json& words) { request.filter = BreakWords::from_json(words); };
  call.read_body(
      concatenated<BodyMember>({{keys_member(call, request.keys), BodyMember{"filter", filter}},
                                body_members(request.options()),
                                {seen_member(request.seen)}}));
  if (request.keys.empty() != request.filter.has_value()) {
    throw BadRequest(R"(give either "keys" or "filter"; the filter {} means every break)");
  }
  return {resolve_keys(call.client, call.rule, std::move(request)).json(*call.rule)};
}

ApiReply get_open(ApiCall& call) {
  auto request = from_query<OpenRequest>(call);
  request.limit = call.number("limit", kUsualPage, 0, kMaxOpenRecords);
  return {dumped(list_open(call.client, call.rule, request))};
}

LinkRequest linking_in(const ApiCall& call) {
  LinkRequest request;
  call.read_body(concatenated<BodyMember>({{keys_member(call, request.keys)},
                                           body_members(request.options()),
                                           {seen_member(request.seen)}}));
  return request;
}

ApiReply post_link(ApiCall& call) {
  return {link_keys(call.client, call.rule, linking_in(call)).json()};
}

ApiReply post_unlink(ApiCall& call) {
  return {unlink_keys(call.client, call.rule, linking_in(call)).json()};
}

ApiReply get_rejected(RedrivenIndexes& indexes, ApiCall& call) {
  StreamPage page(call);
  auto request = from_query<RejectedRequest>(call);
  request.after = call.number("after", 0, 0, INT64_MAX);
  request.is_given_up = call.http.is_given_up;
  for_each_rejection(
      call.client, call.rule, request, indexes,
      [&page](Rejection&& one, std::string_view body) { return page.add(one.position, body); });
  return page.reply("rejected");
}

ApiReply post_redrive(ApiCall& call) {
  auto request = from_body<RedriveRequest>(call);
  request.needs_by = !request.dry_run;
  if (request.dry_run) request.by.clear();
  return {redrive(call.client, call.rule, std::move(request)).json()};
}

ApiReply get_parked(ApiCall& call) {
  StreamPage page(call);
  ParkedRequest request{.after = call.number("after", 0, 0, INT64_MAX),
                        .is_given_up = call.http.is_given_up};
  call.read_query({request.target_option()});
  for_each_parked(call.client, call.rule, request, [&page](const ParkedItem& parked) {
    return page.add(parked.sequence, dumped(parked_json(parked)));
  });
  return page.reply("parked");
}

ApiReply post_retry(ApiCall& call) {
  return {retry_parked(call.client, call.rule, from_body<ParkedRequest>(call)).json()};
}

ApiReply post_discard(ApiCall& call) {
  return {discard_parked(call.client, call.rule, from_body<ParkedRequest>(call)).json()};
}

AuditJob job_for(ApiCall& call) {
  return {call.client, call.rule, [&call](const std::string& /*stage*/, double /*done*/) {
            if (call.http.is_given_up()) throw Error("the audit was given up");
          }};
}

ApiReply post_verify(ApiCall& call) {
  VerifyRequest request;
  const auto against = [&](const json& report) {
    if (!report.is_null()) request.against = heads_in_report(report, *call.rule, "against");
  };
  call.read_body({BodyMember{"against", against}});
  return {verification_json(*call.rule, job_for(call).verify(request))};
}

ApiReply get_report(ApiCall& call) {
  const std::string format = call.parameter("format");
  if (!format.empty() && format != "json" && format != "html") {
    throw BadRequest(fmt::format("format is \"{}\", but must be json or html", format));
  }
  const PeriodReport report = job_for(call).report(from_query<ReportRequest>(call));
  // A download's name is all that the console sees of it.
  std::string name = call.rule->name + "-report";
  if (!report.is_all_clear()) name += report.adds_up() ? "-partial" : "-failed";
  if (format != "html")
    return {report_json(*call.rule, report), "application/json", name + ".json"};
  return {report_html(*call.rule, report), "text/html; charset=utf-8", name + ".html"};
}

// `more` are the body's further members.
RulePtr posted_rule(ApiCall& call, std::vector<BodyMember> more) {
  RulePtr changed;
  const auto rules = [&](const json& yaml) {
    if (!yaml.is_string()) return;
    try {
      changed = rule_named(parse_foreign_rules(yaml.get<std::string>(), "rules"), call.rule->name,
                           "rules");
    } catch (const Error& error) {
      throw BadRequest(error.what());
    }
  };
  more.push_back({"rules", rules});
  call.read_body(more);
  if (!changed) throw BadRequest("the body needs \"rules\", the text of a rule file");
  require_no_wider_reach(*changed, *call.rule);
  return changed;
}

ApiReply post_replay(ApiCall& call) {
  const auto only_logged = [](const json& /*by*/) {};
  const ReplayRequest request{posted_rule(call, {{"by", only_logged}})};
  return {replay_json(*call.rule, job_for(call).replay(request))};
}

ApiReply post_apply(ApiCall& call) {
  bool dry_run = false;
  ChangeRequest request;
  const auto flag = [](const char* name, bool& is_set) {
    return BodyMember{name, [name, &is_set](const json& value) {
                        if (!value.is_boolean())
                          throw BadRequest(fmt::format("{} must be true or false", name));
                        is_set = value.get<bool>();
                      }};
  };
  const auto take_from = [&request](const json& value) {
    if (!value.is_string()) throw BadRequest("from must be a time, a date or how long ago");
    request.from = value.get<std::string>();
  };
  request.proposed = posted_rule(
      call, {flag("dry_run", dry_run), flag("rebuild", request.rebuilds), {"from", take_from}});
  require_same_endpoints(*request.proposed, *call.rule);
  const AuditJob job = job_for(call);
  RuleChange change = plan_change(job, request);
  if (!dry_run) make_change(job.client, change);
  return {change_json(change)};
}

ApiReply post_cancel(ApiCall& call) {
  return {cancellation_json(call.rule->name, cancel_rebuild(call.client, call.rule->name))};
}

}  // namespace

std::vector<ApiRoute> operation_routes() {
  using enum Access;
  const auto rejected = [indexes = std::make_shared<RedrivenIndexes>()](ApiCall& call) {
    return get_rejected(*indexes, call);
  };
  const std::string target = parameter_name(ParkedRequest().target_option());
  return {
      {"GET", "{name}/breaks", kRead, parameters_of<BreaksRequest>({"format"}), get_breaks},
      {"GET", "{name}/explain", kRead, parameters_of<ExplainRequest>(), get_explanation},
      {"POST", "{name}/resolve", kAct, {}, post_resolve, false, kMaxResolveBytes},
      {"GET", "{name}/open", kRead, parameters_of<OpenRequest>({"limit"}), get_open},
      {"POST", "{name}/link", kAct, {}, post_link},
      {"POST", "{name}/unlink", kAct, {}, post_unlink},
      {"GET", "{name}/rejected", kRead, parameters_of<RejectedRequest>({"limit", "after"}),
       rejected},
      {"POST", "{name}/redrive", kAct, {}, post_redrive, true},
      {"GET", "{name}/parked", kRead, {"limit", "after", target}, get_parked},
      {"POST", "{name}/parked/retry", kAct, {}, post_retry},
      {"POST", "{name}/parked/discard", kAct, {}, post_discard},
      {"POST", "{name}/verify", kRead, {}, post_verify, true},
      {"GET", "{name}/report", kRead, parameters_of<ReportRequest>({"format"}), get_report, true},
      {"POST", "{name}/replay", kAct, {}, post_replay, true},
      {"POST", "{name}/apply", kAct, {}, post_apply, true},
      {"POST", "{name}/rebuild/cancel", kAct, {}, post_cancel}};
}

}  // namespace recon
