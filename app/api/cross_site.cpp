#include "app/api/cross_site.h"

#include <absl/strings/ascii.h>
#include <fmt/format.h>

#include "app/ops/request.h"
#include "base/text.h"

namespace recon {
namespace {

// The scheme is left open, since a proxy may have ended TLS.
bool is_origin_of(std::string_view origin, std::string_view host) {
  const std::string given = absl::AsciiStrToLower(std::string(origin));
  const std::string own = absl::AsciiStrToLower(std::string(host));
  return given == "http://" + own || given + ":80" == "http://" + own ||
         given == "https://" + own || given + ":443" == "https://" + own;
}

void require_own_origin(const HttpRequest& request, bool is_page) {
  const std::string_view origin = request.header("origin");
  if (request.headers.contains("origin") && !is_origin_of(origin, request.header("host"))) {
    throw BadRequest(fmt::format(R"(cross-site requests are refused: the origin "{}" is not the )"
                                 "request's host. A proxy must pass the Host header on unchanged",
                                 echoed(origin)),
                     403);
  }
  const std::string_view target = request.header("sec-fetch-dest");
  const bool follows_link = is_page && request.header("sec-fetch-mode") == "navigate" &&
                            (target.empty() || target == "document");
  if (request.header("sec-fetch-site") == "cross-site" && !follows_link) {
    throw BadRequest("cross-site requests are refused", 403);
  }
}

}  // namespace

void require_own_site(const HttpRequest& request, bool is_page) {
  require_own_origin(request, is_page);
  // A form can post to any site, but not this type.
  if (request.method == "POST" && media_type(request) != "application/json") {
    throw BadRequest(R"(a POST needs the header "Content-Type: application/json")", 415);
  }
}

void require_producer(const HttpRequest& request, bool has_token) {
  require_own_origin(request, false);
  const std::string type = media_type(request);
  const bool is_form = type == "application/x-www-form-urlencoded" || type == "multipart/form-data";
  if (is_form || (!has_token && (type.empty() || type == "text/plain"))) {
    throw BadRequest(
        "say what the body is with a Content-Type: application/json for one message, "
        "application/x-ndjson for one a line, text/csv or application/octet-stream",
        415);
  }
}

std::string media_type(const HttpRequest& request) {
  const std::string_view type = request.header("content-type");
  return absl::AsciiStrToLower(std::string(trim(type.substr(0, type.find(';')))));
}

}  // namespace recon
