#include "formats/rules/actions.h"

#include <absl/strings/ascii.h>
#include <absl/strings/match.h>
#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <set>

#include "base/error.h"
#include "base/nearest_name.h"
#include "formats/rules/environment.h"
#include "formats/rules/source.h"
#include "formats/rules/template.h"

// No message here shows an address, a header's value or a secret.
#include "formats/rules/timing.h"

namespace recon {
namespace {

constexpr std::size_t kMaxNotifications = 16;
constexpr std::uint32_t kMaxAttempts = 1000;
constexpr std::uint32_t kMaxRate = 1000;
constexpr Nanos kMaxTimeout = 5 * kMinute;
constexpr std::array<std::string_view, 7> kOwnHeaders = {
    "idempotency-key", "webhook-id",        "webhook-timestamp", "webhook-signature",
    "content-length",  "transfer-encoding", "connection"};

class EndpointReader {
 public:
  EndpointReader(const Rule& rule, bool is_repair, bool is_digest = false)
      : rule_(rule), is_repair_(is_repair), is_digest_(is_digest) {}

  [[nodiscard]] Endpoint read(const Setting& setting) const {
    if (!setting.is_map()) return {.address = read_address(setting)};
    const Settings settings =
        is_repair_ ? Settings(setting, {"subject", "url", "secret", "body", "headers", "attempts",
                                        "rate", "timeout", "backoff", "ca"})
                   : Settings(setting, {"url", "secret", "body", "headers", "attempts", "rate",
                                        "timeout", "backoff", "ca"});
    Endpoint endpoint{.address = read_address(find_address(setting, settings))};
    if (const Setting* secret = settings.find("secret")) endpoint.secret = read_secret(*secret);
    if (const Setting* headers = settings.find("headers")) read_headers(*headers, endpoint);
    if (const Setting* body = settings.find("body")) read_body(*body, endpoint);
    if (const Setting* ca = settings.find("ca")) endpoint.ca = read_ca(*ca, endpoint.address);
    read_pace(settings, endpoint);
    return endpoint;
  }

 private:
  template <typename Check>
  [[nodiscard]] std::string read_template(const Setting& setting, std::string_view what,
                                          const Check& check) const {
    const std::string& text = setting.scalar(what);
    try {
      const MessageTemplate parsed(text);
      is_digest_ ? parsed.check_digest_paths() : parsed.check_paths(rule_, is_repair_);
      check(parsed, text);
    } catch (const Error& error) {
      setting.fail(error.what());
    }
    return text;
  }

  [[nodiscard]] const Setting& find_address(const Setting& map, const Settings& settings) const {
    const Setting* const subject = settings.find("subject");
    if (subject == nullptr) {
      return settings.require("url", is_repair_ ? "say where to ask, with url or with subject"
                                                : "say where to post, as in url: ${PAGER_URL}");
    }
    if (settings.find("url") != nullptr) map.fail("give either subject or url, not both");
    return *subject;
  }

  [[nodiscard]] std::string read_address(const Setting& setting) const {
    const bool needs_url = !is_repair_ || setting.name() == "url";
    const auto check = [&](const MessageTemplate& address, std::string_view text) {
      if (text.starts_with("${")) return;  // it is checked when a node starts
      if (needs_url && !is_http_url(text)) {
        throw Error(
            fmt::format("a {} begins with http://, https:// or a variable such as ${{PAGER_URL}}",
                        is_repair_ ? "URL" : "webhook"));
      }
      if (setting.name() == "subject" && is_http_url(text)) {
        throw Error("this is a URL; write url in place of subject");
      }
      // A variable may hold the slash that ends a host.
      check_address(address, rule_, is_http_url(text) ? "x/" : "x");
    };
    return read_template(setting, needs_url ? "a URL" : "a NATS subject or a URL", check);
  }

  static std::string read_secret(const Setting& setting) {
    std::string text = setting.deferred_text("a variable such as ${HOOK_SECRET}");
    if (!text.starts_with("${") || with_stand_ins(text, "x") != "x") {
      setting.fail(
          "the rule is stored in NATS, so put the secret in an environment variable and write "
          "that here, as in \"${HOOK_SECRET}\"");
    }
    return text;
  }

