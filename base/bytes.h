#pragma once

#include <bit>
#include <cstdint>
#include <cstring>
#include <string>
#include <string_view>
#include <type_traits>

#include "base/error.h"

namespace recon {

static_assert(std::endian::native == std::endian::little, "stored formats are little-endian");

// XXH3. Its values are part of the stored formats.
std::uint64_t hash_bytes(std::string_view bytes, std::uint64_t seed = 0);

// Builds packed bytes in a buffer that is kept between uses.
class ByteWriter {
 public:
  void clear() { size_ = 0; }
  [[nodiscard]] std::size_t size() const { return size_; }
  [[nodiscard]] std::string_view view() const { return {buffer_.data(), size_}; }

  template <typename T>
  void fixed(T value) {
    std::memcpy(room(sizeof value), &value, sizeof value);
    size_ += sizeof value;
  }
  template <typename T>
  void overwrite(std::size_t offset, T value) {
    std::memcpy(buffer_.data() + offset, &value, sizeof value);
  }
  [[gnu::always_inline]] void varint(std::uint64_t value) {
    const std::size_t size = size_;
    char* const start = room(10);
    char* end = start;
    for (; value >= 0x80; value >>= 7) *end++ = static_cast<char>(value | 0x80);
    *end++ = static_cast<char>(value);
    size_ = size + static_cast<std::size_t>(end - start);
  }
  void raw(std::string_view bytes) {
    if (bytes.empty()) return;
    std::memcpy(room(bytes.size()), bytes.data(), bytes.size());
    size_ += bytes.size();
  }
  void sized(std::string_view bytes) {
    varint(bytes.size());
    raw(bytes);
  }

 private:
  char* room(std::size_t bytes) {
    if (buffer_.size() - size_ < bytes) [[unlikely]] {
      grow(bytes);
    }
    return buffer_.data() + size_;
  }
  void grow(std::size_t bytes);

  std::string buffer_;
  std::size_t size_ = 0;
};

// Reads what ByteWriter wrote, and throws Damaged rather than run off the end.
class ByteReader {
 public:
  explicit ByteReader(std::string_view bytes) : rest_(bytes) {}

  [[nodiscard]] bool done() const { return rest_.empty(); }
  [[nodiscard]] std::string_view rest() const { return rest_; }

  template <typename T>
  T fixed() {
    // Not every byte is a bool.
    std::conditional_t<std::is_same_v<T, bool>, std::uint8_t, T> value;
    std::memcpy(&value, raw(sizeof value).data(), sizeof value);
    return static_cast<T>(value);
  }
  [[gnu::always_inline]] std::uint64_t varint() {
    std::uint64_t value = fixed<std::uint8_t>();
    if (value < 0x80) return value;
    value &= 0x7f;
    for (int shift = 7; shift < 64; shift += 7) {
      const auto byte = fixed<std::uint8_t>();
      value |= static_cast<std::uint64_t>(byte & 0x7f) << shift;
      if (byte < 0x80) return value;
    }
    fail();
  }
  std::string_view raw(std::size_t size) {
    if (size > rest_.size()) [[unlikely]] {
      fail();
    }
    const std::string_view bytes(rest_.data(), size);
    rest_.remove_prefix(size);
    return bytes;
  }
  [[gnu::always_inline]] std::string_view sized() { return raw(varint()); }

  [[noreturn]] static void fail();

 private:
  std::string_view rest_;
};

}  // namespace recon
