#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "match/column_choice.h"

// How the parts of a key are read where no rule says so. Each function throws Error.
namespace recon {

enum class KeyKind : std::uint8_t { kText, kNumber, kDate, kTime, kUpper };

struct KeyReading {
  std::string_view name;  // after --key-as
  std::string_view step;  // of a rule
  FieldType type = FieldType::kText;
};
inline constexpr std::array<KeyReading, 5> kKeyReadings = {{
    {"text", ""},
    {"number", "as: decimal", FieldType::kDecimal},
    {"date", "as: date", FieldType::kTime},
    {"time", "as: time", FieldType::kTime},
    {"upper", "case: upper"},
}};
constexpr const KeyReading& reading_of(KeyKind kind) {
  return kKeyReadings[static_cast<std::size_t>(kind)];
}

// As `given` says, in COLUMN=KIND. Otherwise a part is text, since 1.10 and 1.1 may be different
// things, unless the files write its numbers or times in different notations; the job gets a note
// of that. Its files must read their keys as text.
std::vector<KeyKind> choose_key_kinds(const std::vector<ColumnNames>& keys,
                                      const std::vector<std::string>& given, MatchJob& job);

}  // namespace recon
