#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "base/bytes.h"
#include "base/decimal.h"
#include "engine/outcome.h"

namespace recon {

// What pairing has made of a key. It holds all that the key's verdict needs of the others in its
// link, so that each key can be judged, shown and moved to the disk by itself.
struct Tie {
  // The first key of a link lists all the others, and is where the rest find them.
  KeyLink link;
  std::vector<Difference> differences;  // of the link as a whole, like the next two
  std::vector<AllowedDifference> allowed;
  std::optional<Decimal> at_risk;        // in one key of the first source, so that it counts once
  std::optional<std::int64_t> last_day;  // of its keys' booking dates, if the rule has one

  std::vector<Suggestion> suggestions;
  std::vector<std::string> unfinished;
  std::vector<std::uint64_t> apart;  // the hashes of the keys that a person has parted it from

  [[nodiscard]] bool is_linked() const { return link.size > 0; }
  [[nodiscard]] bool is_first(std::string_view own) const {
    return is_linked() && own < link.keys.front();
  }
  [[nodiscard]] bool has_hints() const { return !suggestions.empty() || !unfinished.empty(); }
  // Forgets all but `apart`.
  void loosen();

  void pack(ByteWriter& out) const;
  void unpack(ByteReader& in);  // into one that is empty
  // Changes when the link, or what differs in it, does.
  void append_verdict(ByteWriter& out) const;
};

}  // namespace recon
