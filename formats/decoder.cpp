#include "formats/decoder.h"

#include <fmt/format.h>

#include <optional>
#include <utility>

#include "engine/error.h"
#include "engine/partition.h"
#include "formats/csv_reader.h"
#include "formats/extractor.h"
#include "formats/json_index.h"

namespace recon {

class MessageDecoder::Impl {
 public:
  Impl(RulePtr rule, std::uint32_t source, std::optional<std::uint32_t> partition)
      : rule_(std::move(rule)),
        index_(source),
        partition_(partition),
        source_(rule_->sources.at(source)),
        extractor_(source_, Reading::kMessages) {
    if (source_.format == Format::kProtobuf || source_.format == Format::kAvro) {
      throw Error(fmt::format("source '{}': only json and csv can be read", source_.name));
    }
    if (source_.format == Format::kCsv && !source_.columns.empty()) {
      named_columns_.emplace(extractor_, source_.columns, CsvDialect{});
    }
  }

  void decode(const InputMessage& message, DecodedRecords& out) const {
    thread_local Extraction extraction;
    if (source_.format == Format::kCsv) {
      decode_rows(message, extraction, out);
      return;
    }
    if (begin(message, message.payload, extraction) &&
        extractor_.read_json(message.payload, extraction)) {
      extractor_.finish(extraction);
    }
    write(message, message.payload, extraction, out);
  }

 private:
  bool begin(const InputMessage& message, std::string_view record, Extraction& extraction) const {
    return extractor_.begin(record, extraction) &&
           extractor_.trie().capture_envelope(message.subject, message.headers, extraction.captures,
                                              extraction.reason);
  }

  // Each row is a record. Without `columns`, the first row names them.
  void decode_rows(const InputMessage& message, Extraction& extraction, DecodedRecords& out) const {
    std::string_view text = message.payload;
    if (text.starts_with(kByteOrderMark)) text.remove_prefix(kByteOrderMark.size());
    CsvCutter rows(text, {});
    RawRecord row;
    if (!rows.next(row)) return reject(message, message.payload, "the message is empty", out);
    std::optional<CsvReader> own_columns;
    if (!named_columns_) {
      try {
        own_columns.emplace(extractor_, column_names(row.text, {}), CsvDialect{});
      } catch (const Error& error) {
        return reject(message, message.payload, error.what(), out);
      }
      if (!rows.next(row)) return reject(message, message.payload, "no row after the header", out);
    }
    const CsvReader& reader = named_columns_ ? *named_columns_ : *own_columns;
    do {
      if (begin(message, row.text, extraction) && reader.read(row.text, extraction)) {
        extractor_.finish(extraction);
      }
      write(message, row.text, extraction, out);
    } while (rows.next(row));
  }

  void write(const InputMessage& message, std::string_view record, Extraction& extraction,
             DecodedRecords& out) const {
    if (extraction.kind == RecordKind::kRejected) {
      reject(message, record, extraction.reason, out);
    } else if (extraction.kind == RecordKind::kFiltered) {
      out.entries.push_back({RecordKind::kFiltered, index_, keyless_shard(message), 0});
    } else {
      const std::uint32_t shard = shard_of_key(*rule_, extraction.event.key);
      if (partition_ && shard % rule_->partitions != *partition_) {
        return reject(message, record, misplaced(shard % rule_->partitions), out);
      }
      const std::size_t start = out.bytes.size();
      extraction.event.source = index_;
      extraction.event.origin = message.origin;
      write_event(out.bytes, message.time, extraction.event);
      out.entries.push_back({RecordKind::kEvent, index_, shard,
                             static_cast<std::uint32_t>(out.bytes.size() - start)});
    }
  }

  void reject(const InputMessage& message, std::string_view record, std::string_view reason,
              DecodedRecords& out) const {
    const std::size_t start = out.bytes.size();
    write_rejected(out.bytes, message.time, source_.name, message.origin, reason, record);
    out.entries.push_back({RecordKind::kRejected, index_, keyless_shard(message),
                           static_cast<std::uint32_t>(out.bytes.size() - start)});
  }

  [[nodiscard]] std::uint32_t keyless_shard(const InputMessage& message) const {
    return shard_of_origin(*rule_, partition_.value_or(0), message.origin);
  }

  [[nodiscard]] std::string misplaced(std::uint32_t home) const {
    return fmt::format(
        "wrong partition: it arrived in partition {0}, but its key belongs to partition {1} of "
        "{2}; send it there, and have the producer or the subject mapping apply "
        "partition({2}, ...) to the key",
        partition_.value_or(0), home, rule_->partitions);
  }

  RulePtr rule_;
  std::uint32_t index_;
  std::optional<std::uint32_t> partition_;
  const Source& source_;
  Extractor extractor_;
  std::optional<CsvReader> named_columns_;
};

MessageDecoder::MessageDecoder(RulePtr rule, std::uint32_t source,
                               std::optional<std::uint32_t> partition)
    : impl_(std::make_unique<const Impl>(std::move(rule), source, partition)) {}
MessageDecoder::MessageDecoder(MessageDecoder&&) noexcept = default;
MessageDecoder::~MessageDecoder() = default;

void MessageDecoder::decode(const InputMessage& message, DecodedRecords& out) const {
  impl_->decode(message, out);
}

}  // namespace recon
