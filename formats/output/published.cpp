#include "formats/output/published.h"

#include <absl/strings/escaping.h>
#include <fmt/format.h>
#include <simdjson.h>

#include <algorithm>
#include <charconv>
#include <cmath>

#include "base/json_text.h"
#include "engine/scope.h"
#include "formats/output/outcome_json.h"

namespace recon {
namespace {

namespace dom = simdjson::dom;
using namespace std::string_view_literals;

// Those who pass a body on may read it with code that recurses.
constexpr std::size_t kDeepestBody = 32;

[[noreturn]] void fail_foreign() { throw simdjson::simdjson_error(simdjson::INCORRECT_TYPE); }

// An object's members. One that is absent or null is empty, and one of another type throws.
class Members {
 public:
  explicit Members(dom::element object) : object_(object.get_object().value()) {}

  [[nodiscard]] std::optional<dom::element> find(std::string_view name) const {
    dom::element value;
    if (object_.at_key(name).get(value) != simdjson::SUCCESS || value.is_null()) return {};
    return value;
  }
  [[nodiscard]] bool has(std::string_view name) const { return find(name).has_value(); }

  template <typename Value>
  [[nodiscard]] Value get(std::string_view name) const {
    const auto value = find(name);
    return value ? value->get<Value>().value() : Value();
  }
  [[nodiscard]] std::string text(std::string_view name) const {
    return std::string(get<std::string_view>(name));
  }
  [[nodiscard]] Nanos time(std::string_view name) const {
    const WideNanos wide = parse_wide_time(get<std::string_view>(name)).value_or(0);
    return static_cast<Nanos>(std::clamp<WideNanos>(wide, kDawn, kNever));
  }
  [[nodiscard]] std::uint32_t small_number(std::string_view name) const {
    return static_cast<std::uint32_t>(get<std::uint64_t>(name));
  }

  template <typename Read>
  [[nodiscard]] auto list(std::string_view name, Read read) const {
    std::vector<std::invoke_result_t<Read, dom::element>> all;
    if (!has(name)) return all;
    for (const dom::element each : get<dom::array>(name)) all.push_back(read(each));
    return all;
  }
  template <typename Read>
  [[nodiscard]] auto map(std::string_view name, Read read) const {
    std::vector<std::invoke_result_t<Read, dom::key_value_pair>> all;
    if (!has(name)) return all;
    for (const dom::key_value_pair each : get<dom::object>(name)) all.push_back(read(each));
    return all;
  }

