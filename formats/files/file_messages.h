#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <string_view>

#include "engine/rule.h"
#include "formats/files/source_file.h"

namespace recon {

using MessageCallback = std::function<void(std::string_view body, std::uint64_t line)>;

// It views its bytes.
struct FileMessage {
  std::string_view body;
  std::string_view headers;  // "Name: value\r\n" for each
  std::uint64_t line = 0;
};

// What takes the place of the source's settings for one file, unless it is empty.
struct FileSettings {
  std::string_view encoding;
  std::string_view sheet;
};

// Gives each record of a file as the message that the source's producer would send. JSON, and any
// malformed text, stays as written, so that the cluster rejects what `recon match` would. A CSV row
// becomes a JSON object unless the source says `format: csv`, and either way reads in the cluster
// as it does in the file.
class FileMessages {
 public:
  // Throws Error if the file cannot be read, lacks a column or needs a setting for that.
  FileMessages(const std::filesystem::path& path, FileContent content, const Source& source,
               const FileSettings& settings = {});

  [[nodiscard]] const SourceFile& file() const { return file_; }

  // A message lasts only for the call. Throws Error at a damaged binary record.
  void for_each(const std::function<void(const FileMessage&)>& take) const;

 private:
  Source sender_;
  SourceFile file_;
};

inline void for_each_message(const std::filesystem::path& path, const Source& source,
                             const MessageCallback& callback, std::string_view encoding = {}) {
  FileMessages(path, FileContent(path, usual_room()), source, {encoding})
      .for_each([&callback](const FileMessage& message) { callback(message.body, message.line); });
}

}  // namespace recon
