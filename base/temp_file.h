#pragma once

#include <atomic>
#include <cstdint>
#include <filesystem>
#include <span>
#include <string_view>

#include "base/error.h"
#include "base/file_descriptor.h"

namespace recon {

// It names the folder, and says nothing of the bytes that were to be kept.
class TempFileFailure : public Error {
 public:
  using Error::Error;
};

// A file without a name, which is gone however the process ends. Any number of threads may use it.
class TempFile {
 public:
  explicit TempFile(std::filesystem::path folder);

  // Returns where the bytes are.
  std::uint64_t append(std::string_view bytes);
  void read(std::uint64_t offset, std::span<char> bytes) const;

  [[nodiscard]] std::uint64_t size() const { return size_; }
  [[nodiscard]] int descriptor() const { return file_.get(); }

 private:
  [[noreturn]] void fail(std::string_view verb, int cause) const;

  std::filesystem::path folder_;
  FileDescriptor file_;
  std::atomic<std::uint64_t> size_ = 0;
};

}  // namespace recon
