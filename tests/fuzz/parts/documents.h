#pragma once

#include <string>
#include <string_view>

// What the targets for bank statements and workbooks share.
namespace recon::fuzz {

std::string sample_statement(std::string_view ending);

// Reads the bytes as a file. If that succeeds, its records must be sound.
void try_document(std::string_view bytes);

}  // namespace recon::fuzz
