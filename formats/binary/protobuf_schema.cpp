#include "formats/binary/protobuf_schema.h"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <google/protobuf/compiler/importer.h>
#include <google/protobuf/descriptor.pb.h>
#include <google/protobuf/io/tokenizer.h>
#include <google/protobuf/io/zero_copy_stream_impl_lite.h>

#include <deque>
#include <map>
#include <set>

#include "formats/binary/protobuf_reader.h"
#include "formats/rules/yaml_tree.h"

namespace recon {
namespace {

namespace protobuf = google::protobuf;

constexpr int kMaxFilesInSet = 1000;  // libprotobuf follows imports by recursion

// The library has google/protobuf/*, but not these.
std::optional<std::string> common_type(const std::string& file) {
  const char* const body =
      file == "google/type/money.proto"
          ? "Money { string currency_code = 1; int64 units = 2; int32 nanos = 3; }"
      : file == "google/type/date.proto"
          ? "Date { int32 year = 1; int32 month = 2; int32 day = 3; }"
      : file == "google/type/decimal.proto" ? "Decimal { string value = 1; }"
                                            : nullptr;
  if (body == nullptr) return std::nullopt;
  return fmt::format("syntax = \"proto3\"; package google.type; message {}", body);
}

// The library's parser has no limit of its own, and would run out of stack.
bool is_too_deep(const std::string& text) {
  struct Unheard : protobuf::io::ErrorCollector {
    void AddError(int, int, const std::string&) override {}
  } unheard;
  protobuf::io::ArrayInputStream stream(text.data(), static_cast<int>(text.size()));
  protobuf::io::Tokenizer tokens(&stream, &unheard);
  for (int depth = 0; tokens.Next();) {
    const std::string& token = tokens.current().text;
    if ((token == "}" || token == ">") && depth > 0) --depth;
    if ((token == "{" || token == "<") && ++depth > kMaxBinaryDepth) return true;
  }
  return false;
}

// Finds each file in the user's descriptor set, among the user's .proto files, or built in.
class Loader : protobuf::compiler::SourceTree, protobuf::compiler::MultiFileErrorCollector {
 public:
  explicit Loader(ProtobufInput input) : input_(std::move(input)) {
    parsed_.RecordErrorsTo(this);
    protobuf::FileDescriptorSet set;
    if (!input_.name.ends_with(".proto") && set.ParseFromString(input_.content) &&
        set.file_size() > 0) {
      add_set(set);
    } else {
      add_file(input_.name);
    }
    input_.find_import = nullptr;
  }

  [[nodiscard]] const protobuf::Descriptor& message() const {
    if (!input_.position.empty()) return message_at(input_.position);
    const std::string wanted = input_.message.substr(input_.message.starts_with('.') ? 1 : 0);
    if (const auto* type = wanted.empty() ? nullptr : pool_.FindMessageTypeByName(wanted)) {
      return *type;
    }
    std::vector<std::string_view> names;
    std::vector<const protobuf::Descriptor*> fitting;
    for (const protobuf::FileDescriptor* file : files_) {
      for (int i = 0; i < file->message_type_count(); ++i) {
        const protobuf::Descriptor* const type = file->message_type(i);
        names.emplace_back(type->full_name());
        if (wanted.empty() || type->name() == wanted) fitting.push_back(type);
      }
    }
    if (fitting.size() == 1) return *fitting.front();
    if (names.empty()) throw Error(input_.name + " defines no message");
    throw Error(
        fmt::format("{} has {}; set message to one of {}", input_.name,
                    fitting.empty() ? "no message " + in_quotes(wanted) : "several messages",
                    fmt::join(names, ", ")));
  }

