#include "formats/extract/decoder.h"

#include <fmt/format.h>

#include <algorithm>
#include <limits>
#include <optional>
#include <utility>

#include "base/text.h"
#include "engine/partition.h"
#include "formats/csv/messages.h"
#include "formats/extract/copied.h"
#include "formats/extract/empty_deletions.h"
#include "formats/extract/extractor.h"
#include "formats/extract/limits.h"
#include "formats/extract/message_headers.h"
#include "formats/extract/naming.h"
#include "formats/extract/percent_escapes.h"
#include "formats/extract/table_rows.h"
#include "formats/files/compression.h"
#include "formats/json/index.h"
#include "formats/rules/inlet.h"

namespace recon {
namespace {

constexpr std::size_t kUnbounded = std::numeric_limits<std::size_t>::max();
constexpr std::size_t kLargeBytes = std::size_t{1} << 20;
// Unpacked bytes are dropped after their message, so this many cost one byte of an allowance.
constexpr std::size_t kUnpackedForOne = 4;
constexpr std::size_t kMaxUnpackedWithin = std::size_t{2} << 20;
constexpr std::size_t kEntryBytes = 40;  // counts towards kMaxDecodedBytes, so it is no sizeof

// Ends the reading of a message whose records have outgrown their room.
class TooMuch : public std::exception {};

std::string too_much() {
  return fmt::format(
      "what is kept of the message's records comes to more than {} MiB; send fewer in one message",
      kMaxDecodedBytes >> 20);
}

void cut_back(DecodedRecords& records, std::size_t entries, std::size_t bytes) {
  records.entries.resize(entries);
  ByteWriter kept;
  kept.raw(records.bytes.view().substr(0, bytes));
  std::swap(records.bytes, kept);
}

}  // namespace

class MessageDecoder::Impl {
 public:
  Impl(RulePtr rule, std::uint32_t source, std::optional<std::uint32_t> partition,
       LoadTiming timing)
      : rule_(std::move(rule)),
        index_(source),
        partition_(partition),
        source_(rule_->sources.at(source)),
        timing_(source_.time ? timing : LoadTiming::kOfLoad),
        extractor_(source_,
                   timing_ == LoadTiming::kOfLoad ? Reading::kMessages : Reading::kDatedMessages),
        notation_(source_, extractor_),
        documents_(source_, extractor_, notation_, source_.schema),
        namer_(*rule_, source_) {
    if (source_.format == Format::kCsv) rows_.emplace(source_, extractor_, notation_);
    if (source_.expect == Expect::kLatest) deletions_.emplace(source_);
    if (source_.inlet == Inlet::kPostgres) table_.emplace(source_);
  }

  bool decode(const InputMessage& message, std::size_t& allowance, DecodedRecords& out) const {
    if (source_.is_copied() || source_.lookups) [[unlikely]] {
      if (write_if_no_record(message, out)) return true;
    }
    const Compression compression =
        message.is_excerpt ? Compression::kNone : compression_of(message.payload);
    if (compression == Compression::kNone) [[likely]] {
      return read(message, message.payload, allowance, out);
    }
    return read_packed(message, compression, allowance, out);
  }

 private:
  bool write_if_no_record(const InputMessage& message, DecodedRecords& out) const {
    const CopiedKind kind = copied_kind(message.headers);
    // Its redrive has the connector read the table or the file again.
    if (message.redriven_from &&
        (source_.holds_rows() || header_value(message.headers, kFileHeader))) {
      out.entries.push_back({RecordKind::kFiltered, index_, keyless_shard(message)});
      return true;
    }
    if (kind == CopiedKind::kRefused) {
      reject(message, 0, message.payload,
             percent_decoded(header_value(message.headers, kReasonHeader).value_or("")), out);
      return true;
    }
    if (kind < CopiedKind::kLost || !source_.is_copied()) return false;
    const std::size_t start = out.bytes.size();
    write_for_all(kind, message, out.bytes);
    out.entries.push_back({first_record(out.bytes.view().substr(start)).kind, index_,
                           DecodedRecords::kAllShards,
                           static_cast<std::uint32_t>(out.bytes.size() - start)});
    return true;
  }

