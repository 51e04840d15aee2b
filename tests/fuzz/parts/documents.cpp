#include "tests/fuzz/parts/documents.h"

#include <fmt/format.h>

#include <nlohmann/json.hpp>

#include "base/error.h"
#include "formats/files/file_messages.h"
#include "tests/fuzz/parts/target.h"
#include "tests/support/files.h"

namespace recon::fuzz {

std::string sample_statement(std::string_view ending) {
  return test::read_file(test::source_dir() /
                         fmt::format("tests/formats/statements/samples/march.{}", ending));
}

void try_document(std::string_view bytes) {
  PipeRoom room = usual_room();
  room.most = std::size_t{1} << 20;
  try {
    const FileMessages messages("input", FileContent::of_bytes(bytes, room), Source{});
    messages.for_each([&](const FileMessage& message) {
      if (messages.file().statements() == nullptr) return;
      const auto entry = nlohmann::json::parse(message.body);
      require(!entry.at("details").empty(), "an entry has a detail");
      require(!entry.at("id").get<std::string>().empty(), "an entry has an id");
    });
    statement_findings({&messages.file(), &messages.file()});
  } catch (const Error&) {
  }
}

}  // namespace recon::fuzz
