#include "app/access/openid.h"

#include <absl/strings/escaping.h>
#include <cjose/cjose.h>
#include <fmt/format.h>
#include <re2/re2.h>

#include <algorithm>
#include <nlohmann/json.hpp>

#include "actors/courier/webhook_request.h"
#include "app/access/access_file.h"
#include "app/access/secrets.h"
#include "app/http/message.h"
#include "app/ops/acting.h"
#include "app/ops/json_value.h"
#include "app/ops/request.h"
#include "base/text.h"
#include "formats/extract/percent_escapes.h"
#include "runtime/blocking_loop.h"

namespace recon {
namespace {

using nlohmann::json;

constexpr int kNotSignedIn = 401;
constexpr Nanos kKeysLife = 10 * kMinute;
// Anybody can name an unknown key, and must not make us ask for each.
constexpr Nanos kFetchPause = 2 * kSecond;
constexpr Nanos kProviderPatience = 5 * kSecond;
constexpr std::int64_t kLeewaySeconds = 60;

[[noreturn]] void refuse_token(std::string_view why) {
  throw BadRequest(fmt::format("the token {}; sign in again", why), kNotSignedIn);
}

std::string text_at(const json& object, const std::string& name) {
  const auto found = object.find(name);
  return found != object.end() && found->is_string() ? found->get<std::string>() : "";
}

std::vector<std::string> texts_at(const json& object, const std::string& name) {
  std::vector<std::string> texts;
  const auto found = object.find(name);
  if (found == object.end()) return texts;
  for (const json& each : *found) {
    if (each.is_string()) texts.push_back(each.get<std::string>());
  }
  return texts;
}

// 0 is the header, and 1 the claims.
json part_of_jwt(std::string_view token, int index) {
  if (index == 1) token.remove_prefix(token.find('.') + 1);
  std::string text;
  if (!absl::WebSafeBase64Unescape(std::string(token.substr(0, token.find('.'))), &text))
    refuse_token("is malformed");
  try {
    if (json part = parse_exactly(text, "a token"); part.is_object()) return part;
  } catch (const BadRequest&) {
    refuse_token("is malformed");
  }
  refuse_token("is malformed");
}

std::optional<std::int64_t> second_at(const json& claims, const char* name) {
  const auto found = claims.find(name);
  if (found == claims.end()) return std::nullopt;
  const auto time = parse_time(found->is_string() ? found->get<std::string>() : found->dump());
  if (!time) refuse_token(fmt::format("has no time for its {}", name));
  return *time / kSecond;
}

// A shared secret, or none, would let anyone sign who has the provider's public key.
bool is_signed_by(const json& key, const std::string& algorithm, const std::string& token) {
  static const RE2 kPublicAlgorithms("(RS|PS|ES)(256|384|512)");
  const std::string type = algorithm.starts_with("ES") ? "EC" : "RSA";
  if (!RE2::FullMatch(algorithm, kPublicAlgorithms) || text_at(key, "kty") != type ||
      text_at(key, "use") == "enc") {
    return false;
  }
  const std::string text = key.dump();
  const std::unique_ptr<cjose_jwk_t, decltype(&cjose_jwk_release)> parsed(
      cjose_jwk_import(text.data(), text.size(), nullptr), cjose_jwk_release);
  const std::unique_ptr<cjose_jws_t, decltype(&cjose_jws_release)> signature(
      cjose_jws_import(token.data(), token.size(), nullptr), cjose_jws_release);
  return parsed && signature && cjose_jws_verify(signature.get(), parsed.get(), nullptr);
}

void require_granted(const json& answer) {
  if (!answer.contains("error")) return;
  const std::string detail = text_at(answer, "error_description");
  throw BadRequest(
      fmt::format("the provider refuses the sign-in: {}{}", echoed(text_at(answer, "error")),
                  detail.empty() ? "" : fmt::format(" ({})", utf8_prefix(detail, 200))),
      kNotSignedIn);
}

}  // namespace

struct OpenIdProvider::Facts {
  json configuration;
  json keys;
  Nanos time = 0;

