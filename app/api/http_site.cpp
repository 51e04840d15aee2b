#include <fmt/format.h>
#include <fmt/ranges.h>

#include <array>

#include "app/api/cross_site.h"
#include "app/api/service.h"
#include "app/api/web_files.h"
#include "base/bytes.h"

namespace recon {
namespace {

constexpr std::string_view kAssets = "/assets/";
constexpr const char* kReadingMethods = "GET, HEAD";
constexpr const char* kConsolePolicy =
    "default-src 'self'; object-src 'none'; base-uri 'none'; form-action 'self'; "
    "frame-ancestors 'none'";

std::string content_type_of(std::string_view file) {
  constexpr std::array<std::pair<std::string_view, const char*>, 5> kTypes = {
      {{".html", "text/html; charset=utf-8"},
       {".css", "text/css; charset=utf-8"},
       {".js", "text/javascript; charset=utf-8"},
       {".svg", "image/svg+xml"},
       {".json", "application/json"}}};
  for (const auto& [ending, type] : kTypes) {
    if (file.ends_with(ending)) return type;
  }
  return "application/octet-stream";
}

HttpResponse console_file(const HttpRequest& request) {
  const std::string_view path = request.path;
  const bool is_page = path == "/";
  const std::string_view asset = path.starts_with(kAssets) ? path.substr(kAssets.size()) : "";
  const std::string_view name = is_page ? "index.html" : asset;
  const std::optional<std::string_view> file = web_file(name);
  if (!file) return json_error(404, "there is nothing at this path; the console is at /");
  if (request.method != "GET") return method_not_allowed(kReadingMethods);
  require_own_site(request, is_page);

  const std::string tag = fmt::format(R"("{:016x}")", hash_bytes(*file));
  const bool is_known = request.header("if-none-match").find(tag) != std::string_view::npos;
  return {.status = is_known ? 304 : 200,
          .content_type = content_type_of(name),
          .body = std::string(is_known ? "" : *file),
          .headers = {{"ETag", tag}, {"Content-Security-Policy", kConsolePolicy}},
          .may_be_cached = true};
}

std::optional<HttpResponse> monitoring(std::string_view path, const Telemetry& telemetry) {
  if (path == "/healthz") return HttpResponse{.body = "ok\n"};
  if (path == "/metrics") {
    return HttpResponse{.content_type = Telemetry::kContentType, .body = telemetry.exposition()};
  }
  if (path != "/readyz") return std::nullopt;
  const std::vector<std::string> reasons = telemetry.not_ready();
  if (reasons.empty()) return HttpResponse{.body = "ready\n"};
  return HttpResponse{.status = 503, .body = fmt::format("{}\n", fmt::join(reasons, "\n"))};
}

}  // namespace

HttpPlan plan_request(const HttpRequest& request, const AccessPolicy& access,
                      const Telemetry& telemetry, ApiService* api) {
  if (std::optional<HttpResponse> response = monitoring(request.path, telemetry)) {
    return {request.method == "GET" ? std::move(*response) : method_not_allowed(kReadingMethods)};
  }
  access.require_own_host(request);
  if (!request.path.starts_with(ApiService::kPrefix)) return {console_file(request)};
  return api != nullptr ? api->plan(request) : HttpPlan{json_error(503, "this node is starting")};
}

}  // namespace recon
