#pragma once

#include <algorithm>
#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "feeds/port.h"
#include "formats/files/input_file.h"

namespace recon {

struct ShelvedFile {
  std::string name;     // a path, or an s3:// URL
  std::string version;  // changes when it does
  std::uint64_t size = 0;
  bool is_complete = true;
  WideNanos modified = 0;
};

// One file cannot be read, though the others may.
class FileDenied : public Error {
 public:
  using Error::Error;
};

// A folder or a bucket, as far as it meets a source's pattern. Throws Error if it cannot be read.
class Shelf {
 public:
  struct Listing {
    std::vector<ShelvedFile> files;  // by name
    std::uint64_t folder = 0;        // tells it from another at the same path

    // A later file may correct an earlier one.
    [[nodiscard]] std::vector<ShelvedFile> oldest_first() const {
      std::vector<ShelvedFile> sorted = files;
      std::ranges::stable_sort(sorted, {}, &ShelvedFile::modified);
      return sorted;
    }
  };

  virtual ~Shelf() = default;
  virtual Listing list() = 0;
  // False if it is no longer as it was listed.
  virtual bool read(const ShelvedFile& file, const ByteSink& sink) = 0;
  [[nodiscard]] virtual Nanos shortest_pause() const = 0;  // between listings
};

std::unique_ptr<Shelf> open_bucket(FeedPort& port, const std::string& pattern);
std::unique_ptr<Shelf> open_shelf(FeedPort& port);

// Of what programs write before they give it its name.
bool has_temporary_name(std::string_view name);

}  // namespace recon
