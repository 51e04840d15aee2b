#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "formats/statements/statement.h"

namespace recon {

struct NamedStatements {
  std::string_view file;
  const Statements* statements = nullptr;
};

// The findings of one source's files, each as "FILE:LINE: finding: ...", in the files' order: those
// that they have already, balances that do not add up, and gaps between an account's statements.
// The files may come in any order, and overlap.
std::vector<std::string> check_statements(std::span<const NamedStatements> files);

}  // namespace recon
