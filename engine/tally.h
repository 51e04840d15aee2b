#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "engine/content.h"
#include "engine/terms.h"

namespace recon {

// How much of a key is packed. Its verdict needs no id or item, and few of its distinct values.
enum class Detail : std::uint8_t { kWhole, kVerdict };

// The values that a `many` source holds of one field. Adding or replacing one takes logarithmic
// time, so that a key with very many events does not make the work quadratic.
struct Tally {
  struct Distinct {
    std::int64_t count = 0;
    std::string bytes;  // as first written
    bool is_cut = false;

    [[nodiscard]] Value value() const { return {bytes, false, is_cut}; }
  };
  using ByIdentity = std::map<std::string, Distinct, std::less<>>;

  // In `tested`, it counts the events whose value is not known. It is no UTF-8.
  static constexpr std::string_view kUnknownValue = "\xff";

  DecimalSum sum;
  std::map<std::int64_t, DecimalSum> by_day;  // those of its terms that have a booking date
  ByIdentity readable;                        // texts or times
  ByIdentity unreadable;
  std::int64_t nulls = 0;
  std::int64_t singles = 0;           // all values that are not in the sum
  std::int64_t unknown = 0;           // the events whose value an earlier version did not keep
  std::uint64_t distinct_digest = 0;  // of both maps' identities, in any order
  std::size_t distinct_bytes = 0;     // of both maps' identities and values
  std::map<std::string, std::int64_t, std::less<>> tested;  // held values that conditions look for

  // Adds the value so many times, or with -1 takes it out. A term of the sum counts once.
  void change(const Value& value, const Terms::Role& role, std::int64_t times);

  // Whether adding the value would add to size().
  [[nodiscard]] bool is_new(const Value& value, const Terms::Role& role) const;

  [[nodiscard]] std::size_t size() const { return readable.size() + unreadable.size(); }

  void pack(ByteWriter& out, Detail detail) const;
  void unpack(ByteReader& in);
};

// Adds an event to the tallies of its fields, or with a `sign` of -1 takes it out.
void change_all(std::vector<Tally>& tallies, const Content& content,
                const std::vector<Terms::Role>& roles, int sign);

}  // namespace recon
