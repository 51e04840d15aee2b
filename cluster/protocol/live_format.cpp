#include "cluster/protocol/live_format.h"

#include <absl/strings/ascii.h>
#include <fmt/format.h>

#include "base/json_text.h"
#include "engine/content.h"

namespace recon {
namespace {

std::string opened(std::string_view type, const Rule& rule, std::string_view key) {
  std::string out = fmt::format(R"({{"type":"{}","key":)", type);
  append_key(out, rule, key);
  return out;
}

void append_fields(std::string& out, const std::vector<NamedValues>& fields) {
  for (const NamedValues& field : fields) {
    if (&field != fields.data()) out += ',';
    append_json_string(out, field.name);
    out += ':';
    if (field.values.empty() || !field.values.front()) {
      out += "null";
    } else {
      append_json_string(out, *field.values.front());
    }
  }
}

std::string whole_outcome_message(const BodyContext& context, const Outcome& outcome) {
  std::string out = opened("outcome", context.rule, outcome.key) + R"(,"outcome":)";
  const std::size_t id = out.size() + std::string_view(R"({"id":)").size();
  append_outcome_json(out, context, outcome);
  // A match that is only counted has no number, and so no id.
  if (outcome.heading.number == 0 && out[id] == '"') {
    out.replace(id, out.find('"', id + 1) + 1 - id, "null");
  }
  return out += '}';
}

}  // namespace

std::string lease_subject(const Names& names, std::uint32_t shard) {
  return names.watch(fmt::format("shard.{}", shard));
}

std::string hub_subject(const Names& names, std::uint64_t hub) {
  return names.watch(fmt::format("hub.{:016x}", hub));
}

std::string live_subject(std::string_view reconciliation, std::string_view key) {
  std::string token;
  for (const char byte : key) {
    if (absl::ascii_isalnum(static_cast<unsigned char>(byte)) || byte == '-' || byte == '_') {
      token += byte;
    } else {
      token += fmt::format("%{:02X}", static_cast<unsigned char>(byte));
    }
  }
  if (token.size() > kMaxLiveTokenBytes) {
    const std::string end = fmt::format("~{:016x}", hash_bytes(key));
    token.resize(kMaxLiveTokenBytes - end.size());
    token += end;
  }
  return fmt::format("recon-live.{}.{}", reconciliation, token);
}

std::string event_message(const Activity& event, std::string_view stream, std::size_t max_bytes) {
  const Source& source = event.rule->sources[event.source];
  std::string out = opened("event", *event.rule, event.key) + R"(,"time":")";
  append_time(out, event.time);
  out += fmt::format(R"(","kind":"{}","source":"{}","stream":)", name_of(event.kind), source.name);
  append_json_string(out, stream);
  Content marks;
  marks.unpack(event.content, 0);
  if (marks.deleted) out += R"(,"deleted":true)";
  out += fmt::format(R"(,"sequence":{})", event.origin.position);
  if (event.origin.record != 0) out += fmt::format(R"(,"record":{})", event.origin.record);
  out += R"(,"fields":{)";
  const std::size_t without_fields = out.size();
  append_fields(out, describe_content(event.content, source, event.rule->comparisons));
  if (out.size() + 2 <= max_bytes) return out += "}}";
  out.resize(without_fields);
  return out += R"(},"truncated":true})";
}

std::string outcome_message(const BodyContext& context, const Outcome& outcome,
                            std::size_t max_bytes) {
  std::string out = whole_outcome_message(context, outcome);
  if (out.size() <= max_bytes) return out;
  Outcome brief = outcome;
  drop_values(brief);
  return whole_outcome_message(context, brief);
}

std::string state_message(const BodyContext& context, std::string_view key,
                          std::optional<KeyReport> report, std::size_t max_bytes) {
  std::string out = opened("state", context.rule, key) + R"(,"state":)";
  if (!report) return out += "null}";
  const std::size_t start = out.size();
  append_key_json(out, context, *report);
  if (out.size() >= max_bytes) {
    out.resize(start);
    drop_values(report->present);
    append_key_json(out, context, *report);
  }
  return out += '}';
}

}  // namespace recon
