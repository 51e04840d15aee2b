#pragma once

// The records of the store.
//
//   key                                    value, after its checksum
//   "format"                               the format version, 4 bytes
//   "s", reconciliation, shard, place      flags, then a piece of a snapshot or of a journal entry
//   "t", reconciliation, shard, id, place  flags, then a piece of a segment
//
// LMDB has no checksums, so each value begins with a hash of its key and of the rest of it.
// A shard's places count from 0 without gaps: first the snapshot's pieces, then the journal's.
// So do each segment's.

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

// Checks that the pieces under a prefix follow each other and end with a whole entry.
class PieceOrder {
 public:
  // Returns whether the piece begins a snapshot, an entry or a segment.
  bool accept(const Piece& piece);
  void finish() const;

 private:
  std::uint64_t next_place_ = 0;
  bool at_boundary_ = true;
};

void put_format(lmdb::Transaction& transaction, std::uint32_t version = kStoreFormat);
// Throws NewerFormat or Damaged unless the store is in this release's format. The record is the
// first in every format, so that any release can tell.
void check_format(lmdb::Transaction& transaction);

// What the keys of a shard's pieces begin with. No shard's prefix begins another's.
std::string shard_prefix(const ShardName& shard);
// The same for all of a shard's segments, which sort by id, and for one of them.
std::string segments_prefix(const ShardName& shard);
std::string segment_prefix(const ShardName& shard, std::uint64_t id);
std::string piece_key(std::string_view prefix, std::uint64_t place);
void put_piece(lmdb::Transaction& transaction, std::string_view prefix, const Piece& piece);

// These throw Damaged. Only the first reads the value.
Piece read_piece(const lmdb::Item& item);
std::string_view prefix_of(const lmdb::Item& item);
std::uint64_t place_of(const lmdb::Item& item);
bool is_of_segment(const lmdb::Item& item);
std::uint64_t segment_id_of(const lmdb::Item& item);
ShardName shard_of(const lmdb::Item& item);

}  // namespace recon
