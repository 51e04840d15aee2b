#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <tuple>
#include <type_traits>
#include <vector>

#include "base/bytes.h"
#include "base/decimal.h"

// Packs plain structs. Each lists its parts once, for both directions, in a static `members(self)`.
// What is stored this way has that list for its format.
namespace recon {

template <typename Part>
concept PackedAsItIs = std::is_arithmetic_v<Part> || std::is_enum_v<Part>;

template <typename Part, typename Coder>
void code_members(Part& part, Coder& coder) {
  if constexpr (PackedAsItIs<Part>) {
    coder.take_fixed(part);
  } else if constexpr (requires { Part::members(part); }) {
    std::apply([&coder](auto&... members) { (coder.take(members), ...); }, Part::members(part));
  } else {
    for (auto& element : part) coder.take(element);  // of an array
  }
}

class Packer {
 public:
  explicit Packer(ByteWriter& out) : out_(out) {}

  void take(const std::string& text) { out_.sized(text); }
  void take(std::uint32_t number) { out_.varint(number); }
  void take(const Decimal& number) { take(number.text()); }
  template <typename Part>
  void take(const std::optional<Part>& part) {
    out_.fixed(part.has_value());
    if (part) take(*part);
  }
  template <typename Part>
  void take(const std::vector<Part>& parts) {
    out_.varint(parts.size());
    for (const Part& part : parts) take(part);
  }
  template <typename Key, typename Part, typename Order>
  void take(const std::map<Key, Part, Order>& parts) {
    out_.varint(parts.size());
    for (const auto& entry : parts) {
      take(entry.first);
      take(entry.second);
    }
  }
  template <typename Part>
  void take(const Part& part) {
    code_members(part, *this);
  }
  void take_fixed(auto value) { out_.fixed(value); }

 private:
  ByteWriter& out_;
};

// Into parts that are empty. Throws Damaged.
class Unpacker {
 public:
  explicit Unpacker(ByteReader& in) : in_(in) {}

  void take(std::string& text) { text = in_.sized(); }
  void take(bool& flag) { flag = in_.fixed<bool>(); }
  void take(std::uint32_t& number) { number = static_cast<std::uint32_t>(in_.varint()); }
  void take(Decimal& number) {
    const auto read = Decimal::parse(in_.sized());
    if (!read) ByteReader::fail();
    number = *read;
  }
  template <typename Part>
  void take(std::optional<Part>& part) {
    part.reset();
    if (in_.fixed<std::uint8_t>() != 0) take(part.emplace(Part()));
  }
  template <typename Part>
  void take(std::vector<Part>& parts) {
    parts.resize(read_count());
    for (Part& part : parts) take(part);
  }
  template <typename Key, typename Part, typename Order>
  void take(std::map<Key, Part, Order>& parts) {
    for (std::uint64_t left = read_count(); left > 0; --left) {
      Key key{};
      take(key);
      take(parts[key]);
    }
  }
  template <typename Part>
  void take(Part& part) {
    code_members(part, *this);
  }
  template <typename Value>
  void take_fixed(Value& value) {
    value = in_.fixed<Value>();
  }

 private:
  std::uint64_t read_count() {
    const std::uint64_t count = in_.varint();
    if (count > in_.rest().size()) ByteReader::fail();
    return count;
  }

  ByteReader& in_;
};

template <typename Part>
std::string pack_parts(const Part& part) {
  ByteWriter out;
  Packer(out).take(part);
  return std::string(out.view());
}

// No bytes give a part as it is when made.
template <typename Part>
Part unpack_parts(std::string_view bytes) {
  Part part{};
  ByteReader in(bytes);
  if (!bytes.empty()) Unpacker(in).take(part);
  if (!in.done()) ByteReader::fail();
  return part;
}

}  // namespace recon
