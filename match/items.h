#pragma once

#include <array>
#include <bit>
#include <cstdint>
#include <string_view>
#include <tuple>

#include "base/bytes.h"
#include "engine/content.h"
#include "engine/outcome.h"
#include "engine/record.h"

// What `recon match` sorts, as match/item_sort.h wants it.
namespace recon {

// Orders the records of all files: by the file's place, and then as they stand in it. Where `each`
// splits a file's records, the number of the part takes the lowest bits.
inline constexpr int kRankBitsInFile = 48;
inline constexpr int kRankBitsOfPart = 17;
constexpr std::uint64_t rank_of(std::uint32_t place, std::uint64_t record) {
  return (std::uint64_t{place} << kRankBitsInFile) + record;
}

// A rank, and then an event's record.
struct RankedEvent {
  Nanos time = 0;
  std::uint64_t rank = 0;
  std::string_view bytes;

  static RankedEvent first(std::string_view items) {
    ByteReader in(items);
    const auto rank = in.fixed<std::uint64_t>();
    const RecordView record = first_record(in.rest());
    return {record.time, rank, {items.data(), sizeof rank + record.size()}};
  }
  [[nodiscard]] std::string_view record() const { return bytes.substr(sizeof rank); }
  [[nodiscard]] std::string_view payload() const {
    return bytes.substr(sizeof rank + RecordView::kHeaderBytes);
  }
  [[nodiscard]] std::string_view key() const { return PackedEvent::key_of(payload()); }

  bool operator<(const RankedEvent& other) const {
    return time != other.time ? time < other.time : rank < other.rank;
  }
};

// A text, such as an outcome as it will be printed, with its place in an order.
struct TextRow {
  Nanos time = 0;
  std::string_view key;
  std::uint64_t rank = 0;
  Status status = Status::kWaiting;
  std::string_view text;
  std::string_view bytes;
  std::array<std::uint64_t, 2> lead = {};  // the key's first bytes, which mostly tell the order

  void pack(ByteWriter& out) const {
    out.fixed(time);
    out.sized(key);
    out.fixed(rank);
    out.fixed(status);
    out.sized(text);
  }
  static TextRow first(std::string_view items) {
    ByteReader in(items);
    TextRow row{in.fixed<Nanos>(), in.sized(), in.fixed<std::uint64_t>(), in.fixed<Status>(),
                in.sized()};
    row.bytes = items.substr(0, items.size() - in.rest().size());
    row.key.copy(reinterpret_cast<char*>(row.lead.data()), sizeof row.lead);
    static_assert(std::endian::native == std::endian::little);
    for (std::uint64_t& word : row.lead) word = __builtin_bswap64(word);
    return row;
  }

  bool operator<(const TextRow& other) const {
    if (time != other.time) return time < other.time;
    if (lead[0] != other.lead[0]) return lead[0] < other.lead[0];
    if (lead[1] != other.lead[1]) return lead[1] < other.lead[1];
    return std::tie(key, rank) < std::tie(other.key, other.rank);
  }
};

}  // namespace recon
