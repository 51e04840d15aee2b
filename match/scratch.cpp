#include "match/scratch.h"

#include <sys/mman.h>

#include <algorithm>
#include <cstring>
#include <memory>
#include <utility>

namespace recon {
namespace {

constexpr std::size_t kBlockBytes = std::size_t{64} << 20;
constexpr std::size_t kHugePageBytes = std::size_t{2} << 20;

// Threads that reach a new huge page together would each clear one, and all but one in vain. So the
// thread that enters a page brings in the next. Where the kernel cannot, a fault does so later.
void ready_next_page(std::span<char> taken, std::size_t unused_bytes) {
  const auto end = reinterpret_cast<std::uintptr_t>(taken.data() + taken.size());
  const std::size_t into_page = end % kHugePageBytes;
  const std::size_t to_next = kHugePageBytes - into_page;
  if (into_page >= taken.size() || to_next + kHugePageBytes > unused_bytes) return;
  madvise(taken.data() + taken.size() + to_next, kHugePageBytes, MADV_POPULATE_WRITE);
}

}  // namespace

Scratch::Scratch(const MemoryPlan& plan, std::filesystem::path folder)
    : plan_(plan), folder_(std::move(folder)) {}

Scratch::~Scratch() { clear(); }

void Scratch::clear() {
  for (const std::span<char> block : std::exchange(blocks_, {})) munmap(block.data(), block.size());
  block_bytes_ = 0;
  unused_ = {};
  file_.reset();
}

Chunk Scratch::keep(std::string_view bytes) {
  char* const memory = take_memory(bytes.size());
  if (memory == nullptr) return {.offset = file_->append(bytes), .size = bytes.size()};
  std::memcpy(memory, bytes.data(), bytes.size());
  return {.data = memory, .size = bytes.size()};
}

std::string_view Scratch::load(const Chunk& chunk, std::string& buffer) const {
  if (chunk.data != nullptr) return {chunk.data, chunk.size};
  buffer.resize(chunk.size);
  file_->read(chunk.offset, buffer);
  return buffer;
}

void Scratch::release(std::vector<Chunk> chunks) {
  std::ranges::sort(chunks, std::less(), &Chunk::data);
  for (std::size_t next = 0; next < chunks.size();) {
    const char* const begin = chunks[next].data;
    std::size_t size = chunks[next++].size;
    if (begin == nullptr) continue;
    while (next < chunks.size() && chunks[next].data == begin + size) size += chunks[next++].size;
    void* pages = const_cast<char*>(begin);
    if (std::align(kHugePageBytes, kHugePageBytes, pages, size) != nullptr) {
      madvise(pages, size - size % kHugePageBytes, MADV_DONTNEED);
    }
  }
}

char* Scratch::take_memory(std::size_t size) {
  std::unique_lock lock(mutex_);
  if (unused_.size() < size && !add_block(size)) {
    if (!file_) file_.emplace(folder_);
    return nullptr;
  }
  const std::span<char> taken = std::exchange(unused_, unused_.subspan(size)).first(size);
  const std::size_t unused_bytes = unused_.size();
  lock.unlock();
  ready_next_page(taken, unused_bytes);
  return taken.data();
}

bool Scratch::add_block(std::size_t least_size) {
  const std::size_t size = std::min(kBlockBytes, plan_.held_bytes - block_bytes_);
  if (size < least_size) return false;
  void* const block =
      mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (block == MAP_FAILED) return false;
  // It is filled from end to end, and small pages would cost a fault for every few dozen events.
  madvise(block, size, MADV_HUGEPAGE);
  unused_ = blocks_.emplace_back(static_cast<char*>(block), size);
  block_bytes_ += size;
  return true;
}

}  // namespace recon
