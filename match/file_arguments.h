#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "engine/rule.h"
#include "formats/files/source_file.h"

// The arguments "[NAME] SOURCE=FILE..." of `match` and `check`. Each function throws Error.
namespace recon {

inline constexpr std::size_t kMaxFiles = 20'000;  // each is mapped, and the kernel limits that

struct FileArgument {
  std::string source;
  std::string path;
};

struct FileArguments {
  std::string name;  // of a reconciliation, or empty
  std::vector<FileArgument> files;
};

FileArguments parse_file_arguments(const std::vector<std::string>& words);

// A pattern adds only the files that its source does not have otherwise, lest they count twice.
std::vector<FileArgument> with_patterns_expanded(const std::vector<FileArgument>& files);

// The rule that is named, or else the only one that has all the sources.
RulePtr choose_rule(const std::vector<RulePtr>& rules, const FileArguments& arguments);

struct OpenFile {
  std::uint32_t source = 0;
  std::unique_ptr<const SourceFile> file;
};

// A file before it is read as any source's. A pipe is read only once, but this can be opened often.
struct ReadFile {
  std::uint32_t source = 0;
  std::string path;
  FileContent content;
  PipeRoom room;
};

// In the rule's order of sources, and within one source in the order given. "-" is standard input.
// A pattern such as jan-*.csv stands for its files, by name. The files share the room.
std::vector<ReadFile> read_files(const Rule& rule, const std::vector<FileArgument>& files,
                                 PipeRoom room);
std::vector<OpenFile> open_files(const Rule& rule, std::vector<ReadFile> files);
inline std::vector<OpenFile> open_files(const Rule& rule, const std::vector<FileArgument>& files,
                                        const PipeRoom& room = usual_room()) {
  return open_files(rule, read_files(rule, files, room));
}

}  // namespace recon
