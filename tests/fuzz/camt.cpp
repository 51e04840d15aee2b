// Bank statements in camt, and the XML under them.
#include "tests/fuzz/parts/documents.h"
#include "tests/fuzz/parts/target.h"

namespace recon::fuzz {

std::vector<std::string> seeds() { return {sample_statement("xml")}; }

void try_input(std::string_view input) { try_document(input); }

}  // namespace recon::fuzz
