#pragma once

#include <memory>
#include <nlohmann/json.hpp>
#include <optional>
#include <string>
#include <vector>

#include "app/ops/request.h"
#include "app/serve/webhook_client.h"

namespace recon {

// What `recon login` keeps, in a file that only its user can read.
struct SavedLogin {
  std::string url;
  std::string ca_file = {};
  std::string token = {};
  std::string refresh_token = {};
  std::string expires = {};  // empty if it does not

  // Empty if there is none.
  static std::optional<SavedLogin> load();
  void save() const;
  // False if there was none.
  static bool forget();
  // From the answer of login/token.
  void take_tokens(const nlohmann::json& answer);
};

// Without its last slash. Throws Error if it is no node's address.
std::string node_url(std::string typed);

// A node that a command calls, in place of going to NATS. The node checks who is asking, and prints
// what the command would. All of it throws Error with the node's own words.
class Remote {
 public:
  explicit Remote(SavedLogin login) : login_(std::move(login)) {}

  // `route` follows /api/v1/. A null body makes it a GET.
  nlohmann::json call(const std::string& route, const nlohmann::json& body = nullptr);
  // `manner` is as for ApiCall::prints. Returns the exit status.
  int print(const std::string& route, const nlohmann::json& body, std::string manner);

  // A route of this reconciliation, with the options that are set for its query.
  static std::string route(const std::string& name, std::string_view rest,
                           const std::vector<Option>& options = {});
  // The options that are set.
  static nlohmann::json members(const std::vector<Option>& options);

 private:
  WebhookResponse send(const std::string& route, const nlohmann::json& body,
                       const std::string& manner);
  void renew_if_due();

  SavedLogin login_;
  std::unique_ptr<WebhookClient> client_ = std::make_unique<WebhookClient>();
};

}  // namespace recon
