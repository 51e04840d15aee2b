#include "formats/binary/source.h"

#include <fmt/format.h>

#include <algorithm>

#include "formats/binary/avro_container.h"
#include "formats/extract/batch.h"
#include "formats/extract/limits.h"
#include "formats/json/index.h"
#include "formats/rules/yaml_tree.h"

namespace recon {
namespace {

constexpr std::size_t kFramingBytes = 5;  // a schema registry's: a zero and the id
constexpr std::size_t kMaxSchemaInMessage = std::size_t{256} << 10;
constexpr std::size_t kMaxEmptyBlocks = 1000;
constexpr std::size_t kMarkBytes = 10;          // of a single object
constexpr std::uint32_t kMaxUsualId = 1 << 20;  // registries count from 1 or from 100,001

template <typename Write>
bool attempt(std::string_view message, std::string& json, std::string& problem,
             const Write& write) {
  json.clear();
  try {
    // It would read as nothing but defaults, and so perhaps as the key 0.
    if (message.empty()) throw BadBytes("the message is empty");
    write();
    return true;
  } catch (const Error& error) {
    const bool is_json = message.starts_with('{') && message.find('"') < 8 && is_utf8(message);
    problem = is_json ? "it is JSON, which the source's format is not" : error.what();
    return false;
  }
}

std::uint32_t take_id(ByteCursor& in) {
  if (in.rest().size() < kFramingBytes || in.take(1)[0] != '\0') {
    throw BadBytes(
        "it does not begin with a zero byte and a schema's id; for messages without a registry's "
        "framing, set schema alone");
  }
  return in.big_endian32();
}

std::string unknown_id(std::uint32_t id) {
  return fmt::format(
      "the rule has no schema {0}; set registry to the registry's URL, or add `registry: {{{0}: "
      "FILE}}` to the source, then redrive",
      id);
}

const ProtobufCodec& registered(const ProtobufSchemas& schemas, std::uint32_t id) {
  const auto found = schemas.registry.find(id);
  if (found == schemas.registry.end()) throw BadBytes(unknown_id(id));
  return *found->second;
}

void write_whole(const AvroCodec& codec, std::string_view datum, const DeltaShape* delta,
                 std::string& json) {
  ByteCursor in(datum);
  codec.write_json(in, delta, json);
  if (!in.at_end()) {
    throw BadBytes(fmt::format(
        "{} bytes follow the record, so it was written with another schema than it names",
        in.rest().size()));
  }
}

// One record as itself, and several as an array.
void write_container(std::string_view message, const DeltaShape* delta, std::string& json) {
  AvroContainer container(message);
  if (container.schema().size() > kMaxSchemaInMessage) {
    throw BadBytes(fmt::format("its schema is larger than {} KiB", kMaxSchemaInMessage >> 10));
  }
  // A producer sends the same schema each time.
  thread_local std::string last_schema;
  thread_local std::unique_ptr<const AvroCodec> codec;
  if (container.schema() != last_schema) {
    codec = std::make_unique<const AvroCodec>(container.schema());
    last_schema = container.schema();
  }
  std::size_t records = 0;
  std::size_t room = kMaxExpandedBytes;
  std::string in_full;
  const auto write = [&](std::string_view record) {
    if (++records > kMaxRecordsInMessage) {
      throw BadBytes(fmt::format("it holds more than {} records", kMaxRecordsInMessage));
    }
    if (record.size() > room) {
      throw BadBytes(fmt::format("it unpacks to more than {} MiB", kMaxExpandedBytes >> 20));
    }
    room -= record.size();
    if (records > 1) json += ',';
    write_whole(*codec, record, delta, json);
    if (delta == nullptr) return;
    // The size of a delta does not bound the work, as that of the whole record does.
    ByteCursor again(record);
    codec->write_json(again, nullptr, in_full);
  };
  for (std::size_t blocks = 1; container.read_block(*codec, kMaxExpandedBytes, write); ++blocks) {
    if (blocks > records + kMaxEmptyBlocks) throw BadBytes("most of its blocks are empty");
  }
  if (records == 0) throw BadBytes("it is an Avro container without a record");
  if (records > 1) binary_json::check_size(json.insert(0, 1, '[') += ']');
}

// How many bytes follow a value that begins at this offset. Empty if none begins there.
std::optional<std::size_t> bytes_after(const AvroCodec& codec, std::string_view message,
                                       std::size_t offset) {
  if (message.size() <= offset) return std::nullopt;
  try {
    ByteCursor in(message.substr(offset));
    std::string json;
    codec.write_json(in, nullptr, json);
    return in.rest().size();
  } catch (const BadBytes&) {
    return std::nullopt;
  }
}

// Sound datums begin with zeros too, so one that can be read needs stronger signs than that.
void check_unframed(const AvroCodec& codec, std::string_view message, bool is_readable) {
  if (message.size() <= kFramingBytes || message[0] != '\0') return;
  ByteCursor in(message);
  const std::uint32_t id = take_id(in);
  if (is_readable && (id == 0 || id > kMaxUsualId)) return;
  if (bytes_after(codec, message, kFramingBytes) != std::size_t{0}) return;
  throw BadBytes(fmt::format(
      "it seems to have a schema registry's framing; replace schema with `registry: {{{}: FILE}}`",
      id));
}

// Nothing in a plain datum says which schema wrote it, so all that does not fit is a warning sign.
void write_plain(const AvroSchemas& schemas, std::string_view message, std::string& json) {
  const AvroCodec& codec = *schemas.plain;
  std::string problem;
  try {
    ByteCursor in(message);
    codec.write_json(in, schemas.shape(), json);
    if (in.at_end()) return;
    if (!schemas.ignores_extra_bytes) {
      problem = fmt::format(
          "{} bytes follow the record; set schema to the producer's, or `extra_bytes: ignore` if "
          "it only ever adds fields at the end",
          in.rest().size());
    }
  } catch (const BadBytes& bad) {
    problem = fmt::format("{}; is schema the producer's?", bad.what());
  }
  // A datum whose first number is -98 begins like this too.
  if (message.starts_with(kSingleObject) && message.size() > kMarkBytes) {
    if (!problem.empty()) {
      throw BadBytes(
          "it begins as a single object of another schema; set schema to the producer's, then "
          "redrive");
    }
    if (bytes_after(codec, message, kMarkBytes)) {
      throw BadBytes(
          "it reads both as a plain datum and as a single object of another schema; set schema to "
          "the producer's");
    }
  }
  check_unframed(codec, message, problem.empty());
  if (!problem.empty()) throw BadBytes(problem);
}

const AvroCodec* marked_codec(const AvroSchemas& schemas, std::string_view message) {
  if (!message.starts_with(kSingleObject)) return nullptr;
  const AvroCodec* found = nullptr;
  const auto consider = [&](const AvroCodec& codec) {
    if (!message.starts_with(codec.single_object_mark())) return;
    if (found != nullptr && !found->reads_like(codec)) {
      throw BadBytes("its fingerprint fits two schemas that differ in logical types; keep one");
    }
    found = &codec;
  };
  if (schemas.plain) consider(*schemas.plain);
  for (const auto& [id, codec] : schemas.registry) consider(*codec);
  return found;
}

void write_avro(const AvroSchemas& schemas, std::string_view message, std::string& json) {
  if (message.starts_with(kAvroMagic) && message.find("avro.schema") != std::string_view::npos) {
    return write_container(message, schemas.shape(), json);
  }
  if (const AvroCodec* codec = marked_codec(schemas, message)) {
    return write_whole(*codec, message.substr(kMarkBytes), schemas.shape(), json);
  }
  if (schemas.plain) return write_plain(schemas, message, json);
  ByteCursor in(message);
  if (message.starts_with(kSingleObject)) {
    throw BadBytes(
        "it is a single object whose schema the rule lacks; add that to registry under a new id, "
        "then redrive");
  }
  const std::uint32_t id = take_id(in);
  const auto found = schemas.registry.find(id);
  if (found == schemas.registry.end()) throw BadBytes(unknown_id(id));
  write_whole(*found->second, in.rest(), schemas.shape(), json);
}

// Finds the paths of a source that no record can have. In doubt, a path is possible.
class PathCheck {
 public:
  PathCheck(const Source& source, const std::vector<const BinaryCodec*>& codecs)
      : codecs_(codecs), is_avro_(source.format == Format::kAvro) {
    if (!source.each.empty()) each_ = steps_of_each(source.each);
  }

