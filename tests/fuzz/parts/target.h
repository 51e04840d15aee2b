#pragma once

#include <string>
#include <string_view>
#include <vector>

// Each tests/fuzz/NAME.cpp defines the first two of these, and becomes the program fuzz_NAME.
namespace recon::fuzz {

// Sound inputs to start from.
std::vector<std::string> seeds();
// Any exception that leaves it is a finding.
void try_input(std::string_view input);

// Ends the run as a finding unless it holds.
void require(bool holds, std::string_view claim);

// A copy with the padding that parsers may read and not a byte more, so that the sanitizer sees
// whoever goes further.
class Padded {
 public:
  explicit Padded(std::string_view text);
  [[nodiscard]] std::string_view view() const;

 private:
  std::vector<char> bytes_;
};

}  // namespace recon::fuzz
