#pragma once

#include <cstddef>
#include <span>
#include <string>
#include <string_view>

namespace recon {

// For recon's own bytes, which are packed and unpacked whole.
std::string packed_by_zstd(std::string_view bytes);
// As one frame, in which each part has a code of its own.
std::string packed_by_zstd(std::span<const std::string> parts);
// Throws Damaged, also if they come to more than `most`.
std::string unpacked_by_zstd(std::string_view packed, std::size_t most);

inline bool is_packed_by_zstd(std::string_view bytes) {
  return bytes.starts_with("\x28\xB5\x2F\xFD");
}

}  // namespace recon
