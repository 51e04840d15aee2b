#pragma once

#include <gmpxx.h>

#include <optional>
#include <string>

#include "engine/rule.h"

// The model's arithmetic: plain fractions, sharing no code with the engine's. It reads only the
// spellings that the tests generate.
namespace recon::model {

using Text = std::optional<std::string>;

struct Number {
  mpq_class value;
  int scale = 0;
};

// Whether 38 digits can hold it at its scale.
bool fits(const Number& number);
std::optional<Number> read_number(const std::string& text);
std::string print_number(const Number& number);

// A number, or else a time in Unix seconds.
std::optional<mpq_class> read_order(const Text& text);

struct Value {
  enum class Kind : std::uint8_t { kReadable, kUnreadable, kNull };  // in the order shown
  Kind kind = Kind::kNull;
  Number number;     // of a readable decimal or time
  std::string text;  // what is compared of any other value
  Text shown;

  bool operator==(const Value& other) const;
  bool operator<(const Value& other) const;
};

// `comparison` is null for a field that is only carried.
Value read_value(const Text& written, const Comparison* comparison);

bool agree(const std::vector<Value>& values, const Comparison& comparison);

}  // namespace recon::model
