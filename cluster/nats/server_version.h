#pragma once

#include <array>

namespace recon {

// Older servers can let two writers win the same conditional append.
inline constexpr std::array<int, 3> kOldestNatsServer = {2, 10, 27};

}  // namespace recon
