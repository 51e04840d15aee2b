#include "formats/extract/copied.h"

#include <fmt/format.h>

#include "base/bytes.h"
#include "base/text.h"

namespace recon {

void append_escaped_header(std::string& headers, std::string_view name, std::string_view value) {
  headers.append(name).append(": ");
  for (const char& each : value) {
    const auto byte = static_cast<unsigned char>(each);
    const bool is_at_edge = &each == &value.front() || &each == &value.back();
    if (byte < ' ' || byte == '%' || (byte == ' ' && is_at_edge)) {
      fmt::format_to(std::back_inserter(headers), "%{:02X}", byte);
    } else {
      headers += each;
    }
  }
  headers += "\r\n";
}

std::string kind_header(CopiedKind kind) {
  return fmt::format("{}: {}\r\n", kKindHeader, static_cast<int>(kind));
}

std::string refusal_headers(std::string_view reason) {
  constexpr std::size_t kMostBytes = 1024;
  std::string headers = kind_header(CopiedKind::kRefused);
  append_escaped_header(headers, kReasonHeader, utf8_prefix(reason, kMostBytes));
  return headers;
}

std::string unchanged_mark(std::string_view column) {
  return fmt::format("{:016x}", hash_bytes(column));
}

}  // namespace recon
