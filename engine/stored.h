#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "base/error.h"
#include "engine/edition.h"

namespace recon {

namespace pb {
class Command;
class EngineSnapshot;
class Frame;
class Manifest;
class StoredRule;
}  // namespace pb

// The newest version of each message, with the packed bytes in it, that this build reads. Those
// that hold a rule or records go by their edition.
template <typename Message>
inline constexpr std::uint32_t kNewestFormat = 1;
template <>
inline constexpr std::uint32_t kNewestFormat<pb::EngineSnapshot> = kEdition;
template <>
inline constexpr std::uint32_t kNewestFormat<pb::Frame> = kEdition;
template <>
inline constexpr std::uint32_t kNewestFormat<pb::StoredRule> = kEdition;
template <>
inline constexpr std::uint32_t kNewestFormat<pb::Manifest> = 2;
template <>
inline constexpr std::uint32_t kNewestFormat<pb::Command> = 2;

// A message gets the lowest version that holds its content, so that older nodes can read it during
// an upgrade. What they would misread waits for an edition that they take no part in.
template <typename Message>
void stamp(Message& message, std::uint32_t version = 1) {
  message.set_format(version);
}

template <typename Message>
bool is_readable(const Message& message) {
  return message.format() >= 1 && message.format() <= kNewestFormat<Message>;
}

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
  require_known_version(message.format(), kNewestFormat<Message>, what);
  return message;
}

}  // namespace recon
