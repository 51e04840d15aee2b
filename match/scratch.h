#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <mutex>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/temp_file.h"
#include "match/memory.h"

namespace recon {

struct Chunk {
  const char* data = nullptr;  // null if it is on disk
  std::uint64_t offset = 0;
  std::size_t size = 0;
};

// Keeps chunks of bytes for as long as it lives: in memory while the plan has room, and then in a
// temporary file. Any number of threads may use it. A failure of the disk throws Error.
class Scratch {
 public:
  Scratch(const MemoryPlan& plan, std::filesystem::path folder);
  Scratch(const Scratch&) = delete;
  Scratch& operator=(const Scratch&) = delete;
  ~Scratch();

  [[nodiscard]] const MemoryPlan& plan() const { return plan_; }

  Chunk keep(std::string_view bytes);
  // The result may view `buffer`.
  std::string_view load(const Chunk& chunk, std::string& buffer) const;
  void clear();  // no chunk may be loaded again
  // Gives back the memory of chunks that nobody will load again.
  static void release(std::vector<Chunk> chunks);

 private:
  // Null if there is none left, and then there is a file.
  char* take_memory(std::size_t size);
  bool add_block(std::size_t least_size);

  MemoryPlan plan_;
  std::filesystem::path folder_;
  std::mutex mutex_;
  std::vector<std::span<char>> blocks_;
  std::size_t block_bytes_ = 0;
  std::span<char> unused_;
  std::optional<TempFile> file_;
};

}  // namespace recon
