#pragma once

#include <map>
#include <memory>
#include <mutex>
#include <nlohmann/json_fwd.hpp>
#include <string>
#include <string_view>
#include <vector>

#include "app/serve/webhook_client.h"
#include "base/error.h"
#include "base/guarded.h"
#include "engine/casework.h"

namespace recon {

struct OpenIdSettings {
  std::string issuer;
  std::string client_id;
  std::string client_secret;
  std::string audience;  // of access tokens; an ID token's is the client
  std::string name_claim = "email";
  std::string groups_claim = "groups";
  std::string scopes = "openid email profile offline_access";
  std::string ca_file;

  bool operator==(const OpenIdSettings&) const = default;
};

// HTTPS, or this machine.
bool is_safe_to_ask(const std::string& url);
bool looks_like_jwt(std::string_view token);

// The answer needs the provider, and so has to wait.
class MustWait : public std::exception {};

// Checks a provider's tokens, and signs people in with it. It keeps no session, so any node serves
// any call. Thread-safe. It throws BadRequest for what is the caller's fault, and else Error.
class OpenIdProvider {
 public:
  struct Identity {
    Author person;
    std::vector<std::string> groups;
    Nanos expires = 0;
  };
  using Form = std::map<std::string, std::string>;

  explicit OpenIdProvider(OpenIdSettings settings) : settings_(std::move(settings)) {}

  [[nodiscard]] const OpenIdSettings& settings() const { return settings_; }
  // Throws MustWait unless it may.
  Identity check(const std::string& token, bool may_wait);

  // For a token that has passed that before: what it says, unless it has expired.
  [[nodiscard]] Identity check_again(const std::string& token) const;

  // {url, state, verifier}, for the flow with a code and PKCE.
  nlohmann::ordered_json begin_in_browser(const std::string& redirect_uri);
  // {url, user_code, device_code, interval, expires_in}
  nlohmann::ordered_json begin_on_device();
  // {token, refresh_token, expires, name}, or {pending} until a device's user has signed in.
  nlohmann::ordered_json finish(Form grant);

 private:
  struct Facts;

  std::shared_ptr<const Facts> facts(std::string_view key_id, bool may_wait);
  nlohmann::json ask(const std::string& url, std::optional<Form> form);
  [[nodiscard]] Identity identity_in(const nlohmann::json& claims) const;

  const OpenIdSettings settings_;
  WebhookClient client_;
  Guarded<std::shared_ptr<const Facts>> facts_;
  std::mutex fetching_;
  Nanos tried_at_ = 0;  // this and the next are under that lock
  std::string failure_;
};

}  // namespace recon
