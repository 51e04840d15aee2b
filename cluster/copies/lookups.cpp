#include "cluster/copies/lookups.h"

#include <fmt/format.h>

#include <algorithm>
#include <deque>

#include "base/text.h"
#include "formats/extract/copied.h"
#include "formats/extract/limits.h"
#include "formats/extract/message_headers.h"
#include "formats/extract/path_trie.h"
#include "formats/extract/percent_escapes.h"
#include "formats/extract/source_paths.h"
#include "formats/json/padding.h"
#include "formats/json/reader.h"
#include "formats/rules/file.h"
#include "runtime/together.h"

namespace recon {
namespace {

constexpr std::size_t kFetchedTogether = 8;
constexpr std::size_t kMessagesOfStep = 2000;
constexpr std::size_t kBytesOfStep = std::size_t{4} << 20;
constexpr std::size_t kLargestPointer = std::size_t{64} << 10;

std::string text_at(std::string_view json, const std::string& path) {
  PathTrie trie;
  const std::uint32_t node = trie.add(parse_path(path)).leaf;
  Captures found;
  found.reset(trie.size());
  std::string problem;
  const bool is_read = read_json_at(PathTrie::kRoot, json, trie, found, problem);
  return is_read ? std::string(found.slots[node].value.text) : "";
}

// An s3:// URL, alone or at the rule's path, or the pair that AWS's extended clients send.
std::optional<S3Path> pointer_in(std::string_view body, const LookupSettings& settings) {
  if (settings.buckets.empty() || body.size() > kLargestPointer) return std::nullopt;
  if (body.find("S3Pointer\"") != std::string_view::npos && trim(body).starts_with('[')) {
    S3Path pointer{text_at(body, "[1].s3BucketName"), text_at(body, "[1].s3Key")};
    if (!pointer.bucket.empty()) return pointer;
  }
  auto alone = S3Path::of(trim(body));
  return alone || settings.pointer.empty() ? alone : S3Path::of(text_at(body, settings.pointer));
}

// Empty if it may be followed.
std::string fault_of(const S3Path& pointer, const LookupSettings& settings) {
  const auto is_it = [&pointer](const std::string& listed) {
    return expand_environment(listed) == pointer.bucket;
  };
  if (std::ranges::none_of(settings.buckets, is_it))
    return fmt::format("it points into the bucket {}, which `pointers` does not list",
                       echoed(pointer.bucket));
  // A server or a proxy could follow these out of the bucket.
  const std::string path = "/" + pointer.key + "/";
  const bool is_odd = pointer.key.empty() || path.find("/../") != std::string::npos ||
                      path.find("/./") != std::string::npos;
  return is_odd ? "it points to no object's key" : "";
}

}  // namespace

void Lookups::add(const RulePtr& rule, const InputPlan::Route& route) {
  const auto& settings = rule->sources[route.source].lookups;
  if (!settings) return;
  routes_.push_back(
      {rule, route,
       headers_read_by(rule->sources[route.source]).contains(std::string(kKeyHeader))});
  registries_.try_emplace(settings->registry, broker_, endpoints_, names_of(*rule),
                          settings->registry, keeps_);
}

Task<MessageBatch> Lookups::complete(const MessageBatch& messages, std::size_t& next) {
  std::deque<Draft> drafts;
  std::vector<Task<>> fetches;
  for (std::size_t at = next;
       at < messages.size() && drafts.size() < kMessagesOfStep && fetches.size() < kFetchedTogether;
       ++at) {
    Draft& draft = drafts.emplace_back(Draft{messages[at]});
    const auto route = std::ranges::find_if(
        routes_, [&](const Route& each) { return each.plan.matches(draft.message.subject); });
    if (route == routes_.end() || copied_kind(draft.message.headers) > CopiedKind::kDeletion)
      continue;
    draft.route = &*route;
    if (auto pointer = pointer_in(draft.message.body, *route->source().lookups))
      fetches.push_back(follow(draft, std::move(*pointer)));
  }
  if (!fetches.empty()) co_await run_together(broker_.loop(), std::move(fetches));

  MessageBatch whole;
  whole.pending = messages.pending;
  for (Draft& draft : drafts) {
    if (!draft.away.empty() && whole.empty()) throw LookupAway(draft.away);
    if (!draft.away.empty() || (whole.bytes() > kBytesOfStep && !draft.body)) break;
    if (draft.route != nullptr && !draft.headers) co_await describe(draft);
    if (draft.body) draft.message.body = *draft.body;
    if (draft.headers) draft.message.headers = *draft.headers;
    whole.add(draft.message);
    draft.body.reset();
  }
  next += whole.size();
  co_return whole;
}

Task<> Lookups::follow(Draft& draft, S3Path pointer) {
  const Source& source = draft.route->source();
  std::string fault = fault_of(pointer, *source.lookups);
  if (fault.empty()) {
    const std::string name = fmt::format("s3://{}/{}", pointer.bucket, echoed(pointer.key));
    WebhookRequest request = s3_request(source.lookups->s3, pointer);
    request.most_bytes = kMaxExpandedBytes;
    WebhookResponse answer = co_await endpoints_.send(broker_.loop(), request);
    if (answer.is_cut) {
      fault = fmt::format("{} is larger than {} MiB", name, kMaxExpandedBytes >> 20);
    } else if (answer.status == 200) {
      draft.body = std::move(answer.body);
    } else if (is_fault_of_object(answer)) {
      fault = fmt::format("there is no object {} to read ({}); redrive this once there is", name,
                          s3_failure(answer));
    } else {
      draft.away =
          without_secrets(fmt::format("events wait for {}: {}", name, s3_failure(answer)), source);
    }
  }
  if (!fault.empty()) draft.headers = refusal_headers(fault).append(draft.message.headers);
}

Task<> Lookups::describe(Draft& draft) {
  const Source& source = draft.route->source();
  if (source.lookups->registry.empty()) co_return;
  SchemaRegistry& registry = registries_.at(source.lookups->registry);
  const std::string_view body = draft.body ? *draft.body : draft.message.body;
  const std::string_view headers = draft.message.headers;
  const std::string_view escaped_key = header_value(headers, kKeyHeader).value_or("");
  const std::string key =
      draft.route->reads_key && escaped_key.starts_with("%00") ? percent_decoded(escaped_key) : "";
  const std::array ids = {SchemaRegistry::id_in(body), SchemaRegistry::id_in(key)};
  for (const auto& id : ids) {
    if (id && !registry.knows(*id)) co_await registry.learn(*id);
  }
  try {
    if (ids[1]) {
      std::string json = registry.to_json(key, false);
      if (json.starts_with('"')) json = text_at(pad(json = "[" + json + "]"), "[0]");
      // The first header of a name counts, and the kind comes before all.
      const CopiedKind kind = copied_kind(headers);
      std::string own = kind == CopiedKind::kRecord ? "" : kind_header(kind);
      append_escaped_header(own, kKeyHeader, json);
      draft.headers = own.append(headers);
    }
    if (ids[0]) draft.body = registry.to_json(body, source.delta);
  } catch (const Error& error) {
    draft.headers = refusal_headers(error.what()).append(headers);
  }
}

}  // namespace recon
