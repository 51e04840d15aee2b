#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace recon::pairing {

// A text without its case, spaces and punctuation. One object serves text after text.
struct Letters {
  std::string text;
  std::vector<bool> is_boundary;  // before each byte, and at the end: whether a word begins or ends

  void read(std::string_view written);
};

}  // namespace recon::pairing
