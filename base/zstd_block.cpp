#include "base/zstd_block.h"

#include <zstd.h>

#include <new>

#include "base/bytes.h"

namespace recon {

std::string packed_by_zstd(std::string_view bytes) {
  constexpr int kLevel = 1;
  std::string packed(ZSTD_compressBound(bytes.size()), '\0');
  const std::size_t size =
      ZSTD_compress(packed.data(), packed.size(), bytes.data(), bytes.size(), kLevel);
  if (ZSTD_isError(size) != 0) throw std::bad_alloc();
  packed.resize(size);
  return packed;
}

std::string unpacked_by_zstd(std::string_view packed, std::size_t most) {
  const auto size = ZSTD_getFrameContentSize(packed.data(), packed.size());
  if (size > most) ByteReader::fail();
  std::string bytes(size, '\0');
  if (ZSTD_decompress(bytes.data(), bytes.size(), packed.data(), packed.size()) != size)
    ByteReader::fail();
  return bytes;
}

}  // namespace recon
