#pragma once

#include <cstddef>
#include <filesystem>
#include <limits>
#include <string>
#include <string_view>

namespace recon {

// Where the bytes of a pipe are kept: in memory up to a size, and past it in a temporary file.
struct PipeRoom {
  std::size_t memory = std::numeric_limits<std::size_t>::max();
  std::filesystem::path folder;
};

// All the bytes of a file, followed by kPayloadPadding readable ones. A regular file is mapped, and
// must not shrink meanwhile; a pipe is read to its end.
class InputFile {
 public:
  // "-" is standard input. Throws Error with the path and the cause.
  explicit InputFile(const std::filesystem::path& path, const PipeRoom& room = {});
  InputFile(const InputFile&) = delete;
  InputFile& operator=(const InputFile&) = delete;
  ~InputFile();

  [[nodiscard]] std::string_view bytes() const { return bytes_; }

  // Says that a part of bytes() will not be needed soon, so that it need not stay in memory.
  void release(std::string_view part) const;

 private:
  bool map(int descriptor, std::size_t size);
  bool read_to_end(int descriptor, const PipeRoom& room);

  void* mapping_ = nullptr;
  std::string copy_;
  std::string_view bytes_;
};

}  // namespace recon
