#include "formats/binary/file.h"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "formats/binary/avro_container.h"
#include "formats/binary/source.h"
#include "formats/extract/limits.h"

namespace recon {
namespace {

constexpr std::size_t kReleasedBytes = std::size_t{4} << 20;

// Takes the next record off bytes that are known to be whole records.
using TakeRecord = std::function<std::string_view(ByteCursor&)>;

std::string_view take_delimited(ByteCursor& in) { return in.take(in.varint()); }

class RecordCutter : public Cutter {
 public:
  RecordCutter(std::string_view bytes, TakeRecord take) : in_(bytes), take_(std::move(take)) {}

  bool next(RawRecord& record) override {
    if (in_.at_end()) return false;
    record = {.text = take_(in_), .line = ++count_};
    return true;
  }

 private:
  ByteCursor in_;
  TakeRecord take_;
  std::uint64_t count_ = 0;
};

// Reads the records of a file, which have no framing and one schema.
class RecordSchema : public BinarySchema {
 public:
  RecordSchema(std::shared_ptr<const AvroCodec> codec, std::optional<DeltaShape> delta)
      : codec_(std::move(codec)), delta_(std::move(delta)) {}

  bool to_json(std::string_view message, std::string& json, std::string& problem) const override {
    json.clear();
    try {
      ByteCursor in(message);
      codec_->write_json(in, delta_ ? &*delta_ : nullptr, json);
      return true;
    } catch (const BadBytes& bad) {
      problem = bad.what();
      return false;
    }
  }

 private:
  std::shared_ptr<const AvroCodec> codec_;
  std::optional<DeltaShape> delta_;
};

// Messages in a row, each as a producer would send it.
class MessageFile : public BinaryFile {
 public:
  MessageFile(const InputFile& file, const Source& source, TakeRecord take)
      : file_(file), format_(source.format), schema_(source.schema), take_(std::move(take)) {}

  [[nodiscard]] std::string_view format_name() const override {
    return format_ == Format::kAvro ? "Avro" : "Protobuf";
  }
  [[nodiscard]] const InputFile& content() const override { return file_; }
  [[nodiscard]] std::unique_ptr<Cutter> records() const override {
    return std::make_unique<RecordCutter>(file_.bytes(), take_);
  }
  [[nodiscard]] std::shared_ptr<const BinarySchema> schema() const override { return schema_; }
  std::string_view as_message(std::string_view record, std::string&) const override {
    return record;
  }

 private:
  const InputFile& file_;
  Format format_;
  std::shared_ptr<const BinarySchema> schema_;
  TakeRecord take_;
};

class ContainerFile : public BinaryFile {
 public:
  ContainerFile(const InputFile& file, const Source& source, const PipeRoom& room)
      : container_(file.bytes()),
        codec_(checked_codec(container_.schema(), source)),
        unpacked_(room, [&](const ByteSink& sink) { unpack(file, sink); }),
        source_schemas_(std::dynamic_pointer_cast<const AvroSchemas>(source.schema)),
        delta_(delta_shape(source)) {}

  [[nodiscard]] std::string_view format_name() const override { return "Avro"; }
  [[nodiscard]] const InputFile& content() const override { return unpacked_; }
  [[nodiscard]] std::unique_ptr<Cutter> records() const override {
    return std::make_unique<RecordCutter>(unpacked_.bytes(), take_delimited);
  }
  [[nodiscard]] std::shared_ptr<const BinarySchema> schema() const override {
    return std::make_shared<RecordSchema>(codec_, delta_);
  }
  std::string_view as_message(std::string_view record, std::string& storage) const override {
    if (!source_schemas_) throw Error("it is Avro, which the source reads only with format: avro");
    return source_schemas_->frame(*codec_, record, storage);
  }

 private:
  // A rule's own schemas have vouched for its paths, and an older file may lack some.
  static std::shared_ptr<const AvroCodec> checked_codec(std::string_view schema,
                                                        const Source& source) {
    auto codec = std::make_shared<const AvroCodec>(schema);
    const AvroSchemas* const own = avro_schemas(source);
    const bool is_vouched = own != nullptr && (own->plain || !own->registry.empty());
    const Source essential{.key = source.key, .each = source.each};
    if (const auto problem = impossible_path(is_vouched ? essential : source, {codec.get()})) {
      throw Error(*problem);
    }
    return codec;
  }

