#include "formats/decoder.h"

#include <fmt/format.h>

#include <optional>
#include <utility>

#include "engine/partition.h"
#include "formats/csv_messages.h"
#include "formats/extractor.h"

namespace recon {

class MessageDecoder::Impl {
 public:
  Impl(RulePtr rule, std::uint32_t source, std::optional<std::uint32_t> partition)
      : rule_(std::move(rule)),
        index_(source),
        partition_(partition),
        source_(rule_->sources.at(source)),
        extractor_(source_, Reading::kMessages),
        notation_(source_, extractor_),
        documents_(source_, extractor_, notation_, source_.schema) {
    if (source_.format == Format::kCsv) rows_.emplace(source_, extractor_, notation_);
  }

  void decode(const InputMessage& message, DecodedRecords& out) const {
    thread_local Extraction extraction;
    const Document document{message.payload, message.subject, message.headers};
    const auto visit = [&](std::string_view record, std::uint32_t /*number*/) {
      write(message, record, extraction, out);
    };
    rows_ ? rows_->read(document, extraction, visit) : documents_.read(document, extraction, visit);
  }

 private:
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
  Notation notation_;
  DocumentReader documents_;
  std::optional<CsvMessageReader> rows_;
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
