#pragma once

#include <string>
#include <string_view>

namespace recon {

// A line from the terminal, or from a pipe that has one within moments. Otherwise empty.
std::string ask_user(std::string_view question);

}  // namespace recon
