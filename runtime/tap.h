#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/bytes.h"
#include "engine/rule.h"

namespace recon {

// A source's record as a message. It views its texts.
struct CopiedRecord {
  // What the source says of when the record came.
  enum class Timing : std::uint8_t { kUnknown, kExact, kBy };

  std::string_view body;
  std::string_view headers{};  // "Name: value\r\n" for each
  std::string_view place{};    // such as "partition 3, offset"; packed as empty while it repeats
  std::optional<std::uint64_t> number{};
  Timing timing = Timing::kUnknown;
  Nanos time = 0;

  void pack(ByteWriter& out) const;
  static CopiedRecord unpack(ByteReader& in);
};

// Consecutive records of a source, and what holds after them.
struct Haul {
  static constexpr std::size_t kMaxRecords = 9990;
  enum class Turn : std::uint8_t { kNone, kSnapshotBegins, kSnapshotEnds };

  ByteWriter records;
  std::size_t count = 0;
  std::string position;  // from which the source can be read on
  Nanos mark = 0;        // a probe that is now answered: all that the source had by then is hauled
  Turn turn = Turn::kNone;
  std::vector<std::string> notes;  // to be kept for good
  bool is_awaited = false;         // the source does nothing more until this is stored
};

struct TapRequest {
  // Only the first goes on for ever, and only the first and the last change anything at the source.
  enum class Purpose : std::uint8_t { kFollow, kReadOnce, kCheck, kRemove };

  RulePtr rule;
  std::uint32_t source = 0;
  Purpose purpose = Purpose::kFollow;
  std::string position{};  // empty at the first start,
  Nanos start = kDawn;     // when records from before this are not wanted
  Nanos mark = 0;          // the last before the position
  std::vector<std::string> notes{};
  std::size_t haul_bytes = std::size_t{256} << 10;  // a haul is cut near this,
  std::size_t most_bytes = SIZE_MAX;  // and a record that is larger than this, refused
};

struct TapStatus {
  std::string position;  // in words
  std::uint64_t backlog = 0;
  std::optional<std::uint64_t> held_bytes{};
  std::string problem{};  // why it gives no mark, though it goes on
};

// An outside source while it is being read, ahead of its caller by a bounded amount. No call waits.
class Tap {
 public:
  virtual ~Tap() = default;

  // Asks for a mark, for a time that has passed. One at a time.
  virtual void probe(Nanos time) = 0;
  // What has come, perhaps nothing. Once the source has failed it throws Error: open another.
  virtual std::vector<Haul> take() = 0;
  // All that was taken is stored, so the source may let it go.
  virtual void confirm() = 0;
  [[nodiscard]] virtual bool has_ended() const = 0;
  [[nodiscard]] virtual TapStatus status() const = 0;
};

}  // namespace recon