  [[nodiscard]] std::optional<std::string> lack(const std::string& text) const {
    const Path path = parse_path(text);
    if (path.kind != Path::Kind::kPayload) return std::nullopt;
    const bool takes_one_or_several = !each_.empty() && each_[0].kind == PathStep::Kind::kEach;
    if (is_avro_ && takes_one_or_several && path.is_in_message && !path.steps.empty() &&
        path.steps[0].kind == PathStep::Kind::kMember) {
      return fmt::format(
          "an Avro container of several records has no {}; read it from the record, or "
          "begin `each` with a name if every message is one record",
          in_quotes(text));
    }
    if (each_.empty() || path.is_in_message) return lack(text, path.steps);
    std::vector<PathStep> steps = each_;
    steps.insert(steps.end(), path.steps.begin(), path.steps.end());
    auto problem = lack(text, steps);
    if (!problem || !takes_one_or_several) return problem;
    // A message that is no array is the one element of a leading [*].
    steps.erase(steps.begin());
    return lack(text, steps);
  }

  [[nodiscard]] std::optional<std::string> lack(const Expression& expression) const {
    using Kind = Expression::Kind;
    if (expression.kind == Kind::kPath) return lack(expression.text);
    if (expression.kind == Kind::kRefined) return lack(expression.terms.front());
    std::optional<std::string> first;
    for (const Expression& term : expression.terms) {
      const auto problem = lack(term);
      if (!problem && expression.kind == Kind::kFirst) return std::nullopt;
      if (!first) first = problem;
    }
    return first;
  }

