#include "formats/csv_messages.h"

#include "engine/error.h"
#include "formats/csv_layout.h"
#include "formats/json_index.h"
#include "formats/text_encoding.h"

namespace recon {
namespace {

std::string_view message_text(std::string_view message, std::string_view encoding,
                              std::string& storage) {
  if (const auto marked = take_byte_order_mark(message); !marked.empty()) encoding = marked;
  if (encoding.empty() || encoding == kUtf8) return message;
  return storage = decoded_text(message, encoding);
}

}  // namespace

CsvMessageReader::CsvMessageReader(const Source& source, const Extractor& extractor,
                                   const Notation& notation)
    : extractor_(extractor),
      notation_(notation),
      dialect_(message_dialect(source)),
      encoding_(layout_of(source).encoding),
      filters_empty_(source.filters_empty) {
  if (!source.columns.empty()) named_columns_.emplace(extractor, source.columns, dialect_);
}

void CsvMessageReader::read(const Document& document, Extraction& out, RecordVisitor visit) const {
  const auto reject = [&](const char* reason) {
    out.kind = RecordKind::kRejected;
    out.reason = reason;
    visit(document.payload, 0);
  };
  const auto settle_empty = [&] {
    settle_empty_message(filters_empty_, out);
    visit(document.payload, 0);
  };
  std::string storage;
  CsvCutter rows(message_text(document.payload, encoding_, storage), dialect_);
  RawRecord row;
  if (!rows.next(row)) return settle_empty();
  std::optional<CsvReader> own_columns;
  if (!named_columns_) {
    try {
      own_columns.emplace(extractor_, column_names(row.text, dialect_), dialect_);
    } catch (const Error& error) {
      return reject(error.what());
    }
    if (!rows.next(row)) return filters_empty_ ? settle_empty() : reject("no row after the header");
  }
  const CsvReader& reader = named_columns_ ? *named_columns_ : *own_columns;
  do {
    if (extractor_.begin(row.text, out) &&
        extractor_.trie().capture_envelope(document.subject, document.headers, out.captures,
                                           out.reason) &&
        reader.read(row.text, out) && notation_.apply(out)) {
      extractor_.finish(out);
    }
    visit(row.text, 0);
  } while (rows.next(row));
}

CsvDialect message_dialect(const Source& source) {
  return {.separator = layout_of(source).separator.value_or(',')};
}

std::string csv_message(const Source& source, std::string_view header, std::string_view row) {
  const std::string& encoding = layout_of(source).encoding;
  std::string message(encoding.empty() || encoding == kUtf8 ? "" : kByteOrderMark);
  if (source.columns.empty()) message.append(header).append("\n");
  return message.append(row);
}

std::optional<std::string> csv_message_of_row(const Source& source, std::string_view message,
                                              absl::FunctionRef<bool(std::string_view)> is_it) {
  std::string storage;
  CsvCutter rows(message_text(message, layout_of(source).encoding, storage),
                 message_dialect(source));
  RawRecord header;
  if (source.columns.empty()) rows.next(header);
  for (RawRecord row; rows.next(row);) {
    if (is_it(row.text)) return csv_message(source, header.text, row.text);
  }
  return std::nullopt;
}

}  // namespace recon