  // Gives the records length-delimited.
  void unpack(const InputFile& file, const ByteSink& sink) {
    std::uint64_t count = 0;
    std::string block;
    const auto add = [&](std::string_view record) {
      ++count;
      append_varint(block, record.size());
      block += record;
    };
    std::string_view held = container_.rest();
    try {
      for (; container_.read_block(*codec_, kMaxRecordBytes, add); block.clear()) {
        sink(block);
        if (const std::size_t read = held.size() - container_.rest().size();
            read > kReleasedBytes) {
          file.release(held.substr(0, read));
          held.remove_prefix(read);
        }
      }
    } catch (const BadBytes& bad) {
      throw Error(
          fmt::format("the Avro container cannot be read past record {}: {}", count, bad.what()));
    }
  }

  AvroContainer container_;
  std::shared_ptr<const AvroCodec> codec_;
  InputFile unpacked_;
  std::shared_ptr<const AvroSchemas> source_schemas_;
  std::optional<DeltaShape> delta_;
};

// Workbooks count, since the readers of text say what to do with them.
bool seems_text(std::string_view bytes) {
  for (const std::string_view mark : {"\xFF\xFE", "\xFE\xFF", "PK\x03\x04", "\xD0\xCF\x11\xE0"}) {
    if (bytes.starts_with(mark)) return true;
  }
  return std::ranges::none_of(bytes.substr(0, 4096), [](unsigned char c) {
    return c < ' ' && c != '\t' && c != '\n' && c != '\r';
  });
}

// What comes of reading a file as records in a row.
struct Trial {
  bool starts_well = false;  // one of the first records fits the schema
  bool ends_well = false;
  std::string problem;  // of the end, or else of the first record
};

Trial try_records(const InputFile& file, const BinarySchema& schema, const TakeRecord& take,
                  std::uint64_t sample) {
  Trial trial;
  ByteCursor in(file.bytes());
  std::string_view held = in.rest();
  std::string json;
  for (std::uint64_t number = 1; !in.at_end(); ++number) {
    const std::size_t left = in.rest().size();
    try {
      const std::string_view record = take(in);
      if (in.rest().size() == left) throw BadBytes("the schema's values take no bytes");
      if (number <= sample && !trial.starts_well) {
        trial.starts_well = schema.to_json(record, json, trial.problem);
      }
    } catch (const BadBytes& bad) {
      trial.problem =
          fmt::format("record {}, at byte {}: {}", number, file.bytes().size() - left, bad.what());
      return trial;
    }
    if (number == sample && !trial.starts_well) return trial;
    if (in.since(held).size() > kReleasedBytes) {
      file.release(in.since(held));
      held = in.rest();
    }
  }
  trial.ends_well = true;
  return trial;
}

std::unique_ptr<const BinaryFile> open_messages(const InputFile& file, const Source& source) {
  const std::string_view bytes = file.bytes();
  const AvroSchemas* const avro = avro_schemas(source);
  const bool is_text = seems_text(bytes);
  if (avro != nullptr && !avro->plain) {
    if (is_text) return nullptr;
    throw Error("it is no Avro container; for a file of plain datums, set schema");
  }
  // Any bytes can pass for the datums of some schemas, so there text has to win.
  if (avro != nullptr && is_text) return nullptr;
  TakeRecord take = take_delimited;
  if (avro != nullptr) take = [codec = avro->plain](ByteCursor& in) { return codec->take(in); };

  const Trial trial = try_records(file, *source.schema, take, is_text ? 1 : 100);
  if (trial.starts_well && trial.ends_well)
    return std::make_unique<MessageFile>(file, source, take);
  if (is_text) return nullptr;
  std::string json;
  std::string problem;
  // A file of several records, or one that is cut short, must not pass for one with extra bytes.
  const bool would_drop_bytes = avro != nullptr && trial.starts_well && avro->ignores_extra_bytes;
  const bool may_be_one = bytes.size() <= kMaxExpandedBytes && !would_drop_bytes;
  if (may_be_one && source.schema->to_json(bytes, json, problem)) {
    return std::make_unique<MessageFile>(file, source,
                                         [](ByteCursor& in) { return in.take(in.rest().size()); });
  }
  throw Error(fmt::format(
      "it cannot be read as {} ({}){}",
      avro != nullptr ? "an Avro container or as datums in a row" : "length-delimited Protobuf",
      trial.problem,
      trial.starts_well || problem.empty() ? ""
                                           : fmt::format(", nor as one message ({})", problem)));
}

}  // namespace

std::unique_ptr<const BinaryFile> BinaryFile::open(const InputFile& file, const Source& source,
                                                   const PipeRoom& room) {
  if (file.bytes().starts_with(kAvroMagic)) {
    return std::make_unique<ContainerFile>(file, source, room);
  }
  return source.schema && !file.bytes().empty() ? open_messages(file, source) : nullptr;
}

}  // namespace recon
