#include "base/zstd_block.h"

#include <zstd.h>

#include <memory>
#include <new>

#include "base/bytes.h"

namespace recon {
namespace {
constexpr int kLevel = 1;
}  // namespace

std::string packed_by_zstd(std::span<const std::string> parts) {
  std::size_t size = 0;
  std::size_t bound = 0;
  for (const std::string& part : parts) {
    size += part.size();
    bound += ZSTD_compressBound(part.size());
  }
  const std::unique_ptr<ZSTD_CCtx, decltype(&ZSTD_freeCCtx)> context(ZSTD_createCCtx(),
                                                                     ZSTD_freeCCtx);
  if (!context) throw std::bad_alloc();
  ZSTD_CCtx_setParameter(context.get(), ZSTD_c_compressionLevel, kLevel);
  ZSTD_CCtx_setPledgedSrcSize(context.get(), size);
  std::string packed(bound, '\0');
  ZSTD_outBuffer out{packed.data(), packed.size(), 0};
  for (const std::string& part : parts) {
    ZSTD_inBuffer in{part.data(), part.size(), 0};
    const ZSTD_EndDirective then = &part == &parts.back() ? ZSTD_e_end : ZSTD_e_flush;
    if (ZSTD_compressStream2(context.get(), &out, &in, then) != 0) throw std::bad_alloc();
  }
  packed.resize(out.pos);
  return packed;
}

std::string packed_by_zstd(std::string_view bytes) {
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
