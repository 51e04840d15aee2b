#pragma once

#include <cstdint>

#include "formats/extract/captures.h"

namespace recon {

// kValue is whichever of a number, a time and JSON the text is; a code such as 007 is none.
enum class As : std::uint8_t { kDecimal, kTime, kDate, kValue };

// Writes a value in the one way that all equal ones are, so that it can be a key or be compared as
// text. It has been through its notation. A blank gives null, and what is not of that kind stays.
Captured level(const Captured& value, As as, Captures& captures);

}  // namespace recon
