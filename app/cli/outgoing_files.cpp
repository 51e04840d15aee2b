#include "app/cli/outgoing_files.h"

#include <fmt/format.h>

#include <algorithm>
#include <filesystem>
#include <map>

#include "app/cli/command.h"
#include "app/ops/cluster_client.h"
#include "base/terminal.h"

namespace recon {
namespace {

// A message's label has its file's number above its line.
constexpr int kLineBits = 48;

}  // namespace

std::vector<FileArgument> existing_files(const std::vector<FileArgument>& files) {
  if (std::ranges::count(files, "-", &FileArgument::path) > 1) {
    throw Error("standard input can be only one of the files");
  }
  std::vector<FileArgument> expanded = with_patterns_expanded(files);
  for (const auto& [source, path] : expanded) {
    if (std::error_code error; path != "-" && !exists(std::filesystem::status(path, error))) {
      throw Error(fmt::format("cannot read {}: {}", path, error.message()));
    }
  }
  return expanded;
}

OutgoingFiles::OutgoingFiles(const Rule& rule, const std::vector<FileArgument>& files,
                             const FileSettings& settings) {
  for (ReadFile& file : read_files(rule, files, usual_room())) {
    files_.emplace_back(file.path, std::move(file.content), rule.sources[file.source], settings);
    sources_.push_back(file.source);
  }
}

void OutgoingFiles::for_each(std::size_t most_bytes,
                             const std::function<void(const Message&)>& take) const {
  for (std::uint64_t i = 0; i < files_.size(); ++i) {
    files_[i].for_each([&](const FileMessage& message) {
      const std::uint64_t label = i << kLineBits | message.line;
      const std::size_t bytes = message.body.size() + message.headers.size();
      if (bytes > most_bytes) {
        throw Error(fmt::format(
            "{}: the record has {} bytes, and NATS takes {} at most; shorten it or raise the "
            "server's max_payload",
            place_of(label), with_thousands(bytes), with_thousands(most_bytes)));
      }
      take({message, sources_[i], label});
    });
  }
}

std::string OutgoingFiles::place_of(std::uint64_t label) const {
  const std::string& name = files_[label >> kLineBits].file().name();
  return fmt::format("{}, line {}", name == "-" ? "standard input" : name,
                     label & ((std::uint64_t{1} << kLineBits) - 1));
}

int OutgoingFiles::tell_findings() const {
  std::map<std::uint32_t, std::vector<const SourceFile*>> by_source;
  for (std::size_t i = 0; i < files_.size(); ++i) {
    by_source[sources_[i]].push_back(&files_[i].file());
  }
  int status = kExitFine;
  for (const auto& [source, own] : by_source) {
    for (const std::string& finding : statement_findings(own)) {
      tell(finding);
      status = kExitFindings;
    }
  }
  return status;
}

}  // namespace recon
