#include "formats/extract/message_headers.h"

#include <absl/strings/match.h>

#include <algorithm>
#include <iomanip>
#include <sstream>
#include <string>

#include "base/text.h"
#include "formats/extract/copied.h"
#include "formats/extract/percent_escapes.h"

namespace recon {

std::optional<std::string_view> header_value(std::string_view headers, std::string_view name,
                                             HeaderCase letters) {
  while (!headers.empty()) {
    const std::string_view line = headers.substr(0, headers.find('\n'));
    headers.remove_prefix(std::min(headers.size(), line.size() + 1));
    if (line.find(':') != name.size()) continue;
    if (letters == HeaderCase::kExact
            ? line.starts_with(name)
            : absl::EqualsIgnoreCase({line.data(), name.size()}, {name.data(), name.size()})) {
      return trim(line.substr(name.size() + 1));
    }
  }
  return std::nullopt;
}

// The bindings of CloudEvents to HTTP and to NATS both ask for this: a quoted string is unescaped,
// and then the value is percent-decoded once.
std::string_view header_text(std::string_view name, std::string_view value, Captures& storage) {
  if (name == kKeyHeader && value.find('%') != std::string_view::npos)
    return storage.new_text() = percent_decoded(value);
  if (!name.starts_with("ce-") || value.find_first_of("%\"") == std::string_view::npos)
    return value;
  std::string& text = storage.new_text() = value;
  if (value.starts_with('"')) {
    std::istringstream in(text);
    std::string inside;
    if (in >> std::quoted(inside) && in.peek() == EOF) text = inside;
  }
  return text = percent_decoded(text);
}

}  // namespace recon