  void write_for_all(CopiedKind kind, const InputMessage& message, ByteWriter& out) const {
    const Nanos until = std::max(message.time, message.latest);
    const std::string_view text = message.payload;
    if (kind == CopiedKind::kGrace) return write_grace(out, message.time, until);
    if (kind == CopiedKind::kSweep) {
      const auto since = static_cast<Nanos>(leading_number(text.substr(text.find(' ') + 1)));
      return write_sweep(out, message.time,
                         {index_, message.origin, leading_number(text), since, until});
    }
    const bool is_unread = kind == CopiedKind::kUnread;
    write_gap(out, message.time,
              {.stream = inlet_in_words(source_),
               .sources = {source_.name},
               .reason = std::string(text),
               .from = is_unread ? kDawn : message.time,
               .to = until,
               .kind = kind == CopiedKind::kLost
                           ? Gap::Kind::kLost
                           : (is_unread ? Gap::Kind::kBeforeStart : Gap::Kind::kOverdue)});
  }

  bool read_packed(const InputMessage& message, Compression compression, std::size_t& allowance,
                   DecodedRecords& out) const {
    const bool is_bounded = allowance != kUnbounded;
    const std::size_t most =
        is_bounded ? std::min(kMaxUnpackedWithin, allowance * kUnpackedForOne) : kMaxExpandedBytes;
    std::string text;
    std::string problem;
    const auto keep = [&](std::string_view part) {
      // Pages that stay untouched cost nothing, while growing would hold two copies.
      if (text.size() + part.size() > kLargeBytes) text.reserve(most + kPayloadPadding);
      text += part;
    };
    if (decompress(compression, message.payload, most, keep, problem)) {
      if (is_bounded) allowance -= text.size() / kUnpackedForOne;
      return read(message, pad(text), allowance, out);
    }
    if (is_bounded) return false;
    // A plain Avro or Protobuf message may begin like packed data. If anything came out of it, it
    // is more likely damaged, and to read that as fields would make up an event.
    if (source_.schema && text.empty()) return read(message, message.payload, allowance, out);
    reject(message, message.origin.record, message.payload, problem, out);
    return true;
  }

  // `text` is the message's payload, unpacked.
  bool read(const InputMessage& message, std::string_view text, std::size_t& allowance,
            DecodedRecords& out) const {
    thread_local Extraction extraction;
    const std::size_t first_entry = out.entries.size();
    const std::size_t first_byte = out.bytes.size();
    const std::size_t most = std::min(allowance, kMaxDecodedBytes);
    std::size_t cost = 0;
    const auto visit = [&](std::string_view record, std::uint32_t number) {
      // The rejection of a whole message keeps it as it was stored.
      const bool is_whole = number == 0 && text.data() != message.payload.data();
      write(message, number, is_whole ? message.payload : record, extraction, out);
      cost += out.entries.back().size + kEntryBytes;
      if (cost > most) throw TooMuch();
    };
    try {
      find_records(
          {text, message.subject, message.headers, message.is_excerpt, message.origin.record},
          extraction, visit);
    } catch (const TooMuch&) {
      cut_back(out, first_entry, first_byte);
      if (allowance == kUnbounded) reject(message, 0, message.payload, too_much(), out);
    }
    if (text.size() > kLargeBytes || source_.schema || cost > most) [[unlikely]] {
      if (release_large_json_index() || text.size() > kLargeBytes) extraction = Extraction();
    }
    if (allowance == kUnbounded) return true;
    allowance -= std::min(cost, allowance);
    return cost <= most;
  }

  void find_records(const Document& document, Extraction& extraction, RecordVisitor visit) const {
    if (table_) [[unlikely]] {
      return table_->read(documents_, document, extraction, visit);
    }
    if (deletions_ && deletions_->read(document, extraction)) return visit(document.payload, 0);
    if (!rows_) return documents_.read(document, extraction, visit);
    if (document.is_excerpt || !is_empty_message(document.payload)) {
      return rows_->read(document, extraction, visit);
    }
    settle_empty_message(source_.filters_empty, extraction);
    visit(document.payload, 0);
  }