 private:
  // The types that stand behind maps are not counted.
  [[nodiscard]] const protobuf::Descriptor& message_at(
      std::span<const std::int64_t> position) const {
    const protobuf::Descriptor* const outer =
        position.size() > 1 ? &message_at(position.first(position.size() - 1)) : nullptr;
    const protobuf::FileDescriptor& file = *files_.at(0);
    std::int64_t left = position.back();
    for (int i = 0; i < (outer != nullptr ? outer->nested_type_count() : file.message_type_count());
         ++i) {
      const protobuf::Descriptor& type =
          *(outer != nullptr ? outer->nested_type(i) : file.message_type(i));
      if (!type.options().map_entry() && left-- == 0) return type;
    }
    throw Error(input_.name + " has no message where the framing says");
  }

  void add_set(const protobuf::FileDescriptorSet& set) {
    if (set.file_size() > kMaxFilesInSet) {
      throw Error(fmt::format("{} holds more than {} files", input_.name, kMaxFilesInSet));
    }
    std::set<std::string> imported;
    for (const protobuf::FileDescriptorProto& file : set.file()) {
      imported.insert(file.dependency().begin(), file.dependency().end());
      if (!given_.Add(file)) throw Error(input_.name + " defines a file or a name twice");
    }
    input_.content.clear();
    for (const protobuf::FileDescriptorProto& file : set.file()) {
      if (!imported.contains(file.name())) add_file(file.name());
    }
  }

  void add_file(const std::string& name) {
    const protobuf::FileDescriptor* const file = pool_.FindFileByName(name);
    if (file == nullptr) throw Error(problem_.empty() ? name + " cannot be read" : problem_);
    files_.push_back(file);
  }

  protobuf::io::ZeroCopyInputStream* Open(const std::string& name) override {
    std::optional<std::string> text;
    try {
      if (name == input_.name && !input_.content.empty()) text = input_.content;
      if (!text && input_.find_import) text = input_.find_import(name);
    } catch (const Error& error) {  // not through the library
      if (problem_.empty()) problem_ = error.what();
    }
    if (!text) text = common_type(name);
    if (!text) return nullptr;
    if (is_too_deep(*text)) {
      AddError(name, -1, 0, fmt::format("it is nested more than {} deep", kMaxBinaryDepth));
      return nullptr;
    }
    const std::string& kept = texts_.emplace_back(std::move(*text));
    return new protobuf::io::ArrayInputStream(kept.data(), static_cast<int>(kept.size()));
  }

  std::string GetLastErrorMessage() override {
    return "it is imported but not found; list the folder that its path starts from in imports, "
           "or make the descriptor set with --include_imports";
  }

  void AddError(const std::string& file, int line, int, const std::string& what) override {
    if (!problem_.empty()) return;
    problem_ = fmt::format("{}{}: {}", file, line < 0 ? "" : fmt::format(":{}", line + 1), what);
  }

  // Of all that this program was built with, only the library's own files.
  struct WellKnown : protobuf::DescriptorPoolDatabase {
    WellKnown() : DescriptorPoolDatabase(*protobuf::DescriptorPool::generated_pool()) {}
    bool FindFileByName(const std::string& name, protobuf::FileDescriptorProto* out) override {
      return name.starts_with("google/protobuf/") &&
             DescriptorPoolDatabase::FindFileByName(name, out);
    }
    bool FindFileContainingSymbol(const std::string&, protobuf::FileDescriptorProto*) override {
      return false;
    }
  };