 private:
  [[nodiscard]] std::optional<std::string> lack(const std::string& text,
                                                const std::vector<PathStep>& steps) const {
    std::optional<std::string> problem;
    for (const BinaryCodec* codec : codecs_) {
      problem = codec->lack(steps);
      if (!problem) break;
    }
    if (!problem) return std::nullopt;
    return fmt::format("the schema has no path {}: {}", in_quotes(text), *problem);
  }

  const std::vector<const BinaryCodec*>& codecs_;
  bool is_avro_;
  std::vector<PathStep> each_;
};

}  // namespace

bool ProtobufSchemas::to_json(std::string_view message, std::string& json,
                              std::string& problem) const {
  return attempt(message, json, problem, [&] {
    ByteCursor in(message);
    if (message[0] != '\0') return plain->write_json(in, shape(), json);
    // No field has the number 0, so this is a registry's framing.
    if (message.size() <= kFramingBytes) throw BadBytes("a field has no valid number");
    const std::uint32_t id = take_id(in);
    const ProtobufCodec& codec = registry.empty() ? *plain : registered(*this, id);
    codec.take_position(in);
    codec.write_json(in, shape(), json);
  });
}

bool AvroSchemas::to_json(std::string_view message, std::string& json, std::string& problem) const {
  return attempt(message, json, problem, [&] { write_avro(*this, message, json); });
}

std::string_view AvroSchemas::frame(const AvroCodec& writer, std::string_view record,
                                    std::string& storage) const {
  if (plain && plain->reads_like(writer)) return record;
  for (const auto& [id, codec] : registry) {
    if (!codec->reads_like(writer)) continue;
    storage.assign(1, '\0');
    append_big_endian32(storage, id);
    return storage += record;
  }
  AvroContainer::wrap(writer, record, storage);
  return storage;
}

const ProtobufSchemas* protobuf_schemas(const Source& source) {
  return dynamic_cast<const ProtobufSchemas*>(source.schema.get());
}

const AvroSchemas* avro_schemas(const Source& source) {
  return dynamic_cast<const AvroSchemas*>(source.schema.get());
}

std::optional<std::string> impossible_path(const Source& source,
                                           const std::vector<const BinaryCodec*>& codecs) {
  const PathCheck check(source, codecs);
  std::optional<std::string> problem;
  const auto consider = [&](const auto& path) {
    if (!problem) problem = check.lack(path);
  };
  for (const Expression& part : source.key) consider(part);
  for (const auto* single : {&source.id, &source.item, &source.order_by, &source.time}) {
    if (*single) consider(**single);
  }
  for (const PathTest& test : source.where) consider(test.path);
  for (const PathTest& test : source.deleted) consider(test.path);
  for (const Field& field : source.fields) consider(field.expression);
  return problem;
}

}  // namespace recon
