#include "app/cli/remote.h"

#include <absl/strings/escaping.h>
#include <absl/strings/str_split.h>
#include <fcntl.h>
#include <fmt/format.h>
#include <unistd.h>

#include <filesystem>
#include <fstream>

#include "actors/courier/webhook_request.h"
#include "app/api/api.h"
#include "app/cli/nats_options.h"
#include "app/http/message.h"
#include "base/file_descriptor.h"
#include "base/terminal.h"
#include "base/text.h"

namespace recon {
namespace {

constexpr Nanos kLongestCall = kDay;  // an audit takes as long as it takes
constexpr Nanos kRenewalMargin = 30 * kSecond;

std::filesystem::path login_file() { return config_folder() / "recon" / "login.json"; }

// Whatever the case of its name, which a proxy may change.
std::string header_in(const WebhookResponse& response, std::string_view name) {
  for (const std::string& line :
       std::vector<std::string>(absl::StrSplit(response.headers, "\r\n"))) {
    if (absl::AsciiStrToLower(line).starts_with(absl::AsciiStrToLower(std::string(name)) + ":"))
      return std::string(trim(line.substr(name.size() + 1)));
  }
  return {};
}

}  // namespace

std::optional<SavedLogin> SavedLogin::load() {
  std::ifstream file(login_file());
  if (!file) return std::nullopt;
  try {
    const auto saved = nlohmann::json::parse(file);
    if (saved.at("format") == 1) {
      return SavedLogin{saved.at("url"), saved.at("ca"), saved.at("token"),
                        saved.at("refresh_token"), saved.at("expires")};
    }
  } catch (const nlohmann::json::exception&) {
    // The parser's own words quote the text, which holds a token.
    throw Error(fmt::format("{} is damaged; run recon login again", login_file().string()));
  }
  throw Error(
      fmt::format("{} is from a later release; run recon login again", login_file().string()));
}

void SavedLogin::save() const {
  const std::filesystem::path path = login_file();
  const std::string text = nlohmann::json{
      {"format", 1},
      {"url", url},
      {"ca", ca_file},
      {"token", token},
      {"refresh_token", refresh_token},
      {"expires", expires}}.dump();
  std::error_code ignored;
  std::filesystem::create_directories(path.parent_path(), ignored);
  std::string draft = path.string() + ".XXXXXX";
  const FileDescriptor file(::mkostemp(draft.data(), O_CLOEXEC));
  if (file.get() < 0 || ::write(file.get(), text.data(), text.size()) != std::ssize(text) ||
      ::rename(draft.c_str(), path.c_str()) != 0) {
    throw Error(
        fmt::format("cannot write {}: {}", path.string(), std::generic_category().message(errno)));
  }
}

bool SavedLogin::forget() { return std::filesystem::remove(login_file()); }

void SavedLogin::take_tokens(const nlohmann::json& answer) {
  token = answer.at("token");
  expires = answer.at("expires");
  if (answer.at("refresh_token").is_string()) refresh_token = answer["refresh_token"];
}

std::string node_url(std::string typed) {
  while (typed.ends_with('/')) typed.pop_back();
  if (is_http_url(typed) && !host_of_url(typed).empty() &&
      typed.find_first_of("@?#") == std::string::npos)
    return typed;
  throw Error("give the node's address as https://HOST or http://HOST:PORT, without a login");
}

void Remote::renew_if_due() {
  const std::optional<Nanos> expires = parse_time(login_.expires);
  if (!expires || login_.refresh_token.empty() || wall_time() < *expires - kRenewalMargin) return;
  Remote anonymous({login_.url, login_.ca_file});
  login_.take_tokens(anonymous.call("login/token", {{"refresh_token", login_.refresh_token}}));
  login_.save();
}

WebhookResponse Remote::send(const std::string& route, const nlohmann::json& body,
                             const std::string& manner) {
  renew_if_due();
  WebhookRequest request{login_.url + "/api/v1/" + route, {}, {}, kLongestCall, login_.ca_file};
  request.most_bytes = OutputCapture::kMaxBytes;
  if (!login_.token.empty()) request.headers.push_back("Authorization: Bearer " + login_.token);
  if (!manner.empty()) request.headers.push_back(fmt::format("{}: {}", kPrintHeader, manner));
  if (!body.is_null()) {
    try {
      request.body = body.dump();
    } catch (const nlohmann::json::exception&) {
      throw Error("an argument is not valid UTF-8");
    }
    request.headers.emplace_back("Content-Type: application/json");
  }
  BlockingLoop host;
  WebhookResponse response = host.run(client_->send(host.loop(), std::move(request)));
  if (response.status == 0)
    throw Error(fmt::format("cannot call {}: {}{}", login_.url, response.error,
                            response.error.find("certificate") == std::string::npos
                                ? ""
                                : ". Give its authority with recon login --ca, or RECON_CA"));
  if (response.status == 200 && !response.is_cut) return response;
  const auto answer = nlohmann::json::parse(response.body, nullptr, false);
  if (!answer.contains("error") || !answer["error"].is_string())
    throw Error(fmt::format("{} answers with status {}, and not as a node does", login_.url,
                            response.status));
  throw Error(answer["error"].get<std::string>() +
              (response.status == 401
                   ? fmt::format(". Run recon login {}, or set RECON_TOKEN", login_.url)
                   : ""));
}

nlohmann::json Remote::call(const std::string& route, const nlohmann::json& body) {
  auto answer = nlohmann::json::parse(send(route, body, "").body, nullptr, false);
  if (!answer.is_object()) throw Error(login_.url + " does not answer as a node does");
  return answer;
}

int Remote::print(const std::string& route, const nlohmann::json& body, std::string manner) {
  if (wants_colour(stdout)) manner += ", colour";
  const WebhookResponse response = send(route, body, manner);
  const std::string status = header_in(response, kExitHeader);
  std::string remarks;
  if (status.empty() || !absl::Base64Unescape(header_in(response, kRemarksHeader), &remarks))
    throw Error(login_.url + " is no node of a release that serves commands");
  write_output(response.body);
  flush_output();
  for (const std::string& line :
       std::vector<std::string>(absl::StrSplit(remarks, '\n', absl::SkipEmpty())))
    tell(line);
  return static_cast<int>(leading_number(status));
}

std::string Remote::route(const std::string& name, std::string_view rest,
                          const std::vector<Option>& options) {
  if (!could_be_name(name))
    throw Error(fmt::format("no reconciliation is called \"{}\"", echoed(name)));
  std::map<std::string, std::string> query;
  const nlohmann::json given = members(options);
  for (const auto& [parameter, value] : given.items())
    query[parameter] = value.is_string() ? value.get<std::string>() : value.dump();
  return fmt::format("{}/{}{}{}", name, rest, query.empty() ? "" : "?", as_form(query));
}

nlohmann::json Remote::members(const std::vector<Option>& options) {
  nlohmann::json all = nlohmann::json::object();
  for (const Option& option : options) {
    std::visit(
        [&](const auto* value) {
          if (*value != std::decay_t<decltype(*value)>()) all[parameter_name(option)] = *value;
        },
        option.value);
  }
  return all;
}

}  // namespace recon
