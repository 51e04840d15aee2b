#pragma once

#include <string>
#include <string_view>

#include "formats/captures.h"
#include "formats/json_index.h"
#include "formats/path_trie.h"

namespace recon {

// Checks all of a padded JSON text and captures the values at the trie's paths, in one pass. If it
// returns false, `problem` says why, in the same words on any machine.
bool read_json(std::string_view text, const PathTrie& trie, Captures& captures,
               std::string& problem);

}  // namespace recon