  static std::string read_ca(const Setting& setting, const std::string& address) {
    constexpr std::string_view kWhat = "the path of a PEM file";
    std::string path = setting.deferred_text(kWhat);
    if (path.empty()) setting.fail_expecting(kWhat);
    if (!address.starts_with("${") && !absl::StartsWithIgnoreCase(address, "https://")) {
      setting.fail("only an https:// URL has a certificate to check; use one, or remove ca");
    }
    return path;
  }

  void read_headers(const Setting& headers, Endpoint& endpoint) const {
    const auto is_token = [](unsigned char byte) {
      return absl::ascii_isalnum(byte) || byte == '-' || byte == '_' || byte == '.';
    };
    const auto check = [](const MessageTemplate& /*value*/, std::string_view text) {
      if (std::ranges::any_of(text, absl::ascii_iscntrl)) {
        throw Error("a header's value is one line without control characters");
      }
    };
    if (!headers.is_map() && !headers.is_null()) {
      headers.fail("expected a map such as {Authorization: \"Bearer ${TOKEN}\"}");
    }
    std::set<std::string> seen;
    for (const Setting& header : headers.entries("a map")) {
      const std::string lower = absl::AsciiStrToLower(header.name());
      if (lower.empty() || !std::ranges::all_of(lower, is_token)) {
        header.fail("a header's name consists of letters, digits and -");
      }
      if (std::ranges::find(kOwnHeaders, lower) != kOwnHeaders.end()) {
        header.fail("recon sets this header itself; remove it");
      }
      if (!seen.insert(lower).second) header.fail("this header is given twice; remove one");
      endpoint.headers.emplace_back(header.name(), read_template(header, "text", check));
    }
  }

  void read_body(const Setting& body, Endpoint& endpoint) const {
    const auto check = [&endpoint](const MessageTemplate& parsed, std::string_view /*text*/) {
      // The space keeps a value from completing a word or an escape.
      if (body_escaping(endpoint) == Escaping::kJson && !is_json(parsed.outline(" null ", "1"))) {
        throw Error(
            "this is not JSON once its values are filled in; mend it, or set the header "
            "Content-Type to text/plain or application/x-www-form-urlencoded");
      }
    };
    endpoint.body = read_template(body, R"(quoted text such as '{"text": "{{key}}"}')", check);
  }

  static void read_pace(const Settings& settings, Endpoint& endpoint) {
    if (const Setting* attempts = settings.find("attempts")) {
      endpoint.attempts = attempts->whole_number(1, kMaxAttempts);
    }
    if (const Setting* rate = settings.find("rate"))
      endpoint.rate = rate->whole_number(1, kMaxRate);
    if (const Setting* timeout = settings.find("timeout")) {
      endpoint.timeout = timeout->duration();
      if (endpoint.timeout < kMillisecond || endpoint.timeout > kMaxTimeout) {
        timeout->fail_expecting("from 1ms to 5m");
      }
    }
    if (const Setting* backoff = settings.find("backoff")) {
      endpoint.backoff = backoff->duration();
      if (endpoint.backoff < kMillisecond || endpoint.backoff > kHour) {
        backoff->fail_expecting("from 1ms to 1h");
      }
    }
  }

