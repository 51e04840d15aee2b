#include "formats/files/compression.h"

#include <absl/cleanup/cleanup.h>
#include <absl/strings/escaping.h>
#include <fmt/format.h>
#include <openssl/evp.h>
#include <snappy.h>
#define ZLIB_CONST
#include <zlib.h>
#include <zstd.h>
#include <zstd_errors.h>

#include <algorithm>
#include <array>
#include <memory>
#include <new>
#include <nlohmann/json.hpp>

#include "base/bytes.h"
#include "base/text.h"

namespace recon {
namespace {

enum class Ending : std::uint8_t { kWhole, kDamaged, kCutShort, kTooLarge, kWideWindow };

// Passes unpacked bytes on, up to a limit.
class Output {
 public:
  Output(std::size_t most, const ByteSink& sink) : room_(most), sink_(sink) {}

  [[nodiscard]] std::size_t room() const { return room_; }
  bool take(std::string_view part) {
    if (part.size() > room_) return false;
    room_ -= part.size();
    if (!part.empty()) sink_(part);
    return true;
  }

 private:
  std::size_t room_;
  const ByteSink& sink_;
};

using Buffer = std::array<char, 32 * std::size_t{1024}>;

Ending inflate_all(std::string_view bytes, bool is_gzip, Output& out) {
  constexpr std::size_t kFedBytes = std::size_t{1} << 30;  // zlib counts in 32 bits
  z_stream stream{};
  if (inflateInit2(&stream, is_gzip ? MAX_WBITS + 16 : -MAX_WBITS) != Z_OK) throw std::bad_alloc();
  const absl::Cleanup end = [&stream] { inflateEnd(&stream); };
  for (Buffer buffer;;) {
    const auto fed = static_cast<uInt>(std::min(bytes.size(), kFedBytes));
    stream.next_in = reinterpret_cast<const Bytef*>(bytes.data());
    stream.avail_in = fed;
    stream.next_out = reinterpret_cast<Bytef*>(buffer.data());
    stream.avail_out = buffer.size();
    const int status = inflate(&stream, Z_NO_FLUSH);
    bytes.remove_prefix(fed - stream.avail_in);
    if (!out.take({buffer.data(), buffer.size() - stream.avail_out})) return Ending::kTooLarge;
    if (status == Z_OK) continue;
    if (status == Z_MEM_ERROR) throw std::bad_alloc();
    if (status != Z_STREAM_END) return status == Z_BUF_ERROR ? Ending::kCutShort : Ending::kDamaged;
    // Archivers pad with zeros, and some Avro writers leave a part of zlib's checksum behind.
    if (!is_gzip || bytes.find_first_not_of('\0') == std::string_view::npos) return Ending::kWhole;
    inflateReset(&stream);
  }
}

Ending unpack_zstd(std::string_view bytes, Output& out) {
  const std::unique_ptr<ZSTD_DCtx, decltype(&ZSTD_freeDCtx)> context(ZSTD_createDCtx(),
                                                                     ZSTD_freeDCtx);
  if (!context) throw std::bad_alloc();
  ZSTD_inBuffer input{bytes.data(), bytes.size(), 0};
  for (Buffer buffer;;) {
    ZSTD_outBuffer output{buffer.data(), buffer.size(), 0};
    const std::size_t left = ZSTD_decompressStream(context.get(), &output, &input);
    if (ZSTD_getErrorCode(left) == ZSTD_error_memory_allocation) throw std::bad_alloc();
    if (ZSTD_getErrorCode(left) == ZSTD_error_frameParameter_windowTooLarge)
      return Ending::kWideWindow;
    if (ZSTD_isError(left) != 0) return Ending::kDamaged;
    if (!out.take({buffer.data(), output.pos})) return Ending::kTooLarge;
    if (input.pos < input.size) continue;
    if (left == 0) return Ending::kWhole;
    if (output.pos < output.size) return Ending::kCutShort;
  }
}

Ending unpack_snappy(std::string_view bytes, Output& out) {
  std::size_t size = 0;
  if (!snappy::GetUncompressedLength(bytes.data(), bytes.size(), &size)) return Ending::kDamaged;
  if (size > out.room()) return Ending::kTooLarge;
  // Checked first, so that no memory is taken for a size that is only claimed.
  std::string whole;
  if (!snappy::IsValidCompressedBuffer(bytes.data(), bytes.size()) ||
      !snappy::Uncompress(bytes.data(), bytes.size(), &whole)) {
    return Ending::kDamaged;
  }
  out.take(whole);
  return Ending::kWhole;
}

// The values of one field of a Protobuf message. Its others are numbers or texts too.
template <typename Visit>
void for_each_value(std::string_view message, std::uint64_t field, const Visit& visit) {
  for (ByteReader in(message); !in.done();) {
    const std::uint64_t tag = in.varint();
    if (tag % 8 == 0) {
      in.varint();
    } else if (tag % 8 != 2) {
      ByteReader::fail();
    } else if (const std::string_view value = in.sized(); tag / 8 == field) {
      visit(value);
    }
  }
}

// Four bytes of a mark, a message whose field 3 holds records with their data in field 3, and its
// MD5.
Ending unpack_aggregate(std::string_view bytes, Output& out) {
  constexpr std::size_t kMarkSize = 4;
  constexpr std::uint64_t kField = 3;
  std::array<unsigned char, 16> sum{};
  if (bytes.size() < kMarkSize + sum.size()) return Ending::kCutShort;
  const std::string_view message = bytes.substr(kMarkSize, bytes.size() - kMarkSize - sum.size());
  EVP_Digest(message.data(), message.size(), sum.data(), nullptr, EVP_md5(), nullptr);
  if (!bytes.ends_with({reinterpret_cast<const char*>(sum.data()), sum.size()}))
    return Ending::kDamaged;
  std::string json = "[";
  try {
    for_each_value(message, kField, [&json](std::string_view record) {
      for_each_value(record, kField, [&json](std::string_view data) {
        if (json.size() > 1) json += ',';
        // As a string, a bad record is rejected alone, and a packed one is opened later.
        if (trim(data).starts_with('{') && nlohmann::json::accept(data)) {
          json += data;
        } else {
          json.append("\"").append(absl::Base64Escape({data.data(), data.size()})) += '"';
        }
      });
    });
  } catch (const Damaged&) {
    return Ending::kDamaged;
  }
  return out.take(json += ']') ? Ending::kWhole : Ending::kTooLarge;
}

Ending unpack(Compression compression, std::string_view bytes, Output& out) {
  if (compression == Compression::kNone)
    return out.take(bytes) ? Ending::kWhole : Ending::kTooLarge;
  if (compression == Compression::kAggregate) return unpack_aggregate(bytes, out);
  if (compression == Compression::kZstd) return unpack_zstd(bytes, out);
  if (compression == Compression::kSnappy) return unpack_snappy(bytes, out);
  return inflate_all(bytes, compression == Compression::kGzip, out);
}

}  // namespace

bool decompress(Compression compression, std::string_view bytes, std::size_t most,
                const ByteSink& sink, std::string& problem) {
  constexpr std::array kNames = {"plain", "gzip", "zstd", "deflate", "Snappy", "aggregated"};
  Output out(most, sink);
  const Ending ending = unpack(compression, bytes, out);
  if (ending == Ending::kWhole) return true;
  if (ending == Ending::kWideWindow) {
    problem = "the zstd data needs a window of more than 128 MiB; pack it with --long=27 at most";
    return false;
  }
  const char* const name = kNames.at(static_cast<std::size_t>(compression));
  problem = ending == Ending::kTooLarge
                ? fmt::format("the {} data unpacks to more than {} MiB", name, most >> 20)
                : fmt::format("the {} data is {}", name,
                              ending == Ending::kDamaged ? "damaged" : "cut short");
  return false;
}

}  // namespace recon
