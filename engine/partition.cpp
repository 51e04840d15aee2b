#include "engine/partition.h"

#include <charconv>

namespace recon {
namespace {

// FNV-1a, 32 bits.
class TokenHash {
 public:
  void add(char byte) { value_ = (value_ ^ static_cast<unsigned char>(byte)) * 16777619U; }
  [[nodiscard]] std::uint32_t value() const { return value_; }

 private:
  std::uint32_t value_ = 2166136261U;
};

// Takes off what follows a backslash. In a key, \u stands only for a control character.
char take_escaped(std::string_view& text) {
  constexpr std::string_view kLetters = "bfnrt";
  constexpr std::string_view kMeanings = "\b\f\n\r\t";
  constexpr std::size_t kDigits = 4;
  const char letter = text.front();
  text.remove_prefix(1);
  if (letter == 'u' && text.size() >= kDigits) {
    unsigned code = 0;
    std::from_chars(text.data(), text.data() + kDigits, code, 16);
    text.remove_prefix(kDigits);
    return static_cast<char>(code);
  }
  const std::size_t found = kLetters.find(letter);
  return found == std::string_view::npos ? letter : kMeanings[found];
}

// NATS joins several tokens with nothing between them.
void add_parts(std::string_view array, TokenHash& hash) {
  for (bool is_in_part = false; !array.empty();) {
    const char byte = array.front();
    array.remove_prefix(1);
    if (byte == '"') {
      is_in_part = !is_in_part;
    } else if (is_in_part) {
      hash.add(byte == '\\' && !array.empty() ? take_escaped(array) : byte);
    }
  }
}

}  // namespace

std::uint32_t partition_of_key(const Rule& rule, std::string_view key) {
  TokenHash hash;
  if (rule.sources.front().key.size() > 1) {
    add_parts(key, hash);
  } else {
    for (const char byte : key) hash.add(byte);
  }
  return hash.value() % rule.partitions;
}

}  // namespace recon
