#pragma once

#include <cstddef>
#include <cstdint>
#include <deque>
#include <functional>
#include <string>
#include <vector>

#include "formats/files/file_messages.h"
#include "match/file_arguments.h"

// What `send` and `load` share.
namespace recon {

// A script may call them right after it has started a node.
inline constexpr Nanos kStartPatience = 4 * kSecond;

// With the patterns expanded. Throws Error, so that a wrong name shows before NATS is asked.
std::vector<FileArgument> existing_files(const std::vector<FileArgument>& files);

// Files as the messages that their sources' producers would send.
class OutgoingFiles {
 public:
  struct Message : FileMessage {
    std::uint32_t source = 0;
    std::uint64_t label = 0;  // for place_of
  };

  // Throws Error if a file cannot be read as its source's.
  OutgoingFiles(const Rule& rule, const std::vector<FileArgument>& files,
                const FileSettings& settings = {});

  // In the order of `recon match`. Throws Error at one that has more than `most_bytes`.
  void for_each(std::size_t most_bytes, const std::function<void(const Message&)>& take) const;
  // The file and the line.
  [[nodiscard]] std::string place_of(std::uint64_t label) const;

  // Prints what is amiss in bank statements, and returns the exit status.
  [[nodiscard]] int tell_findings() const;

 private:
  std::deque<FileMessages> files_;
  std::vector<std::uint32_t> sources_;  // of each file
};

}  // namespace recon
