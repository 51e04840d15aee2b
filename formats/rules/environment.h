#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace recon {

// As expand_environment, but with `stand_in` for every variable, so that the rest of a text can be
// checked without reading a secret. Throws Error for a malformed ${.
std::string with_stand_ins(std::string_view text, std::string_view stand_in);

std::vector<std::string> variables_in(std::string_view text);

}  // namespace recon
