#pragma once

#include <optional>
#include <string>

#include "feeds/files/shelf.h"
#include "formats/files/file_content.h"

namespace recon {

inline constexpr std::size_t kFileBytesInMemory = std::size_t{4} << 20;

// A private copy of a file, which can then neither change nor shrink.
struct FetchedFile {
  std::string digest;                  // of its bytes
  std::string prefix_digest;           // of as many of them as were asked for
  std::optional<FileContent> content;  // empty if it cannot be unpacked,
  std::string fault;                   // for this reason
};

// Empty if it is no longer as it was listed.
std::optional<FetchedFile> fetch_file(Shelf& shelf, const ShelvedFile& file,
                                      std::uint64_t prefix_size,
                                      std::size_t memory = kFileBytesInMemory);

}  // namespace recon
