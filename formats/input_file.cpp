#include "formats/input_file.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <system_error>

#include "engine/error.h"
#include "formats/decoder.h"

namespace recon {

InputFile::InputFile(const std::filesystem::path& path) {
  const int descriptor = path == "-" ? dup(STDIN_FILENO) : open(path.c_str(), O_RDONLY | O_CLOEXEC);
  struct stat status = {};
  const bool is_open = descriptor >= 0 && fstat(descriptor, &status) == 0;
  const bool can_map = S_ISREG(status.st_mode) && status.st_size > 0;
  const bool is_read =
      is_open && ((can_map && map(descriptor, static_cast<std::size_t>(status.st_size))) ||
                  read_to_end(descriptor));
  const int cause = errno;
  if (descriptor >= 0) close(descriptor);
  if (!is_read) {
    throw Error(
        fmt::format("cannot read {}: {}", path.string(), std::generic_category().message(cause)));
  }
}

InputFile::~InputFile() {
  if (mapping_ != nullptr) munmap(mapping_, bytes_.size() + kPayloadPadding);
}

bool InputFile::map(int descriptor, std::size_t size) {
  // The file is laid over zeroed memory, which is the padding when it ends near a page's end.
  void* const area =
      mmap(nullptr, size + kPayloadPadding, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (area == MAP_FAILED) return false;
  if (mmap(area, size, PROT_READ, MAP_PRIVATE | MAP_FIXED, descriptor, 0) == MAP_FAILED) {
    munmap(area, size + kPayloadPadding);
    return false;
  }
  mapping_ = area;
  bytes_ = {static_cast<const char*>(area), size};
  return true;
}

bool InputFile::read_to_end(int descriptor) {
  constexpr std::size_t kStepBytes = 64 * std::size_t{1024};
  std::size_t size = 0;
  for (;;) {
    copy_.resize(size + kStepBytes + kPayloadPadding);
    const ssize_t count = read(descriptor, copy_.data() + size, kStepBytes);
    if (count == 0) break;
    if (count < 0 && errno != EINTR) return false;
    if (count > 0) size += static_cast<std::size_t>(count);
  }
  bytes_ = {copy_.data(), size};
  return true;
}

}  // namespace recon
