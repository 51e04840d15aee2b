#pragma once

// Packed bodies: ordinary ones, and sound ones that unpack to gigabytes.

#include <zlib.h>
#include <zstd.h>

#include <cstdint>
#include <string>

namespace recon::test {

// A gzip member that holds `text` this many times. It is packed only once.
inline std::string gzip(std::string text, std::uint64_t times = 1) {
  z_stream stream{};
  deflateInit2(&stream, Z_BEST_COMPRESSION, Z_DEFLATED, -MAX_WBITS, 8, Z_DEFAULT_STRATEGY);
  std::string blocks(deflateBound(&stream, text.size()) + 16, '\0');
  stream.next_in = reinterpret_cast<Bytef*>(text.data());
  stream.avail_in = static_cast<uInt>(text.size());
  stream.next_out = reinterpret_cast<Bytef*>(blocks.data());
  stream.avail_out = static_cast<uInt>(blocks.size());
  deflate(&stream, Z_FULL_FLUSH);
  blocks.resize(stream.total_out);
  deflateEnd(&stream);

  std::string packed("\x1F\x8B\x08\0\0\0\0\0\0\x03", 10);
  const uLong part_sum = crc32_z(0, reinterpret_cast<const Bytef*>(text.data()), text.size());
  uLong sum = 0;
  for (std::uint64_t i = 0; i < times; ++i) {
    packed += blocks;
    sum = crc32_combine(sum, part_sum, static_cast<z_off_t>(text.size()));
  }
  packed.append("\x03\0", 2);  // an empty last block
  for (const std::uint64_t word : {std::uint64_t{sum}, text.size() * times}) {
    for (int shift = 0; shift < 32; shift += 8) packed += static_cast<char>(word >> shift);
  }
  return packed;
}

// This many zstd frames, each of which holds `text`.
inline std::string zstd(const std::string& text, std::uint64_t times = 1) {
  std::string frame(ZSTD_compressBound(text.size()), '\0');
  frame.resize(ZSTD_compress(frame.data(), frame.size(), text.data(), text.size(), 3));
  std::string packed;
  for (std::uint64_t i = 0; i < times; ++i) packed += frame;
  return packed;
}

inline constexpr std::size_t kMegabyte = 1'000'000;

inline std::string gzip_of_spaces(std::uint64_t megabytes) {
  return gzip(std::string(kMegabyte, ' '), megabytes);
}
inline std::string zstd_of_spaces(std::uint64_t megabytes) {
  return zstd(std::string(kMegabyte, ' '), megabytes);
}

// An event with the key "deep", and arrays nested this deep in a member that no rule reads.
inline std::string nested_event(std::size_t depth) {
  return R"({"id":"deep","x":)" + std::string(depth, '[') + std::string(depth, ']') + "}";
}

}  // namespace recon::test
