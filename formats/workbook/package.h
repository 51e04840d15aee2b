#pragma once

#include <cstddef>
#include <memory>
#include <string>
#include <string_view>

#include "formats/xml/reader.h"

struct zip;

namespace recon {

// The zip archive that a workbook is. Whatever cannot be done throws Error.
class Package {
 public:
  // The bytes must outlive it. All that is read of it may unpack to `most` bytes.
  Package(std::string_view bytes, std::size_t most);

  [[nodiscard]] bool has(const std::string& part) const;
  void read(const std::string& part, XmlHandler& handler);

 private:
  std::unique_ptr<zip, void (*)(zip*)> archive_;
  std::size_t most_;
  std::size_t unpacked_ = 0;
};

}  // namespace recon