  ProtobufInput input_;
  std::string problem_;  // the first
  std::deque<std::string> texts_;
  protobuf::SimpleDescriptorDatabase given_;
  WellKnown well_known_;
  protobuf::compiler::SourceTreeDescriptorDatabase parsed_{this, &well_known_};
  protobuf::MergedDescriptorDatabase all_{&given_, &parsed_};
  protobuf::DescriptorPool pool_{&all_, parsed_.GetValidationErrorCollector()};
  std::vector<const protobuf::FileDescriptor*> files_;  // that no other imports
};

void strip(protobuf::EnumDescriptorProto& type) {
  const bool has_aliases = type.options().allow_alias();
  type.clear_options();
  if (has_aliases) type.mutable_options()->set_allow_alias(true);
  type.clear_reserved_name();
  type.clear_reserved_range();
  for (protobuf::EnumValueDescriptorProto& value : *type.mutable_value()) value.clear_options();
}

void strip(protobuf::DescriptorProto& type) {
  const bool is_map_entry = type.options().map_entry();
  type.clear_options();
  if (is_map_entry) type.mutable_options()->set_map_entry(true);
  type.clear_extension();
  type.clear_extension_range();
  type.clear_reserved_name();
  type.clear_reserved_range();
  for (protobuf::FieldDescriptorProto& field : *type.mutable_field()) {
    field.clear_options();
    field.clear_json_name();
  }
  for (protobuf::OneofDescriptorProto& oneof : *type.mutable_oneof_decl()) oneof.clear_options();
  for (protobuf::DescriptorProto& nested : *type.mutable_nested_type()) strip(nested);
  for (protobuf::EnumDescriptorProto& nested : *type.mutable_enum_type()) strip(nested);
}

// The top-level types that a message needs, without options, services and comments.
class Needs {
 public:
  explicit Needs(const protobuf::Descriptor& root) {
    add(&root);
    while (!unvisited_.empty()) {
      const protobuf::Descriptor* const type = unvisited_.back();
      unvisited_.pop_back();
      visit(*type);
    }
  }

  [[nodiscard]] std::string descriptor_set() const {
    protobuf::FileDescriptorSet set;
    for (const auto& [name, needed] : files_) write(needed, *set.add_file());
    return set.SerializeAsString();
  }

 private:
  struct File {
    const protobuf::FileDescriptor* file = nullptr;
    std::set<int> messages;
    std::set<int> enums;
    std::set<std::string> imports;
  };

  File& entry(const protobuf::FileDescriptor* file) {
    return files_.try_emplace(file->name(), File{.file = file}).first->second;
  }

  void add(const protobuf::Descriptor* type) {
    while (type->containing_type() != nullptr) type = type->containing_type();
    if (entry(type->file()).messages.insert(type->index()).second) unvisited_.push_back(type);
  }

  void visit(const protobuf::Descriptor& type) {
    for (int i = 0; i < type.nested_type_count(); ++i) unvisited_.push_back(type.nested_type(i));
    for (int i = 0; i < type.field_count(); ++i) {
      const protobuf::FileDescriptor* home = type.file();
      if (const protobuf::Descriptor* message = type.field(i)->message_type()) {
        home = message->file();
        add(message);
      } else if (const protobuf::EnumDescriptor* names = type.field(i)->enum_type()) {
        home = names->file();
        if (names->containing_type() != nullptr) {
          add(names->containing_type());
        } else {
          entry(home).enums.insert(names->index());
        }
      }
      if (home != type.file()) entry(type.file()).imports.insert(home->name());
    }
  }

  static void write(const File& needed, protobuf::FileDescriptorProto& out) {
    protobuf::FileDescriptorProto whole;
    needed.file->CopyTo(&whole);
    out.set_name(whole.name());
    if (whole.has_package()) out.set_package(whole.package());
    if (whole.has_syntax()) out.set_syntax(whole.syntax());
    for (const std::string& name : needed.imports) out.add_dependency(name);
    for (const int index : needed.messages) {
      // The names of the others keep each at its position, which a schema registry goes by.
      for (int i = out.message_type_size(); i < index; ++i) {
        out.add_message_type()->set_name(whole.message_type(i).name());
      }
      strip(*out.add_message_type() = whole.message_type(index));
    }
    for (const int index : needed.enums) strip(*out.add_enum_type() = whole.enum_type(index));
  }

