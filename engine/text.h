#pragma once

#include <cstddef>
#include <string>
#include <string_view>

namespace recon {

// Without the surrounding ASCII white space.
inline std::string_view trim(std::string_view text) {
  const auto is_space = [](char c) { return c <= ' ' && (c == ' ' || (c >= '\t' && c <= '\r')); };
  while (!text.empty() && is_space(text.front())) text.remove_prefix(1);
  while (!text.empty() && is_space(text.back())) text.remove_suffix(1);
  return text;
}

// Unicode's full case folding of UTF-8 text.
std::string fold_case(std::string_view text);

// At most `max_bytes` of UTF-8 text, ending between characters.
std::string_view utf8_prefix(std::string_view text, std::size_t max_bytes);

}  // namespace recon
