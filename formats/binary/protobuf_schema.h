#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>

#include "formats/binary/codec.h"

namespace recon {

struct ProtobufInput {
  std::string name;     // of the file, without its folder
  std::string content;  // a .proto file or a descriptor set
  std::string message;  // empty for the only one
  // The text of an imported file, if the user has it.
  std::function<std::optional<std::string>(const std::string& name)> find_import;
  // In place of `message`: its number in the file, and in each message around it.
  std::vector<std::int64_t> position = {};
};

// As a schema registry's framing has it after the id. Throws BadBytes.
std::vector<std::int64_t> take_message_position(ByteCursor& in);

// One message type, with all that it refers to. stored() is a descriptor set.
class ProtobufCodec : public BinaryCodec {
 public:
  // Throws Error, with the file and the line where there is one.
  static std::shared_ptr<const ProtobufCodec> load(const ProtobufInput& input);

  [[nodiscard]] virtual const std::string& message_name() const = 0;
  // What the scalar at the end of these members reads as when it is not sent, unless that is absent
  // or the same in a delta.
  [[nodiscard]] virtual std::optional<std::string> unsent_value(
      std::span<const std::string> members) const = 0;
  // Takes the position of the writer's type in its file, which the schema registry's framing puts
  // after the id. Throws BadBytes if it is not this type's.
  virtual void take_position(ByteCursor& in) const = 0;
};

}  // namespace recon
