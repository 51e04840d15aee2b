#pragma once

#include <string_view>

#include "formats/files/input_file.h"
#include "formats/statements/statement.h"

// Bank statements in camt.052, .053 or .054, MT940 or MT942, BAI2 or OFX.
namespace recon {

// Judges by the first bytes, which need be decoded only if they have a byte-order mark.
bool is_statement(std::string_view bytes);

// The encoding that a statement names for itself, or nothing.
std::string_view declared_encoding(std::string_view bytes);

// Gives the sink a JSON object for each entry of a text for which is_statement holds, on the line
// where it begins. Throws Error, with the line, for what cannot be read.
Statements transcribe_statements(std::string_view text, const ByteSink& sink);

}  // namespace recon
