#include "base/temp_file.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <unistd.h>

#include <cerrno>
#include <cstdlib>
#include <string>
#include <system_error>
#include <utility>

#include "base/error.h"

namespace recon {
namespace {

int open_unnamed(const std::filesystem::path& folder) {
  std::string name = folder / "recon-XXXXXX";
  const int descriptor = mkostemp(name.data(), O_CLOEXEC);
  if (descriptor >= 0) unlink(name.c_str());
  return descriptor;
}

}  // namespace

TempFile::TempFile(std::filesystem::path folder)
    : folder_(std::move(folder)), file_(open_unnamed(folder_)) {
  if (descriptor() < 0) fail("create", errno);
}

std::uint64_t TempFile::append(std::string_view bytes) {
  const std::uint64_t start = size_.fetch_add(bytes.size());
  for (std::size_t done = 0; done < bytes.size();) {
    const ssize_t count = pwrite(descriptor(), bytes.data() + done, bytes.size() - done,
                                 static_cast<off_t>(start + done));
    if (count < 0 && errno == EINTR) continue;
    if (count <= 0) fail("write", count < 0 ? errno : ENOSPC);
    done += static_cast<std::size_t>(count);
  }
  return start;
}

void TempFile::read(std::uint64_t offset, std::span<char> bytes) const {
  for (std::size_t done = 0; done < bytes.size();) {
    const ssize_t count = pread(descriptor(), bytes.data() + done, bytes.size() - done,
                                static_cast<off_t>(offset + done));
    if (count < 0 && errno == EINTR) continue;
    if (count <= 0) fail("read", count < 0 ? errno : EIO);
    done += static_cast<std::size_t>(count);
  }
}

void TempFile::fail(std::string_view verb, int cause) const {
  throw TempFileFailure(fmt::format(
      "cannot {} a temporary file in {}: {}; name a folder with room in --temp, or raise --memory",
      verb, folder_.string(), std::generic_category().message(cause)));
}

}  // namespace recon
