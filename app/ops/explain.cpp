#include "app/ops/explain.h"

#include <absl/strings/escaping.h>
#include <fmt/format.h>

#include <nlohmann/json.hpp>

#include "app/ops/break_filter.h"
#include "app/ops/json_value.h"
#include "app/ops/seen.h"
#include "base/text.h"
#include "cluster/copies/copy_stream.h"
#include "cluster/inputs/peek.h"
#include "cluster/protocol/commands.h"
#include "cluster/streams/whole_timeline.h"
#include "engine/content.h"
#include "engine/partition.h"
#include "formats/extract/batch.h"
#include "formats/extract/copied.h"
#include "formats/extract/percent_escapes.h"
#include "formats/json/index.h"
#include "formats/output/published.h"

namespace recon {
namespace {

using Json = nlohmann::ordered_json;

constexpr std::size_t kMaxPayloadBytesInAll = std::size_t{8} << 20;
constexpr std::size_t kMaxQuotedKeyBytes = 200;

// Turns entries into JSON, each by the version of the rule that its key opened under.
class EntryWriter {
 public:
  EntryWriter(ClusterClient& client, const RulePtr& rule, bool with_payloads)
      : client_(client),
        names_(names_of(*rule)),
        with_payloads_(with_payloads),
        rules_{{rule->version, rule}} {}

  Json write(const TrailEntry& entry) {
    Json json = {{"time", format_time(entry.time)}, {"kind", name_of(entry.kind)}};
    const Rule& rule = rule_of(entry.version);
    if (entry.is_event()) {
      add_event(entry, rule, json);
      if (is_copy_stream(entry.stream)) add_origin(entry, json);
      if (with_payloads_) add_payload(entry, rule.sources[entry.source], json);
    } else if (is_by_hand(entry.kind)) {
      add_deed(entry, rule, json);
    } else {
      add_outcome(entry, rule, json);
    }
    return json;
  }

 private:
  const Rule& rule_of(std::uint32_t version) {
    while (!rules_.contains(version)) {
      const auto next =
          client_.persist([this] { return rule_from(client_.broker(), names_, rule_sequence_); });
      if (!next) throw Error(fmt::format("version {} of the rule is no longer stored", version));
      rules_.emplace(next->rule->version, next->rule);
      rule_sequence_ = next->sequence + 1;
    }
    return *rules_.at(version);
  }

  static void add_event(const TrailEntry& entry, const Rule& rule, Json& json) {
    if (entry.source >= rule.sources.size()) throw Damaged("a timeline names an unknown source");
    const Source& source = rule.sources[entry.source];
    json["source"] = source.name;
    json["stream"] = entry.stream;
    json["sequence"] = entry.sequence;
    if (entry.record != 0) json["record"] = entry.record;
    json["fields"] = Json::object();
    if (entry.content.empty()) return;
    for (const NamedValues& field : describe_content(entry.content, source, rule.comparisons)) {
      const bool has_value = !field.values.empty() && field.values.front();
      json["fields"][field.name] = has_value ? Json(field.values.front().value_or("")) : Json();
    }
    Content marks;
    marks.unpack(entry.content, 0);
    if (marks.id) json["event_id"] = *marks.id;
    if (marks.item) json["item"] = *marks.item;
    if (marks.deleted) json["deleted"] = true;
  }

  static void add_sanction(const TrailEntry& entry, Json& json) {
    if (!entry.by.empty()) json["proved"] = entry.sanction.is_proved;
    if (!entry.sanction.code.empty()) json["code"] = entry.sanction.code;
    if (!entry.sanction.approver.empty()) json["approved_by"] = entry.sanction.approver;
  }

  static void add_deed(const TrailEntry& entry, const Rule& rule, Json& json) {
    json["by"] = entry.by;
    add_sanction(entry, json);
    using enum Activity::Kind;
    if (entry.kind == kAssigned) json["owner"] = text_or_null(entry.owner);
    if (entry.kind >= kProposed && entry.kind <= kVoided)
      json["to"] = entry.is_of_link ? "link" : "resolve";
    json["asked"] = format_time(entry.asked);
    json["reason"] = entry.reason;
    json["size"] = entry.size;
    json["keys"] = Json::array();
    for (const std::string& other : entry.others) json["keys"].push_back(name_json(rule, other));
  }

  void add_outcome(const TrailEntry& entry, const Rule& rule, Json& json) const {
    json["id"] =
        entry.number == 0 ? Json() : Json(outcome_id(rule, entry.shard, entry.number, entry.era));
    json["status"] = name_of(entry.status);
    json["revision"] = entry.revision;
    json["late"] = entry.late;
    Json missing = Json::array();
    for (std::size_t i = 0; i < rule.sources.size(); ++i) {
      if ((entry.missing & source_bit(i)) != 0) missing.push_back(rule.sources[i].name);
    }
    Json differences = entry.deletions_differ ? Json::array({"deleted"}) : Json::array();
    const std::vector<std::string> names = names_of_checks(rule);
    for (std::size_t i = 0; i < std::min<std::size_t>(names.size(), 64); ++i) {
      if ((entry.differing >> i & 1) != 0) differences.push_back(names[i]);
    }
    json["missing"] = std::move(missing);
    json["differences"] = std::move(differences);
    if (!entry.action.empty()) json["action"] = entry.action;
    if (!entry.by.empty()) json["by"] = entry.by;
    add_sanction(entry, json);
    if (entry.asked != 0) json["asked"] = format_time(entry.asked);
    if (!entry.reason.empty()) json["reason"] = entry.reason;
  }

