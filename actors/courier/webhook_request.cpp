#include "actors/courier/webhook_request.h"

#include <absl/strings/ascii.h>
#include <absl/strings/escaping.h>
#include <absl/strings/match.h>
#include <absl/strings/str_split.h>
#include <curl/curl.h>
#include <fmt/format.h>
#include <openssl/err.h>
#include <openssl/evp.h>
#include <openssl/hmac.h>
#include <openssl/x509_vfy.h>

#include <algorithm>
#include <array>

#include "formats/rules/file.h"

namespace recon {
namespace {

std::vector<std::string> signing_keys(const std::string& variable) {
  if (variable.empty()) return {};
  std::vector<std::string> keys = standard_webhook_keys(expand_environment(variable));
  if (keys.empty()) {
    throw Error(fmt::format(
        "{} must hold whsec_ and then the key in base64, as from `openssl rand -base64 32`",
        variable));
  }
  return keys;
}

[[noreturn]] void fail_filled(const MessageTemplate& text, std::string_view problem) {
  const std::string variables = text.variables();
  if (variables.empty()) throw Error(std::string(problem));
  throw Error(fmt::format("with {} filled in, {}", variables, problem));
}

}  // namespace

std::string host_of_url(const std::string& url) {
  const std::unique_ptr<CURLU, decltype(&curl_url_cleanup)> parsed(curl_url(), curl_url_cleanup);
  char* host = nullptr;
  if (!parsed || curl_url_set(parsed.get(), CURLUPART_URL, url.c_str(), 0) != CURLUE_OK ||
      curl_url_get(parsed.get(), CURLUPART_HOST, &host, 0) != CURLUE_OK) {
    return {};
  }
  const std::unique_ptr<char, decltype(&curl_free)> owned(host, curl_free);
  return absl::AsciiStrToLower(host);
}

std::string hmac_sha256(std::string_view key, std::string_view text) {
  const std::vector<unsigned char> bytes(text.begin(), text.end());
  std::array<unsigned char, EVP_MAX_MD_SIZE> digest{};
  unsigned size = 0;
  if (HMAC(EVP_sha256(), key.data(), static_cast<int>(key.size()), bytes.data(), bytes.size(),
           digest.data(), &size) == nullptr) {
    throw Error("OpenSSL cannot compute HMAC-SHA256");
  }
  return {digest.begin(), digest.begin() + size};
}

std::vector<std::string> standard_webhook_keys(const std::string& secrets) {
  constexpr std::string_view kPrefix = "whsec_";
  std::vector<std::string> keys =
      absl::StrSplit(secrets, absl::ByAnyChar(" \t\r\n"), absl::SkipEmpty());
  for (std::string& key : keys) {
    const std::string encoded = key.substr(key.starts_with(kPrefix) ? kPrefix.size() : 0);
    if (!absl::Base64Unescape(encoded, &key) || key.empty()) return {};
  }
  return keys;
}

std::string webhook_signature(const std::vector<std::string>& keys, std::string_view id,
                              std::int64_t unix_seconds, std::string_view body) {
  const std::string content = fmt::format("{}.{}.{}", id, unix_seconds, body);
  std::string signatures;
  for (const std::string& key : keys)
    signatures +=
        (signatures.empty() ? "v1," : " v1,") + absl::Base64Escape(hmac_sha256(key, content));
  return signatures;
}

RequestWriter::RequestWriter(const DeliveryTarget& target)
    : endpoint_(target.endpoint),
      address_(endpoint_.address),
      body_(endpoint_.body),
      body_escaping_(body_escaping(endpoint_)) {
  for (const auto& [name, value] : endpoint_.headers) {
    headers_.emplace_back(name, MessageTemplate(value));
  }
  try {
    read_address(target);
    keys_ = signing_keys(endpoint_.secret);
    if (!endpoint_.ca.empty()) read_ca();
    check_headers();
    check_body();
  } catch (const Error& error) {
    throw Error(fmt::format("{}: the {} of {}: {}", target.rule->name, target.kind(), target.name,
                            error.what()));
  }
}

void RequestWriter::read_address(const DeliveryTarget& target) {
  const std::string outline = address_.outline("x", "");
  is_http_ = is_http_url(outline);
  if (!is_http_ && !target.is_repair) {
    fail_filled(address_, "the URL does not begin with http:// or https://");
  }
  try {
    check_address(address_, *target.rule, "");
  } catch (const Error& error) {
    fail_filled(address_, error.what());
  }
  if (!is_http_) return;
  const std::string host = host_of_url(outline);
  if (host.empty()) fail_filled(address_, "the URL is malformed");
  has_body_ = !target.is_repair || !endpoint_.body.empty() || !address_.reads("key");
  const bool is_slack = host.ends_with(".slack.com") || host.ends_with(".slack-gov.com");
  if (is_slack && target.is_digest() && endpoint_.body.empty()) {
    endpoint_.body = R"({"text": "{{text}}"})";
    body_ = MessageTemplate(endpoint_.body);
  }
  if (is_slack && body_escaping_ == Escaping::kJson) body_escaping_ = Escaping::kSlackJson;
}

void RequestWriter::read_ca() {
  if (!absl::StartsWithIgnoreCase(address_.outline("x", ""), "https://")) {
    fail_filled(address_, "the address is no https:// URL, which ca needs");
  }
  ca_file_ = expand_environment(endpoint_.ca);
  const std::unique_ptr<X509_STORE, decltype(&X509_STORE_free)> store(X509_STORE_new(),
                                                                      X509_STORE_free);
  if (X509_STORE_load_file(store.get(), ca_file_.c_str()) == 1) return;
  ERR_clear_error();
  throw Error(fmt::format("its ca, {}, is no readable file of certificates in PEM", endpoint_.ca));
}

void RequestWriter::check_headers() const {
  for (const auto& [name, value] : headers_) {
    if (std::ranges::any_of(value.outline("x", ""), absl::ascii_iscntrl)) {
      fail_filled(value, fmt::format("the header {} has a line break or control character", name));
    }
  }
}

void RequestWriter::check_body() const {
  const std::string empty = body_.fill("{}", body_escaping_);
  if (!endpoint_.body.empty() && body_escaping(endpoint_) == Escaping::kJson && !is_json(empty)) {
    fail_filled(body_, "the body is not JSON");
  }
}

WebhookRequest RequestWriter::write(const DeliveryItem& item, std::int64_t unix_seconds) const {
  WebhookRequest request;
  request.url = address_.fill(item.message, is_http_ ? Escaping::kPercent : Escaping::kSubject);
  request.timeout = endpoint_.timeout;
  request.ca_file = ca_file_;
  request.is_http = is_http_;
  if (has_body_) {
    request.body = endpoint_.body.empty() ? item.message : body_.fill(item.message, body_escaping_);
  }
  bool needs_type = has_body_;
  for (const auto& [name, value] : headers_) {
    request.headers.push_back(name + ": " + value.fill(item.message, Escaping::kPercent));
    needs_type = needs_type && !absl::EqualsIgnoreCase(name, "Content-Type");
  }
  if (needs_type) request.headers.emplace_back("Content-Type: application/json");
  // One action may ask the same service for several sources.
  const std::string id = item.outcome_id + (item.source.empty() ? "" : "-" + item.source);
  request.headers.push_back("Idempotency-Key: " + id);
  request.headers.push_back("webhook-id: " + id);
  request.headers.push_back(fmt::format("webhook-timestamp: {}", unix_seconds));
  if (!keys_.empty()) {
    request.headers.push_back("webhook-signature: " + webhook_signature(keys_, id, unix_seconds,
                                                                        request.body.value_or("")));
  }
  return request;
}

}  // namespace recon
