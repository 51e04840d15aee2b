#pragma once

#include <optional>
#include <string_view>

#include "formats/extract/captures.h"

// The headers of a message: "Name: value\r\n" for each.
namespace recon {

// Users' headers are found in any case. Those that NATS or recon writes must be spelt exactly, so
// that a producer's lookalike is not taken for one.
enum class HeaderCase : bool { kAny, kExact };

// The first of that name, trimmed.
std::optional<std::string_view> header_value(std::string_view headers, std::string_view name,
                                             HeaderCase letters = HeaderCase::kAny);

// What the value stands for, which differs from it only in a header of CloudEvents and in Kafka's
// key. It may point into `storage`, and need not be valid UTF-8. The name is in lower case.
std::string_view header_text(std::string_view name, std::string_view value, Captures& storage);

}  // namespace recon
