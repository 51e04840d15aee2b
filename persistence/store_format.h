#pragma once

// The records of the store.
//
//   key                                value, after its checksum
//   "format"                           the format version, 4 bytes
//   "s", reconciliation, shard, place  flags, then a piece of a snapshot or of a journal entry
//
// LMDB has no checksums, so each value begins with a hash of its key and of the rest of it.
// A shard's places count from 0 without gaps: first the snapshot's pieces, then the journal's.

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>

#include "persistence/disk.h"
#include "persistence/lmdb.h"

namespace recon {

inline constexpr std::uint32_t kStoreFormat = 1;

// A piece fills one page at most. Larger values need runs of free pages, for lack of which the file
// would keep growing.
inline constexpr std::size_t kPieceBytes = 4096 - 32;

struct Piece {
  std::uint64_t place = 0;
  bool of_snapshot = false;
  bool is_last = false;
  std::string_view bytes;
};

void put_format(lmdb::Transaction& transaction, std::uint32_t version = kStoreFormat);
// Throws NewerFormat or Damaged unless the store is in this release's format. The record is the
// first in every format, so that any release can tell.
void check_format(lmdb::Transaction& transaction);

// What the keys of a shard's pieces begin with. No shard's prefix begins another's.
std::string shard_prefix(const ShardName& shard);
std::string piece_key(std::string_view prefix, std::uint64_t place);
void put_piece(lmdb::Transaction& transaction, std::string_view prefix, const Piece& piece);

// Both throw Damaged.
Piece read_piece(const lmdb::Item& item);
ShardName shard_of(const lmdb::Item& item);

}  // namespace recon
