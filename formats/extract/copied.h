#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

// How a message says that a connector has copied something other than a plain record. These headers
// are stored, and a connector passes on no header of the source's that begins as they do.
namespace recon {

enum class CopiedKind : std::uint8_t {
  kRecord,
  kDeletion,  // of a row, with the columns that name it; or a tombstone
  kRefused,   // it is to be rejected, for the reason in a header
  // The others are for every shard. The first three have their reason as the body.
  kLost,
  kUnread,  // from before the start
  kOverdue,
  kGrace,  // timers wait until the message was stored
  kSweep,  // "FIRST_POSITION SINCE"
};

inline constexpr std::string_view kOwnHeaderPrefix = "recon-";
inline constexpr std::string_view kKindHeader =
    "recon-kind";  // a CopiedKind's number; it comes first
inline constexpr std::string_view kReasonHeader = "recon-reason";
inline constexpr std::string_view kKeyHeader = "recon-key";  // Kafka's, with percent escapes
inline constexpr std::string_view kRowHeader = "recon-row";  // tells it from the table's other rows
// The row had other values before. Each column whose value is left out, as unchanged, has a mark.
inline constexpr std::string_view kUpdateHeader = "recon-update";
inline constexpr std::string_view kFileHeader = "recon-file";  // the digest of one that is refused
inline constexpr std::string_view kOriginHeader = "recon-origin";  // in the source's own terms

inline CopiedKind copied_kind(std::string_view headers) {
  constexpr std::size_t kAt = kKindHeader.size() + 2;
  if (headers.size() <= kAt || !headers.starts_with(kKindHeader)) return CopiedKind::kRecord;
  const int number = headers[kAt] - '0';
  return number > 0 && number <= static_cast<int>(CopiedKind::kSweep)
             ? static_cast<CopiedKind>(number)
             : CopiedKind::kRecord;
}

// Escapes what a header's value cannot hold, as header_text reads it for recon's own headers.
void append_escaped_header(std::string& headers, std::string_view name, std::string_view value);
std::string kind_header(CopiedKind kind);
// The headers of a message that is to be rejected.
std::string refusal_headers(std::string_view reason);
// How kUpdateHeader names a column.
std::string unchanged_mark(std::string_view column);

}  // namespace recon
