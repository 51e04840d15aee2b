#include "formats/extract/percent_escapes.h"

#include <absl/strings/ascii.h>
#include <curl/curl.h>

#include <memory>
#include <new>

namespace recon {

std::string percent_decoded(std::string_view text) {
  if (text.empty()) return {};  // curl would look for its end
  // It needs no handle, and fails only without memory.
  int size = 0;
  const std::unique_ptr<char, decltype(&curl_free)> decoded(
      curl_easy_unescape(nullptr, text.data(), static_cast<int>(text.size()), &size), curl_free);
  if (!decoded) throw std::bad_alloc();
  return {decoded.get(), static_cast<std::size_t>(size)};
}

std::string percent_encoded(std::string_view text) {
  if (text.empty()) return {};
  const std::unique_ptr<char, decltype(&curl_free)> encoded(
      curl_easy_escape(nullptr, text.data(), static_cast<int>(text.size())), curl_free);
  if (!encoded) throw std::bad_alloc();
  return encoded.get();
}

std::size_t find_stray_percent(std::string_view text) {
  const auto is_digit = [text](std::size_t at) {
    return at < text.size() && absl::ascii_isxdigit(text[at]);
  };
  std::size_t at = text.find('%');
  while (at != std::string_view::npos && is_digit(at + 1) && is_digit(at + 2)) {
    at = text.find('%', at + 1);
  }
  return at;
}

}  // namespace recon
