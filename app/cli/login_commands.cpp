// recon login, logout and token.
#include <fmt/format.h>

#include <filesystem>
#include <iostream>
#include <thread>

#include "app/access/access_file.h"
#include "app/access/secrets.h"
#include "app/cli/command.h"
#include "app/cli/remote.h"
#include "app/ops/acting.h"
#include "base/terminal.h"
#include "base/text.h"
#include "formats/rules/text.h"

namespace recon {
namespace {

struct LoginOptions {
  std::string url;
  std::string ca_file;
  bool with_token = false;
};

// The browser may be on another machine, so this works over SSH too.
void sign_in_on_device(SavedLogin& login) {
  Remote node(login);
  const nlohmann::json begun = node.call("login/start", nlohmann::json::object());
  tell(fmt::format("Open {} and confirm the code {}", begun.at("url").get<std::string>(),
                   begun.at("user_code").get<std::string>()));
  const std::chrono::seconds pause(std::max(begun.at("interval").get<int>(), 1));
  for (auto left = std::chrono::seconds(begun.at("expires_in").get<int>()); left.count() > 0;
       left -= pause) {
    std::this_thread::sleep_for(pause);
    const nlohmann::json answer =
        node.call("login/token", {{"device_code", begun.at("device_code")}});
    if (answer.at("pending") == false) return login.take_tokens(answer);
  }
  throw Error("the code has expired; run this again");
}

std::string token_from_input() {
  if (is_terminal(stdin)) std::cerr << "Token: ";
  std::string line;
  std::getline(std::cin, line);
  std::string token(trim(line));
  if (token.empty() || !std::ranges::all_of(token, absl::ascii_isgraph))
    throw Error("--with-token reads the token, alone on a line, from standard input");
  return token;
}

int run_login(const LoginOptions& options) {
  SavedLogin login{node_url(options.url)};
  if (!options.ca_file.empty()) login.ca_file = std::filesystem::absolute(options.ca_file);
  if (options.with_token) login.token = token_from_input();
  if (!options.with_token) sign_in_on_device(login);
  const nlohmann::json session = Remote({login.url, login.ca_file, login.token}).call("session");
  if (session.value("refusal", nlohmann::json()).is_string())
    throw Error(session["refusal"].get<std::string>());
  login.save();
  const nlohmann::json name = session.value("name", nlohmann::json());
  write_output(printable(fmt::format(
                   "Signed in to {} {}", login.url,
                   name.is_string() ? "as " + name.get<std::string>() : "without a name")) +
               "\n");
  const nlohmann::json roles = session.value("roles", nlohmann::json::object());
  for (const auto& [where, own] : roles.items()) {
    write_output(
        printable(fmt::format("  {}: {}", where == kEveryReconciliation ? "everywhere" : where,
                              fmt::join(own.get<std::vector<std::string>>(), ", "))) +
        "\n");
  }
  if (roles.empty()) tell("You have no role there yet; its access file grants them.");
  return kExitFine;
}

int run_token(const std::string& typed) {
  const std::string name = person_name(typed);
  const std::string token = "recon_" + random_secret();
  write_output(token + "\n");
  flush_output();
  tell("That token is not shown again. Add this under tokens in the access file:");
  tell(fmt::format("  {}: {}{}", string_text(name), kTokenHashPrefix, to_hex(sha256(token))));
  return kExitFine;
}

}  // namespace

Command login_command() {
  const auto own = std::make_shared<LoginOptions>();
  return {"login",
          "Sign in to a node, which then serves your commands",
          "recon login https://recon.example.com\n"
          "recon login https://recon.example.com --with-token < ana.token",
          {{"URL", &own->url, "The node's address", "", "", true},
           {"--ca", &own->ca_file, "Authorities to trust (the system's)", "FILE", "RECON_CA"},
           {"--with-token", &own->with_token,
            "Read a token from standard input, in place of a browser"}},
          [own] { return run_login(*own); }};
}

Command logout_command() {
  return {"logout", "Forget that sign-in", "recon logout", {}, [] {
            write_output(SavedLogin::forget() ? "Signed out\n" : "Nobody was signed in\n");
            return kExitFine;
          }};
}

Command token_command() {
  const auto name = std::make_shared<std::string>();
  return {"token",
          "Make a named token, and its line for the access file",
          "recon token ana > ana.token",
          {{"WHO", name.get(), "Whom it proves", "", "", true}},
          [name] { return run_token(*name); }};
}

}  // namespace recon
