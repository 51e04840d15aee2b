#pragma once

#include <cstdint>
#include <cstring>
#include <string_view>

#include "engine/rule.h"
#include "formats/extract/captures.h"

namespace recon {

// Gives formulas a captured text as a number or a time. Threads may share it.
class NotationReader {
 public:
  // What stands for itself in every column, so that nobody need ask.
  struct Passing {
    bool everything = false;
    bool numbers = false;
    bool thousandths = false;  // such as 1.234
    bool times = false;
    bool json_numbers = true;
    std::size_t unix_digits = 0;  // failing that, those that are times of so many digits
  };

  virtual ~NotationReader() = default;

  // As the engine reads it; a number that is rewritten becomes Captured::Kind::kNumber. Throws
  // UnreadableValue to reject the record, and Error if the value puts its whole file in doubt.
  [[nodiscard]] virtual Captured read(std::uint32_t node, FieldType type, const Captured& text,
                                      Captures& captures) const = 0;

  // The same for what these steps have made of a text, whose first path ends at `node`.
  [[nodiscard]] virtual Captured read_part(const Refinement& /*steps*/, std::uint32_t node,
                                           FieldType type, const Captured& text,
                                           Captures& captures) const {
    return passes(type, text) ? text : read(node, type, text, captures);
  }

  [[nodiscard]] bool passes(FieldType type, const Captured& value) const {
    if (value.kind == Captured::Kind::kText) return passes(type, value.text);
    if (value.kind != Captured::Kind::kNumber || passing_.json_numbers) return true;
    if (type != FieldType::kTime) return passes(type, value.text);
    return value.text.size() == passing_.unix_digits && has_only_digits(value.text);
  }

  // Quick, and true only of what the engine reads either rightly or not at all.
  [[nodiscard]] bool passes(FieldType type, std::string_view text) const {
    if (passing_.everything) return true;
    if (type == FieldType::kTime) return passing_.times && looks_like_plain_time(text);
    return passing_.numbers && looks_like_plain_number(text) &&
           (passing_.thousandths || !has_thousandths(text));
  }

  static bool has_thousandths(std::string_view text) {
    return text.size() > 4 && text[text.size() - 4] == '.';
  }

  // RFC 3339 or SQL in UTC.
  static bool looks_like_timestamp(std::string_view text) {
    return text.size() >= 19 && text[4] == '-' && text[13] == ':' && text[16] == ':' &&
           (text.back() == 'Z' ? text[10] == 'T' : text.size() == 19 && text[7] == '-');
  }

 protected:
  Passing passing_;

 private:
  template <typename Word>
  static Word word_at(const char* bytes) {
    Word word = 0;
    std::memcpy(&word, bytes, sizeof word);
    return word;
  }

  // Whether each byte lies between `least` and '9'.
  static bool are_within(std::uint64_t bytes, char least) {
    constexpr std::uint64_t kEach = 0x0101010101010101;
    return (((bytes - kEach * static_cast<std::uint64_t>(least)) | (bytes + kEach * (0x7f - '9')) |
             bytes) &
            kEach * 0x80) == 0;
  }

  static bool looks_like_plain_number(std::string_view text) {
    // So few bytes have no room for two groups of thousands.
    if (text.size() >= 4 && text.size() <= 8) [[likely]] {
      const std::uint64_t head = word_at<std::uint32_t>(text.data());
      const std::uint64_t tail = word_at<std::uint32_t>(text.data() + text.size() - 4);
      return are_within(head << 32 | tail, '-') && text.back() >= '0';
    }
    if (text.starts_with('-')) text.remove_prefix(1);
    std::size_t points = 0;
    for (const char c : text) {
      if ((c < '0' || c > '9') && (c != '.' || ++points > 1)) return false;
    }
    return true;
  }

  // Of 8 to 24 bytes.
  static bool has_only_digits(std::string_view text) {
    const std::size_t last = text.size() - 8;
    return are_within(word_at<std::uint64_t>(text.data()), '0') &&
           are_within(word_at<std::uint64_t>(text.data() + last), '0') &&
           (last <= 8 || are_within(word_at<std::uint64_t>(text.data() + 8), '0'));
  }

  static bool looks_like_plain_time(std::string_view text) {
    if (text.size() != 10 && text.size() != 13) return looks_like_timestamp(text);
    return has_only_digits(text);
  }
};

}  // namespace recon
