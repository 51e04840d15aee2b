#pragma once

#include <cstdint>
#include <filesystem>
#include <string>
#include <vector>

#include "engine/rule.h"

// The rules and data of examples/ and of tests/fuzz/samples, which has what no example uses.
namespace recon::fuzz {

struct SampleSource {
  RulePtr rule;
  std::uint32_t index = 0;
  std::vector<std::filesystem::path> files;  // those beside its rule in which it finds an event

  [[nodiscard]] const Source& source() const { return rule->sources[index]; }
};

std::vector<std::filesystem::path> sample_rule_files();
// At most 256, so that one byte of an input chooses among them.
const std::vector<SampleSource>& sample_sources();

// Reads every record of a file, and returns how many were events. Throws Error.
std::size_t count_events(const std::filesystem::path& file, const Source& source);

// `bytes` with gzip's or zstd's framing around them.
std::string gzipped(const std::string& bytes);
std::string zstd_packed(const std::string& bytes);

}  // namespace recon::fuzz