  void write(const InputMessage& message, std::uint32_t number, std::string_view record,
             Extraction& extraction, DecodedRecords& out) const {
    if (source_.names_records() && extraction.kind == RecordKind::kEvent) [[unlikely]] {
      const Origin origin(message.origin.place, message.origin.position, number);
      namer_.name(extraction, identity_in_message(message.headers, origin,
                                                  message.redriven_from.value_or(message.time)));
    }
    if (extraction.kind == RecordKind::kRejected) {
      reject(message, number, record, extraction.reason, out);
    } else if (extraction.kind == RecordKind::kFiltered) {
      out.entries.push_back({RecordKind::kFiltered, index_, keyless_shard(message), 0, number});
    } else {
      const std::uint32_t shard = shard_of_key(*rule_, extraction.event.key);
      if (partition_ && shard % rule_->partitions != *partition_) {
        return reject(message, number, record, misplaced(shard % rule_->partitions), out);
      }
      const std::size_t start = out.bytes.size();
      place(extraction.event, message, number);
      if (timing_ == LoadTiming::kOfLoad) [[likely]] {
        write_event(out.bytes, message.time, extraction.event);
      } else {
        write_as_of_own_time(message.time, extraction, out.bytes);
      }
      out.entries.push_back({RecordKind::kEvent, index_, shard,
                             static_cast<std::uint32_t>(out.bytes.size() - start), number});
    }
  }

  // Like a redriven event, it replaces none that is newer.
  void write_as_of_own_time(Nanos time, Extraction& extraction, ByteWriter& out) const {
    Event& event = extraction.event;
    if (event.arrival) event.arrival = {{UINT32_MAX >> 1, 0}, std::min(extraction.time, time)};
    event.is_redriven = event.arrival.has_value();
    thread_local ByteWriter own;
    own.clear();
    write_event(own, extraction.time, event);
    write_backfilled(out, time, timing_, own.view());
  }

  void place(Event& event, const InputMessage& message, std::uint32_t number) const {
    event.source = index_;
    event.origin = {message.origin.place, message.origin.position, number};
    event.arrival.reset();
    event.doubt = std::max<Nanos>(message.latest - message.time, 0);
    if (source_.holds_rows()) event.id.reset();  // a row may well go back to values that it had
    if (rule_->edition < 2) {
      event.fingerprint.reset();
    } else if (source_.expect == Expect::kLatest || event.item) {
      event.arrival = {event.origin, message.redriven_from.value_or(message.time)};
    } else if (event.fingerprint && !message.headers.empty()) {
      // In CloudEvents' binary mode, this part of the record travels as a header.
      const auto id = header_value(message.headers, "ce-id");
      if (id) event.fingerprint = hash_bytes(*id, *event.fingerprint);
    }
    event.is_redriven = event.arrival && message.redriven_from;
  }

  void reject(const InputMessage& message, std::uint32_t number, std::string_view record,
              std::string_view reason, DecodedRecords& out) const {
    const std::size_t start = out.bytes.size();
    write_rejected(out.bytes, message.time, source_.name,
                   {message.origin.place, message.origin.position, number}, reason, record);
    out.entries.push_back({RecordKind::kRejected, index_, keyless_shard(message),
                           static_cast<std::uint32_t>(out.bytes.size() - start), number});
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
  LoadTiming timing_;
  Extractor extractor_;
  Notation notation_;
  DocumentReader documents_;
  KeyNamer namer_;
  std::optional<CsvMessageReader> rows_;
  std::optional<EmptyDeletions> deletions_;
  std::optional<TableRows> table_;
};

MessageDecoder::MessageDecoder(RulePtr rule, std::uint32_t source,
                               std::optional<std::uint32_t> partition, LoadTiming timing)
    : impl_(std::make_unique<const Impl>(std::move(rule), source, partition, timing)) {}
MessageDecoder::MessageDecoder(MessageDecoder&&) noexcept = default;
MessageDecoder::~MessageDecoder() = default;

void MessageDecoder::decode(const InputMessage& message, DecodedRecords& out) const {
  std::size_t allowance = kUnbounded;
  impl_->decode(message, allowance, out);
}

bool MessageDecoder::decode_within(std::size_t& allowance, const InputMessage& message,
                                   DecodedRecords& out) const {
  return impl_->decode(message, allowance, out);
}

}  // namespace recon
