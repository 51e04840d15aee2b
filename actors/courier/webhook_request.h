#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "cluster/streams/delivery_target.h"
#include "formats/rules/template.h"
#include "runtime/endpoints.h"

namespace recon {

// The host of an http or https URL, in lower case. Empty if it is no such URL.
std::string host_of_url(const std::string& url);

// As raw bytes.
std::string hmac_sha256(std::string_view key, std::string_view text);
// Several, with spaces between, let a receiver change over to a new one. Empty if any is malformed.
std::vector<std::string> standard_webhook_keys(const std::string& secrets);
// The value of `webhook-signature` in the Standard Webhooks convention, for these raw keys.
std::string webhook_signature(const std::vector<std::string>& keys, std::string_view id,
                              std::int64_t unix_seconds, std::string_view body);

// Turns a target's items into requests. Immutable.
class RequestWriter {
 public:
  // Reads the environment. Throws Error, with a variable's name and never its value, if one is not
  // set or makes the endpoint unusable.
  explicit RequestWriter(const DeliveryTarget& target);

  [[nodiscard]] WebhookRequest write(const DeliveryItem& item, std::int64_t unix_seconds) const;

 private:
  void read_address(const DeliveryTarget& target);
  void read_ca();
  void check_headers() const;
  void check_body() const;

  Endpoint endpoint_;
  MessageTemplate address_;
  MessageTemplate body_;
  std::vector<std::pair<std::string, MessageTemplate>> headers_;
  Escaping body_escaping_;
  std::vector<std::string> keys_;
  std::string ca_file_;
  bool is_http_ = false;
  bool has_body_ = true;
};

}  // namespace recon
