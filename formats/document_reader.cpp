#include "formats/document_reader.h"

#include <string>
#include <utility>

#include "engine/text.h"
#include "formats/binary_schema.h"
#include "formats/decoder.h"
#include "formats/json_index.h"
#include "formats/json_schema.h"

namespace recon {

bool is_empty_message(std::string_view payload) {
  if (payload.starts_with(kByteOrderMark)) payload.remove_prefix(kByteOrderMark.size());
  payload = trim(payload);
  return payload.empty() || payload == "null";
}

void settle_empty_message(bool is_filtered, Extraction& out) {
  out.kind = is_filtered ? RecordKind::kFiltered : RecordKind::kRejected;
  out.reason = is_filtered ? "empty"
                           : "the message is empty; if that is to be expected, as of tombstones, "
                             "set `empty: filter`";
}

DocumentReader::DocumentReader(const Source& source, const Extractor& extractor,
                               const Notation& notation, std::shared_ptr<const BinarySchema> schema)
    : extractor_(extractor),
      notation_(notation),
      schema_(std::move(schema)),
      json_schema_(source.json_schema) {}

void DocumentReader::read(const Document& document, Extraction& out, RecordVisitor visit) const {
  std::string_view json = document.payload;
  bool is_read = extractor_.begin(json, out) &&
                 extractor_.trie().capture_envelope(document.subject, document.headers,
                                                    out.captures, out.reason);
  if (is_read && schema_) {
    std::string& text = out.captures.new_text();
    is_read = schema_->to_json(document.payload, text, out.reason);
    const std::size_t size = text.size();
    json = std::string_view(text.append(kPayloadPadding, '\0')).substr(0, size);
  }
  if (is_read && extractor_.read_json(json, out) && notation_.apply(out)) {
    extractor_.finish(out);
    if (out.kind == RecordKind::kEvent && json_schema_ &&
        !json_schema_->accepts(json, out.reason)) {
      out.kind = RecordKind::kRejected;
    }
  }
  visit(document.payload, 0);
}

}  // namespace recon
