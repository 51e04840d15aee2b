#pragma once

#include <string>
#include <string_view>

#include "formats/captures.h"
#include "formats/json_index.h"
#include "formats/path_trie.h"

namespace recon {

inline constexpr int kMaxJsonDepth = 1024;  // of objects and arrays inside each other

// Checks all of a padded JSON text and captures the values at the trie's paths, in one pass. If it
// returns false, `problem` says why, in the same words on any machine.
bool read_json(std::string_view text, const PathTrie& trie, Captures& captures,
               std::string& problem);

// Reads lines that follow each other faster than read_json, by finding all their tokens at once.
// Meanwhile its thread must read no other JSON, until it has given up.
class JsonLinesReader {
 public:
  JsonLinesReader() = default;
  explicit JsonLinesReader(std::string_view lines);  // padded

  [[nodiscard]] bool has_given_up() const { return tokens_.empty(); }

  // Reads the next line that is not blank. At anything amiss it returns false and gives up, which
  // leaves this line and the rest to read_json.
  bool read(std::string_view line, const PathTrie& trie, Captures& captures, std::string& problem);

 private:
  std::string_view lines_;
  JsonIndex tokens_;  // those not yet read
  bool has_escapes_ = false;
};

}  // namespace recon
