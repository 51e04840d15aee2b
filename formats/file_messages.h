#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <string_view>

#include "engine/rule.h"

namespace recon {

using MessageCallback = std::function<void(std::string_view body, std::uint64_t line)>;

// Gives each record of a file as the message that the source's producer would send. JSON, and any
// malformed record, stays as written, so that the cluster rejects what `recon match` would. A CSV
// row becomes a JSON object of strings unless the source says `format: csv`. `body` lasts only for
// the call. Throws Error, before the first call, if the file cannot be read or lacks a column.
void for_each_message(const std::filesystem::path& path, const Source& source,
                      const MessageCallback& callback);

}  // namespace recon
