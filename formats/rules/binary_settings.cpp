#include "formats/rules/binary_settings.h"

#include <absl/strings/escaping.h>
#include <fmt/format.h>

#include <charconv>

#include "formats/binary/source.h"
#include "formats/rules/inlet.h"
#include "formats/rules/setting_group.h"

namespace recon {
namespace {

namespace fs = std::filesystem;

constexpr std::array<std::string_view, 6> kBinaryNames = {
    "schema", "message", "imports", "registry", "extra_bytes", "unknown_schema"};
constexpr std::string_view kSchemaWhat = "a schema's file, or {text: SCHEMA}";

struct SchemaText {
  fs::path file;  // empty if the rule itself holds the schema
  std::string content;
};

SchemaText read_schema_text(const Setting& setting) {
  if (!setting.is_map()) {
    const fs::path file = setting.file(kSchemaWhat);
    return {file, setting.content_of(file)};
  }
  const Settings settings(setting, {"text", "base64"});
  const Setting* const encoded = settings.find("base64");
  if (encoded == nullptr) {
    return {{}, settings.require("text", "give the schema itself").scalar("a schema in quotes")};
  }
  if (settings.find("text") != nullptr) setting.fail("give text or base64, not both");
  SchemaText schema;
  if (!absl::Base64Unescape(encoded->scalar("base64"), &schema.content)) {
    encoded->fail_expecting("base64");
  }
  return schema;
}

std::shared_ptr<const AvroCodec> read_avro_codec(const Setting& setting) {
  const SchemaText schema = read_schema_text(setting);
  try {
    return std::make_shared<const AvroCodec>(schema.content);
  } catch (const Error& error) {
    setting.fail(error.what());
  }
}

std::shared_ptr<const ProtobufCodec> read_protobuf_codec(const Setting& setting,
                                                         std::vector<fs::path> folders,
                                                         const std::string& message) {
  SchemaText schema = read_schema_text(setting);
  if (!schema.file.empty()) folders.insert(folders.begin(), schema.file.parent_path());
  const auto find_import = [&](const std::string& name) -> std::optional<std::string> {
    // As for protoc, an import cannot lead out of its folder.
    if (name.starts_with('/') || name.find("..") != std::string::npos) return std::nullopt;
    for (const fs::path& folder : folders) {
      if (std::error_code ignored; fs::is_regular_file(folder / name, ignored)) {
        return setting.content_of(folder / name);
      }
    }
    return std::nullopt;
  };
  if (schema.content.empty()) setting.fail("the schema is empty");
  try {
    return ProtobufCodec::load(
        {.name = schema.file.empty() ? "the schema" : schema.file.filename().string(),
         .content = std::move(schema.content),
         .message = message,
         .find_import = find_import});
  } catch (const Error& error) {
    setting.fail(error.what());
  }
}

template <typename Codec, typename Read>
void read_registry(const Setting& registry, SchemaSet<Codec>& schemas, const Read& read) {
  constexpr std::string_view kWhat = "a map from each schema's id to its file, as in {7: a.avsc}";
  for (const Setting& entry : registry.entries(kWhat)) {
    const char* const end = entry.name().data() + entry.name().size();
    std::uint32_t id = 0;
    const auto result = std::from_chars(entry.name().data(), end, id);
    if (result.ec != std::errc() || result.ptr != end) {
      entry.fail("a schema's id is a whole number from 0 to 4294967295");
    }
    if (!schemas.registry.emplace(id, read(entry)).second) entry.fail("this id is given twice");
  }
  if (schemas.registry.empty()) registry.fail_expecting(kWhat);
}

template <typename Codec, typename Base>
void add_codecs(const SchemaSet<Codec>* schemas, std::vector<const Base*>& codecs) {
  if (schemas == nullptr) return;
  for (const auto& [id, codec] : schemas->registry) codecs.push_back(codec.get());
  if (schemas->plain) codecs.push_back(schemas->plain.get());
}

std::optional<DeltaShape> read_delta_shape(const Settings& settings, Source source,
                                           const ProtobufSchemas* schemas) {
  if (!source.delta) return std::nullopt;
  kEnvelopeSettings.read(settings, source);  // for `each`, whose turn comes later
  std::vector<const ProtobufCodec*> codecs;
  add_codecs(schemas, codecs);
  return delta_shape(source, codecs);
}

std::shared_ptr<const BinarySchema> read_protobuf(const Settings& settings, const Source& source) {
  std::vector<fs::path> folders;
  if (const Setting* imports = settings.find("imports")) {
    for (const Setting& item : imports->one_or_more("a list of folders")) {
      if (std::error_code ignored;
          !fs::is_directory(folders.emplace_back(item.file("a folder")), ignored)) {
        item.fail(fmt::format("{} is no folder", folders.back().string()));
      }
    }
  }
  const Setting* const message = settings.find("message");
  auto schemas = std::make_shared<ProtobufSchemas>();
  schemas->plain = read_protobuf_codec(
      settings.require("schema", "Protobuf needs a .proto file or a descriptor set"), folders,
      message != nullptr ? message->text("a message's name, such as shop.Order") : "");
  if (const Setting* registry = settings.find("registry")) {
    read_registry(*registry, *schemas, [&](const Setting& entry) {
      return read_protobuf_codec(entry, folders, schemas->plain->message_name());
    });
  }
  schemas->delta = read_delta_shape(settings, source, schemas.get());
  return schemas;
}

std::shared_ptr<const BinarySchema> read_avro(const Settings& settings, const Source& source) {
  auto schemas = std::make_shared<AvroSchemas>();
  if (const Setting* schema = settings.find("schema")) schemas->plain = read_avro_codec(*schema);
  if (const Setting* registry = settings.find("registry")) {
    if (schemas->plain) {
      registry->fail(
          "a plain Avro datum cannot be told from a framed one; keep registry if messages begin "
          "with a schema's id, and schema if not");
    }
    read_registry(*registry, *schemas, read_avro_codec);
  }
  if (const Setting* extra = settings.find("extra_bytes")) {
    if (!schemas->plain) extra->fail("extra_bytes is for plain datums, which need schema");
    schemas->ignores_extra_bytes =
        extra->choice<bool>(std::array<std::string_view, 2>{"reject", "ignore"});
  }
  if (const Setting* unknown = settings.find("unknown_schema");
      unknown != nullptr && !unknown->is_stored()) {
    unknown->fail(
        "recon does not guess at a schema; leave this out, and set registry to the registry's URL");
  }
  schemas->delta = read_delta_shape(settings, source, nullptr);
  return schemas;
}

void read_binary_settings(const Settings& settings, Source& source) {
  const bool is_protobuf = source.format == Format::kProtobuf;
  const bool is_avro = source.format == Format::kAvro;
  for (const std::string_view name : kBinaryNames) {
    const bool suits_protobuf = name != "extra_bytes" && name != "unknown_schema";
    const bool suits_avro = name != "message" && name != "imports";
    const Setting* const setting = settings.find(name);
    if (source.lookups && !source.lookups->registry.empty()) {
      if (setting != nullptr && name != "registry")
        setting->fail("the registry has the schemas; leave this out");
      continue;
    }
    if (setting == nullptr || (is_protobuf && suits_protobuf) || (is_avro && suits_avro)) continue;
    setting->fail(fmt::format("{} needs format: {}{}", name,
                              !suits_avro       ? "protobuf"
                              : !suits_protobuf ? "avro"
                                                : "protobuf or avro",
                              name == "schema" ? "; a JSON Schema goes in json_schema" : ""));
  }
  if (is_protobuf) source.schema = read_protobuf(settings, source);
  if (is_avro) source.schema = read_avro(settings, source);
}

std::string schema_value(const ProtobufCodec& codec) {
  return fmt::format("{{base64: \"{}\"}}", absl::Base64Escape(codec.stored()));
}

std::string schema_value(const AvroCodec& codec) {
  return fmt::format("{{text: {}}}", string_text(codec.stored()));
}

template <typename Codec>
void write_schemas(const SettingWriter& out, const SchemaSet<Codec>& schemas) {
  if (schemas.plain) out.set("schema", schema_value(*schemas.plain));
  for (const auto& [id, codec] : schemas.registry) {
    out.in("registry").set(std::to_string(id), schema_value(*codec));
  }
}

void write_binary_settings(const SettingWriter& out, const Source& source) {
  if (const ProtobufSchemas* protobuf = protobuf_schemas(source)) {
    write_schemas(out, *protobuf);
    out.set("message", string_text(protobuf->plain->message_name()));
  } else if (const AvroSchemas* avro = avro_schemas(source)) {
    write_schemas(out, *avro);
    if (avro->ignores_extra_bytes) out.set("extra_bytes", std::string("ignore"));
  }
}

}  // namespace

const SettingGroup kBinarySettings{kBinaryNames, read_binary_settings, write_binary_settings};

std::optional<std::string> path_outside_schemas(const Source& source) {
  if (!source.schema) return std::nullopt;
  std::vector<const ProtobufCodec*> protobuf;
  add_codecs(protobuf_schemas(source), protobuf);
  std::vector<const BinaryCodec*> codecs(protobuf.begin(), protobuf.end());
  add_codecs(avro_schemas(source), codecs);
  const auto problem = impossible_path(source, codecs);
  return problem ? problem : delta_conflict(source, protobuf);
}

}  // namespace recon
