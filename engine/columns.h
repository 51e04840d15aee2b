#pragma once

#include <cstddef>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace recon {

// Packs records that are alike. Each is cut into pieces, and zstd gets the first pieces of all,
// then the second ones, and so on. So hashes, which do not pack, are kept apart from what does.
// Where the cuts lie changes only the size.
class Columns {
 public:
  // The cuts point into the record, in order.
  void add(std::string_view record, std::span<const char* const> cuts);
  [[nodiscard]] std::string pack() const;

  // Gives the records one after the other, and where each ends. Throws Damaged.
  static std::string unpack(std::string_view packed, std::vector<std::size_t>& ends);

 private:
  std::vector<std::vector<std::string_view>> columns_;
  std::size_t count_ = 0;
};

}  // namespace recon
