#include "formats/binary_file.h"

namespace recon {

std::unique_ptr<const BinaryFile> BinaryFile::open(const InputFile&, const Source&,
                                                   const PipeRoom&) {
  return nullptr;
}

}  // namespace recon
