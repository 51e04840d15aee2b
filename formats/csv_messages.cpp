#include "formats/csv_messages.h"

#include <fmt/format.h>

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

// Visits `row` and the rest of `rows` with their numbers, until that gives false.
template <typename Visit>
void number_rows(RawRecord row, CsvCutter& rows, const Visit& visit) {
  RawRecord next;
  for (std::uint32_t number = 1;; ++number, row = next) {
    const bool is_last = !rows.next(next);
    if (!visit(row.text, is_last && number == 1 ? 0 : number) || is_last) return;
  }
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
  const std::uint32_t only = document.only_record;
  const auto reject = [&](std::string_view reason) {
    out.kind = RecordKind::kRejected;
    out.reason = reason;
    visit(document.payload, only);
  };
  const auto settle_empty = [&] {
    settle_empty_message(filters_empty_, out);
    visit(document.payload, only);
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
    if (!rows.next(row)) {
      return filters_empty_ && only == 0 ? settle_empty() : reject("no row after the header");
    }
  }
  const CsvReader& reader = named_columns_ ? *named_columns_ : *own_columns;
  bool is_found = false;
  number_rows(row, rows, [&](std::string_view text, std::uint32_t number) {
    if (only != 0 && !document.is_excerpt && number != only) return true;
    if (extractor_.begin(text, out) &&
        extractor_.trie().capture_envelope(document.subject, document.headers, out.captures,
                                           out.reason) &&
        reader.read(text, out)) {
      notation_.apply(out);
      extractor_.finish(out);
    }
    visit(text, only != 0 ? only : number);
    is_found = true;
    return only == 0;
  });
  if (!is_found) reject(fmt::format("there is no row {} in the message", only));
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
                                              RowTest is_it) {
  std::string storage;
  CsvCutter rows(message_text(message, layout_of(source).encoding, storage),
                 message_dialect(source));
  RawRecord header;
  if (source.columns.empty()) rows.next(header);
  std::optional<std::string> found;
  if (RawRecord first; rows.next(first)) {
    number_rows(first, rows, [&](std::string_view row, std::uint32_t number) {
      if (is_it(row, number)) found = csv_message(source, header.text, row);
      return !found;
    });
  }
  return found;
}

}  // namespace recon
