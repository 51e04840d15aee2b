#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "engine/rule.h"

namespace recon {

// What a source's settings say about its text. What they leave open is detected in a file.
struct CsvLayout {
  std::optional<char> separator;
  std::string encoding;  // as known_encoding names it, or empty
  std::optional<std::uint32_t> header_line;
  std::optional<std::uint32_t> footer_lines;
  std::string sheet;  // of a workbook
};

const CsvLayout& layout_of(const Source& source);

// "comma", "tab" and so on, or else the character itself.
std::string separator_name(char separator);

}  // namespace recon
