#pragma once

#include <absl/container/flat_hash_map.h>

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "engine/rule.h"
#include "formats/extract/extractor.h"

// Names for records that have no key, or no id. They are part of the stored format.
namespace recon {

// In a message that was made of a file: its records' identities, with commas between them.
inline constexpr std::string_view kIdentityHeader = "recon-record";

// Gives the records of one file their identities, in the file's order: all that a record holds, and
// which occurrence of that it is. So twins stay two, and another download repeats them.
class Occurrences {
 public:
  // Lasts until the next call. Empty for what could not be read as a record.
  std::string_view identify(const Extraction& record);

 private:
  absl::flat_hash_map<std::uint64_t, std::uint32_t> counts_;  // by fingerprint
  std::string identity_;
};

// What its header says, or else one that no other record has. `stored` is when it first was.
std::string identity_in_message(std::string_view headers, Origin origin, Nanos stored);

// Immutable. The rule must outlive it.
class KeyNamer {
 public:
  KeyNamer(const Rule& rule, const Source& source);

  // Of an event of a source that names its records: sets its id or its key where it has none, and
  // adds the scope. It may reject it.
  void name(Extraction& record, std::string_view identity) const;

 private:
  struct ScopeField {
    std::size_t place = 0;
    bool ignores_case = false;
  };

  const Rule& rule_;
  const Source& source_;
  std::vector<ScopeField> scope_;
};

}  // namespace recon
