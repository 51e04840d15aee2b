#pragma once

#include <absl/strings/escaping.h>
#include <openssl/rand.h>

#include <array>
#include <string>

#include "base/error.h"

namespace recon {

// 256 bits that nobody can guess, in hexadecimal.
inline std::string random_secret() {
  std::array<unsigned char, 32> bytes{};
  if (RAND_bytes(bytes.data(), bytes.size()) != 1) throw Error("OpenSSL has no random numbers");
  return absl::BytesToHexString(std::string(bytes.begin(), bytes.end()));
}

}  // namespace recon
