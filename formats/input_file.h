#pragma once

#include <cstddef>
#include <filesystem>
#include <string>
#include <string_view>

namespace recon {

// All the bytes of a file, followed by kPayloadPadding readable ones. A regular file is mapped, and
// must not shrink meanwhile; a pipe is read to its end.
class InputFile {
 public:
  // "-" is standard input. Throws Error with the path and the cause.
  explicit InputFile(const std::filesystem::path& path);
  InputFile(const InputFile&) = delete;
  InputFile& operator=(const InputFile&) = delete;
  ~InputFile();

  [[nodiscard]] std::string_view bytes() const { return bytes_; }

 private:
  bool map(int descriptor, std::size_t size);
  bool read_to_end(int descriptor);

  void* mapping_ = nullptr;
  std::string copy_;
  std::string_view bytes_;
};

}  // namespace recon
