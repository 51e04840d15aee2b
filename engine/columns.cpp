// Packed: the counts of records and of columns; the length of each piece, column by column; then
// the columns. Of a column come the first bytes of all pieces, then the second, as far as the
// shortest goes, and then the rest of each.
#include "engine/columns.h"

#include <algorithm>

#include "base/bytes.h"
#include "base/zstd_block.h"

namespace recon {

void Columns::add(std::string_view record, std::span<const char* const> cuts) {
  columns_.resize(std::max(columns_.size(), cuts.size() + 1));
  const char* start = record.data();
  for (std::size_t column = 0; column <= cuts.size(); ++column) {
    const char* const end = column < cuts.size() ? cuts[column] : record.data() + record.size();
    columns_[column].resize(count_);
    columns_[column].emplace_back(std::exchange(start, end), end);
  }
  ++count_;
  for (auto& column : columns_) column.resize(count_);
}

std::string Columns::pack() const {
  ByteWriter lengths;
  lengths.varint(count_);
  lengths.varint(columns_.size());
  std::vector<std::string> parts(1);
  for (const auto& column : columns_) {
    std::size_t shortest = SIZE_MAX;
    for (const std::string_view piece : column) {
      lengths.varint(piece.size());
      shortest = std::min(shortest, piece.size());
    }
    std::string& part = parts.emplace_back(shortest * count_, '\0');
    for (std::size_t row = 0; row < count_; ++row) {
      for (std::size_t byte = 0; byte < shortest; ++byte) {
        part[byte * count_ + row] = column[row][byte];
      }
      part.append(column[row].substr(shortest));
    }
  }
  parts.front() = lengths.view();
  return packed_by_zstd(parts);
}

std::string Columns::unpack(std::string_view packed, std::vector<std::size_t>& ends) {
  constexpr std::size_t kMostBytes = std::size_t{1} << 20;
  const std::string plain = unpacked_by_zstd(packed, kMostBytes);
  ByteReader in(plain);
  const std::uint64_t count = in.varint();
  const std::uint64_t columns = in.varint();
  if (count == 0 || count > kMostBytes || columns > plain.size() / count) ByteReader::fail();

  std::vector<std::size_t> lengths(count * columns);
  ends.assign(count, 0);
  for (std::size_t piece = 0; piece < lengths.size();) {
    for (std::size_t& size : ends) size += lengths[piece++] = in.varint() % kMostBytes;
  }
  // Each record's end moves on from its start as its pieces are put back.
  std::size_t total = 0;
  for (std::size_t& end : ends) end = std::exchange(total, total + end);
  if (total != in.rest().size()) ByteReader::fail();

  std::string records(total, '\0');
  for (std::size_t column = 0; column < columns; ++column) {
    const auto own = std::span(lengths).subspan(column * count, count);
    const std::size_t shortest = std::ranges::min(own);
    const std::string_view aligned = in.raw(shortest * count);
    for (std::size_t row = 0; row < count; ++row) {
      char* const piece = records.data() + std::exchange(ends[row], ends[row] + own[row]);
      for (std::size_t byte = 0; byte < shortest; ++byte) piece[byte] = aligned[byte * count + row];
      std::ranges::copy(in.raw(own[row] - shortest), piece + shortest);
    }
  }
  return records;
}

}  // namespace recon
