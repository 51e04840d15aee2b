#pragma once

// Workbooks from their XML, made without the code under test.

#include <fmt/format.h>
#include <zlib.h>

#include <cstdint>
#include <string>
#include <utility>
#include <vector>

namespace recon::test {

using NamedParts = std::vector<std::pair<std::string, std::string>>;

// A zip archive that stores its parts as they are.
inline std::string zipped(const NamedParts& parts) {
  const auto little = [](std::uint64_t number, std::size_t bytes) {
    return std::string(reinterpret_cast<const char*>(&number), bytes);
  };
  std::string files;
  std::string directory;
  for (const auto& [name, text] : parts) {
    const uLong sum = crc32_z(0, reinterpret_cast<const Bytef*>(text.data()), text.size());
    const std::string head = little(20, 2) + little(0, 8) + little(sum, 4) +
                             little(text.size(), 4) + little(text.size(), 4) +
                             little(name.size(), 4);
    directory +=
        "PK\1\2" + little(20, 2) + head + std::string(10, '\0') + little(files.size(), 4) + name;
    files.append("PK\3\4").append(head).append(name).append(text);
  }
  return files + directory + "PK\5\6" + little(0, 4) + little(parts.size(), 2) +
         little(parts.size(), 2) + little(directory.size(), 4) + little(files.size(), 6);
}

inline std::string text_cell(std::string_view text) {
  return fmt::format(R"(<c t="inlineStr"><is><t>{}</t></is></c>)", text);
}
inline std::string number_cell(std::string_view stored, int style = 0) {
  return fmt::format(R"(<c s="{}"><v>{}</v></c>)", style, stored);
}
inline std::string sheet_row(const std::vector<std::string>& cells) {
  return fmt::format("<row>{}</row>", fmt::join(cells, ""));
}

struct TestWorkbook {
  NamedParts sheets;                   // the rows of each; a name that begins with a dot is hidden
  std::string shared_texts{};          // <si>...</si>...
  std::vector<std::string> formats{};  // of the styles from 2 on; style 1 is the built-in date
  bool counts_from_1904 = false;

  [[nodiscard]] NamedParts parts() const {
    NamedParts all;
    std::string list;
    std::string links;
    for (const auto& [name, rows] : sheets) {
      const std::size_t id = all.size();
      all.emplace_back(fmt::format("xl/worksheets/{}.xml", id),
                       "<worksheet><sheetData>" + rows + "</sheetData></worksheet>");
      list += fmt::format(R"(<sheet name="{}" r:id="r{}" state="{}"/>)", name, id,
                          name.starts_with('.') ? "hidden" : "visible");
      links += fmt::format(
          R"(<Relationship Id="r{0}" Type="a/worksheet" Target="worksheets/{0}.xml"/>)", id);
    }
    std::string codes;
    std::string styles = R"(<xf numFmtId="0"/><xf numFmtId="14"/>)";
    for (std::size_t i = 0; i < formats.size(); ++i) {
      codes += fmt::format(R"(<numFmt numFmtId="{}" formatCode='{}'/>)", 164 + i, formats[i]);
      styles += fmt::format(R"(<xf numFmtId="{}"/>)", 164 + i);
    }
    all.emplace_back(
        "xl/workbook.xml",
        fmt::format(R"(<workbook><workbookPr date1904="{}"/><sheets>{}</sheets></workbook>)",
                    counts_from_1904, list));
    all.emplace_back("xl/_rels/workbook.xml.rels", "<Relationships>" + links + "</Relationships>");
    all.emplace_back("xl/sharedStrings.xml", "<sst>" + shared_texts + "</sst>");
    all.emplace_back(
        "xl/styles.xml",
        fmt::format(R"(<styleSheet><numFmts>{}</numFmts><cellStyleXfs><xf numFmtId="14"/>)"
                    "</cellStyleXfs><cellXfs>{}</cellXfs></styleSheet>",
                    codes, styles));
    return all;
  }
  [[nodiscard]] std::string bytes() const { return zipped(parts()); }
};

}  // namespace recon::test
