#include "app/cli/nats_options.h"

#include <absl/strings/str_split.h>
#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <filesystem>
#include <nlohmann/json.hpp>

#include "app/ops/cluster_client.h"
#include "base/text.h"
#include "cluster/nats/login.h"

namespace recon {
namespace {

namespace fs = std::filesystem;

constexpr const char* kDefaultUrl = "nats://127.0.0.1:4222";
constexpr const char* kContextFlag = "--nats-context";
constexpr const char* kContextVariable = "NATS_CONTEXT";
constexpr const char* kContextHelp = "A context of the nats tool, or the path of its file";

struct NatsOption {
  std::string NatsAccess::*member;
  const char* flag;  // none for a secret, as anyone on the machine can read a command line
  const char* value_name;
  const char* variable;
  const char* in_context;
  const char* help;
};

constexpr auto kSettings = std::to_array<NatsOption>({
    {&NatsAccess::user, "--nats-user", "NAME", "NATS_USER", "user", "The user"},
    {&NatsAccess::password, "", "", "NATS_PASSWORD", "password", "Its password"},
    {&NatsAccess::token, "", "", "NATS_TOKEN", "token", "A token"},
    {&NatsAccess::nkey_file, "--nats-nkey", "FILE", "NATS_NKEY", "nkey", "A user's NKey seed"},
    {&NatsAccess::creds_file, "--nats-creds", "FILE", "NATS_CREDS", "creds",
     "A user's JWT and seed"},
    {&NatsAccess::ca_file, "--nats-ca", "FILE", "NATS_CA", "ca",
     "Authorities to trust (the system's)"},
    {&NatsAccess::cert_file, "--nats-cert", "FILE", "NATS_CERT", "cert", "A client certificate"},
    {&NatsAccess::key_file, "--nats-key", "FILE", "NATS_KEY", "key", "Its private key"},
    {&NatsAccess::domain, "--nats-domain", "NAME", "NATS_JS_DOMAIN", "jetstream_domain",
     "The JetStream domain"},
    {&NatsAccess::inbox_prefix, "--nats-inbox", "PREFIX", "NATS_INBOX_PREFIX", "inbox_prefix",
     "What reply subjects start with"},
});

// To ignore one of these would be to connect as someone else, or to somewhere else.
constexpr std::array kUnsupportedInContext = {"nsc", "socks_proxy", "jetstream_api_prefix",
                                              "user_jwt", "user_seed"};

std::string variable(const char* name) {
  return std::string(absl::NullSafeStringView(std::getenv(name)));
}

ConnectOptions from_environment() {
  ConnectOptions found;
  found.context = variable(kContextVariable);
  for (const NatsOption& each : kSettings) found.access.*each.member = variable(each.variable);
  return found;
}

fs::path tool_folder() { return config_folder() / "nats"; }

std::string selected_context() {
  const fs::path file = tool_folder() / "context.txt";
  std::error_code ignored;
  if (!fs::exists(file, ignored)) return {};
  return std::string(trim(read_access_file("the selected NATS context", file)));
}

ConnectOptions parse_context(const nlohmann::json& json, const fs::path& file) {
  for (const char* name : kUnsupportedInContext) {
    if (json.value(name, "").empty()) continue;
    throw Error(
        fmt::format("the NATS context {} sets {}, which recon does not support; use one "
                    "without it, or see recon help nats",
                    file.string(), name));
  }
  ConnectOptions found;
  found.urls = json.value("url", "");
  found.access.demands_tls = json.value("tls_first", false);
  for (const NatsOption& each : kSettings) {
    std::string& value = found.access.*each.member = json.value(each.in_context, "");
    const bool is_path = std::string_view(each.value_name) == "FILE";
    if (is_path && value.starts_with("~/")) value.replace(0, 1, variable("HOME"));
  }
  return found;
}

ConnectOptions from_context(const std::string& name) {
  const bool is_path = name.find('/') != std::string::npos;
  const fs::path file = is_path ? fs::path(name) : tool_folder() / "context" / (name + ".json");
  const std::string text = read_access_file("the NATS context", file);
  try {
    return parse_context(nlohmann::json::parse(text), file);
  } catch (const nlohmann::json::exception&) {
    // The parser's own words quote the text, which may be a password.
    throw Error(fmt::format("the NATS context {} is not the JSON that nats context save writes",
                            file.string()));
  }
}

// Someone who is named by a stronger source is not mixed with another from a weaker one.
void fill_from(ConnectOptions weaker, ConnectOptions& options) {
  const NatsAccess& own = options.access;
  NatsAccess& other = weaker.access;
  if (!(own.user + own.token + own.nkey_file + own.creds_file).empty()) {
    if (own.user.empty() || (!other.user.empty() && other.user != own.user)) other.password.clear();
    other.user = other.token = other.nkey_file = other.creds_file = "";
  }
  const auto fill = [](std::string& value, const std::string& otherwise) {
    if (value.empty()) value = otherwise;
  };
  fill(options.urls, weaker.urls);
  fill(options.context, weaker.context);
  for (const NatsOption& each : kSettings) fill(options.access.*each.member, other.*each.member);
  options.access.demands_tls = own.demands_tls || other.demands_tls;
}

bool is_subject_token(std::string_view text) {
  return !text.empty() && std::ranges::none_of(text, [](unsigned char letter) {
    return letter <= ' ' || letter == '.' || letter == '*' || letter == '>' || letter == '"';
  });
}

void check_access(const NatsAccess& access) {
  const auto require = [](bool holds, const char* otherwise) {
    if (!holds) throw Error(fmt::format("{}; see recon help nats", otherwise));
  };
  require(access.password.empty() || !access.user.empty(),
          "a NATS password needs a user, in --nats-user or NATS_USER");
  require(access.token.empty() || access.user.empty(),
          "there is both a NATS user and a token; keep one");
  require(access.nkey_file.empty() || access.creds_file.empty(),
          "there is both an NKey file and a credentials file for NATS; keep one");
  require(access.cert_file.empty() == access.key_file.empty(),
          "a client certificate for NATS needs both --nats-cert and --nats-key, or NATS_CERT and "
          "NATS_KEY");
  require(access.domain.empty() || is_subject_token(access.domain),
          "a JetStream domain is one word, with no dot or wildcard");
  const std::vector<std::string> inbox = absl::StrSplit(access.inbox_prefix, '.');
  require(std::ranges::all_of(inbox, is_subject_token),
          "an inbox prefix is a subject with no wildcard, such as _INBOX.team");
}

// Each role has reply subjects of its own, so that permissions can keep the others from them.
NatsSettings settings_of(ConnectOptions options, const char* inbox_prefix) {
  if (!options.context.empty()) fill_from(from_context(options.context), options);
  NatsAccess& access = options.access;
  if (access.inbox_prefix.empty()) access.inbox_prefix = inbox_prefix;
  check_access(access);
  // As in the nats tool, a user without a password is a token.
  if (!access.user.empty() && access.password.empty()) access.token.swap(access.user);
  return {.urls = options.urls.empty() ? kDefaultUrl : options.urls, .access = access};
}

}  // namespace

void ConnectOptions::add_to(std::vector<Option>& options, std::string help) {
  options.push_back({"--nats", &urls, std::move(help) + ". For logins and TLS, see recon help nats",
                     "URLS", "NATS_URL"});
  const auto add = [&options](const char* flag, std::string& value, const char* text,
                              const char* value_name) {
    options.push_back({flag, &value, text, value_name});
    options.back().is_listed = false;
  };
  add(kContextFlag, context, kContextHelp, "NAME");
  for (const NatsOption& each : kSettings) {
    if (*each.flag != '\0') add(each.flag, access.*each.member, each.help, each.value_name);
  }
}

NatsSettings ConnectOptions::for_command(std::string_view command) const {
  ConnectOptions options = *this;
  fill_from(from_environment(), options);
  // A server that is named is not sent the login of one that happens to be selected, and the demo's
  // made-up events go only where they are told to.
  if (options.urls.empty() && options.context.empty() && command != "demo") {
    options.context = selected_context();
    if (!options.context.empty()) {
      tell(fmt::format("Using the selected NATS context \"{}\"", options.context));
    }
  }
  // Sending is what any producer does, so it takes no more than a producer's permissions.
  NatsSettings settings = settings_of(options, command == "send" ? "_INBOX" : "_INBOX.recon.tool");
  settings.name = fmt::format("recon {}", command);
  return settings;
}

std::optional<NatsSettings> ConnectOptions::for_node() const {
  ConnectOptions options = *this;
  fill_from(from_environment(), options);
  if (options.urls.empty() && options.context.empty()) {
    for (const NatsOption& each : kSettings) {
      if ((access.*each.member).empty()) continue;
      throw Error(fmt::format("{} is not for the node's own NATS server; name another with --nats",
                              each.flag));
    }
    return std::nullopt;
  }
  NatsSettings settings = settings_of(options, "_INBOX.recon.node");
  settings.outwaits_refusals = true;
  return settings;
}

std::vector<Option> ClusterOptions::around(std::vector<Option> own) {
  own.insert(own.begin(),
             {.names = "NAME", .value = &name, .help = "The reconciliation", .required = true});
  return after(std::move(own));
}

std::vector<Option> ClusterOptions::after(std::vector<Option> own) {
  if (!needs_nats)
    own.push_back({"--server", &server,
                   "A node to ask instead of NATS (RECON_SERVER, or that of recon login)", "URL"});
  nats.add_to(own, "NATS servers, with commas (default nats://127.0.0.1:4222)");
  own.push_back({"--json", &json, "Print JSON"});
  return own;
}

std::optional<Remote> ClusterOptions::remote() const {
  const bool has_nats_flag = nats.urls != variable("NATS_URL") || !nats.context.empty();
  if (has_nats_flag && !server.empty()) throw Error("give either --server or --nats");
  const std::string url = server.empty() ? variable("RECON_SERVER") : server;
  if (has_nats_flag || (url.empty() && !(nats.urls + variable(kContextVariable)).empty()))
    return std::nullopt;
  std::optional<SavedLogin> login = SavedLogin::load();
  // A saved token goes to no other node.
  if (!url.empty() && (!login || login->url != node_url(url))) login = SavedLogin{node_url(url)};
  if (!login) return std::nullopt;
  if (const std::string token(trim(variable("RECON_TOKEN"))); !token.empty()) {
    if (!std::ranges::all_of(token, absl::ascii_isgraph))
      throw Error("RECON_TOKEN must hold one token, without spaces");
    login = SavedLogin{login->url, login->ca_file, token};
  }
  if (const std::string ca = variable("RECON_CA"); !ca.empty()) login->ca_file = ca;
  return Remote(*login);
}

fs::path config_folder() {
  const std::string config = variable("XDG_CONFIG_HOME");
  return config.empty() ? variable("HOME") + "/.config" : config;
}

void forget_nats_variables() {
  unsetenv(kContextVariable);
  for (const NatsOption& each : kSettings) unsetenv(each.variable);
}

std::string nats_help() {
  std::string text = R"(How recon serve and the commands that talk to a cluster connect to NATS.

Examples:
  recon status --nats tls://nats.example.com --nats-creds ops.creds
  recon serve -c recon.yaml --nats-context production

Options, and the variables that stand in for them:
)";
  const auto add = [&text](const std::string& option, const char* variable, const char* help) {
    text += fmt::format("  {:<21}{:<19}{}\n", option, variable, help);
  };
  add("--nats URLS", "NATS_URL", "Servers, with commas; tls:// insists on TLS");
  add(fmt::format("{} NAME", kContextFlag), kContextVariable, kContextHelp);
  for (const NatsOption& each : kSettings) {
    add(fmt::format("{} {}", each.flag, each.value_name), each.variable, each.help);
  }
  return text + R"(
An option comes before its variable, and that before a context. With neither a URL nor a context,
a command uses the context that the nats tool has selected, and recon serve runs its own server.
)";
}

}  // namespace recon
