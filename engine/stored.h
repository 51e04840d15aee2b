#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "engine/error.h"

namespace recon {

// The version of every Protobuf message that this build stores, and of the packed bytes in them.
inline constexpr std::uint32_t kStoredFormat = 1;

// `what` names the message for an error, as in "a snapshot".
template <typename Message>
Message parse_message(std::string_view bytes, std::string_view what) {
  Message message;
  if (!message.ParseFromArray(bytes.data(), static_cast<int>(bytes.size()))) {
    throw Damaged(std::string(what) + " is damaged");
  }
  return message;
}

inline void require_known_version(std::uint32_t found, std::uint32_t known, std::string_view what) {
  if (found == 0) throw Damaged(std::string(what) + " is damaged: it has no version");
  if (found > known) {
    throw NewerFormat(std::string(what) + " has version " + std::to_string(found) +
                      ", and this recon reads up to " + std::to_string(known) +
                      ": use the release that wrote it, or a later one");
  }
}

// For a message with a `format`.
template <typename Message>
Message parse_stored(std::string_view bytes, std::string_view what) {
  auto message = parse_message<Message>(bytes, what);
  require_known_version(message.format(), kStoredFormat, what);
  return message;
}

}  // namespace recon
