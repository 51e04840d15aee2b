#pragma once

#include <cstddef>
#include <filesystem>
#include <functional>
#include <limits>
#include <string>
#include <string_view>

#include "base/error.h"

namespace recon {

// Where the bytes of a pipe are kept: in memory up to a size, and past it in a temporary file.
struct PipeRoom {
  std::size_t memory = std::numeric_limits<std::size_t>::max();
  std::filesystem::path folder;
  std::size_t most = std::numeric_limits<std::size_t>::max();  // past it, TooLarge is thrown
};

class TooLarge : public Error {
 public:
  explicit TooLarge(std::size_t most);
  TooLarge(const std::string& place, const TooLarge& cause) : Error(place + ": " + cause.what()) {}
};

// Takes the next part of some bytes.
using ByteSink = std::function<void(std::string_view part)>;

// At most so many bytes of a file or a pipe. Throws std::system_error.
std::string read_file_start(const std::filesystem::path& path, std::size_t most);

// All the bytes of a file, followed by kPayloadPadding readable ones. A regular file is mapped, and
// must not shrink meanwhile; a pipe is read to its end.
class InputFile {
 public:
  // "-" is standard input. Throws Error with the path and the cause.
  explicit InputFile(const std::filesystem::path& path, const PipeRoom& room = {});
  // Holds what `produce` gives to its sink, such as another file unpacked, as it would a pipe.
  InputFile(const PipeRoom& room, const std::function<void(const ByteSink&)>& produce);
  InputFile(const InputFile&) = delete;
  InputFile& operator=(const InputFile&) = delete;
  ~InputFile();

  [[nodiscard]] std::string_view bytes() const { return bytes_; }

  // Says that a part of bytes() will not be needed soon, so that it need not stay in memory.
  void release(std::string_view part) const;

 private:
  bool map(int descriptor, std::size_t size);
  void collect(const PipeRoom& room, const std::function<void(const ByteSink&)>& produce);

  void* mapping_ = nullptr;
  std::string copy_;
  std::string_view bytes_;
};

}  // namespace recon