  void add_origin(const TrailEntry& entry, Json& json) {
    try {
      Peeker& copy =
          copies_.try_emplace(entry.stream, client_.broker(), entry.stream).first->second;
      const auto record = client_.persist([&] { return copy.next(entry.sequence); });
      if (!record || record->sequence != entry.sequence || record->time > entry.time) return;
      json["origin"] = percent_decoded(find_header(record->headers, kOriginHeader).value_or(""));
    } catch (const BrokerError& error) {
      if (error.kind() != BrokerError::Kind::kNoStream) throw;
    }
  }

  void add_payload(const TrailEntry& entry, const Source& source, Json& json) {
    try {
      const std::string body = fetch_original(entry);
      const bool is_text = is_utf8(body);
      const std::string_view shown = is_text
                                         ? utf8_prefix(body, kMaxShownPayloadBytes)
                                         : std::string_view(body).substr(0, kMaxShownPayloadBytes);
      if (is_text) {
        json["payload"] = shown;
      } else {
        json["payload_base64"] = absl::Base64Escape({shown.data(), shown.size()});
      }
      if (shown.size() < body.size()) json["payload_truncated"] = true;
      payload_bytes_ += shown.size();
      // A repair's payload is several answers, in each of which the records are numbered anew.
      if (entry.kind == Activity::Kind::kRepair) return;
      if (const auto record = copy_record(source, body, entry.record);
          record && record->json.size() <= kMaxShownPayloadBytes) {
        json["record_payload"] = record->json;
        payload_bytes_ += record->json.size();
      }
    } catch (const Error& error) {
      json["payload_error"] = error.what();
    }
  }

  std::string fetch_original(const TrailEntry& entry) {
    if (payload_bytes_ >= kMaxPayloadBytesInAll) throw Error("too much has been fetched already");
    if (const auto failed = failures_.find(entry.stream); failed != failures_.end()) {
      throw Error(failed->second);
    }
    std::optional<StoredMessage> message;
    try {
      message = client_.persist(
          [&] { return peek_at(client_.broker(), entry.stream, "", entry.sequence); });
    } catch (const BrokerError& error) {
      failures_[entry.stream] = error.what();  // or each of its events would wait as long
      throw;
    }
    // A message stored after the event has its sequence in a stream that was made anew. But a
    // repair takes the time of the clock, which lags.
    const bool is_repair = entry.kind == Activity::Kind::kRepair;
    if (!message || message->sequence != entry.sequence ||
        (!is_repair && message->time > entry.time)) {
      throw Error(
          fmt::format("stream {} no longer holds message {}", entry.stream, entry.sequence));
    }
    if (!is_repair) return message->body;
    // A repaired event's origin is the command that holds its source's answer.
    if (auto answers = repair_payload(message->body)) return std::move(*answers);
    throw Error("the answer to the repair request is damaged");
  }

  ClusterClient& client_;
  Names names_;
  bool with_payloads_;
  std::map<std::uint32_t, RulePtr> rules_;
  std::uint64_t rule_sequence_ = 1;
  std::map<std::string, std::string> failures_;  // by stream
  std::map<std::string, Peeker> copies_;         // likewise
  std::size_t payload_bytes_ = 0;
};

}  // namespace

std::vector<Option> ExplainRequest::options() {
  return {{"KEY", &key, R"(The key; a compound one as a JSON array, or KEY in ["SCOPE"])", "", "",
           true},
          {"--payloads", &payloads, "Fetch the original messages"}};
}

Json explain_key(ClusterClient& client, const RulePtr& rule, const ExplainRequest& request) {
  const std::string key = held_key(client, rule, request.key);
  const std::uint32_t shard = shard_of_key(*rule, key);
  // The owner comes first: whatever has left its memory by then is in the stream.
  const KeyQuery query{.keys = {key}, .wants_json = true, .wants_trail = true};
  const KeyAnswer owner =
      client.host().run(ask_keys(client.loop(), client.broker(), rule, query)).front();
  const Timeline timeline =
      client.persist([&] { return read_whole_timeline(client.broker(), rule, key, owner.trail); });

  std::string lack;
  if (!owner.answered) {
    lack =
        unanswered_text({shard}) +
        ", so this partial timeline may lack the latest entries, and the present state is unknown";
  } else if (timeline.has_holes || owner.trail_has_holes) {
    lack = "the history stream has lost or refused some blocks, so this timeline may be partial";
  } else if (!owner.held && timeline.entries.empty()) {
    throw BadRequest(
        fmt::format("{} knows nothing of the key \"{}\" in the last {}", rule->name,
                    utf8_prefix(key, kMaxQuotedKeyBytes), format_duration(rule->history)),
        404);
  }
  Json entries = Json::array();
  EntryWriter writer(client, rule, request.payloads);
  for (const TrailEntry& entry : timeline.entries) entries.push_back(writer.write(entry));
  return with_key(*rule, key,
                  {{"shard", shard},
                   {"held", owner.held.has_value()},
                   {"state", owner.json.empty() ? Json() : Json::parse(owner.json)},
                   {"seen", owner.held ? Json(seen_mark(*owner.held)) : Json()},
                   {"partial", !lack.empty()},
                   {"partial_reason", text_or_null(lack)},
                   {"truncated", timeline.truncated},
                   {"clock", owner.answered ? Json(format_time(owner.clock)) : Json()},
                   {"timeline", std::move(entries)}});
}

}  // namespace recon