  [[nodiscard]] bool has_key(std::string_view id) const {
    return id.empty() ||
           std::ranges::any_of(keys, [id](const json& key) { return text_at(key, "kid") == id; });
  }
  [[nodiscard]] std::string endpoint(const char* name) const {
    std::string url = text_at(configuration, name);
    if (!is_safe_to_ask(url))
      throw Error(fmt::format("the provider offers no {} with https", name));
    return url;
  }
};

bool is_safe_to_ask(const std::string& url) {
  const std::string host = host_of_url(url);
  const bool is_here = host == "localhost" || host == "127.0.0.1" || host == "[::1]";
  return !host.empty() && (url.starts_with("https://") || (is_here && url.starts_with("http://")));
}

bool looks_like_jwt(std::string_view token) {
  return token.starts_with("ey") && std::ranges::count(token, '.') == 2;
}

json OpenIdProvider::ask(const std::string& url, std::optional<Form> form) {
  WebhookRequest request{
      url, {"Accept: application/json"}, {}, kProviderPatience, settings_.ca_file};
  if (form) {
    form->emplace("client_id", settings_.client_id);
    request.body = as_form(*form);
    request.headers.emplace_back("Content-Type: application/x-www-form-urlencoded");
  }
  if (form && !settings_.client_secret.empty()) {
    const std::string login =
        percent_encoded(settings_.client_id) + ":" + percent_encoded(settings_.client_secret);
    request.headers.push_back("Authorization: Basic " + absl::Base64Escape(login));
  }
  BlockingLoop host;
  const WebhookResponse response = host.run(client_.send(host.loop(), std::move(request)));
  if (response.status == 0)
    throw Error("the sign-in provider cannot be reached: " + response.error);
  json answer = json::parse(response.body, nullptr, false);
  if (answer.is_object() && (response.status == 200 || (form && answer.contains("error"))))
    return answer;
  throw Error(
      fmt::format("the sign-in provider answers {} with status {}, and not as OpenID Connect says",
                  url, response.status));
}

// While the provider is away, the keys that are known stay good.
std::shared_ptr<const OpenIdProvider::Facts> OpenIdProvider::facts(std::string_view key_id,
                                                                   bool may_wait) {
  const auto serves = [key_id](const auto& known) {
    return known && known->has_key(key_id) && BlockingLoop::now() - known->time < kKeysLife;
  };
  if (auto known = facts_.get(); serves(known)) return known;
  if (!may_wait) throw MustWait();
  const std::lock_guard turn(fetching_);
  auto known = facts_.get();
  if (!serves(known) && (tried_at_ == 0 || BlockingLoop::now() - tried_at_ > kFetchPause)) {
    try {
      std::string_view issuer = settings_.issuer;
      if (issuer.ends_with('/')) issuer.remove_suffix(1);
      Facts fresh{ask(fmt::format("{}/.well-known/openid-configuration", issuer), std::nullopt)};
      if (const std::string own = text_at(fresh.configuration, "issuer"); own != settings_.issuer)
        throw Error(fmt::format("the provider calls itself \"{}\"; give that as the issuer",
                                utf8_prefix(own, 200)));
      fresh.keys = ask(fresh.endpoint("jwks_uri"), std::nullopt).value("keys", json::array());
      fresh.time = BlockingLoop::now();
      known = std::make_shared<const Facts>(std::move(fresh));
    } catch (const Error& error) {
      failure_ = error.what();
      if (known)
        known = std::make_shared<const Facts>(
            Facts{known->configuration, known->keys, BlockingLoop::now() - kKeysLife + kMinute});
    }
    facts_.set(known);
    tried_at_ = BlockingLoop::now();
  }
  if (!known) throw Error(failure_);
  return known;
}

OpenIdProvider::Identity OpenIdProvider::identity_in(const json& claims) const {
  const std::int64_t now = wall_time() / kSecond;
  if (text_at(claims, "iss") != settings_.issuer) refuse_token("is from another provider");
  if (std::ranges::none_of(texts_at(claims, "aud"), [this](const std::string& each) {
        return each == settings_.client_id || (!each.empty() && each == settings_.audience);
      })) {
    refuse_token("is for another audience");
  }
  const std::int64_t expires = second_at(claims, "exp").value_or(0);
  if (expires <= now) refuse_token("has expired");
  if (second_at(claims, "nbf").value_or(0) > now + kLeewaySeconds) refuse_token("is not valid yet");
  const json verified = claims.value("email_verified", json(true));
  if (settings_.name_claim == "email" && verified != true && verified != "true")
    refuse_token("has an address that its provider has not verified");
  const std::string subject = text_at(claims, "sub");
  if (subject.empty() || subject.size() > kMaxResolverBytes) refuse_token("has no usable sub");
  try {
    return {{person_name(text_at(claims, settings_.name_claim)), true, subject},
            texts_at(claims, settings_.groups_claim),
            expires * kSecond};
  } catch (const Error&) {
    throw BadRequest(
        fmt::format("the token has no usable claim {}; have the provider add it, or set "
                    "name_claim in the access file",
                    settings_.name_claim),
        kNotSignedIn);
  }
}

// The claims come first, since they need no provider. They count only with the signature.
OpenIdProvider::Identity OpenIdProvider::check(const std::string& token, bool may_wait) {
  const json header = part_of_jwt(token, 0);
  Identity identity = identity_in(part_of_jwt(token, 1));
  const std::string key_id = text_at(header, "kid");
  const auto known = facts(key_id, may_wait);
  for (const json& key : known->keys) {
    if ((key_id.empty() || text_at(key, "kid") == key_id) &&
        is_signed_by(key, text_at(header, "alg"), token))
      return identity;
  }
  refuse_token("is not signed by the provider");
}

OpenIdProvider::Identity OpenIdProvider::check_again(const std::string& token) const {
  return identity_in(part_of_jwt(token, 1));
}

nlohmann::ordered_json OpenIdProvider::begin_in_browser(const std::string& redirect_uri) {
  const std::string endpoint = facts("", true)->endpoint("authorization_endpoint");
  const std::string state = random_secret();
  const std::string verifier = random_secret();
  const Digest challenge = sha256(verifier);
  const std::string query =
      as_form({{"response_type", "code"},
               {"client_id", settings_.client_id},
               {"redirect_uri", redirect_uri},
               {"scope", settings_.scopes},
               {"state", state},
               {"code_challenge_method", "S256"},
               {"code_challenge",
                absl::WebSafeBase64Escape(std::string(challenge.begin(), challenge.end()))}});
  const char* const joint = endpoint.find('?') == std::string::npos ? "?" : "&";
  return {{"url", endpoint + joint + query}, {"state", state}, {"verifier", verifier}};
}

nlohmann::ordered_json OpenIdProvider::begin_on_device() {
  const json answer = ask(facts("", true)->endpoint("device_authorization_endpoint"),
                          Form{{"scope", settings_.scopes}});
  require_granted(answer);
  const auto seconds = [&answer](const char* name, int otherwise) {
    const json given = answer.value(name, json());
    return given.is_number_unsigned() ? given.get<int>() : otherwise;
  };
  const std::string whole = text_at(answer, "verification_uri_complete");
  return {{"url", whole.empty() ? text_at(answer, "verification_uri") : whole},
          {"user_code", text_at(answer, "user_code")},
          {"device_code", text_at(answer, "device_code")},
          {"interval", seconds("interval", 5)},
          {"expires_in", seconds("expires_in", 600)}};
}

nlohmann::ordered_json OpenIdProvider::finish(Form grant) {
  const json answer = ask(facts("", true)->endpoint("token_endpoint"), std::move(grant));
  if (const std::string error = text_at(answer, "error");
      error == "authorization_pending" || error == "slow_down")
    return {{"pending", true}};
  require_granted(answer);
  const std::string token = text_at(answer, "id_token");
  if (!looks_like_jwt(token))
    throw BadRequest("the provider gave no ID token; sign in again", kNotSignedIn);
  const Identity identity = check(token, true);
  return {{"pending", false},
          {"token", token},
          {"refresh_token", text_or_null(text_at(answer, "refresh_token"))},
          {"expires", format_time(identity.expires)},
          {"name", identity.person.name}};
}

}  // namespace recon
