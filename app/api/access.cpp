#include "app/api/access.h"

#include <absl/strings/ascii.h>
#include <absl/strings/escaping.h>
#include <arpa/inet.h>
#include <fmt/format.h>
#include <openssl/crypto.h>
#include <unistd.h>

#include <algorithm>
#include <bit>

#include "base/text.h"
#include "formats/files/input_file.h"

namespace recon {
namespace {

constexpr std::size_t kMaxTokenBytes = 1024;

// Tokens are compared by their hashes, so that not even their length shows in the time taken.
bool matches(const std::optional<Digest>& expected, const Digest& given) {
  return expected && CRYPTO_memcmp(expected->data(), given.data(), given.size()) == 0;
}

std::string lowered(std::string_view text) { return absl::AsciiStrToLower(std::string(text)); }

std::string read_token_file(std::string_view flag, const std::string& path) try {
  std::string text(trim(read_file_start(path, 2 * kMaxTokenBytes)));
  if (text.empty()) throw Error(fmt::format("{}-file {} is empty", flag, path));
  return text;
} catch (const std::system_error& error) {
  throw Error(fmt::format("cannot read {}-file {}: {}", flag, path, error.code().message()));
}

std::optional<Digest> token_option(std::string_view flag, const std::string& text,
                                   const std::string& path) {
  if (text.empty() && path.empty()) return std::nullopt;
  if (!text.empty() && !path.empty()) {
    throw Error(
        fmt::format("{0} and {0}-file are both set, as flags or variables; keep one", flag));
  }
  const std::string token = path.empty() ? std::string(trim(text)) : read_token_file(flag, path);
  if (token.empty() || token.size() > kMaxTokenBytes ||
      !std::ranges::all_of(token, absl::ascii_isgraph)) {
    throw Error(fmt::format(
        "{} must be up to {} ASCII characters without spaces; make one with openssl rand -hex 32",
        flag, kMaxTokenBytes));
  }
  return sha256(token);
}

std::string host_option(std::string_view text) {
  const std::string_view name = text.substr(text.starts_with("*.") ? 2 : 0);
  const auto is_fit = [](char c) {
    return absl::ascii_isalnum(c) || c == '.' || c == '-' || c == '_';
  };
  if (name.empty() || !std::ranges::all_of(name, is_fit)) {
    throw Error(fmt::format(R"(--http-host "{}" is no host name; write it without scheme or port, )"
                            "as recon.example.com or *.example.com",
                            text));
  }
  return lowered(text);
}

// A browser cannot give a WebSocket a header, so there it comes as a subprotocol.
std::string token_of(const HttpRequest& request) {
  constexpr std::string_view kScheme = "bearer ";
  constexpr std::string_view kProtocol = "bearer.";
  const std::string_view header = request.header("authorization");
  if (lowered(header.substr(0, kScheme.size())) == kScheme) {
    return std::string(trim(header.substr(kScheme.size())));
  }
  for (const std::string_view offer : list_items(request.header("sec-websocket-protocol"))) {
    std::string token;
    if (offer.starts_with(kProtocol) &&
        absl::WebSafeBase64Unescape(std::string(offer.substr(kProtocol.size())), &token)) {
      return token;
    }
  }
  return {};
}

// Some senders of webhooks can be given only a URL, whose login they send as Basic. The token is
// the password, or else the user. Browsers remember such a login, so it counts only for ingesting.
std::string ingest_token_of(const HttpRequest& request) {
  constexpr std::string_view kScheme = "basic ";
  const std::string_view header = request.header("authorization");
  if (lowered(header.substr(0, kScheme.size())) != kScheme) return token_of(request);
  std::string login;
  if (!absl::Base64Unescape(std::string(trim(header.substr(kScheme.size()))), &login)) return {};
  const std::size_t colon = login.find(':');
  const bool has_password = colon != std::string::npos && colon + 1 < login.size();
  return has_password ? login.substr(colon + 1) : login.substr(0, colon);
}

// Of a Host header.
std::string name_in(std::string_view host) {
  const std::size_t colon = host.rfind(':');
  if (colon != std::string_view::npos &&
      std::ranges::all_of(host.substr(colon + 1), absl::ascii_isdigit)) {
    host = host.substr(0, colon);
  }
  if (host.ends_with('.')) host.remove_suffix(1);
  return lowered(host);
}

bool is_ip_address(const std::string& name) {
  in6_addr parsed{};
  if (name.starts_with('[') && name.ends_with(']')) {
    return inet_pton(AF_INET6, name.substr(1, name.size() - 2).c_str(), &parsed) == 1;
  }
  return inet_pton(AF_INET, name.c_str(), &parsed) == 1;
}

}  // namespace

std::vector<Option> AccessOptions::options() {
  return {
      {"--read-token", &read_token, "Lets its bearer read through the API and the console", "TOKEN",
       "RECON_READ_TOKEN"},
      {"--act-token", &act_token, "Lets its bearer read and act", "TOKEN", "RECON_ACT_TOKEN"},
      {"--ingest-token", &ingest_token, "Lets its bearer post events, and nothing else", "TOKEN",
       "RECON_INGEST_TOKEN"},
      {"--read-token-file", &read_token_file, "Holds the read token", "FILE",
       "RECON_READ_TOKEN_FILE"},
      {"--act-token-file", &act_token_file, "Holds the act token", "FILE", "RECON_ACT_TOKEN_FILE"},
      {"--ingest-token-file", &ingest_token_file, "Holds the ingest token", "FILE",
       "RECON_INGEST_TOKEN_FILE"},
      {"--access", &file, "Says who people are and what they may do; read again as it changes",
       "FILE", "RECON_ACCESS"},
      {"--http-host", &hosts, "Further names that clients reach it by, or *.SUFFIX", "NAMES",
       "RECON_HTTP_HOST"}};
}

AccessPolicy::AccessPolicy(const AccessOptions& options, const std::string& bound_host,
                           bool is_loopback, Warn warn)
    : read_(token_option("--read-token", options.read_token, options.read_token_file)),
      act_(token_option("--act-token", options.act_token, options.act_token_file)),
      ingest_(token_option("--ingest-token", options.ingest_token, options.ingest_token_file)),
      hosts_{"localhost", lowered(bound_host)},
      is_loopback_(is_loopback),
      path_(options.file),
      warn_(std::move(warn)) {
  if (!path_.empty()) following_.with([this](Following& state) { load(state); });
  if (read_ && read_ == act_) {
    throw Error(
        "--read-token and --act-token are the same, so every reader could act; change one, "
        "or give only --act-token");
  }
  if (ingest_ && (ingest_ == read_ || ingest_ == act_)) {
    throw Error(
        fmt::format("--ingest-token and {} are the same, so every producer could read; change one",
                    ingest_ == read_ ? "--read-token" : "--act-token"));
  }
  std::array<char, 256> machine{};
  if (::gethostname(machine.data(), machine.size() - 1) == 0) {
    hosts_.push_back(lowered(machine.data()));
  }
  for (const std::string& list : options.hosts) {
    for (const std::string_view name : list_items(list)) hosts_.push_back(host_option(name));
  }
}

void AccessPolicy::load(Following& state) const try {
  constexpr std::size_t kMaxFileBytes = std::size_t{1} << 20;
  std::string text = read_file_start(path_, kMaxFileBytes + 1);
  if (text.size() > kMaxFileBytes)
    throw Error(fmt::format("the access file {} is over 1 MiB", path_));
  if (text == state.loaded->text) return;
  Loaded next{text, parse_access_file(text, path_), nullptr};
  if (const std::optional<OpenIdSettings>& own = next.file.openid) {
    next.provider = own == state.loaded->file.openid ? state.loaded->provider
                                                     : std::make_shared<OpenIdProvider>(*own);
  }
  state.loaded = std::make_shared<Loaded>(std::move(next));
} catch (const std::system_error& error) {
  throw Error(fmt::format("cannot read the access file {}: {}", path_, error.code().message()));
}

std::shared_ptr<const AccessPolicy::Loaded> AccessPolicy::current() const {
  return following_.with([this](Following& state) {
    const Nanos now = BlockingLoop::now();
    if (path_.empty() || now - state.read_at < kSecond) return state.loaded;
    state.read_at = now;
    try {
      load(state);
      state.failure.clear();
    } catch (const Error& error) {
      if (std::exchange(state.failure, error.what()) != error.what() && warn_)
        warn_(fmt::format("the earlier access file stays in force: {}", error.what()));
    }
    return state.loaded;
  });
}

Caller AccessPolicy::identify(const HttpRequest& request, Check check, bool is_ingest) const {
  Caller caller;
  const std::string token = is_ingest ? ingest_token_of(request) : token_of(request);
  const Digest hash = sha256(token);
  if (!needs_token()) caller.grant(kEveryReconciliation, role::kAll);
  if (matches(read_, hash)) caller.grant(kEveryReconciliation, role::kRead);
  if (matches(act_, hash)) caller.grant(kEveryReconciliation, role::kAct);
  if (matches(ingest_, hash)) caller.grant(kEveryReconciliation, role::kIngest);
  if (token.empty() || !caller.roles.empty()) return caller;
  const auto loaded = current();
  if (const auto found = loaded->file.tokens.find(hash); found != loaded->file.tokens.end())
    return loaded->file.caller_of({found->second, true}, {});
  if (!loaded->provider || !looks_like_jwt(token))
    throw BadRequest(
        is_locked() && !is_ingest ? kLockedText : "the token is none that this node knows", 401);
  const OpenIdProvider::Identity identity =
      check == Check::kAgain ? loaded->provider->check_again(token)
                             : loaded->provider->check(token, check == Check::kWaiting);
  return loaded->file.caller_of(identity.person, identity.groups);
}

Caller AccessPolicy::require(const HttpRequest& request, Roles roles, std::string_view name,
                             Check check) const {
  Caller caller = identify(request, check, roles == role::kIngest);
  if ((caller.roles_in(name) & roles) != 0) return caller;
  if (!caller.person)
    throw BadRequest(what_a_shared_token_lacks(caller, roles), caller.roles.empty() ? 401 : 403);
  throw BadRequest(
      fmt::format("that needs the role {}{}, which the access file does not grant to {}",
                  kRoleNames[static_cast<std::size_t>(std::countr_zero(roles))],
                  name.empty() ? "" : fmt::format(" in {}", echoed(name)), caller.person->name),
      403);
}

std::string AccessPolicy::what_a_shared_token_lacks(const Caller& caller, Roles roles) const {
  if (roles == role::kIngest) {
    if (!ingest_ && path_.empty())
      return "this node takes no events over HTTP; to allow it, start the node with --ingest-token "
             "or RECON_INGEST_TOKEN";
    return R"(posting events needs an ingest token; send it as "Authorization: Bearer TOKEN", or as the password of a Basic login)";
  }
  if (caller.roles_in("") == role::kIngest) return "this token may only post events";
  if (is_locked()) return kLockedText;
  if (caller.roles.empty())
    return R"(this node needs a token; send it as "Authorization: Bearer TOKEN")";
  if ((roles & role::kAct) == 0)
    return "a shared token is nobody's; that needs a person with a role in the node's access file";
  return act_ ? "this token may only read; acting needs the node's act token"
              : "this token may only read; to allow acting, start the node with --act-token or "
                "RECON_ACT_TOKEN";
}

std::optional<WebhookSigner> AccessPolicy::signer_of(const HttpRequest& request,
                                                     const std::string& name,
                                                     const std::string& source) const {
  const auto loaded = current();
  const auto found = loaded->file.signers.find({name, source});
  if (found == loaded->file.signers.end() || !ingest_token_of(request).empty()) return std::nullopt;
  return found->second;
}

void AccessPolicy::require_own_host(const HttpRequest& request) const {
  if (!request.headers.contains("host")) return;  // so it is no browser
  const std::string name = name_in(request.header("host"));
  const auto covers = [&name](std::string_view host) {
    return host.starts_with("*.") ? name.ends_with(host.substr(1)) : name == host;
  };
  if (is_ip_address(name) || std::ranges::any_of(hosts_, covers)) return;
  throw BadRequest(fmt::format(R"(this node does not answer to the host "{}"; if that is one of )"
                               "its names, start it with --http-host NAME",
                               echoed(name)),
                   403);
}

}  // namespace recon
