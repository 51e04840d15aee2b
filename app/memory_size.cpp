#include "app/memory_size.h"

#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <cctype>
#include <filesystem>
#include <fstream>
#include <limits>
#include <optional>
#include <string>

#include "engine/decimal.h"
#include "engine/error.h"
#include "engine/text.h"

namespace recon {
namespace {

std::optional<std::int64_t> unit_bytes(std::string unit) {
  for (char& c : unit) c = static_cast<char>(std::tolower(static_cast<unsigned char>(c)));
  if (unit.empty() || unit == "b") return 1;
  const std::size_t power = std::string_view("kmgt").find(unit.front());
  const std::string_view rest = std::string_view(unit).substr(1);
  if (power == std::string_view::npos) return std::nullopt;
  if (!rest.empty() && rest != "b" && rest != "i" && rest != "ib") return std::nullopt;
  std::int64_t bytes = 1;
  for (std::size_t i = 0; i <= power; ++i) bytes *= rest == "b" ? 1000 : 1024;
  return bytes;
}

// A limit holds for all the groups below it, so each group up to the root is looked at.
std::size_t lowest_limit(const std::string& mount, std::filesystem::path group, const char* file) {
  std::size_t lowest = std::numeric_limits<std::size_t>::max();
  for (;; group = group.parent_path()) {
    std::size_t limit = 0;
    if (std::ifstream(mount + (group / file).string()) >> limit) lowest = std::min(lowest, limit);
    if (!group.has_relative_path()) return lowest;
  }
}

}  // namespace

std::size_t parse_size(std::string_view flag, std::string_view text) {
  const std::size_t digits = std::min(text.find_first_not_of("0123456789."), text.size());
  const auto number = Decimal::parse(text.substr(0, digits));
  const auto unit = unit_bytes(std::string(trim(text.substr(digits))));
  auto size = number && unit ? multiply(*number, Decimal{*unit, 0}) : std::nullopt;
  for (; size && size->scale > 0; --size->scale) size->units /= 10;
  if (!size || size->units <= 0 || size->units > std::numeric_limits<std::int64_t>::max()) {
    throw Error(fmt::format("{}: '{}' is not a size; write it as 512MiB or 2G", flag, text));
  }
  return static_cast<std::size_t>(size->units);
}

std::size_t default_memory() {
  auto limit = static_cast<std::size_t>(sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE));
  std::ifstream groups("/proc/self/cgroup");
  for (std::string line; std::getline(groups, line);) {
    if (line.starts_with("0::")) {
      limit = std::min(limit, lowest_limit("/sys/fs/cgroup", line.substr(3), "memory.max"));
    } else if (const auto at = line.find(":memory:"); at != std::string::npos) {
      limit = std::min(limit, lowest_limit("/sys/fs/cgroup/memory", line.substr(at + 8),
                                           "memory.limit_in_bytes"));
    }
  }
  return limit / 2;
}

}  // namespace recon
