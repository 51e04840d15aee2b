#include <fmt/format.h>

#include <nlohmann/json.hpp>

#include "app/api/access.h"
#include "app/ops/json_value.h"

namespace recon {
namespace {

using Ordered = nlohmann::ordered_json;

Ordered roles_json(const Caller& caller) {
  Ordered all = Ordered::object();
  for (const auto& [name, roles] : caller.roles) {
    for (std::size_t bit = 0; bit < kRoleNames.size(); ++bit) {
      if ((roles >> bit & 1) != 0) all[name].push_back(kRoleNames[bit]);
    }
  }
  return all;
}

ApiReply get_session(const AccessPolicy& access, const std::string& node, const ApiCall& call) {
  Caller caller;
  std::string refusal;
  try {
    caller = access.identify(call.http, AccessPolicy::Check::kWaiting);
  } catch (const BadRequest& error) {
    refusal = error.what();
  }
  return {dumped({{"needs_token", access.needs_token()},
                  {"may_read", (caller.roles_in("") & role::kRead) != 0},
                  {"may_act", (caller.roles_in("") & role::kAct) != 0},
                  {"problem", access.is_locked() ? Ordered(AccessPolicy::kLockedText) : Ordered()},
                  {"node", node},
                  {"version", RECON_VERSION},
                  {"sign_in", access.provider() != nullptr},
                  {"name", caller.person ? Ordered(caller.person->name) : Ordered()},
                  {"roles", roles_json(caller)},
                  {"refusal", text_or_null(refusal)}})};
}

std::shared_ptr<OpenIdProvider> require_provider(const AccessPolicy& access) {
  if (auto provider = access.provider()) return provider;
  throw BadRequest(
      "this node has no provider to sign in with; use a token, or add openid to its access file",
      404);
}

ApiReply post_start(const AccessPolicy& access, const ApiCall& call) {
  std::string redirect_uri;
  call.read_body(body_members({{"--redirect-uri", &redirect_uri, ""}}));
  const auto provider = require_provider(access);
  return {dumped(redirect_uri.empty() ? provider->begin_on_device()
                                      : provider->begin_in_browser(redirect_uri))};
}

ApiReply post_token(const AccessPolicy& access, const ApiCall& call) {
  OpenIdProvider::Form grant;
  call.read_body(body_members({{"--code", &grant["code"], ""},
                               {"--verifier", &grant["code_verifier"], ""},
                               {"--redirect-uri", &grant["redirect_uri"], ""},
                               {"--device-code", &grant["device_code"], ""},
                               {"--refresh-token", &grant["refresh_token"], ""}}));
  std::erase_if(grant, [](const auto& each) { return each.second.empty(); });
  if (grant.count("code") + grant.count("device_code") + grant.count("refresh_token") != 1)
    throw BadRequest(R"(give one of "code", "device_code" and "refresh_token")");
  const char* const type = grant.contains("code") ? "authorization_code"
                           : grant.contains("device_code")
                               ? "urn:ietf:params:oauth:grant-type:device_code"
                               : "refresh_token";
  grant["grant_type"] = type;
  return {dumped(require_provider(access)->finish(std::move(grant)))};
}

}  // namespace

std::vector<ApiRoute> login_routes(const AccessPolicy& access, const std::string& node) {
  constexpr std::size_t kMaxGrantBytes = std::size_t{32} << 10;
  return {{"GET", "session", 0, {}, std::bind_front(get_session, std::cref(access), node)},
          {"POST",
           "login/start",
           0,
           {},
           std::bind_front(post_start, std::cref(access)),
           false,
           kMaxGrantBytes},
          {"POST",
           "login/token",
           0,
           {},
           std::bind_front(post_token, std::cref(access)),
           false,
           kMaxGrantBytes}};
}

}  // namespace recon
