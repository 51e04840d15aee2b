#pragma once

namespace recon {

inline constexpr int kExitFine = 0;
inline constexpr int kExitFindings = 1;  // breaks, rejected records, or a statement that is amiss
inline constexpr int kExitFailed = 2;

}  // namespace recon
