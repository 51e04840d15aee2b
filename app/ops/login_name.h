#pragma once

#include <string>

namespace recon {

// Who runs this program, for the record. Never empty.
std::string login_name();

}  // namespace recon
