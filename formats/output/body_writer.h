#pragma once

#include <algorithm>
#include <array>
#include <charconv>
#include <span>
#include <utility>

#include "base/json_text.h"
#include "base/text.h"
#include "engine/scope.h"
#include "formats/json/index.h"
#include "formats/output/outcome_json.h"

namespace recon {

// Appends to a string in many small pieces, without the library call that each would cost. The
// string has its right size again once this is destroyed.
class Appender {
 public:
  explicit Appender(std::string& text) : text_(text), size_(text.size()) {}
  Appender(const Appender&) = delete;
  Appender& operator=(const Appender&) = delete;
  ~Appender() { text_.erase(size_); }

  [[nodiscard]] std::size_t size() const { return size_; }
  void cut_to(std::size_t size) { size_ = size; }

  void operator+=(char letter) { *extend(1) = letter; }
  [[gnu::always_inline]] void operator+=(std::string_view piece) {
    piece.copy(extend(piece.size()), piece.size());
  }

  void json_string(std::string_view value) {
    const std::size_t start = size_;
    char* to = extend(value.size() + 2);
    *to++ = '"';
    bool is_plain = true;
    for (const char letter : value) {
      is_plain &= kIsPlainInJson[static_cast<unsigned char>(letter)];
      *to++ = letter;
    }
    *to = '"';
    if (is_plain) return;
    text_.erase(start);
    append_json_string(text_, value);
    size_ = text_.size();
  }

 private:
  [[gnu::always_inline]] char* extend(std::size_t bytes) {
    constexpr std::size_t kStepBytes = 768;
    if (size_ + bytes > text_.size()) [[unlikely]] {
      text_.resize(size_ + bytes + kStepBytes);
    }
    return text_.data() + std::exchange(size_, size_ + bytes);
  }

  std::string& text_;
  std::size_t size_;
};

// Appends the parts that all bodies have. `before` is the JSON text up to the member's value.
class BodyWriter {
 public:
  static constexpr std::size_t kMaxReasonBytes = 4096;  // also of a stream's or a file's name

  BodyWriter(std::string& out, const BodyContext& context) : out_(out), context_(context) {}

  Appender& out() { return out_; }

  [[gnu::always_inline]] void raw(std::string_view json) { out_ += json; }
  [[gnu::always_inline]] void text(std::string_view before, std::string_view value) {
    raw(before);
    out_.json_string(value);
  }
  // A record that has no key is named by a text, even where the others have compound keys.
  [[gnu::always_inline]] void key_name(std::string_view before, std::string_view name) {
    if (!name.starts_with('[') || key_parts(context_.rule) <= 1 || !is_utf8(name))
      return text(before, name);
    raw(before);
    raw(name);
  }
  [[gnu::always_inline]] void key(std::string_view before, std::string_view value) {
    const KeyName key = split_key(context_.rule, value);
    key_name(before, key.name);
    if (key.scope.empty()) return;
    raw(R"(,"scope":)");
    raw(key.scope_values());
  }
  // True if it was cut.
  bool bounded_text(std::string_view before, std::string_view value) {
    text(before, utf8_prefix(value, kMaxReasonBytes));
    return value.size() > kMaxReasonBytes;
  }
  void number(std::string_view before, std::uint64_t value, int base = 10) {
    std::array<char, 20> digits;
    const char* const end =
        std::to_chars(digits.data(), digits.data() + digits.size(), value, base).ptr;
    raw(before);
    out_ += std::string_view(digits.data(), end);
  }
  void time(std::string_view before, Nanos value) {
    raw(before);
    out_ += '"';
    thread_local std::string written;
    written.clear();
    append_time(written, value);
    out_ += written;
    out_ += '"';
  }
  void names(std::string_view before, const std::vector<std::string>& all) {
    raw(before);
    out_ += '[';
    for (const std::string& name : all) text(&name == all.data() ? "" : ",", name);
    out_ += ']';
  }

  void author(std::string_view name, bool is_proved) {
    bounded_text(R"(,"by":)", name);
    // The first edition's bodies must be computed as they were.
    if (context_.rule.edition > 1) raw(is_proved ? R"(,"proved":true)" : R"(,"proved":false)");
  }
  void author(std::string_view name, const Sanction& sanction) {
    author(name, sanction.is_proved);
    if (!sanction.code.empty()) text(R"(,"code":)", sanction.code);
    if (!sanction.approver.empty()) text(R"(,"approved_by":)", sanction.approver);
  }
  void first_keys(std::span<const std::string> keys, std::size_t size) {
    number(R"(,"size":)", size);
    raw(R"(,"keys":[)");
    for (const std::string& key : keys.first(std::min(keys.size(), Proposal::kKeysInEach)))
      key_name(&key == keys.data() ? "" : ",", split_key(context_.rule, key).name);
    out_ += ']';
  }
  void proposal(const Proposal& own) {
    number(R"(,"proposal":{"id":")", own.id, 16);
    text(R"(","to":)", own.is_link ? "link" : "resolve");
    author(own.by.name, Sanction{own.by.is_proved, own.code});
    time(R"(,"asked":)", own.asked);
    bounded_text(R"(,"reason":)", own.reason);
    own.at_risk ? text(R"(,"at_risk":)", own.at_risk->text()) : raw(R"(,"at_risk":null)");
    first_keys(own.keys, own.size);
    out_ += '}';
  }

  void open_without_id() { text(R"({"reconciliation":)", context_.rule.name); }
  void open(std::uint64_t body_number) {
    text(R"({"id":)", context_.rule.name);
    out_.cut_to(out_.size() - 1);  // the id goes on inside the quotes
    if (context_.era != 0) number("-", context_.era, 16);
    number("-", context_.shard);
    number("-", body_number);
    text(R"(","reconciliation":)", context_.rule.name);
  }
  void origin(std::string_view place, std::uint64_t position, std::uint32_t record) {
    bounded_text(context_.for_files ? R"("file":)" : R"("stream":)", place);
    number(context_.for_files ? R"(,"line":)" : R"(,"sequence":)", position);
    if (record != 0) number(R"(,"record":)", record);
  }
  void close(bool truncated) { raw(truncated ? R"(,"truncated":true})" : "}"); }

 private:
  Appender out_;
  const BodyContext& context_;
};

}  // namespace recon
