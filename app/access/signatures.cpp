#include "app/access/signatures.h"

#include <absl/strings/ascii.h>
#include <absl/strings/escaping.h>
#include <absl/strings/numbers.h>
#include <absl/strings/str_split.h>
#include <fmt/format.h>
#include <openssl/crypto.h>

#include "actors/courier/webhook_request.h"
#include "app/ops/request.h"

namespace recon {
namespace {

constexpr int kUnsigned = 401;
// What the providers' own libraries allow, against the replay of an old post.
constexpr std::int64_t kToleranceSeconds = 300;

bool is_same_secret(std::string_view left, std::string_view right) {
  return left.size() == right.size() && CRYPTO_memcmp(left.data(), right.data(), left.size()) == 0;
}

std::vector<std::string> words_of(std::string_view text) {
  return absl::StrSplit(std::string(text), absl::ByAnyChar(" \t\r\n"), absl::SkipEmpty());
}

void require_recent(const std::string& timestamp, Nanos now) {
  std::int64_t second = 0;
  if (absl::SimpleAtoi(timestamp, &second) && second >= now / kSecond - kToleranceSeconds &&
      second <= now / kSecond + kToleranceSeconds) {
    return;
  }
  throw BadRequest("the signature's timestamp is missing, or over 5 minutes from this node's clock",
                   kUnsigned);
}

}  // namespace

WebhookSigner::WebhookSigner(Scheme scheme, const std::string& secrets, const std::string& header)
    : scheme_(scheme),
      keys_(scheme == Scheme::kStandard ? standard_webhook_keys(secrets) : words_of(secrets)),
      header_(scheme == Scheme::kStripe     ? "stripe-signature"
              : scheme == Scheme::kStandard ? "webhook-signature"
                                            : absl::AsciiStrToLower(header)) {
  if (!keys_.empty()) return;
  throw Error(scheme == Scheme::kStandard ? "this must be whsec_ and then the key in base64"
                                          : "the secret is empty");
}

void WebhookSigner::require_signature(const HttpRequest& request) const {
  if (!request.header(header_).empty()) return;
  throw BadRequest(fmt::format("a post to this source needs a token, or the header {}", header_),
                   kUnsigned);
}

std::string WebhookSigner::check(const HttpRequest& request, Nanos now) const {
  std::string_view header = request.header(header_);
  std::vector<std::string> offered;
  std::string before_body;
  std::string id;
  if (scheme_ == Scheme::kHmac) {
    offered.emplace_back(header.substr(header.starts_with("sha256=") ? 7 : 0));
  } else if (scheme_ == Scheme::kStripe) {
    for (const std::string_view item : list_items(header)) {
      if (item.starts_with("t=")) before_body = item.substr(2);
      if (item.starts_with("v1=")) offered.emplace_back(item.substr(3));
    }
    require_recent(before_body, now);
    before_body += '.';
    id = "stripe";  // each body holds its event's id
  } else {
    for (const std::string& item : words_of(header)) {
      if (item.starts_with("v1,")) offered.push_back(item.substr(3));
    }
    const std::string timestamp(request.header("webhook-timestamp"));
    require_recent(timestamp, now);
    id = request.header("webhook-id");
    before_body = fmt::format("{}.{}.", id, timestamp);
  }
  for (const std::string& key : keys_) {
    const std::string own = hmac_sha256(key, before_body + request.body);
    for (const std::string& each : offered) {
      if (is_same_secret(each, absl::Base64Escape(own)) ||
          is_same_secret(absl::AsciiStrToLower(each), absl::BytesToHexString(own))) {
        return id;
      }
    }
  }
  throw BadRequest(fmt::format("the header {} is not this body's signature", header_), kUnsigned);
}

}  // namespace recon
