#pragma once

#include <cstddef>
#include <string>
#include <string_view>

namespace recon {

// Leaves a "+", and a "%" that begins no escape.
std::string percent_decoded(std::string_view text);

// All but letters, digits and -._~.
std::string percent_encoded(std::string_view text);

// Where the first such "%" is, or npos.
std::size_t find_stray_percent(std::string_view text);

}  // namespace recon
