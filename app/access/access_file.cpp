#include "app/access/access_file.h"

#include <absl/strings/ascii.h>
#include <fmt/format.h>

#include <algorithm>

#include "actors/courier/webhook_request.h"
#include "app/ops/acting.h"
#include "base/terminal.h"
#include "base/text.h"
#include "engine/record.h"
#include "formats/rules/setting.h"

namespace recon {
namespace {

std::vector<std::string> texts_in(const Setting* setting, std::string_view what) {
  std::vector<std::string> texts;
  if (setting == nullptr) return texts;
  for (const Setting& item : setting->one_or_more(what)) texts.push_back(item.text(what));
  return texts;
}

std::string name_at(const Setting& place, std::string_view written) try {
  return person_name(written);
} catch (const Error& error) {
  place.fail(error.what());
}

OpenIdSettings read_openid(const Setting& map) {
  const Settings settings(map, {"issuer", "client_id", "client_secret", "audience", "name_claim",
                                "groups_claim", "scopes", "ca"});
  OpenIdSettings own;
  const Setting& issuer = settings.require("issuer", "give the provider's URL");
  own.issuer = issuer.text("a URL");
  if (!is_safe_to_ask(own.issuer))
    issuer.fail("whoever is on the path could forge a provider's keys, so use https://");
  own.client_id = settings.require("client_id", "register recon with the provider").text("text");
  for (const auto& [name, text] : {std::pair("client_secret", &own.client_secret),
                                   {"audience", &own.audience},
                                   {"name_claim", &own.name_claim},
                                   {"groups_claim", &own.groups_claim}}) {
    if (const Setting* given = settings.find(name)) *text = given->text("text");
  }
  if (const Setting* scopes = settings.find("scopes"))
    own.scopes = fmt::format("openid {}", fmt::join(texts_in(scopes, "a scope"), " "));
  if (const Setting* ca = settings.find("ca")) own.ca_file = ca->file("the path of a PEM file");
  return own;
}

void read_tokens(const Setting& map, AccessFile& file) {
  constexpr std::string_view kAdvice = "give the hash that recon token prints, and not the token";
  for (const Setting& person : map.entries("a map from names to hashes")) {
    for (const Setting& item : person.one_or_more("a hash")) {
      const std::string text = item.text("a hash");
      const auto hash = text.starts_with(kTokenHashPrefix)
                            ? digest_from_hex(text.substr(kTokenHashPrefix.size()))
                            : std::nullopt;
      if (!hash) item.fail(kAdvice);
      if (!file.tokens.emplace(*hash, name_at(person, person.name())).second)
        item.fail("this token has two names, so one person could pass for two; make another");
    }
  }
}

AccessFile::Grant read_grant(const Setting& item) {
  const Settings settings(item, {"people", "groups", "roles", "reconciliations"});
  AccessFile::Grant grant{.groups = texts_in(settings.find("groups"), "a group"),
                          .reconciliations = texts_in(settings.find("reconciliations"), "a name")};
  for (const std::string& name : texts_in(settings.find("people"), "a name"))
    grant.people.push_back(name_at(item, name));
  if (grant.people.empty() && grant.groups.empty()) item.fail("say to whom, with people or groups");
  for (const Setting& role :
       settings.require("roles", "give some of read, act, approve, administer and ingest")
           .one_or_more("a role"))
    grant.roles |= 1U << role.choice<unsigned>(kRoleNames);
  for (const std::string& name : grant.reconciliations) item.check_name(name);
  if (grant.reconciliations.empty()) grant.reconciliations.emplace_back(kEveryReconciliation);
  return grant;
}

void read_signer(const Setting& item, AccessFile& file) {
  const Settings settings(item, {"reconciliation", "source", "scheme", "secret", "header"});
  const auto name = [&settings](const char* setting) {
    const Setting& given = settings.require(setting, "say which posts are signed");
    std::string text = given.text("a name");
    given.check_name(text);
    return text;
  };
  const auto scheme = settings.require("scheme", "give stripe, standard or hmac")
                          .choice<WebhookSigner::Scheme>(WebhookSigner::kSchemeNames);
  const bool is_plain = scheme == WebhookSigner::Scheme::kHmac;
  const Setting* const header = is_plain
                                    ? &settings.require("header", "say which holds the signature")
                                    : settings.find("header");
  if (header != nullptr && !is_plain) header->fail("only scheme: hmac lets you choose the header");
  const Setting& secret = settings.require("secret", R"(give it as "${NAME}")");
  const std::string secrets = secret.text("the provider's secret");
  std::optional<WebhookSigner> signer;
  try {
    signer.emplace(scheme, secrets, header != nullptr ? header->text("a header's name") : "");
  } catch (const Error& error) {
    secret.fail(error.what());
  }
  if (!file.signers.try_emplace({name("reconciliation"), name("source")}, *signer).second)
    item.fail("this source is given twice; put both secrets in one, with a space between");
}

}  // namespace

Caller AccessFile::caller_of(const Author& person, const std::vector<std::string>& groups) const {
  Caller caller{person, {}};
  for (const Grant& grant : grants) {
    if (std::ranges::count(grant.people, person.name) == 0 &&
        std::ranges::find_first_of(grant.groups, groups) == grant.groups.end()) {
      continue;
    }
    for (const std::string& name : grant.reconciliations) caller.grant(name, grant.roles);
  }
  return caller;
}

AccessFile parse_access_file(std::string_view yaml, std::string_view file_name) {
  const Setting::Document document{.file_name = file_name};
  const auto tree = read_yaml(yaml, file_name);
  const Setting root(document, *tree);
  const Settings settings(root, {"openid", "tokens", "grants", "signatures"});
  AccessFile file;
  if (const Setting* openid = settings.find("openid")) file.openid = read_openid(*openid);
  if (const Setting* tokens = settings.find("tokens")) read_tokens(*tokens, file);
  if (const Setting* grants = settings.find("grants")) {
    for (const Setting& item : grants->items("a list such as [{people: ana, roles: act}]"))
      file.grants.push_back(read_grant(item));
  }
  if (const Setting* signatures = settings.find("signatures")) {
    for (const Setting& item : signatures->items("a list of maps")) read_signer(item, file);
  }
  return file;
}

}  // namespace recon