  const Rule& rule_;
  bool is_repair_;
  bool is_digest_;
};

void read_repetition(const Settings& settings, Action& action) {
  if (settings.find("every") == nullptr && settings.find("times") == nullptr) return;
  const Setting& every = settings.require("every", "times needs a pause, as in every: 10m");
  const Setting& times = settings.require("times", "every needs a limit, as in times: 3");
  action.every = read_span(every);
  action.times = times.whole_number(1, kMaxActionTimes);
  if (action.every.length < kMillisecond && action.every.business_days.value_or(0) == 0)
    every.fail_expecting("at least 1ms or 1bd");
  if (action.times - 1 > (36500 * kDay - action.after.longest()) / action.every.longest()) {
    times.fail("the last firing would come after more than 36500d; lower times or every");
  }
}

Action read_action(const Setting& item, const std::vector<Action>& earlier, const Rule& rule) {
  const Settings settings(item,
                          {"name", "after", "if_missing", "every", "times", "webhook", "repair"});
  const Setting& name = settings.require("name", "it becomes part of the action's subject");
  Action action{.name = name.text("a name")};
  name.check_name(action.name);
  if (index_of(earlier, action.name)) {
    name.fail(fmt::format("two actions are named {}; rename one", in_quotes(action.name)));
  }
  action.after = read_span(settings.require("after", "say how long to wait, as in after: 10s"));
  if (const Setting* source = settings.find("if_missing")) {
    action.if_missing = require_source(*source, source->text("a source's name"), rule);
  }
  read_repetition(settings, action);
  if (const Setting* webhook = settings.find("webhook")) {
    action.webhook = EndpointReader(rule, false).read(*webhook);
  }
  if (const Setting* repair = settings.find("repair")) {
    if (!rule.passes.empty())
      repair->fail("with pair there is no key to ask a source for; use a webhook");
    action.repair = EndpointReader(rule, true).read(*repair);
  }
  return action;
}

std::vector<Status> read_statuses(const Setting& setting) {
  const auto known = std::span(kAllStatusNames).subspan(1);  // `waiting` is never an outcome
  std::set<Status> statuses;
  for (const Setting& item : setting.one_or_more("a status or a list such as [missing]")) {
    const std::string name = item.text("a status such as missing");
    const auto found = std::ranges::find(known, name);
    if (name == "waiting") item.fail("waiting is never an outcome; use an action for such keys");
    if (found == known.end()) {
      item.fail(fmt::format("there is no status {}; did you mean \"{}\"?", in_quotes(name),
                            nearest_name(name, known)));
    }
    statuses.insert(static_cast<Status>(found - known.begin() + 1));
  }
  return {statuses.begin(), statuses.end()};
}

void read_digest(const Settings& settings, Notification& each) {
  const Setting* const floor = settings.find("min_at_risk");
  if (floor == nullptr && settings.find("digest") == nullptr) return;
  const Setting& digest =
      settings.require("digest", "min_at_risk needs a period, as in digest: 15m");
  each.digest = digest.duration();
  if (each.digest < kSecond) digest.fail_expecting("at least 1s");
  if (!std::ranges::all_of(each.statuses, is_break))
    digest.fail(
        "a digest tells of open breaks, so its statuses are missing, mismatched or conflict");
  if (floor != nullptr) each.min_at_risk = read_sum(*floor);
}

// Its progress is stored under its name, so the default must not depend on its place in the list.
std::string default_name(const std::vector<Status>& statuses) {
  std::string name = "notify";
  for (const Status status : statuses) name.append("-").append(name_of(status));
  return name;
}

bool has_field(const Rule& rule, std::string_view name) {
  return std::ranges::any_of(rule.sources, [name](const Source& source) {
    return index_of(source.fields, name).has_value();
  });
}

bool is_read_as_time(const Rule& rule, std::string_view name) {
  const auto compared = std::ranges::find(rule.comparisons, name, &Comparison::field);
  if (compared != rule.comparisons.end()) return compared->type == FieldType::kTime;
  return has_field(rule, name) && std::ranges::all_of(rule.sources, [name](const Source& source) {
           const auto field = index_of(source.fields, name);
           return !field || source.fields[*field].type == FieldType::kTime;
         });
}

std::string read_field_name(const Setting& setting, const Rule& rule) {
  std::string name = setting.text("the name of a field");
  if (has_field(rule, name)) return name;
  std::vector<std::string_view> known;
  for (const Source& source : rule.sources) {
    for (const Field& field : source.fields) known.emplace_back(field.name);
  }
  setting.fail(fmt::format(
      "no source has the field {}; {}", in_quotes(name),
      known.empty() ? "add it to a source's fields"
                    : fmt::format("did you mean {}?", in_quotes(nearest_name(name, known)))));
}

std::string read_amount(const Setting& setting, const Rule& rule) {
  std::string name = read_field_name(setting, rule);
  const auto compared = std::ranges::find(rule.comparisons, name, &Comparison::field);
  if (compared != rule.comparisons.end() && compared->type == FieldType::kTime) {
    setting.fail(fmt::format("{} is a time; name a field that holds a number", in_quotes(name)));
  }
  return name;
}

}  // namespace

Decimal read_sum(const Setting& setting) {
  constexpr std::string_view kWhat =
      "an amount from 0 up, such as 1000 or 0.05, without separators";
  const std::optional<Decimal> amount = Decimal::parse(setting.text(kWhat));
  if (!amount || amount->units < 0) setting.fail_expecting(kWhat);
  return *amount;
}

std::vector<Action> read_actions(const Setting& actions, const Rule& rule) {
  std::vector<Action> all;
  for (const Setting& item : actions.items("a list such as [{name: nudge, after: 10s}]")) {
    if (all.size() == kMaxActions) {
      item.fail(fmt::format("a reconciliation has at most {} actions", kMaxActions));
    }
    all.push_back(read_action(item, all, rule));
  }
  return all;
}

std::vector<Notification> read_notifications(const Setting& notify, const Rule& rule) {
  constexpr std::string_view kWhat = "a map with statuses and a webhook, or a list of such maps";
  if (!notify.is_map() && !notify.is_list() && !notify.is_null()) {
    notify.fail(fmt::format("expected {}", kWhat));
  }
  std::vector<Notification> all;
  for (const Setting& item : notify.is_map() ? std::vector{notify} : notify.items(kWhat)) {
    if (all.size() == kMaxNotifications) {
      item.fail(fmt::format("a reconciliation has at most {} notifications", kMaxNotifications));
    }
    const Settings settings(item, {"statuses", "webhook", "name", "digest", "min_at_risk"});
    Notification each;
    each.statuses = {Status::kMismatched, Status::kMissing, Status::kConflict};
    if (settings.find("digest") == nullptr || settings.find("statuses") != nullptr)
      each.statuses =
          read_statuses(settings.require("statuses", "say which, as in statuses: [missing]"));
    read_digest(settings, each);
    const Setting* const name = settings.find("name");
    each.name = name != nullptr ? name->text("a name") : default_name(each.statuses);
    const Setting& place = name != nullptr ? *name : item;
    place.check_name(each.name);
    if (index_of(all, each.name) || index_of(rule.actions, each.name)) {
      place.fail(
          fmt::format("an action or another notification is named {}; give this one a "
                      "name of its own",
                      in_quotes(each.name)));
    }
    each.webhook = EndpointReader(rule, false, each.digest != 0)
                       .read(settings.require("webhook", "give its URL"));
    all.push_back(std::move(each));
  }
  return all;
}

Worth read_worth(const Setting* worth, const Rule& rule) {
  Worth result;
  const auto decimal = std::ranges::find(rule.comparisons, FieldType::kDecimal, &Comparison::type);
  if (decimal != rule.comparisons.end()) result.amount = decimal->field;
  for (const Field& field : rule.sources.front().fields) {
    if (result.amount.empty() && field.type == FieldType::kDecimal) result.amount = field.name;
  }
  if (has_field(rule, "currency")) result.currency = "currency";
  for (const char* name : {"date", "booking_date"}) {
    if (is_read_as_time(rule, name)) result.date = name;
  }
  if (worth == nullptr || worth->is_null()) return result;
  if (!worth->is_map()) return {read_amount(*worth, rule), result.currency, result.date};
  const Settings settings(*worth, {"amount", "currency", "date"});
  if (const Setting* date = settings.find("date")) {
    result.date = read_field_name(*date, rule);
    result.is_date_given = true;
    if (std::ranges::count(rule.comparisons, result.date, &Comparison::field) > 0 &&
        !is_read_as_time(rule, result.date)) {
      date->fail(
          fmt::format("{} is compared, so give it type: date there", in_quotes(result.date)));
    }
  }
  if (const Setting* amount = settings.find("amount")) result.amount = read_amount(*amount, rule);
  if (const Setting* currency = settings.find("currency")) {
    result.currency = read_field_name(*currency, rule);
  }
  return result;
}

}  // namespace recon
