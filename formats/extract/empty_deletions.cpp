#include "formats/extract/empty_deletions.h"

#include <algorithm>

#include "formats/extract/copied.h"
#include "formats/extract/message_headers.h"

namespace recon {
namespace {

constexpr std::string_view kOperation = "kv-operation";

// A client deletes or purges an entry by a message with KV-Operation. From 2.11 a server may leave
// a marker where it has removed a subject's last message, which clients of a bucket take for a
// deletion too. In any other stream that only says that the message is no longer kept.
bool removes_bucket_entry(const Document& document) {
  if (const auto operation = header_value(document.headers, kOperation)) {
    return operation == "DEL" || operation == "PURGE";
  }
  return document.subject.starts_with("$KV.") &&
         header_value(document.headers, "nats-marker-reason").has_value();
}

bool reads_body(const PathTest& test) { return parse_path(test.path).kind == Path::Kind::kPayload; }

// A bucket's message has none of the headers that the entry had.
bool needs_entry(const PathTest& test) {
  const Path path = parse_path(test.path);
  return path.kind != Path::Kind::kSubject &&
         (path.kind != Path::Kind::kHeader || (path.name != kOperation && path.name != kKeyHeader));
}

// A test of what the message cannot have would filter every deletion, and leave its key matched.
Source without_body(const Source& source, bool (*cannot_test)(const PathTest&)) {
  Source settings{.expect = source.expect,
                  .key = source.key,
                  .id = source.id,
                  .order_by = source.order_by,
                  .where = source.where,
                  .notation = source.notation};
  std::erase_if(settings.where, cannot_test);
  return settings;
}

}  // namespace

EmptyDeletions::Reader::Reader(const Source& settings)
    : extractor_(settings, Reading::kMessages), notation_(settings, extractor_) {}

void EmptyDeletions::Reader::read(const Document& document, Extraction& out) const {
  if (extractor_.begin({}, out) &&
      extractor_.trie().capture_envelope(document.subject, document.headers, out.captures,
                                         out.reason)) {
    notation_.apply(out);
    extractor_.finish(out);
  }
}

EmptyDeletions::EmptyDeletions(const Source& source)
    : of_bucket_(without_body(source, needs_entry)),
      of_others_(without_body(source, reads_body)),
      is_deleted_({.key = {{.kind = Expression::Kind::kNumber, .text = "1"}},
                   .where = source.deleted,
                   .notation = source.notation}),
      has_own_test_(!source.deleted.empty() && std::ranges::none_of(source.deleted, reads_body)),
      is_of_kafka_(source.inlet == Inlet::kKafka),
      filters_empty_(source.filters_empty),
      is_binary_(source.schema != nullptr),
      fields_(source.fields.size()) {}

bool EmptyDeletions::read(const Document& document, Extraction& out) const {
  // In binary, white space can be fields.
  if (is_binary_ ? !document.payload.empty() : !is_empty_message(document.payload)) return false;
  if (document.only_record != 0) return false;
  const bool is_tombstone = is_of_kafka_ && copied_kind(document.headers) == CopiedKind::kDeletion;
  if (is_tombstone || removes_bucket_entry(document)) {
    of_bucket_.read(document, out);
  } else {
    if (!has_own_test_) return false;
    is_deleted_.read(document, out);
    if (out.kind != RecordKind::kEvent) return false;
    of_others_.read(document, out);
  }
  if (out.kind == RecordKind::kRejected) {
    if (is_tombstone && filters_empty_) return false;
    out.reason += is_tombstone ? "; a tombstone deletes only where the key is from $key; to pass "
                                 "over tombstones, set `empty: filter`"
                               : "; a deletion without a body needs a key from $subject or $header";
  }
  out.event.deleted = true;
  out.values.assign(fields_, std::nullopt);
  out.event.values = out.values;
  return true;
}

}  // namespace recon
