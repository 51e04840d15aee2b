#include "formats/files/input_file.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <optional>
#include <system_error>

#include "base/error.h"
#include "base/temp_file.h"
#include "formats/json/padding.h"

namespace recon {

namespace {

[[noreturn]] void fail_with_errno() { throw std::system_error(errno, std::generic_category()); }

void read_parts(int descriptor, std::size_t most, const ByteSink& sink) {
  std::string part(64 * std::size_t{1024}, '\0');
  while (most > 0) {
    const ssize_t count = read(descriptor, part.data(), std::min(part.size(), most));
    if (count == 0) return;
    if (count < 0 && errno == EINTR) continue;
    if (count < 0) fail_with_errno();
    most -= static_cast<std::size_t>(count);
    sink({part.data(), static_cast<std::size_t>(count)});
  }
}

}  // namespace

TooLarge::TooLarge(std::size_t most)
    : Error(fmt::format("it unpacks to more than {} MiB; split it, or export it as CSV",
                        most >> 20)) {}

std::string read_file_start(const std::filesystem::path& path, std::size_t most) {
  const FileDescriptor file(open(path.c_str(), O_RDONLY | O_CLOEXEC));
  if (!file.is_open()) fail_with_errno();
  std::string bytes;
  read_parts(file.get(), most, [&bytes](std::string_view part) { bytes += part; });
  return bytes;
}

InputFile::InputFile(const std::filesystem::path& path, const PipeRoom& room) try {
  const FileDescriptor file(path == "-" ? dup(STDIN_FILENO)
                                        : open(path.c_str(), O_RDONLY | O_CLOEXEC));
  struct stat status = {};
  if (!file.is_open() || fstat(file.get(), &status) != 0) fail_with_errno();
  const bool can_map = S_ISREG(status.st_mode) && status.st_size > 0;
  if (can_map && map(file.get(), static_cast<std::size_t>(status.st_size))) return;
  collect(room, [&file](const ByteSink& sink) {
    read_parts(file.get(), std::numeric_limits<std::size_t>::max(), sink);
  });
} catch (const std::system_error& error) {
  throw Error(fmt::format("cannot read {}: {}", path.string(), error.code().message()));
}

InputFile::InputFile(const PipeRoom& room, const std::function<void(const ByteSink&)>& produce) {
  collect(room, produce);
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

void InputFile::collect(const PipeRoom& room, const std::function<void(const ByteSink&)>& produce) {
  constexpr std::size_t kWrittenBytes = 64 * std::size_t{1024};
  std::optional<TempFile> overflow;
  std::size_t total = 0;
  produce([&](std::string_view part) {
    if ((total += part.size()) > room.most) throw TooLarge(room.most);
    copy_ += part;
    if (!overflow && copy_.size() > room.memory) overflow.emplace(room.folder);
    if (!overflow || copy_.size() < kWrittenBytes) return;
    overflow->append(copy_);
    copy_.clear();
  });
  if (overflow) {
    overflow->append(copy_);
    std::string().swap(copy_);
    if (!map(overflow->descriptor(), overflow->size())) {
      throw Error("cannot map a temporary file: " + std::generic_category().message(errno));
    }
    return;
  }
  const std::size_t size = copy_.size();
  copy_.append(kPayloadPadding, '\0');
  bytes_ = {copy_.data(), size};
}

}  // namespace recon
