#include <absl/cleanup/cleanup.h>
#include <absl/strings/ascii.h>
#include <fmt/format.h>
#include <glob.h>
#include <linux/magic.h>
#include <sys/stat.h>
#include <sys/statfs.h>
#include <sys/statvfs.h>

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
constexpr Nanos kQuietSpanInLine = kMinute;

std::string version_of(const struct stat& status) {
  return fmt::format("{} {} {}.{}", status.st_ino, status.st_size, status.st_ctim.tv_sec,
                     status.st_ctim.tv_nsec);
}

[[noreturn]] void fail_to_read(const std::string& path) {
  throw Error(fmt::format("cannot read {}: {}", path, std::generic_category().message(errno)));
}

// Their leases come from a server, and say nothing of writers.
bool is_remote(const struct statfs& system) {
  return std::ranges::count(
             std::array<std::uint32_t, 3>{NFS_SUPER_MAGIC, CIFS_SUPER_MAGIC, SMB2_SUPER_MAGIC},
             static_cast<std::uint32_t>(system.f_type)) > 0;
}

// Whether a file that has not changed for so long is complete.
bool is_finished(const std::string& path, off_t size, Nanos quiet) {
  if (quiet < kQuietSpan) return false;
  const FileDescriptor file(open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK));
  if (!file.is_open()) return true;
  // The kernel grants its owner a lease for reading, while nobody here has it open for writing. The
  // usual signal for a lease that is broken would end the process.
  if (struct statfs system{}; fstatfs(file.get(), &system) == 0 && !is_remote(system) &&
                              fcntl(file.get(), F_SETSIG, SIGURG) == 0) {
    if (fcntl(file.get(), F_SETLEASE, F_RDLCK) == 0) return true;
    if (errno == EAGAIN) return false;
  }
  // Other formats show when they are cut short, but half of an amount is an amount.
  const std::string name = absl::AsciiStrToLower(path);
  char last = '\n';
  return quiet >= kQuietSpanInLine ||
         !(name.ends_with(".csv") || name.ends_with(".tsv") || name.ends_with(".txt")) ||
         pread(file.get(), &last, 1, size - 1) != 1 || last == '\n' || last == '\r';
}

class Folder final : public Shelf {
 public:
  explicit Folder(std::string pattern) : given_(std::move(pattern)) {}

  Listing list() override {
    const std::string pattern = full_pattern();
    std::string root = pattern.substr(0, pattern.rfind('/', pattern.find_first_of("*?[")) + 1);
    if (root.empty()) root = ".";
    struct stat status {};
    struct statvfs system {};
    if (stat(root.c_str(), &status) != 0 || statvfs(root.c_str(), &system) != 0)
      fail_to_read("the folder " + root);
    // The roots of all volumes of a kind have one inode.
    Listing listing{{}, hash_bytes(std::to_string(status.st_ino), system.f_fsid)};
    glob_t found{};
    const absl::Cleanup release = [&found] { globfree(&found); };
    const auto is_fatal = [](const char* /*path*/, int error) {
      return error == ENOENT || error == ENOTDIR ? 0 : 1;
    };
    const int result = glob(pattern.c_str(), GLOB_NOSORT, is_fatal, &found);
    if (result != 0 && result != GLOB_NOMATCH) fail_to_read("a folder of " + pattern);
    std::map<std::string, Watched> watched;
    for (const char* path : std::span(found.gl_pathv, result == 0 ? found.gl_pathc : 0)) {
      if (has_temporary_name(path)) continue;
      const bool is_there = stat(path, &status) == 0;
      if (!is_there && errno != ENOENT) fail_to_read(path);
      if (!is_there || !S_ISREG(status.st_mode)) continue;
      Watched& own = watched[path] = watched_[path];
      if (const std::string version = version_of(status); own.version != version)
        own = {version, BlockingLoop::now(), static_cast<std::uint64_t>(status.st_size),
               WideNanos{status.st_mtim.tv_sec} * kSecond + status.st_mtim.tv_nsec};
      own.is_complete =
          own.is_complete || is_finished(path, status.st_size, BlockingLoop::now() - own.since);
    }
    watched_ = std::move(watched);
    for (const auto& [path, own] : watched_)
      listing.files.push_back({path, own.version, own.size, own.is_complete, own.modified});
    return listing;
  }

  bool read(const ShelvedFile& listed, const ByteSink& sink) override {
    const FileDescriptor file(open(listed.name.c_str(), O_RDONLY | O_CLOEXEC));
    if (!file.is_open() && errno == ENOENT) return false;
    if (!file.is_open() && errno == EACCES) throw FileDenied("the node's user may not read it");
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
    WideNanos modified = 0;
    bool is_complete = false;
  };

  // A plain name that is absent and has no extension is a folder that is yet to come.
  [[nodiscard]] std::string full_pattern() const {
    const std::filesystem::path path = given_;
    std::error_code ignored;
    const bool is_folder = std::filesystem::is_directory(path, ignored) || given_.ends_with('/') ||
                           (given_.find_first_of("*?[") == std::string::npos &&
                            !path.has_extension() && !std::filesystem::exists(path, ignored));
    return is_folder ? path / "*" : path;
  }

  std::string given_;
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
