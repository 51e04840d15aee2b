// Workbooks. An input is an archive, or else the parts for one, since no change passes a checksum.
#include "tests/fuzz/parts/documents.h"
#include "tests/fuzz/parts/target.h"
#include "tests/support/workbook.h"

namespace recon::fuzz {
namespace {

test::NamedParts sample_parts() {
  using test::number_cell;
  using test::text_cell;
  const std::string rows =
      test::sheet_row({text_cell("k"), text_cell("a_x000D_b"), R"(<c r="D1" t="s"><v>0</v></c>)"}) +
      test::sheet_row({number_cell("1.5E-3"), number_cell("45730.25", 1), number_cell("1.5", 2),
                       R"(<c t="b"><f>1=1</f><v>1</v></c>)"});
  return test::TestWorkbook{{{"Empty", ""}, {"Table", rows}},
                            "<si><r><t>v</t></r><rPh><t>x</t></rPh></si>",
                            {"[$-409][h]:mm \"x\""}}
      .parts();
}

}  // namespace

std::vector<std::string> seeds() {
  std::string joined;
  for (const auto& [name, text] : sample_parts()) joined.append(text) += '\0';
  return {joined, test::zipped(sample_parts())};
}

void try_input(std::string_view input) {
  if (input.starts_with("PK")) return try_document(input);
  test::NamedParts parts = sample_parts();
  for (auto& [name, text] : parts) {
    text = input.substr(0, input.find('\0'));
    input.remove_prefix(std::min(input.size(), text.size() + 1));
  }
  try_document(test::zipped(parts));
}

}  // namespace recon::fuzz
