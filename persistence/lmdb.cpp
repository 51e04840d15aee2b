#include "persistence/lmdb.h"

#include <fcntl.h>
#include <lmdb.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cerrno>
#include <cstdint>
#include <cstring>
#include <vector>

namespace recon::lmdb {
namespace {

constexpr std::size_t kSmallestMapBytes = std::size_t{64} << 20;

void check(int code) {
  if (code != MDB_SUCCESS) throw Failure(code);
}

MDB_val to_value(std::string_view bytes) { return {bytes.size(), const_cast<char*>(bytes.data())}; }

std::string_view to_view(const MDB_val& value) {
  return {static_cast<const char*>(value.mv_data), value.mv_size};
}

std::optional<Item> step(MDB_cursor* cursor, MDB_cursor_op operation, std::string_view from = {}) {
  MDB_val key = to_value(from);
  MDB_val value{};
  const int code = mdb_cursor_get(cursor, &key, &value, operation);
  if (code == MDB_NOTFOUND) return std::nullopt;
  check(code);
  return Item{to_view(key), to_view(value)};
}

}  // namespace

Failure::Failure(int code) : Error(mdb_strerror(code)), code_(code) {}

bool Failure::is_lack_of_room() const {
  // LMDB reports a short write as EIO.
  return code_ == ENOSPC || code_ == EDQUOT || code_ == EFBIG || code_ == EIO ||
         code_ == MDB_MAP_FULL;
}

bool Failure::is_damage() const {
  return code_ == MDB_CORRUPTED || code_ == MDB_PAGE_NOTFOUND || code_ == MDB_INVALID ||
         code_ == MDB_VERSION_MISMATCH || code_ == MDB_INCOMPATIBLE || code_ == MDB_CURSOR_FULL ||
         code_ == MDB_PAGE_FULL;
}

bool Failure::is_lack_of_access() const {
  return code_ == EACCES || code_ == EPERM || code_ == EROFS || code_ == EMFILE || code_ == ENFILE;
}

void Close::operator()(MDB_cursor* cursor) const { mdb_cursor_close(cursor); }
void Close::operator()(MDB_env* environment) const { mdb_env_close(environment); }
void Close::operator()(MDB_txn* transaction) const { mdb_txn_abort(transaction); }

Environment::Environment(const std::filesystem::path& file, Access access, std::size_t map_bytes) {
  // With MDB_NOMETASYNC a system crash may undo the last commit, but leaves the file intact.
  const unsigned flags = MDB_NOSUBDIR | MDB_NOLOCK | MDB_NOTLS |
                         (access == Access::kWrite ? MDB_NOMETASYNC : MDB_RDONLY) |
                         (access == Access::kSkim ? MDB_NORDAHEAD : 0);
  // Where address space is limited, a smaller map is better than none.
  for (;; map_bytes /= 2) {
    MDB_env* handle = nullptr;
    check(mdb_env_create(&handle));
    handle_.reset(handle);
    check(mdb_env_set_mapsize(handle, map_bytes));
    const int code = mdb_env_open(handle, file.c_str(), flags, 0600);
    if (code == MDB_SUCCESS) break;
    if (code != ENOMEM || map_bytes <= kSmallestMapBytes) throw Failure(code);
  }
  // LMDB leaves its file open across exec.
  mdb_filehandle_t descriptor = -1;
  check(mdb_env_get_fd(handle_.get(), &descriptor));
  fcntl(descriptor, F_SETFD, FD_CLOEXEC);
}

void Environment::release_pages() {
  // Setting the size maps the file afresh, even if the size is the same.
  MDB_envinfo info{};
  check(mdb_env_info(handle_.get(), &info));
  check(mdb_env_set_mapsize(handle_.get(), info.me_mapsize));
}

void Environment::sync() { check(mdb_env_sync(handle_.get(), 1)); }

void MappedRange::cover(const Item& item) {
  cover(item.key);
  cover(item.value);
}

void MappedRange::cover(std::string_view bytes) {
  if (begin_ == nullptr || bytes.data() < begin_) begin_ = bytes.data();
  if (end_ == nullptr || bytes.data() + bytes.size() > end_) end_ = bytes.data() + bytes.size();
}

void MappedRange::release() const {
  if (begin_ == end_) return;
  const auto page_bytes = static_cast<std::uintptr_t>(getpagesize());
  const char* const page = begin_ - reinterpret_cast<std::uintptr_t>(begin_) % page_bytes;
  madvise(const_cast<char*>(page), static_cast<std::size_t>(end_ - page), MADV_DONTNEED);
}

void MappedRange::touch_end() const {
  if (begin_ == end_) return;
  [[maybe_unused]] const char last = *static_cast<const volatile char*>(end_ - 1);
}

Transaction::Transaction(Environment& environment, Access access) {
  MDB_txn* handle = nullptr;
  const unsigned flags = access == Access::kWrite ? 0 : MDB_RDONLY;
  check(mdb_txn_begin(environment.handle_.get(), nullptr, flags, &handle));
  handle_.reset(handle);
  check(mdb_dbi_open(handle, nullptr, 0, &database_));
  MDB_cursor* cursor = nullptr;
  check(mdb_cursor_open(handle, database_, &cursor));
  cursor_.reset(cursor);
}

std::optional<Item> Transaction::first() { return step(cursor_.get(), MDB_FIRST); }

std::optional<Item> Transaction::first_from(std::string_view key) {
  return step(cursor_.get(), MDB_SET_RANGE, key);
}

std::optional<Item> Transaction::last_before(std::string_view key) {
  return step(cursor_.get(), first_from(key) ? MDB_PREV : MDB_LAST);
}

std::optional<Item> Transaction::next() { return step(cursor_.get(), MDB_NEXT); }

std::size_t Transaction::item_count() const {
  MDB_stat stat{};
  check(mdb_stat(handle_.get(), database_, &stat));
  return stat.ms_entries;
}

std::size_t Transaction::used_bytes() const {
  MDB_stat stat{};
  check(mdb_stat(handle_.get(), database_, &stat));
  return (stat.ms_branch_pages + stat.ms_leaf_pages + stat.ms_overflow_pages) * stat.ms_psize;
}

void Transaction::check_free_pages() const {
  // Each value of LMDB's own database is a count, and then that many page numbers.
  constexpr MDB_dbi kFreePages = 0;
  constexpr std::size_t kHeaderPages = 2;
  MDB_envinfo info{};
  check(mdb_env_info(mdb_txn_env(handle_.get()), &info));
  MDB_cursor* opened = nullptr;
  check(mdb_cursor_open(handle_.get(), kFreePages, &opened));
  const std::unique_ptr<MDB_cursor, Close> cursor(opened);

  std::vector<bool> is_free(info.me_last_pgno + 1);
  while (const std::optional<Item> item = step(cursor.get(), MDB_NEXT)) {
    std::vector<std::size_t> list(item->value.size() / sizeof(std::size_t));
    if (list.empty()) throw Failure(MDB_CORRUPTED);
    std::memcpy(list.data(), item->value.data(), list.size() * sizeof(std::size_t));
    if (list.front() >= list.size()) throw Failure(MDB_CORRUPTED);
    for (const std::size_t page : std::span(list).subspan(1, list.front())) {
      if (page < kHeaderPages || page >= is_free.size() || is_free[page]) {
        throw Failure(MDB_CORRUPTED);
      }
      is_free[page] = true;
    }
  }
}

std::span<char> Transaction::reserve(std::string_view key, std::size_t value_size) {
  MDB_val raw_key = to_value(key);
  MDB_val value{value_size, nullptr};
  check(mdb_cursor_put(cursor_.get(), &raw_key, &value, MDB_RESERVE));
  return {static_cast<char*>(value.mv_data), value_size};
}

void Transaction::erase() { check(mdb_cursor_del(cursor_.get(), 0)); }

void Transaction::commit() {
  cursor_.reset();
  check(mdb_txn_commit(handle_.release()));  // which frees the handle even if it fails
}

}  // namespace recon::lmdb