  std::map<std::string, File> files_;
  std::vector<const protobuf::Descriptor*> unvisited_;
};

// Some producers count the types that stand behind maps, and others do not.
std::vector<std::int64_t> position_of(const protobuf::Descriptor& type, bool counts_maps) {
  const protobuf::Descriptor* const outer = type.containing_type();
  if (outer == nullptr) return {type.index()};
  std::vector<std::int64_t> position = position_of(*outer, counts_maps);
  std::int64_t& index = position.emplace_back(0);
  for (int i = 0; i < type.index(); ++i) {
    if (counts_maps || !outer->nested_type(i)->options().map_entry()) ++index;
  }
  return position;
}

std::optional<std::string> lack_in(const protobuf::Descriptor& type,
                                   std::span<const PathStep> path) {
  if (path.empty() || path[0].kind != PathStep::Kind::kMember || !is_written_as_object(type)) {
    return std::nullopt;
  }
  const protobuf::FieldDescriptor* field = type.FindFieldByName(path[0].name);
  if (field == nullptr) {
    std::vector<std::string_view> names;
    for (int i = 0; i < type.field_count(); ++i) names.emplace_back(type.field(i)->name());
    return no_such_field(type.full_name(), path[0].name, names);
  }
  path = path.subspan(1);
  if (field->is_repeated() && !path.empty()) {
    if (field->is_map()) {
      field = field->message_type()->map_value();
    } else if (path[0].kind == PathStep::Kind::kMember) {
      return fmt::format("{0} is a list; write {0}[0] or {0}[*]", field->name());
    }
    path = path.subspan(1);
  }
  return field->message_type() != nullptr ? lack_in(*field->message_type(), path) : std::nullopt;
}

// Built from what is stored, so that files are read exactly as a node reads messages.
class StoredCodec : public ProtobufCodec {
 public:
  StoredCodec(std::string stored, const std::string& message)
      : stored_(std::move(stored)),
        loader_({.name = "the descriptor set", .content = stored_, .message = message}),
        type_(loader_.message()),
        positions_{position_of(type_, false), position_of(type_, true)} {}

  void write_json(ByteCursor& in, const DeltaShape* delta, std::string& json) const override {
    write_protobuf_json(type_, in.take(in.rest().size()), delta, json);
  }
  [[nodiscard]] std::optional<std::string> unsent_value(
      std::span<const std::string> members) const override {
    return unsent_protobuf_value(type_, members);
  }
  [[nodiscard]] std::optional<std::string> lack(std::span<const PathStep> path) const override {
    return lack_in(type_, path);
  }
  [[nodiscard]] const std::string& stored() const override { return stored_; }
  [[nodiscard]] const std::string& message_name() const override { return type_.full_name(); }

  void take_position(ByteCursor& in) const override {
    const std::vector<std::int64_t> position = take_message_position(in);
    if (position == positions_[0] || position == positions_[1]) return;
    throw BadBytes(fmt::format(
        "its framing names the message at position {} of the producer's file, but {} is at {}; "
        "set message to that one, and schema to the producer's file",
        fmt::join(position, "."), type_.full_name(), fmt::join(positions_[0], ".")));
  }

 private:
  std::string stored_;
  Loader loader_;
  const protobuf::Descriptor& type_;
  std::array<std::vector<std::int64_t>, 2> positions_;
};

}  // namespace

std::vector<std::int64_t> take_message_position(ByteCursor& in) {
  const std::int64_t count = in.zigzag();
  if (count < 0 || count > kMaxBinaryDepth) {
    throw BadBytes("it begins with a zero byte, but not with a schema registry's framing");
  }
  // No numbers stand for the first message of the file.
  std::vector<std::int64_t> position(count == 0 ? 1 : 0, 0);
  for (std::int64_t i = 0; i < count; ++i) position.push_back(in.zigzag());
  return position;
}

std::shared_ptr<const ProtobufCodec> ProtobufCodec::load(const ProtobufInput& input) {
  const protobuf::LogSilencer silence;
  const Loader whole(input);
  const protobuf::Descriptor& type = whole.message();
  return std::make_shared<StoredCodec>(Needs(type).descriptor_set(), type.full_name());
}

}  // namespace recon
