#include "app/http/message.h"

#include <fmt/format.h>

#include <algorithm>

#include "app/ops/request.h"
#include "base/json_text.h"
#include "base/text.h"
#include "formats/extract/percent_escapes.h"

namespace recon {
namespace {

std::vector<std::string_view> split(std::string_view text, char separator) {
  std::vector<std::string_view> parts;
  while (!text.empty()) {
    const std::string_view part = text.substr(0, text.find(separator));
    text.remove_prefix(std::min(part.size() + 1, text.size()));
    if (!trim(part).empty()) parts.push_back(trim(part));
  }
  return parts;
}

std::string query_text(std::string_view sent) {
  if (const std::size_t at = find_stray_percent(sent); at != std::string_view::npos) {
    throw BadRequest(fmt::format(R"("{}" in the query is no escape; write a percent sign as %25)",
                                 sent.substr(at, 3)));
  }
  std::string text(sent);
  std::ranges::replace(text, '+', ' ');
  return percent_decoded(text);
}

}  // namespace

std::string_view HttpRequest::header(std::string_view name) const {
  const auto found = headers.find(name);
  return found == headers.end() ? std::string_view() : found->second;
}

HttpResponse json_error(int status, std::string_view text) {
  HttpResponse response{
      .status = status, .content_type = "application/json", .body = R"({"error":)"};
  append_json_string(response.body, text);
  response.body += "}\n";
  if (status == 401) response.headers.emplace_back("WWW-Authenticate", R"(Bearer realm="recon")");
  if (status == 429 || status == 503) response.headers.emplace_back("Retry-After", "1");
  return response;
}

HttpResponse json_error(const std::exception& error) {
  const auto* const refusal = dynamic_cast<const BadRequest*>(&error);
  return json_error(refusal != nullptr ? refusal->status() : 500, error.what());
}

HttpResponse method_not_allowed(const std::string& allowed) {
  HttpResponse response = json_error(405, "this path takes only " + allowed);
  response.headers.emplace_back("Allow", allowed);
  return response;
}

std::string as_chunk(std::string_view part) {
  return fmt::format("{:x}\r\n{}\r\n", part.size(), part);
}

std::multimap<std::string, std::string, std::less<>> parse_query(std::string_view query) {
  std::multimap<std::string, std::string, std::less<>> parameters;
  for (const std::string_view pair : split(query, '&')) {
    const std::string_view name = pair.substr(0, pair.find('='));
    parameters.emplace(query_text(name),
                       query_text(pair.substr(std::min(name.size() + 1, pair.size()))));
  }
  return parameters;
}

std::vector<std::string_view> list_items(std::string_view list) { return split(list, ','); }

std::string as_form(const std::map<std::string, std::string>& fields) {
  std::string form;
  for (const auto& [name, value] : fields)
    form += fmt::format("{}{}={}", form.empty() ? "" : "&", percent_encoded(name),
                        percent_encoded(value));
  return form;
}

}  // namespace recon
