#include "formats/statements/statement_file.h"

#include <re2/re2.h>

#include <array>
#include <string>

#include "base/text.h"
#include "formats/files/text_encoding.h"
#include "formats/statements/readers.h"

namespace recon {
namespace {

constexpr std::size_t kStartBytes = 16 * std::size_t{1024};

struct StatementFormat {
  std::string_view (*name_of)(std::string_view start);
  void (*read)(std::string_view text, EntryWriter& out);
};
constexpr std::array<StatementFormat, 4> kStatementFormats = {{{camt_name, read_camt},
                                                               {ofx_name, read_ofx},
                                                               {bai2_name, read_bai2},
                                                               {mt940_name, read_mt940}}};

std::string_view start_of(std::string_view text) { return trim(text.substr(0, kStartBytes)); }

}  // namespace

bool is_statement(std::string_view bytes) {
  std::string decoded;
  if (const std::string_view mark = take_byte_order_mark(bytes); !mark.empty()) {
    bytes = decoded = decoded_text(bytes.substr(0, kStartBytes), mark);
  }
  for (const StatementFormat& format : kStatementFormats) {
    if (!format.name_of(start_of(bytes)).empty()) return true;
  }
  return false;
}

std::string_view declared_encoding(std::string_view bytes) {
  static const RE2 declaration(
      R"(^<\?xml[^>]*encoding\s*=\s*["']([\w-]+)|^OFXHEADER[^<]*ENCODING: *USASCII[^<]*CHARSET: *([\w-]+))",
      RE2::Latin1);
  std::string of_xml;
  std::string of_ofx;
  const std::string_view start = start_of(bytes);
  if (!RE2::PartialMatch({start.data(), start.size()}, declaration, &of_xml, &of_ofx) ||
      !is_statement(bytes)) {
    return {};
  }
  if (of_ofx.starts_with("125")) of_ofx.insert(0, "cp");
  if (of_ofx.starts_with("8859")) of_ofx.insert(0, "iso");
  const std::string_view name = known_encoding(of_xml + of_ofx);
  return name.starts_with("utf") ? kUtf8 : name;  // the declaration was read as single bytes
}

Statements transcribe_statements(std::string_view text, const ByteSink& sink) {
  Statements statements;
  EntryWriter out(sink, statements);
  for (const StatementFormat& format : kStatementFormats) {
    statements.format = format.name_of(start_of(text));
    if (statements.format.empty()) continue;
    format.read(text, out);
    break;
  }
  return statements;
}

}  // namespace recon
