#pragma once

#include <filesystem>
#include <optional>
#include <string>

#include "persistence/lmdb_disk.h"

namespace recon {

// Checks an existing store before it is used, and returns what is wrong with it if it is damaged.
// Throws NewerFormat, or Error if the file cannot be opened; both leave it as it is.
//
// A damaged file can crash LMDB, so the work is done in a forked child: call this before the
// process has a second thread. Checksums do not cover LMDB's own bookkeeping, where damage would
// show only on some later write. So, if there is room, the checked records are moved to a new file,
// which also gives the free pages back. That would take too long for a store above `renew_bytes`:
// its structure is checked now, and each record when it is read.
std::optional<std::string> check_store(const std::filesystem::path& file,
                                       const LmdbOptions& options);

}  // namespace recon
