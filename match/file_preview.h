#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "engine/record.h"
#include "engine/rule.h"
#include "formats/files/source_file.h"

namespace recon {

// What a source's settings extract from a file: from its first records, and from the first few
// that are rejected wherever they are, with counts for the whole of it.
class FilePreview {
 public:
  // Reads the file. The arguments must outlive this.
  FilePreview(const Rule& rule, const Source& source, const SourceFile& file);

  [[nodiscard]] std::string text(bool colour) const;
  void append_json(std::string& out) const;

 private:
  using Values = std::vector<std::optional<std::string>>;
  struct Sample {
    std::uint64_t line = 0;
    std::uint32_t record = 0;  // as Origin::record
    RecordKind kind = RecordKind::kEvent;
    std::string reason;
    Values settings;  // one for each of `settings_`
    Values fields;
  };

  [[nodiscard]] Sample sample_of(std::uint64_t line, std::uint32_t record,
                                 const Extraction& extraction) const;
  void append_json(std::string& out, const Sample& sample) const;

  const Source& source_;
  const SourceFile& file_;
  std::vector<std::string> settings_;  // "key", and those of its like that the source has
  std::vector<Sample> samples_;
  std::uint64_t events_ = 0;
  std::uint64_t filtered_ = 0;
  std::uint64_t rejected_ = 0;
};

}  // namespace recon
