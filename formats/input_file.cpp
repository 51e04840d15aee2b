#include "formats/input_file.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <optional>
#include <system_error>
#include <utility>

#include "engine/error.h"
#include "formats/decoder.h"
#include "formats/temp_file.h"

namespace recon {

InputFile::InputFile(const std::filesystem::path& path, const PipeRoom& room) {
  const Descriptor file(path == "-" ? dup(STDIN_FILENO) : open(path.c_str(), O_RDONLY | O_CLOEXEC));
  struct stat status = {};
  const bool is_open = file.number() >= 0 && fstat(file.number(), &status) == 0;
  const bool can_map = S_ISREG(status.st_mode) && status.st_size > 0;
  const bool is_read =
      is_open && ((can_map && map(file.number(), static_cast<std::size_t>(status.st_size))) ||
                  read_to_end(file.number(), room));
  if (!is_read) {
    const std::string cause = std::generic_category().message(errno);
    throw Error(fmt::format("cannot read {}: {}", path.string(), cause));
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

void InputFile::release(std::string_view part) const {
  // The kernel maps up to this much at a fault. The step before is released once more, since a
  // slower thread may have brought it back.
  constexpr std::size_t kStepBytes = std::size_t{2} << 20;
  const auto offset = static_cast<std::size_t>(part.data() - bytes_.data());
  const std::size_t first = offset / kStepBytes;
  const std::size_t end = (offset + part.size()) / kStepBytes;
  if (mapping_ == nullptr || first == end) return;
  const std::size_t begin = first == 0 ? 0 : first - 1;
  madvise(static_cast<char*>(mapping_) + begin * kStepBytes, (end - begin) * kStepBytes,
          MADV_DONTNEED);
}

bool InputFile::read_to_end(int descriptor, const PipeRoom& room) {
  constexpr std::size_t kStepBytes = 64 * std::size_t{1024};
  std::optional<TempFile> overflow;
  std::size_t size = 0;
  for (;;) {
    copy_.resize(size + kStepBytes + kPayloadPadding);
    const ssize_t count = read(descriptor, copy_.data() + size, kStepBytes);
    if (count == 0) break;
    if (count < 0 && errno != EINTR) return false;
    if (count > 0) size += static_cast<std::size_t>(count);
    if (!overflow && size > room.memory) overflow.emplace(room.folder);
    if (overflow) overflow->append({copy_.data(), std::exchange(size, 0)});
  }
  if (overflow) {
    std::string().swap(copy_);
    return map(overflow->descriptor(), overflow->size());
  }
  bytes_ = {copy_.data(), size};
  return true;
}

}  // namespace recon
