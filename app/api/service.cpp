#include "app/api/service.h"

#include <absl/strings/ascii.h>
#include <absl/strings/escaping.h>
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <nlohmann/json.hpp>

#include "app/api/cross_site.h"
#include "app/api/web_files.h"
#include "app/ops/json_value.h"
#include "base/nearest_name.h"
#include "base/text.h"

namespace recon {
namespace {

using Check = AccessPolicy::Check;

constexpr std::string_view kNamed = "{name}/";
constexpr std::string_view kSources = "{name}/sources/";
// The HTML report has its style inside, and nothing that is answered here may run a script.
constexpr const char* kContentPolicy =
    "default-src 'none'; style-src 'unsafe-inline'; img-src data:; frame-ancestors 'none'";

auto query_for(const ApiRoute& route, const HttpRequest& request) {
  auto query = parse_query(request.query);
  const std::vector<std::string_view> known(route.parameters.begin(), route.parameters.end());
  for (const auto& [name, value] : query) {
    if (std::ranges::find(known, name) == known.end()) {
      throw BadRequest(fmt::format(
          R"(unknown parameter "{}"; {})", echoed(name),
          known.empty() ? "this route takes none"
                        : fmt::format(R"(did you mean "{}"? This route takes {})",
                                      nearest_name(echoed(name), known), fmt::join(known, ", "))));
    }
    if (query.count(name) > 1) {
      throw BadRequest(
          fmt::format(R"(the parameter "{}" is given more than once; keep one)", name));
    }
  }
  return query;
}

std::shared_ptr<const nlohmann::json> object_in(const std::string& body) {
  if (body.empty()) throw BadRequest("the body is missing; send a JSON object");
  nlohmann::json json = parse_exactly(body, "the body");
  if (!json.is_object()) throw BadRequest("the body must be a JSON object");
  return std::make_shared<const nlohmann::json>(std::move(json));
}

LogFields deed_fields(const HttpRequest& request, const nlohmann::json& body,
                      const Caller& caller) {
  const auto by = body.find("by");
  const bool is_signed = by != body.end() && by->is_string();
  LogFields fields = {
      {"route", request.path},
      {"by", is_signed ? std::string(echoed(by->get_ref<const std::string&>())) : ""},
      {"peer", request.peer}};
  if (caller.person) fields.emplace_back("proved", caller.person->name);
  if (body.value("dry_run", nlohmann::json()) == true) fields.emplace_back("dry_run", "true");
  return fields;
}

std::string attachment(std::string file_name) {
  std::ranges::replace_if(
      file_name, [](char c) { return !absl::ascii_isalnum(c) && c != '.' && c != '-'; }, '_');
  return fmt::format(R"(attachment; filename="{}")", file_name);
}

// All that a call holds until its last part is sent.
struct Download {
  std::shared_ptr<ClusterClient> client;
  std::shared_ptr<void> place;
  std::function<std::string()> more;  // last, as it may use the others until it is destroyed
};

HttpResponse response_of(ApiReply reply) {
  if (reply.content_type == "application/json" && !reply.body.ends_with('\n')) reply.body += '\n';
  HttpResponse response{.content_type = std::move(reply.content_type),
                        .body = std::move(reply.body),
                        .headers = {{"Content-Security-Policy", kContentPolicy}},
                        .more = std::move(reply.more),
                        .socket = std::move(reply.socket)};
  if (!reply.file_name.empty()) {
    response.headers.emplace_back("Content-Disposition", attachment(reply.file_name));
  }
  return response;
}

HttpResponse response_for_command(OutputCapture& printed, int exit_status) {
  constexpr std::size_t kMaxRemarksBytes = 2048;  // proxies limit headers
  return {.content_type = "application/octet-stream",
          .body = std::move(printed.output),
          .headers = {{std::string(kExitHeader), std::to_string(exit_status)},
                      {std::string(kRemarksHeader), absl::Base64Escape(std::string(utf8_prefix(
                                                        printed.remarks, kMaxRemarksBytes)))}}};
}

std::string source_in(const HttpRequest& request) {
  return request.path.substr(request.path.rfind('/') + 1);
}

bool still_passes(const AccessPolicy& access, const HttpRequest& request,
                  const std::string& name) try {
  return !access.require(request, role::kRead, name, Check::kAgain).roles.empty();
} catch (const BadRequest&) {
  return false;
}

}  // namespace

ApiService::ApiService(NatsClient nats, const AccessPolicy& access, Probe& probe,
                       const std::string& node, const LiveHubAddress& hub,
                       const WatchAddress& watch)
    : nats_(std::move(nats)), access_(access), probe_(probe) {
  const auto description = [](ApiCall&) {
    return ApiReply{std::string(web_file("openapi.json").value())};
  };
  const auto post = [this](ApiCall& call) {
    return ApiReply{ingest_.store(call.client, {call.http, std::move(call.http.body), call.rule,
                                                source_in(call.http), call.parameter("subject")})};
  };
  routes_ = concatenated(
      {operation_routes(), audit_routes(), watch_routes(watch), login_routes(access, node)});
  routes_.push_back(live_route(hub));
  routes_.push_back({"GET", "openapi.json", 0, {}, description});
  routes_.push_back({.method = "POST",
                     .path = "{name}/sources/{source}",
                     .roles = role::kIngest,
                     .parameters = {"subject"},
                     .handle = post,
                     .max_body = Ingest::kMaxBodyBytes});
}

HttpPlan ApiService::plan(const HttpRequest& request) {
  std::string path = request.path.substr(kPrefix.size());
  std::string name;
  if (const std::size_t slash = path.find('/');
      slash != std::string::npos && std::ranges::count(routes_, path, &ApiRoute::path) == 0) {
    name = path.substr(0, slash);
    path.replace(0, slash + 1, kNamed);
  }
  if (path.starts_with(kSources) && path.rfind('/') + 1 == kSources.size()) {
    path = std::string(kSources) + "{source}";
  }
  const ApiRoute* found = nullptr;
  std::vector<std::string> methods;
  for (const ApiRoute& each : routes_) {
    if (each.path != path) continue;
    methods.push_back(each.method == "GET" ? "GET, HEAD" : each.method);
    if (each.method == request.method) found = &each;
  }
  if (methods.empty() || (name.empty() && path.starts_with(kNamed))) {
    throw BadRequest(fmt::format("there is no route {}; {}openapi.json lists them",
                                 echoed(request.path), kPrefix),
                     404);
  }
  if (found == nullptr) return {method_not_allowed(fmt::to_string(fmt::join(methods, ", ")))};

  const bool is_ingest = found->roles == role::kIngest;
  if (!is_ingest) require_own_site(request, false);
  try {
    admit(*found, name, request);
  } catch (const BadRequest& error) {
    if (!is_ingest || error.status() != 401) throw;
    // Some senders keep the login of their URL back until they are asked for it.
    HttpResponse response = json_error(error);
    response.headers.emplace(response.headers.begin(), "WWW-Authenticate",
                             R"(Basic realm="recon")");
    return {response};
  }
  if (is_ingest) require_producer(request, access_.needs_token());
  Query query = query_for(*found, request);
  if (found->is_socket && !request.wants_socket) {
    HttpResponse response = json_error(426, "this route is a WebSocket; connect to it with ws://");
    response.headers.emplace_back("Upgrade", "websocket");
    return {response};
  }
  HttpPlan plan{.handle = [this, found, name, query = std::move(query)](
                              HttpRequest& whole) { return answer(*found, name, query, whole); },
                .max_body = found->max_body};
  if (is_ingest) {
    Ingest::check_head(request);
    // The place is held for as long as the plan.
    plan.admit = [this, place = std::shared_ptr<void>()](std::size_t body_bytes) mutable {
      place = ingest_.admit(body_bytes);
    };
  }
  return plan;
}

// Refuses whom it can before their body is read.
void ApiService::admit(const ApiRoute& route, const std::string& name,
                       const HttpRequest& request) const try {
  if (route.roles == role::kIngest) {
    if (const auto signer = access_.signer_of(request, name, source_in(request)))
      return signer->require_signature(request);
  }
  if (route.roles != 0)
    static_cast<void>(access_.require(request, route.roles, name, Check::kAtOnce));
} catch (const MustWait&) {
  return;  // caller_of decides
}

Caller ApiService::caller_of(const ApiRoute& route, const std::string& name,
                             HttpRequest& request) const {
  if (route.roles == 0) return {};
  const auto signer = route.roles == role::kIngest
                          ? access_.signer_of(request, name, source_in(request))
                          : std::nullopt;
  if (!signer) return access_.require(request, route.roles, name, Check::kWaiting);
  // The signature covers neither of these.
  if (!request.query.empty()) throw BadRequest("a signed post takes no parameters");
  request.headers.erase("idempotency-key");
  if (std::string id = signer->check(request, wall_time()); !id.empty())
    request.headers.emplace("idempotency-key", std::move(id));
  return {};
}

HttpResponse ApiService::answer(const ApiRoute& route, const std::string& name, const Query& query,
                                HttpRequest& request) try {
  const Caller caller = caller_of(route, name, request);
  const std::shared_ptr<ClusterClient> client = borrow_client();
  client->warrant.reset();
  client->typed_name.clear();
  if (caller.person)
    client->warrant = {*caller.person, (caller.roles_in(name) & role::kApprove) != 0, notary_};
  const RulePtr rule = route.path.starts_with(kNamed) ? find_rule(*client, name) : nullptr;
  // To some acting routes {} means everything, which nobody should ask for by omission.
  const bool acts = (route.roles & (role::kAct | role::kApprove | role::kAdminister)) != 0;
  const bool is_ingest = route.roles == role::kIngest;
  if (request.body.empty() && !acts && !is_ingest) request.body = "{}";
  const auto body = is_ingest ? nullptr : object_in(request.body);
  if (acts && body)
    probe_.log(Severity::kInfo, "asked to act", deed_fields(request, *body, caller));
  const std::shared_ptr<void> turn = route.is_heavy ? heavy_calls_.take() : nullptr;
  ApiCall call{*client, rule, query, body, request, caller};
  OutputCapture capture(call.prints("colour"));
  ApiReply reply = route.handle(call);
  if (reply.exit_status) return response_for_command(capture, *reply.exit_status);
  if (reply.socket)
    reply.socket->is_still_allowed =
        std::bind_front(still_passes, std::cref(access_), request, name);
  if (reply.more) {
    const std::shared_ptr<void> place = downloads_.take();
    const auto held = std::make_shared<Download>(Download{client, place, reply.more});
    reply.more = [this, held, &route, peer = request.peer] {
      try {
        return held->more();
      } catch (const std::exception& error) {
        probe_.log(Severity::kWarning, "a download was broken off",
                   {{"route", route.path}, {"peer", peer}, {"error", error.what()}});
        throw;
      }
    };
  }
  return response_of(std::move(reply));
} catch (const BadRequest& error) {
  return json_error(error);
} catch (const Error& error) {
  return json_error(503, error.what());
} catch (const std::exception& error) {
  probe_.log(Severity::kError, "a call failed", {{"route", request.path}, {"error", error.what()}});
  throw;
}

std::shared_ptr<ClusterClient> ApiService::borrow_client() {
  std::unique_ptr<ClusterClient> client;
  idle_clients_.with([&client](auto& idle) {
    if (idle.empty()) return;
    client = std::move(idle.back());
    idle.pop_back();
  });
  if (!client) client = std::make_unique<ClusterClient>(nats_);
  return {client.release(), [this](ClusterClient* used) {
            idle_clients_.with([used](auto& idle) { idle.emplace_back(used); });
          }};
}

// One request to NATS, so that no call sees an old rule. Only a new version is compiled.
RulePtr ApiService::find_rule(ClusterClient& client, const std::string& name) {
  std::optional<StoredMessage> stored;
  const Names names{name};
  const auto look = [&] {
    return client.broker().last_message(names.state_stream(), names.rule());
  };
  if (could_be_name(name)) unless_stream_is_absent([&] { stored = client.persist(look); });
  if (!stored) client.fail_unknown(name);
  const RuleVersion version = rules_.with([&](auto& known) {
    RuleVersion& kept = known[name];
    if (kept.sequence != stored->sequence || kept.time != stored->time) {
      kept = parse_rule_version(*stored);
    }
    return kept;
  });
  if (version.removed) throw BadRequest(fmt::format("{} is being removed", name), 404);
  return version.rule;
}

}  // namespace recon
