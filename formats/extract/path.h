#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace recon {

inline constexpr std::string_view kMessageWord = "$message";

struct PathStep {
  enum class Kind : std::uint8_t { kMember, kIndex, kEach };  // .name, [0], [*]
  Kind kind = Kind::kMember;
  std::string name;
  std::size_t index = 0;
  bool operator==(const PathStep&) const = default;
};

// Where a value is found in a record.
struct Path {
  enum class Kind : std::uint8_t { kPayload, kHeader, kSubject };
  Kind kind = Kind::kPayload;

  // For a payload, the path as written: a CSV column or a top-level JSON member with this name is
  // taken before `steps` are tried. For a header, its name in lower case.
  std::string name;
  std::vector<PathStep> steps;
  std::size_t token = 0;       // of the subject, from 1; 0 for all of it
  bool is_in_message = false;  // `steps` begin at the whole message, not at the record

  [[nodiscard]] bool has_wildcard() const;
};

// Text that is not made of steps, such as "Amount [EUR]" or "No.", is one name. Throws Error for an
// empty path and for a malformed $header, $subject or $message.
Path parse_path(std::string_view text);
// For a source that is no topic, where `$key` is a name like any other.
std::string with_key_as_member(const std::string& text);

}  // namespace recon
