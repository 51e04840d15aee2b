#pragma once

#include <cstddef>
#include <filesystem>
#include <optional>
#include <string>

namespace recon {

// Checks an existing store before it is used, and returns what is wrong with it if it is damaged.
// Throws NewerFormat, or Error if the file cannot be opened; both leave it as it is.
//
// A damaged file can crash LMDB, so the work is done in a forked child: call this before the
// process has a second thread. Checksums do not cover LMDB's own bookkeeping, where damage would
// show only on some later write. So, if there is room, the checked records are moved to a new file,
// which also gives the free pages back.
std::optional<std::string> check_store(const std::filesystem::path& file, std::size_t map_bytes);

}  // namespace recon
