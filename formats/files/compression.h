#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>

#include "base/zstd_block.h"
#include "formats/files/input_file.h"

namespace recon {

enum class Compression : std::uint8_t { kNone, kGzip, kZstd, kDeflate, kSnappy, kAggregate };

// An aggregate is Kinesis's, and unpacks to a JSON array of its records.
// By the first bytes. Bare deflate and Snappy, which Avro uses, have no such mark.
inline Compression compression_of(std::string_view bytes) {
  if (bytes.starts_with("\x1F\x8B\x08")) return Compression::kGzip;
  if (bytes.starts_with("\xF3\x89\x9A\xC2")) return Compression::kAggregate;
  return is_packed_by_zstd(bytes) ? Compression::kZstd : Compression::kNone;
}

// Gives the unpacked bytes to the sink, of every member if several are joined. False, with the
// reason, if they are damaged or come to more than `most`, which it finds without going further.
bool decompress(Compression compression, std::string_view bytes, std::size_t most,
                const ByteSink& sink, std::string& problem);

}  // namespace recon
