#include "formats/rules/template.h"

#include <absl/strings/ascii.h>
#include <absl/strings/match.h>
#include <absl/strings/str_replace.h>
#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <nlohmann/json.hpp>

#include "base/error.h"
#include "base/json_text.h"
#include "base/nearest_name.h"
#include "base/text.h"
#include "formats/extract/subject.h"
#include "formats/rules/environment.h"
#include "formats/rules/file.h"
#include "formats/rules/yaml_tree.h"

namespace recon {
namespace {

using Json = nlohmann::ordered_json;

constexpr std::string_view kWholeMessage = "message";
constexpr std::array<std::string_view, 26> kMembers = {
    "id",          "reconciliation", "key",         "status",  "revision",   "late",   "missing",
    "differences", "first_seen",     "deadline",    "decided", "sources",    "action", "reason",
    "uncertain",   "truncated",      "by",          "asked",   "repaired",   "firing", "source",
    "proved",      "code",           "approved_by", "owner",   kWholeMessage};
constexpr std::array<std::string_view, 12> kDigestMembers = {
    "id",      "reconciliation", "digest",      "from", "to",   "count",
    "at_risk", "groups",         "below_floor", "open", "text", kWholeMessage};
constexpr std::array<std::string_view, 6> kSourceMembers = {"count",   "fields",    "events",
                                                            "deleted", "conflicts", "repaired"};

std::vector<PathStep> steps_of(std::string_view path) {
  // A field's name may hold anything, so it is the whole rest.
  constexpr std::string_view kFields = ".fields.";
  const std::size_t fields =
      path.starts_with("sources.") ? path.find(kFields, sizeof("sources")) : std::string_view::npos;
  if (fields == std::string_view::npos) {
    const Path parsed = parse_path(path);
    if (parsed.steps.empty() || parsed.has_wildcard()) {
      throw Error(
          fmt::format("{} is no path into a message, such as key or missing[0]", in_quotes(path)));
    }
    return parsed.steps;
  }
  std::vector<PathStep> steps = parse_path(path.substr(0, fields + kFields.size() - 1)).steps;
  steps.push_back({.name = std::string(path.substr(fields + kFields.size()))});
  return steps;
}

template <typename Named>
std::vector<std::string_view> names_of(const std::vector<Named>& all) {
  std::vector<std::string_view> names;
  names.reserve(all.size());
  for (const Named& each : all) names.emplace_back(each.name);
  return names;
}

std::size_t require_among(const PathStep& step, std::span<const std::string_view> known,
                          std::string_view lack) {
  const auto found = std::ranges::find(known, step.name);
  if (found != known.end()) return static_cast<std::size_t>(found - known.begin());
  const std::string problem = fmt::format("{} {}", lack, in_quotes(step.name));
  if (known.empty()) throw Error(problem);
  throw Error(
      fmt::format("{}; did you mean {}?", problem, in_quotes(nearest_name(step.name, known))));
}

void check_steps(const std::vector<PathStep>& steps, const Rule& rule, bool is_repair) {
  require_among(steps[0], kMembers, "a message has no member");
  if (steps[0].name == "source" && !is_repair) {
    throw Error("only a repair has {{source}}; did you mean {{missing}}?");
  }
  if (steps[0].name != "sources" || steps.size() < 2) return;
  const Source& source =
      rule.sources[require_among(steps[1], names_of(rule.sources), "there is no source")];
  if (steps.size() > 2) require_among(steps[2], kSourceMembers, "a source has no member");
  if (steps.size() > 3 && steps[2].name == "fields") {
    require_among(steps[3], names_of(source.fields), "source " + source.name + " has no field");
  }
}

const Json& value_at(const Json& message, const std::vector<PathStep>& steps) {
  static const Json kAbsent;
  const Json* value = &message;
  for (const PathStep& step : std::span(steps).subspan(steps[0].name == kWholeMessage ? 1 : 0)) {
    const bool is_index = step.kind == PathStep::Kind::kIndex;
    if (is_index ? !value->is_array() || step.index >= value->size()
                 : !value->contains(step.name)) {
      return kAbsent;
    }
    value = is_index ? &value->at(step.index) : &value->at(step.name);
  }
  return *value;
}

// A list of names reads best without brackets, but a compound key must stay as commands take it.
std::string text_of(const Json& value, bool is_key) {
  if (value.is_null()) return {};
  if (value.is_string()) return value.get<std::string>();
  const auto is_text = [](const Json& item) { return item.is_string(); };
  if (is_key || !value.is_array() || !std::all_of(value.begin(), value.end(), is_text)) {
    return value.dump();
  }
  std::string text;
  for (std::size_t i = 0; i < value.size(); ++i) {
    text += (i == 0 ? "" : ", ") + value[i].get<std::string>();
  }
  return text;
}

std::string percent_encoded(std::string_view text, bool keeps_dots) {
  std::string out;
  for (const unsigned char byte : text) {
    if (absl::ascii_isalnum(byte) || byte == '-' || byte == '_' || (byte == '.' && keeps_dots)) {
      out += static_cast<char>(byte);
    } else {
      out += fmt::format("%{:02X}", byte);
    }
  }
  return out;
}

std::string inside_json_string(std::string_view text) {
  std::string out;
  append_json_string(out, text);
  return out.substr(1, out.size() - 2);
}

std::string for_slack(const std::string& text) {
  return absl::StrReplaceAll(text, {{"&", "&amp;"}, {"<", "&lt;"}, {">", "&gt;"}});
}

bool writes_json(Escaping escaping) {
  return escaping == Escaping::kJson || escaping == Escaping::kSlackJson;
}

std::string escaped(const std::string& text, Escaping escaping) {
  if (writes_json(escaping)) return inside_json_string(text);
  if (escaping == Escaping::kSubject) return text.empty() ? "_" : percent_encoded(text, false);
  if (escaping == Escaping::kNone) return text;
  // In a path, dots alone would name a folder.
  return percent_encoded(text, text.find_first_not_of('.') != std::string::npos);
}

}  // namespace

MessageTemplate::MessageTemplate(std::string_view text) {
  bool in_string = false;
  bool after_backslash = false;
  const auto add_text = [&](char letter) {
    if (pieces_.empty() || pieces_.back().kind != Piece::Kind::kText) pieces_.emplace_back();
    pieces_.back().text += letter;
    if (letter == '"' && !after_backslash) in_string = !in_string;
    after_backslash = letter == '\\' && !after_backslash;
  };
  while (!text.empty()) {
    std::size_t taken = 1;
    if (text.starts_with("{{")) {
      const std::size_t end = text.find("}}");
      if (end == std::string_view::npos) throw Error("a {{ has no }}; write a value as {{key}}");
      pieces_.push_back(value_piece(text.substr(2, end - 2), in_string));
      taken = end + 2;
    } else if (text.starts_with("$${") && !text.starts_with("$${{")) {
      add_text('$');
      add_text('{');
      taken = 3;
    } else if (text.starts_with("${") && !text.starts_with("${{")) {
      taken = std::min(text.find('}'), text.size() - 1) + 1;
      with_stand_ins(text.substr(0, taken), "");
      pieces_.push_back({Piece::Kind::kVariable, std::string(text.substr(0, taken)), in_string});
    } else {
      add_text(text.front());
    }
    text.remove_prefix(taken);
  }
}

MessageTemplate::Piece MessageTemplate::value_piece(std::string_view inside, bool in_string) {
  const std::size_t bar = inside.rfind('|');
  const bool has_filter = bar != std::string_view::npos;
  if (has_filter && trim(inside.substr(bar + 1)) != "slack") {
    throw Error(fmt::format("unknown filter {}; the only one is slack, as in {{{{key | slack}}}}",
                            in_quotes(trim(inside.substr(bar + 1)))));
  }
  const std::string_view path = trim(inside.substr(0, bar));
  if (path.empty()) throw Error("{{}} names nothing; write a value as {{key}}");
  return {Piece::Kind::kValue, std::string(path), in_string, has_filter, steps_of(path)};
}

void MessageTemplate::check_digest_paths() const {
  for (const Piece& piece : pieces_) {
    if (piece.kind == Piece::Kind::kValue)
      require_among(piece.steps.front(), kDigestMembers, "a digest has no member");
  }
}

void MessageTemplate::check_paths(const Rule& rule, bool is_repair) const {
  for (const Piece& piece : pieces_) {
    if (piece.kind == Piece::Kind::kValue) check_steps(piece.steps, rule, is_repair);
  }
}

bool MessageTemplate::reads(std::string_view member) const {
  return std::ranges::any_of(pieces_, [member](const Piece& piece) {
    return piece.kind == Piece::Kind::kValue && piece.steps[0].name == member;
  });
}

std::string MessageTemplate::variables() const {
  std::string names;
  for (const Piece& piece : pieces_) {
    if (piece.kind == Piece::Kind::kVariable) names += (names.empty() ? "" : " and ") + piece.text;
  }
  return names;
}

std::string MessageTemplate::fill(std::string_view message, Escaping escaping) const {
  Json parsed;
  std::string out;
  for (const Piece& piece : pieces_) {
    if (piece.kind == Piece::Kind::kText) {
      out += piece.text;
      continue;
    }
    if (piece.kind == Piece::Kind::kVariable) {
      const std::string value = expand_environment(piece.text);
      out += writes_json(escaping) && piece.in_string ? inside_json_string(value) : value;
      continue;
    }
    if (parsed.is_null()) parsed = Json::parse(message, nullptr, false);
    const Json& value = value_at(parsed, piece.steps);
    const bool is_for_slack = piece.for_slack || escaping == Escaping::kSlackJson;
    const bool is_whole = writes_json(escaping) && !piece.in_string;
    std::string text = is_whole ? value.dump() : text_of(value, piece.text == "key");
    if (is_for_slack) text = for_slack(text);
    out += is_whole ? text : escaped(text, escaping);
  }
  return out;
}

std::string MessageTemplate::outline(std::string_view value, std::string_view variable) const {
  std::string out;
  for (const Piece& piece : pieces_) {
    if (piece.kind == Piece::Kind::kText) {
      out += piece.text;
    } else if (piece.kind == Piece::Kind::kValue) {
      out += piece.text == "source" ? "null" : value;
    } else {
      out += variable.empty() ? expand_environment(piece.text) : variable;
    }
  }
  return out;
}

Escaping body_escaping(const Endpoint& endpoint) {
  for (const auto& [name, value] : endpoint.headers) {
    if (!absl::EqualsIgnoreCase(name, "Content-Type")) continue;
    const std::string type = absl::AsciiStrToLower(value);
    if (absl::StrContains(type, "x-www-form-urlencoded")) return Escaping::kPercent;
    if (type.starts_with("text/plain")) return Escaping::kNone;
  }
  return Escaping::kJson;
}

bool is_json(std::string_view text) { return Json::accept(text); }

bool is_http_url(std::string_view address) {
  return address.starts_with("http://") || address.starts_with("https://");
}

void check_address(const MessageTemplate& address, const Rule& rule, std::string_view variable) {
  constexpr std::string_view kMark = "\x01";
  const std::string marked = address.outline(kMark, variable);
  const std::string plain = address.outline("%", variable);
  if (is_http_url(plain)) {
    const std::size_t host = plain.find("//") + 2;
    const std::size_t path = std::min(marked.find_first_of("/?", host), marked.size());
    if (path == host) throw Error("the URL has no host");
    if (marked.find(kMark) < path) {
      throw Error("a message may not choose the URL's host; put its values in the path or query");
    }
    if (std::ranges::any_of(plain, [](unsigned char byte) { return byte <= ' '; })) {
      throw Error("the URL has white space in it; write a space as %20");
    }
    return;
  }
  if (plain.find("://") != std::string::npos) throw Error("a URL begins with http:// or https://");
  if (!is_valid_filter(plain) || plain.find_first_of("*>") != std::string::npos) {
    throw Error("a repair asks at a URL, or on a NATS subject without spaces and wildcards");
  }
  if (marked.find(kMark) < marked.find('.')) {
    throw Error("a message may not choose a subject's first part; write as in lookup.{{key}}");
  }
  if (plain.starts_with("recon.") || plain.starts_with("_recon.")) {
    throw Error("recon keeps recon.> and _recon.> for itself; use another subject");
  }
  for (const Source& source : rule.sources) {
    for (const std::string& subject : source.subjects) {
      if (!filter_covers(subject, plain)) continue;
      throw Error(fmt::format(
          "source {} reads {}, so each request would count as its event; use a subject outside "
          "that, such as lookup.{}",
          source.name, subject, source.name));
    }
  }
}

}  // namespace recon
