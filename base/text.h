#pragma once

#include <charconv>
#include <cstddef>
#include <cstdint>
#include <cstring>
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

// The digits that the text begins with. 0 if there are none, or too many.
inline std::uint64_t leading_number(std::string_view text) {
  std::uint64_t number = 0;
  std::from_chars(text.data(), text.data() + text.size(), number);
  return number;
}

// False if composed() would change nothing. It is quick, and true only beyond ASCII.
inline bool may_compose(std::string_view text) {
  // The last word overlaps the one before, since a loop over single bytes is often mispredicted.
  const auto word_at = [text](auto word, std::size_t at) {
    std::memcpy(&word, text.data() + at, sizeof word);
    return word;
  };
  const std::size_t size = text.size();
  std::uint64_t bits = 0;
  if (size >= 8) {
    for (std::size_t at = 0; at + 8 < size; at += 8) bits |= word_at(bits, at);
    bits |= word_at(bits, size - 8);
  } else if (size >= 4) {
    bits = word_at(std::uint32_t{}, 0) | word_at(std::uint32_t{}, size - 4);
  } else if (size > 0) {
    bits = static_cast<unsigned char>(text[0] | text[size / 2] | text[size - 1]);
  }
  return (bits & 0x8080808080808080) != 0;
}

// UTF-8 text with its accents joined to their letters: Unicode's form NFC.
std::string composed(std::string_view text);

// Unicode's full case folding of UTF-8 text.
std::string fold_case(std::string_view text);

// At most `max_bytes` of UTF-8 text, ending between characters.
std::string_view utf8_prefix(std::string_view text, std::size_t max_bytes);

// As much of a user's text as an error repeats.
inline std::string_view echoed(std::string_view text) { return utf8_prefix(text, 256); }

}  // namespace recon
