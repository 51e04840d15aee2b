#include "formats/notation.h"

namespace recon {

Notation::Notation(const Source&, const Extractor&) {}
void Notation::learn(Rows, char) {}
bool Notation::rewrite(Extraction&) const { return true; }

}  // namespace recon
