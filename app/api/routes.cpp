#include <fmt/format.h>

#include <nlohmann/json.hpp>

#include "app/api/requests.h"
#include "app/ops/breaks.h"
#include "app/ops/explain.h"
#include "app/ops/json_value.h"
#include "app/ops/linker.h"
#include "app/ops/open_list.h"
#include "app/ops/parked.h"
#include "app/ops/rejections.h"
#include "app/ops/resolver.h"
#include "app/print/print.h"
#include "app/render/break_output.h"
#include "formats/output/outcome_csv.h"

namespace recon {
namespace {

using nlohmann::json;

constexpr std::size_t kPageBytes = std::size_t{4} << 20;
constexpr std::size_t kMaxResolveBytes = std::size_t{16} << 20;  // `seen` of a million keys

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

template <typename Result>
ApiReply reply_with(const ApiCall& call, const Result& result, int (*print)(const Result&, bool)) {
  return call.is_command() ? printed(print(result, call.prints("json"))) : ApiReply{result.json()};
}

ApiReply get_breaks(ApiCall& call) {
  auto request = from_query<BreaksRequest>(call);
  if (call.is_command()) {
    request.only_totals = call.prints("count");
    const char* const manner = call.prints("csv")     ? "csv"
                               : call.prints("jsonl") ? "jsonl"
                                                      : "table";
    return printed(print_breaks(call.client, call.rule, request, manner, call.prints("all")));
  }
  const std::string format = call.parameter("format");
  if (format == "csv") return export_csv(call, request);
  if (!format.empty() && format != "json") throw BadRequest("format must be json or csv");
  return {page_json(*call.rule, list_breaks(call.client, call.rule, request))};
}

ApiReply get_explanation(ApiCall& call) {
  const auto explanation = explain_key(call.client, call.rule, from_query<ExplainRequest>(call));
  return call.is_command() ? printed(print_explanation(explanation, call.prints("json")))
                           : ApiReply{dumped(explanation)};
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

ApiReply post_deed(Deed kind, ApiCall& call) {
  ResolveRequest request{.is_given_up = call.http.is_given_up, .kind = kind};
  const auto filter = [&](const json& words) { request.filter = BreakWords::from_json(words); };
  call.read_body(
      concatenated<BodyMember>({{keys_member(call, request.keys), BodyMember{"filter", filter}},
                                body_members(request.options()),
                                {seen_member(request.seen)}}));
  if (request.keys.empty() != request.filter.has_value()) {
    throw BadRequest(R"(give either "keys" or "filter"; the filter {} means every break)");
  }
  const bool names_keys = !request.filter;
  const ResolveResult result = resolve_keys(call.client, call.rule, std::move(request));
  if (!call.is_command()) return {result.json(*call.rule)};
  return printed(call.prints("found")
                     ? print_found(result)
                     : print_resolved(*call.rule, result, names_keys, call.prints("json")));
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
  return reply_with(call, link_keys(call.client, call.rule, linking_in(call)), print_linked);
}

ApiReply post_unlink(ApiCall& call) {
  return reply_with(call, unlink_keys(call.client, call.rule, linking_in(call)), print_linked);
}

ApiReply get_rejected(RedrivenIndexes& indexes, ApiCall& call) {
  StreamPage page(call);
  auto request = from_query<RejectedRequest>(call);
  request.after = call.number("after", 0, 0, INT64_MAX);
  request.is_given_up = call.http.is_given_up;
  if (call.is_command())
    return printed(print_rejected(call.client, call.rule, request, call.prints("json")));
  for_each_rejection(
      call.client, call.rule, request, indexes,
      [&page](Rejection&& one, std::string_view body) { return page.add(one.position, body); });
  return page.reply("rejected");
}

ApiReply post_redrive(ApiCall& call) {
  auto request = from_body<RedriveRequest>(call);
  request.needs_by = !request.dry_run;
  if (request.dry_run) request.by.clear();
  return reply_with(call, redrive(call.client, call.rule, std::move(request)), print_redriven);
}

ApiReply get_parked(ApiCall& call) {
  StreamPage page(call);
  ParkedRequest request{.after = call.number("after", 0, 0, INT64_MAX),
                        .is_given_up = call.http.is_given_up};
  call.read_query({request.target_option()});
  if (call.is_command())
    return printed(print_parked(call.client, call.rule, request, call.prints("json")));
  for_each_parked(call.client, call.rule, request, [&page](const ParkedItem& parked) {
    return page.add(parked.sequence, dumped(parked_json(parked)));
  });
  return page.reply("parked");
}

ApiReply post_retry(ApiCall& call) {
  return reply_with(call, retry_parked(call.client, call.rule, from_body<ParkedRequest>(call)),
                    print_retried);
}

ApiReply post_discard(ApiCall& call) {
  return reply_with(call, discard_parked(call.client, call.rule, from_body<ParkedRequest>(call)),
                    print_discarded);
}

ApiReply post_drop(ApiCall& call) {
  return reply_with(call,
                    drop_target_backlog(call.client, call.rule, from_body<ParkedRequest>(call)),
                    print_dropped);
}

ApiRoute deed_route(Deed kind, Roles roles) {
  return {"POST",
          fmt::format("{{name}}/{}", words_for(kind).verb),
          roles,
          {},
          std::bind_front(post_deed, kind),
          false,
          kMaxResolveBytes};
}

}  // namespace

std::vector<ApiRoute> operation_routes() {
  using namespace role;
  const auto rejected = [indexes = std::make_shared<RedrivenIndexes>()](ApiCall& call) {
    return get_rejected(*indexes, call);
  };
  const std::string target = parameter_name(ParkedRequest().target_option());
  return {{"GET", "{name}/breaks", kRead, parameters_of<BreaksRequest>({"format"}), get_breaks},
          {"GET", "{name}/explain", kRead, parameters_of<ExplainRequest>(), get_explanation},
          deed_route(Deed::kResolve, kAct),
          deed_route(Deed::kAssign, kAct),
          deed_route(Deed::kComment, kAct | kApprove),
          deed_route(Deed::kApprove, kApprove),
          deed_route(Deed::kDecline, kAct | kApprove),
          deed_route(Deed::kReopen, kAct),
          {"GET", "{name}/open", kRead, parameters_of<OpenRequest>({"limit"}), get_open},
          {"POST", "{name}/link", kAct, {}, post_link},
          {"POST", "{name}/unlink", kAct, {}, post_unlink},
          {"GET", "{name}/rejected", kRead, parameters_of<RejectedRequest>({"limit", "after"}),
           rejected},
          {"POST", "{name}/redrive", kAct, {}, post_redrive, true},
          {"GET", "{name}/parked", kRead, {"limit", "after", target}, get_parked},
          {"POST", "{name}/parked/retry", kAct, {}, post_retry},
          {"POST", "{name}/parked/discard", kAct, {}, post_discard},
          {"POST", "{name}/parked/drop", kAct, {}, post_drop}};
}

}  // namespace recon
