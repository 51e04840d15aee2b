#include "cluster/copies/registry.h"

#include <fmt/format.h>

#include <nlohmann/json.hpp>

#include "engine/stored.h"
#include "formats/binary/avro_schema.h"
#include "formats/binary/protobuf_schema.h"
#include "formats/extract/percent_escapes.h"
#include "formats/rules/file.h"

namespace recon {
namespace {

using Json = nlohmann::json;

constexpr std::size_t kFramingSize = 5;
constexpr Nanos kRegistryPatience = 10 * kSecond;
constexpr Nanos kUnknownIdPause = 5 * kSecond;
constexpr std::size_t kMostUnknownIds = 10'000;
constexpr std::size_t kMostReferences = 200;

std::uint64_t address_hash(const std::string& url) {
  const std::string whole = expand_environment(url);
  return hash_bytes(whole.substr(whole.rfind('@') + 1));
}

// Avro defines a named type where it is first used.
void define_references(Json& type, std::map<std::string, std::string>& left,
                       const std::string& space, int depth) {
  binary_json::check_depth(depth / 4);
  if (type.is_string()) {
    auto found = left.find(type.get<std::string>());
    if (found == left.end()) found = left.find(space + "." + type.get<std::string>());
    if (found == left.end()) return;
    type = Json::parse(left.extract(found).mapped());
  }
  if (type.is_array()) {
    for (Json& each : type) define_references(each, left, space, depth + 1);
  } else if (type.is_object()) {
    const std::string own = type.value("namespace", space);
    for (const char* member : {"type", "fields", "items", "values"}) {
      if (type.contains(member)) define_references(type[member], left, own, depth + 1);
    }
  }
}

std::shared_ptr<const BinaryCodec> codec_of(const pb::StoredSchema& schema,
                                            const std::vector<std::int64_t>& position) {
  std::map<std::string, std::string> references(schema.references().begin(),
                                                schema.references().end());
  if (schema.type() == "PROTOBUF") {
    const auto find = [&references](const std::string& name) {
      return references.contains(name) ? std::optional(references.at(name)) : std::nullopt;
    };
    return ProtobufCodec::load({"the schema", schema.text(), "", find, position});
  }
  if (schema.type() != "AVRO") throw Error("its type is unknown: " + schema.type());
  if (references.empty()) return std::make_shared<const AvroCodec>(schema.text());
  try {
    Json whole = Json::parse(schema.text());
    define_references(whole, references, "", 0);
    return std::make_shared<const AvroCodec>(whole.dump());
  } catch (const Json::exception&) {
    throw Error("it is no Avro schema, or refers to what is none");
  }
}

}  // namespace

std::optional<std::uint32_t> SchemaRegistry::id_in(std::string_view message) {
  if (message.size() < kFramingSize || message[0] != '\0') return std::nullopt;
  return ByteCursor(message.substr(1)).big_endian32();
}

bool SchemaRegistry::knows(std::uint32_t id) const {
  const auto found = known_.find(id);
  return found != known_.end() &&
         (found->second.schema || broker_.loop().now() - found->second.asked < kUnknownIdPause);
}

Task<> SchemaRegistry::learn(std::uint32_t id) {
  const std::string subject = names_.note(fmt::format("schema.{:016x}.{}", hash_bytes(url_), id));
  auto kept = co_await broker_.last_message(names_.state_stream(), subject);
  std::optional<pb::StoredSchema> schema;
  if (kept) schema = parse_stored<pb::StoredSchema>(kept->body, "a registry's schema");
  // Behind the same variable there may now be another registry, whose ids mean other schemas.
  const bool is_stale = !schema || (keeps_ && schema->registry() != address_hash(url_));
  if (is_stale) schema = co_await fetch(id);
  if (is_stale && schema && keeps_) {
    const Append first{subject, "", schema->SerializeAsString(), kept ? kept->sequence : 0};
    co_await broker_.append(first);
  }
  if (known_.size() >= kMostUnknownIds)
    std::erase_if(known_, [](const auto& each) { return !each.second.schema; });
  known_[id] = {std::move(schema), broker_.loop().now()};
}

Task<std::optional<pb::StoredSchema>> SchemaRegistry::fetch(std::uint32_t id) {
  pb::StoredSchema schema;
  stamp(schema);
  schema.set_registry(address_hash(url_));
  std::vector<std::pair<std::string, std::string>> wanted = {
      {"", fmt::format("/schemas/ids/{}", id)}};
  for (std::size_t next = 0; next < std::min(wanted.size(), kMostReferences); ++next) {
    const std::string name = wanted[next].first;
    if (schema.references().contains(name)) continue;
    const std::optional<std::string> answer = co_await ask(wanted[next].second);
    if (!answer) co_return std::nullopt;
    try {
      const Json json = Json::parse(*answer);
      (next == 0 ? *schema.mutable_text() : (*schema.mutable_references())[name]) =
          json.at("schema").get<std::string>();
      if (next == 0) schema.set_type(json.value("schemaType", "AVRO"));
      for (const Json& each : json.value("references", Json::array())) {
        wanted.emplace_back(each.at("name"),
                            fmt::format("/subjects/{}/versions/{}",
                                        percent_encoded(each.at("subject").get<std::string>()),
                                        each.at("version").get<int>()));
      }
    } catch (const Json::exception&) {
      throw LookupAway(
          "the schema registry's answer is not in Confluent's protocol; check its URL");
    }
  }
  co_return schema;
}

// Empty if the registry says that it has no such thing. Any other server's 404 says nothing.
Task<std::optional<std::string>> SchemaRegistry::ask(std::string path) {
  std::string url = expand_environment(url_);
  if (url.ends_with('/')) url.pop_back();
  const WebhookRequest request{url + path,
                               {"Accept: application/vnd.schemaregistry.v1+json, application/json"},
                               std::nullopt,
                               kRegistryPatience};
  const WebhookResponse answer = co_await endpoints_.send(broker_.loop(), request);
  if (answer.status == 200) co_return answer.body;
  const Json json = Json::parse(answer.body, nullptr, false);
  if (answer.status == 404 && json.is_object() && json.contains("error_code") &&
      json["error_code"] > 40400)
    co_return std::nullopt;
  throw LookupAway(fmt::format("events wait for the schema registry, which for {} gave {}", path,
                               answer.status == 0 ? "no answer: " + answer.error
                                                  : fmt::format("the status {}", answer.status)));
}

std::string SchemaRegistry::to_json(std::string_view message, bool is_delta) {
  const std::uint32_t id = id_in(message).value();
  Known& known = known_.at(id);
  if (!known.schema) throw Error(fmt::format("the registry has no schema {}", id));
  ByteCursor in(message.substr(kFramingSize));
  if (known.schema->type() == "JSON") return std::string(in.rest());
  if (is_delta)
    throw Error(
        "a binary delta needs its schemas in the rule, which tell an unsent field from a default");
  std::string json;
  try {
    const auto position = known.schema->type() == "PROTOBUF" ? take_message_position(in)
                                                             : std::vector<std::int64_t>();
    if (!known.codecs.contains(position))
      known.codecs.emplace(position, codec_of(*known.schema, position));
    known.codecs.at(position)->write_json(in, nullptr, json);
    if (!in.at_end()) throw Error(fmt::format("{} bytes follow the record", in.rest().size()));
  } catch (const Error& error) {
    throw Error(fmt::format("by the registry's schema {}: {}", id, error.what()));
  }
  return json;
}

}  // namespace recon
