#include <absl/cleanup/cleanup.h>
#include <fmt/format.h>
#include <glob.h>
#include <sys/stat.h>

#include <algorithm>
#include <csignal>
#include <map>
#include <span>

#include "feeds/files/shelf.h"
#include "formats/rules/file.h"
#include "runtime/blocking_loop.h"
#include "runtime/s3.h"

namespace recon {
namespace {

// A writer on another machine shows only by its writing.
constexpr Nanos kQuietSpan = 2 * kSecond;

std::string version_of(const struct stat& status) {
  return fmt::format("{} {} {}.{}", status.st_ino, status.st_size, status.st_ctim.tv_sec,
                     status.st_ctim.tv_nsec);
}

[[noreturn]] void fail_to_read(const std::string& path) {
  throw Error(fmt::format("cannot read {}: {}", path, std::generic_category().message(errno)));
}

// The kernel grants a lease for reading only while nobody here has the file open for writing.
bool is_open_for_writing(const std::string& path) {
  const FileDescriptor file(open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK));
  // The usual signal for a lease that is broken would end the process.
  return file.is_open() && fcntl(file.get(), F_SETSIG, SIGURG) == 0 &&
         fcntl(file.get(), F_SETLEASE, F_RDLCK) != 0 && errno == EAGAIN;
}

class Folder final : public Shelf {
 public:
  explicit Folder(std::string pattern) : pattern_(std::move(pattern)) {
    if (std::error_code ignored;
        std::filesystem::is_directory(pattern_, ignored) || pattern_.ends_with('/'))
      pattern_ = std::filesystem::path(pattern_) / "*";
    root_ = pattern_.substr(0, pattern_.rfind('/', pattern_.find_first_of("*?[")) + 1);
    if (root_.empty()) root_ = ".";
  }

  Listing list() override {
    struct stat status {};
    if (stat(root_.c_str(), &status) != 0) fail_to_read("the folder " + root_);
    Listing listing{{}, status.st_ino};
    glob_t found{};
    const absl::Cleanup release = [&found] { globfree(&found); };
    const auto is_fatal = [](const char* /*path*/, int error) {
      return error == ENOENT || error == ENOTDIR ? 0 : 1;
    };
    const int result = glob(pattern_.c_str(), GLOB_NOSORT, is_fatal, &found);
    if (result != 0 && result != GLOB_NOMATCH) fail_to_read("a folder of " + pattern_);
    std::map<std::string, Watched> watched;
    for (const char* path : std::span(found.gl_pathv, result == 0 ? found.gl_pathc : 0)) {
      if (has_temporary_name(path) || stat(path, &status) != 0 || !S_ISREG(status.st_mode))
        continue;
      Watched& own = watched[path] = watched_[path];
      if (const std::string version = version_of(status); own.version != version)
        own = {version, BlockingLoop::now(), static_cast<std::uint64_t>(status.st_size)};
      own.is_complete = own.is_complete || (BlockingLoop::now() - own.since >= kQuietSpan &&
                                            !is_open_for_writing(path));
    }
    watched_ = std::move(watched);
    for (const auto& [path, own] : watched_)
      listing.files.push_back({path, own.version, own.size, own.is_complete});
    return listing;
  }

  bool read(const ShelvedFile& listed, const ByteSink& sink) override {
    const FileDescriptor file(open(listed.name.c_str(), O_RDONLY | O_CLOEXEC));
    if (!file.is_open() && errno == ENOENT) return false;
    if (!file.is_open()) fail_to_read(listed.name);
    std::string buffer(std::size_t{1} << 20, '\0');
    for (ssize_t size = 0; (size = ::read(file.get(), buffer.data(), buffer.size())) != 0;) {
      if (size < 0) fail_to_read(listed.name);
      sink({buffer.data(), static_cast<std::size_t>(size)});
    }
    struct stat status {};
    return fstat(file.get(), &status) == 0 && version_of(status) == listed.version;
  }

  [[nodiscard]] Nanos shortest_pause() const override { return 20 * kMillisecond; }

 private:
  struct Watched {
    std::string version;
    Nanos since = 0;
    std::uint64_t size = 0;
    bool is_complete = false;
  };

  std::string pattern_;
  std::string root_;
  std::map<std::string, Watched> watched_;
};

}  // namespace

bool has_temporary_name(std::string_view name) {
  const std::string_view own = name.substr(name.rfind('/') + 1);
  return own.starts_with('.') || own.starts_with("~$") ||
         std::ranges::any_of(std::array{".part", ".partial", ".filepart", ".tmp", ".crdownload"},
                             [own](const char* end) { return own.ends_with(end); });
}

std::unique_ptr<Shelf> open_shelf(FeedPort& port) {
  std::string pattern = expand_environment(port.settings().address);
  if (S3Path::of(pattern)) return open_bucket(port, pattern);
  return std::make_unique<Folder>(std::move(pattern));
}

}  // namespace recon
