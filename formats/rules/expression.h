#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "engine/rule.h"
#include "formats/rules/setting.h"

// Paths, calculations and refinements in a rule file. Each function fails as Setting does.
namespace recon {

// Where an expression stands decides what it may be.
enum class ExpressionRole : std::uint8_t { kIdentity, kField, kTerm };

void check_path(const Setting& setting, const std::string& path, ExpressionRole role);

Expression read_expression(const Setting& setting, ExpressionRole role);

// With further steps, such as "as: date, may_be_empty: true". Throws Error if they are wrong.
Expression refined(Expression term, std::string_view steps);

}  // namespace recon
