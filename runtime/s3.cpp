#include "runtime/s3.h"

#include <absl/strings/str_replace.h>
#include <fmt/format.h>

#include <algorithm>
#include <cstdlib>

#include "base/text.h"
#include "formats/extract/percent_escapes.h"
#include "formats/rules/file.h"

namespace recon {
namespace {

constexpr const char* kSha256OfNothing =
    "e3b0c44298fc1c149afbf4c8996fb92427ae41e4649b934ca495991b7852b855";

std::string given_or(const std::string& setting, std::initializer_list<const char*> variables) {
  if (!setting.empty()) return expand_environment(setting);
  for (const char* name : variables) {
    if (const char* value = std::getenv(name); value != nullptr && *value != '\0') return value;
  }
  return {};
}

std::string_view s3_error_code(std::string_view body) {
  constexpr std::string_view kTag = "<Code>";
  body.remove_prefix(std::min(body.size(), std::min(body.find(kTag), body.size()) + kTag.size()));
  return body.substr(0, body.find('<'));
}

}  // namespace

std::optional<S3Path> S3Path::of(std::string_view url) {
  constexpr std::string_view kScheme = "s3://";
  if (!url.starts_with(kScheme)) return std::nullopt;
  url.remove_prefix(kScheme.size());
  const std::size_t slash = std::min(url.find('/'), url.size());
  return S3Path{std::string(url.substr(0, slash)),
                std::string(url.substr(std::min(slash + 1, url.size())))};
}

WebhookRequest s3_request(const S3Settings& settings, const S3Path& path, std::string_view query) {
  WebhookRequest request{.headers = {fmt::format("x-amz-content-sha256: {}", kSha256OfNothing)},
                         .timeout = kMinute};
  request.s3_region = given_or(settings.region, {"AWS_REGION", "AWS_DEFAULT_REGION"});
  if (request.s3_region.empty()) request.s3_region = "us-east-1";
  std::string endpoint = given_or(settings.endpoint, {"AWS_ENDPOINT_URL_S3", "AWS_ENDPOINT_URL"});
  if (endpoint.empty()) endpoint = fmt::format("https://s3.{}.amazonaws.com", request.s3_region);
  if (endpoint.ends_with('/')) endpoint.pop_back();
  request.url = fmt::format("{}/{}{}{}{}{}", endpoint, percent_encoded(path.bucket),
                            path.key.empty() ? "" : "/",
                            absl::StrReplaceAll(percent_encoded(path.key), {{"%2F", "/"}}),
                            query.empty() ? "" : "?", query);
  const std::string key = given_or(settings.access_key, {"AWS_ACCESS_KEY_ID"});
  if (!key.empty())
    request.s3_login = key + ":" + given_or(settings.secret_key, {"AWS_SECRET_ACCESS_KEY"});
  const std::string token = settings.access_key.empty() ? given_or("", {"AWS_SESSION_TOKEN"}) : "";
  if (!token.empty()) request.headers.push_back("x-amz-security-token: " + token);
  return request;
}

// The rest of an error's body may repeat the request, with its signature.
std::string s3_failure(const WebhookResponse& answer) {
  if (answer.status == 0) return "the bucket's server gave no answer: " + answer.error;
  return fmt::format("the bucket's server answered {} {}", answer.status,
                     echoed(s3_error_code(answer.body)));
}

bool is_fault_of_object(const WebhookResponse& answer) {
  const std::string_view code = answer.status / 100 == 4 ? s3_error_code(answer.body) : "";
  return code == "NoSuchKey" || code.starts_with("KeyTooLong") || code == "InvalidObjectState" ||
         code == "InvalidURI";
}

}  // namespace recon
