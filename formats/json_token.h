#pragma once

#include <cstddef>
#include <string>
#include <string_view>

// The numbers and strings of JSON.
namespace recon {

constexpr bool is_json_space(char c) {
  return c <= ' ' && (c == ' ' || c == '\n' || c == '\r' || c == '\t');
}

// Of any size: only the spelling is checked.
[[gnu::always_inline]] inline bool is_json_number(std::string_view token) {
  const char* at = token.data();
  const char* const end = at + token.size();
  const auto take = [&](char c) { return at != end && *at == c && (++at, true); };
  const auto take_digits = [&] {
    const char* const first = at;
    while (at != end && static_cast<unsigned char>(*at - '0') < 10) ++at;
    return at != first;
  };
  take('-');
  if (!take('0') && !take_digits()) return false;
  if (at == end) return true;
  if (take('.') && !take_digits()) return false;
  if (take('e') || take('E')) {
    if (!take('+')) take('-');
    if (!take_digits()) return false;
  }
  return at == end;
}

// The offset of the first backslash that starts no escape, or npos.
std::size_t find_bad_escape(std::string_view text);

// Appends the inside of a string whose escapes are well formed. False for half a surrogate pair,
// which UTF-8 cannot hold.
bool append_unescaped(std::string& out, std::string_view inside);

}  // namespace recon
