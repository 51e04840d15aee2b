#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "engine/rule.h"

namespace recon {

// A posted bank statement or workbook, as the messages that `recon send` would make of it.
struct PostedFile {
  struct Record {
    std::string body;
    std::string headers;
    std::uint64_t line = 0;
  };
  std::vector<Record> records;
  std::size_t bytes = 0;  // of their bodies
  std::vector<std::string> findings;
};

// False for what the source reads as a message.
bool is_posted_file(std::string_view body, const Source& source);

// `charset` may be empty. Throws BadRequest.
PostedFile read_posted_file(std::string_view body, std::string_view charset, const Source& source);

}  // namespace recon