 private:
  dom::object object_;
};

std::string read_text(dom::element value) { return std::string(value.get_string().value()); }

std::vector<std::optional<std::string>> read_values(dom::element value) {
  std::vector<std::optional<std::string>> all;
  const auto add = [&all](dom::element one) {
    all.push_back(one.is_null() ? std::nullopt : std::optional(read_text(one)));
  };
  if (!value.is_array()) {
    add(value);
    return all;
  }
  const dom::array several = value.get_array().value();
  for (const dom::element each : several) add(each);
  return all;
}

NamedValues read_named(dom::key_value_pair member) {
  return {std::string(member.key), read_values(member.value)};
}

Difference read_difference(dom::element value) {
  const Members difference(value);
  return {difference.text("field"), difference.map("values", read_named)};
}

EventReference read_event(dom::element value) {
  const Members event(value);
  const bool is_of_file = event.has("file");
  return {event.text(is_of_file ? "file" : "stream"),
          event.get<std::uint64_t>(is_of_file ? "line" : "sequence"), event.small_number("record")};
}

ConflictingEvent read_conflict(dom::element value) {
  const Members conflict(value);
  const auto event = conflict.find("event");
  return {event ? read_event(*event) : EventReference(), conflict.map("fields", read_named)};
}

SourceReport read_source(dom::key_value_pair member) {
  const Members source(member.value);
  return {.name = std::string(member.key),
          .count = source.get<std::uint64_t>("count"),
          .deleted = source.get<bool>("deleted"),
          .repaired = source.get<bool>("repaired"),
          .fields = source.map("fields", read_named),
          .events = source.list("events", read_event),
          .conflicts = source.list("conflicts", read_conflict)};
}

// The first if there is no word.
template <typename Enum, typename Names>
Enum read_word(const Names& names, std::string_view word) {
  if (word.empty()) return Enum();
  const auto found = std::ranges::find(names, word);
  if (found == names.end()) fail_foreign();
  return static_cast<Enum>(found - names.begin());
}

KeyReport::Timer read_timer(dom::element value) {
  const Members timer(value);
  return {timer.time("time"), read_word<KeyReport::Timer::Kind>(kTimerNames, timer.text("what")),
          timer.text("action")};
}

std::string read_key_name(dom::element key) {
  return key.is_array() ? json_list(read_values(key)) : read_text(key);
}

AllowedDifference read_allowed(dom::element value) {
  const Members allowed(value);
  return {allowed.text("name"), allowed.text("field"), allowed.text("amount")};
}

Sanction read_sanction(const Members& body) {
  return {body.get<bool>("proved"), body.text("code"), body.text("approved_by")};
}

KeyLink read_link(dom::element value) {
  const Members members(value);
  KeyLink link{.pass = members.text("pass"),
               .size = members.small_number("size"),
               .permille = static_cast<std::uint32_t>(
                   std::lround(std::clamp(members.get<double>("confidence"), 0.0, 1.0) * 1000)),
               .keys = members.list("keys", read_key_name),
               .by = members.text("by"),
               .reason = members.text("reason"),
               .grounds = members.list("reasons", read_text),
               .sanction = read_sanction(members)};
  const std::string id = members.text("id");
  std::from_chars(id.data(), id.data() + id.size(), link.id, 16);
  return link;
}

Suggestion read_suggestion(dom::element value) {
  const Members suggestion(value);
  return {suggestion.text("pass"), suggestion.list("keys", read_key_name),
          suggestion.list("reasons", read_text)};
}

PublishedOutcome read_outcome(const Members& body, dom::element key) {
  PublishedOutcome outcome;
  outcome.id = body.text("id");
  outcome.key = read_key_name(key);
  if (key.is_array()) {
    outcome.key_json = outcome.key;
  } else {
    append_json_string(outcome.key_json, outcome.key);
  }
  if (body.has("scope")) append_scope(outcome.key, body.list("scope", read_text));
  outcome.heading = {.status = read_word<Status>(kAllStatusNames, body.text("status")),
                     .revision = body.get<std::uint64_t>("revision"),
                     .is_action = body.has("action")};
  outcome.action = body.text("action");
  outcome.firing = body.small_number("firing");
  outcome.reason = body.text("reason");
  outcome.by = body.text("by");
  outcome.sanction = read_sanction(body);
  outcome.owner = body.text("owner");
  outcome.asked = body.time("asked");
  outcome.late = body.get<bool>("late");
  outcome.backfill = body.get<bool>("backfill");
  outcome.uncertain = body.get<bool>("uncertain");
  outcome.truncated = body.get<bool>("truncated");
  outcome.missing = body.list("missing", read_text);
  outcome.differences = body.list("differences", read_difference);
  outcome.first_seen = body.time("first_seen");
  outcome.deadline = body.time("deadline");
  outcome.decided = body.time("decided");
  outcome.sources = body.map("sources", read_source);
  outcome.allowed = body.list("allowed", read_allowed);
  if (const auto link = body.find("link")) outcome.link = read_link(*link);
  outcome.suggestions = body.list("suggestions", read_suggestion);
  outcome.unfinished = body.list("unfinished", read_text);
  outcome.next = body.list("next", read_timer);
  return outcome;
}

PublishedRejection read_rejection(const Members& body) {
  for (const char* name : {"id", "source", "stream", "sequence", "time", "reason"}) {
    if (!body.has(name)) fail_foreign();
  }
  PublishedRejection rejection{.id = body.text("id"),
                               .source = body.text("source"),
                               .stream = body.text("stream"),
                               .sequence = body.get<std::uint64_t>("sequence"),
                               .record = body.small_number("record"),
                               .time = body.time("time"),
                               .reason = body.text("reason"),
                               .truncated = body.get<bool>("truncated")};
  if (!absl::Base64Unescape(body.text("payload"), &rejection.payload)) fail_foreign();
  return rejection;
}

PublishedNotice read_notice(const Members& body) {
  if (!body.has("time")) fail_foreign();
  const auto key = body.find("key");
  return {body.text("notice"),
          body.time("time"),
          body.text("stream"),
          body.text(body.has("text") ? "text" : "reason"),
          body.get<std::uint64_t>("version"),
          key ? read_key_name(*key) : "",
          body.text("by"),
          body.text("owner")};
}

// The size of the JSON object at the start of `text`, or 0 if it does not end.
std::size_t object_size(std::string_view text) {
  std::size_t depth = 0;
  bool is_in_string = false;
  for (std::size_t at = 0; at < text.size(); ++at) {
    const char letter = text[at];
    if (is_in_string) {
      if (letter == '\\') ++at;
      is_in_string = letter != '"';
    } else if (letter == '"') {
      is_in_string = true;
    } else if (letter == '{') {
      ++depth;
    } else if (letter == '}' && --depth == 0) {
      return at + 1;
    }
  }
  return 0;
}

bool split_batch(std::string_view body, std::vector<std::string_view>& objects) {
  for (char before = '['; body.starts_with(before); before = ',') {
    body.remove_prefix(1);
    const std::size_t size = body.starts_with('{') ? object_size(body) : 0;
    if (size == 0) return false;
    objects.push_back(body.substr(0, size));
    body.remove_prefix(size);
  }
  return body == "]" && !objects.empty();
}

}  // namespace

Published read_published(std::string_view body) {
  dom::parser parser;
  if (body.empty()) return {};
  if (parser.allocate(body.size(), kDeepestBody) == simdjson::MEMALLOC) throw std::bad_alloc();
  try {
    const Members members(parser.parse(body.data(), body.size()).value());
    if (members.has("notice")) return read_notice(members);
    if (members.has("payload")) return read_rejection(members);
    if (const auto key = members.find("key")) return read_outcome(members, *key);
  } catch (const simdjson::simdjson_error& error) {
    if (error.error() == simdjson::MEMALLOC) throw std::bad_alloc();
  }
  return {};
}

bool split_bodies(std::string_view message, std::vector<std::string_view>& bodies) {
  bodies.clear();
  if (split_batch(message, bodies)) return true;
  bodies.assign(1, message);
  return false;
}

std::string json_list(const std::vector<std::optional<std::string>>& texts) {
  std::string list = "[";
  for (const std::optional<std::string>& text : texts) {
    if (list.size() > 1) list += ',';
    if (text) {
      append_json_string(list, *text);
    } else {
      list += "null";
    }
  }
  return list + ']';
}

std::string outcome_id(const Rule& rule, std::uint32_t shard, std::uint64_t number,
                       std::uint64_t era) {
  if (era == 0) return fmt::format("{}-{}-{}", rule.name, shard, number);
  return fmt::format("{}-{:x}-{}-{}", rule.name, era, shard, number);
}

IdParts id_in(std::string_view body, std::string_view reconciliation) {
  for (const std::string_view start : {R"({"id":")"sv, reconciliation}) {
    if (!body.starts_with(start)) return {};
    body.remove_prefix(start.size());
  }
  std::string_view rest = body.substr(0, body.find('"'));
  const auto read = [&rest](auto& part, int base) {
    if (!rest.starts_with('-')) return false;
    const auto [end, error] =
        std::from_chars(rest.data() + 1, rest.data() + rest.size(), part, base);
    rest.remove_prefix(static_cast<std::size_t>(end - rest.data()));
    return error == std::errc();
  };
  IdParts id;
  if (std::ranges::count(rest, '-') > 2 && !read(id.era, 16)) return {};
  return read(id.shard, 10) && read(id.number, 10) ? id : IdParts();
}

}  // namespace recon
