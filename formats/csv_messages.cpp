#include "formats/csv_messages.h"

#include "engine/error.h"
#include "formats/json_index.h"

namespace recon {

CsvMessageReader::CsvMessageReader(const Source& source, const Extractor& extractor,
                                   const Notation& notation)
    : extractor_(extractor), notation_(notation) {
  if (!source.columns.empty()) named_columns_.emplace(extractor, source.columns, CsvDialect{});
}

void CsvMessageReader::read(const Document& document, Extraction& out, RecordVisitor visit) const {
  const auto reject = [&](const char* reason) {
    out.kind = RecordKind::kRejected;
    out.reason = reason;
    visit(document.payload, 0);
  };
  std::string_view text = document.payload;
  if (text.starts_with(kByteOrderMark)) text.remove_prefix(kByteOrderMark.size());
  CsvCutter rows(text, {});
  RawRecord row;
  if (!rows.next(row)) return reject("the message is empty");
  std::optional<CsvReader> own_columns;
  if (!named_columns_) {
    try {
      own_columns.emplace(extractor_, column_names(row.text, {}), CsvDialect{});
    } catch (const Error& error) {
      return reject(error.what());
    }
    if (!rows.next(row)) return reject("no row after the header");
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

}  // namespace recon
