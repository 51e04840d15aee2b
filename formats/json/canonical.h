#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace recon {

// A JSON object or array, written so that equal values give equal text: members in order of their
// names, numbers by value, and strings composed and escaped in one way. Empty for any other text.
std::optional<std::string> canonical_json(std::string_view text);

}  // namespace recon
