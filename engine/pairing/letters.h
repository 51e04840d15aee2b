#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace recon::pairing {

// A text without its case, spaces and punctuation. One object serves text after text.
struct Letters {
  std::string text;
  std::vector<bool> is_boundary;  // before each byte, and at the end: whether a word begins or ends
  std::vector<bool> is_point;     // likewise: whether a lone point or comma stood there

  void read(std::string_view written);
  // As in 1042.50, 77,000 and 01.03.2026, which unlike 1041,1042 are one number.
  [[nodiscard]] bool has_decimals_at(std::size_t at) const;
};

}  // namespace recon::pairing
