#include "persistence/shard_store.h"

#include <absl/cleanup/cleanup.h>
#include <absl/functional/function_ref.h>

#include <algorithm>
#include <cstdio>
#include <limits>

#include "engine/error.h"
#include "persistence/store_format.h"

namespace recon {
namespace fs = std::filesystem;
namespace {

using lmdb::Access;

// For reading, LMDB enlarges the map to fit the file.
constexpr std::size_t kReadingMapBytes = std::size_t{1} << 20;
// LMDB holds what a transaction writes in memory.
constexpr std::size_t kCopyTransactionBytes = std::size_t{64} << 20;

// Checks that a shard's pieces follow each other and end with a whole entry.
class PieceOrder {
 public:
  // Returns whether the piece begins a snapshot or an entry.
  bool accept(const Piece& piece) {
    if (piece.place != next_place_++) throw Damaged("a record is missing");
    return std::exchange(at_boundary_, piece.is_last);
  }
  void finish() const {
    if (!at_boundary_) throw Damaged("an entry is cut short");
  }

 private:
  std::uint64_t next_place_ = 0;
  bool at_boundary_ = true;
};

bool belongs(const std::optional<lmdb::Item>& item, std::string_view prefix) {
  return item && item->key.starts_with(prefix);
}

std::uint64_t next_place(lmdb::Transaction& transaction, std::string_view prefix) {
  const std::optional<lmdb::Item> last =
      transaction.last_before(piece_key(prefix, std::numeric_limits<std::uint64_t>::max()));
  return last && belongs(last, prefix) ? read_piece(*last).place + 1 : 0;
}

void put_pieces(lmdb::Transaction& transaction, std::string_view prefix, const ShardWrite& write) {
  Piece piece{.place = next_place(transaction, prefix),
              .of_snapshot = write.kind == ShardWrite::Kind::kSnapshot};
  for (std::string_view rest = write.bytes; !piece.is_last; ++piece.place) {
    piece.bytes = rest.substr(0, kPieceBytes);
    rest.remove_prefix(piece.bytes.size());
    piece.is_last = rest.empty();
    put_piece(transaction, prefix, piece);
  }
}

void erase_pieces(lmdb::Transaction& transaction, std::string_view prefix) {
  for (auto item = transaction.first_from(prefix); belongs(item, prefix);
       item = transaction.next()) {
    transaction.erase();
  }
}

// Builds a store under another name and then moves it to `file`, so that no crash leaves half of
// one.
void create(const fs::path& file, std::size_t map_bytes,
            absl::FunctionRef<void(lmdb::Environment&)> fill) {
  const fs::path draft = file.string() + ".new";
  const auto remove_draft = [&draft] {
    std::error_code ignored;
    fs::remove(draft, ignored);
  };
  remove_draft();
  const absl::Cleanup on_exit = remove_draft;

  lmdb::Environment environment(draft, Access::kWrite, map_bytes);
  fill(environment);
  environment.sync();
  if (std::rename(draft.c_str(), file.c_str()) != 0) throw lmdb::Failure(errno);
}

}  // namespace

ShardStore::ShardStore(lmdb::Environment environment) : environment_(std::move(environment)) {
  lmdb::Transaction transaction(environment_, Access::kRead);
  check_format(transaction);
}

ShardStore ShardStore::open_for_reading(const fs::path& file) {
  return ShardStore({file, Access::kRead, kReadingMapBytes});
}

ShardStore ShardStore::open_for_writing(const fs::path& file, std::size_t map_bytes) {
  std::error_code error;
  if (!fs::exists(file, error)) {
    if (error) throw lmdb::Failure(error.value());
    create(file, map_bytes, [](lmdb::Environment& environment) {
      lmdb::Transaction transaction(environment, Access::kWrite);
      put_format(transaction);
      transaction.commit();
    });
  }
  return ShardStore({file, Access::kWrite, map_bytes});
}

void ShardStore::commit(std::span<const ShardWrite> writes) {
  bool erased = false;
  lmdb::Transaction transaction(environment_, Access::kWrite);
  for (const ShardWrite& write : writes) {
    const std::string prefix = shard_prefix(write.shard);
    if (write.kind != ShardWrite::Kind::kAppend) {
      erase_pieces(transaction, prefix);
      erased = true;
    }
    if (write.kind != ShardWrite::Kind::kDrop) put_pieces(transaction, prefix, write);
  }
  transaction.commit();
  if (erased) environment_.release_pages();
}

StoredShard ShardStore::load(const ShardName& shard) {
  const std::string prefix = shard_prefix(shard);
  StoredShard stored;
  {
    lmdb::Transaction transaction(environment_, Access::kRead);
    PieceOrder order;
    std::string* current = nullptr;
    for (auto item = transaction.first_from(prefix); item && belongs(item, prefix);
         item = transaction.next()) {
      const Piece piece = read_piece(*item);
      if (order.accept(piece)) {
        current = piece.of_snapshot ? &stored.snapshot.emplace() : &stored.journal.emplace_back();
      }
      current->append(piece.bytes);
    }
    order.finish();
  }
  environment_.release_pages();
  return stored;
}

std::vector<ShardName> ShardStore::verify() {
  lmdb::Transaction transaction(environment_, Access::kRead);
  std::vector<ShardName> shards;
  std::string prefix;
  PieceOrder order;
  std::size_t count = 1;
  check_format(transaction);
  for (auto item = transaction.next(); item; item = transaction.next(), ++count) {
    const Piece piece = read_piece(*item);
    if (shards.empty() || !belongs(item, prefix)) {
      if (item->key < prefix) throw Damaged("records are out of order");
      std::exchange(order, {}).finish();
      prefix = shard_prefix(shards.emplace_back(shard_of(*item)));
    }
    order.accept(piece);
  }
  order.finish();
  if (count != transaction.item_count()) throw Damaged("a record is missing");
  return shards;
}

void ShardStore::copy_to(const fs::path& file, std::size_t map_bytes) {
  lmdb::Transaction source(environment_, Access::kRead);
  create(file, map_bytes, [&source](lmdb::Environment& environment) {
    for (auto item = source.first(); item;) {
      lmdb::Transaction target(environment, Access::kWrite);
      for (std::size_t bytes = 0; item && bytes < kCopyTransactionBytes; item = source.next()) {
        const std::string_view value = item->value;
        std::copy(value.begin(), value.end(), target.reserve(item->key, value.size()).data());
        bytes += item->key.size() + value.size();
      }
      target.commit();
    }
  });
}

}  // namespace recon
