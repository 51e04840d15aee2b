#pragma once

#include <cstddef>
#include <string>
#include <string_view>

namespace recon {

// Without the surrounding ASCII white space.
std::string_view trim(std::string_view text);

// Unicode's full case folding of UTF-8 text.
std::string fold_case(std::string_view text);

// At most `max_bytes` of UTF-8 text, ending between characters.
std::string_view utf8_prefix(std::string_view text, std::size_t max_bytes);

}  // namespace recon
