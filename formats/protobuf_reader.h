#pragma once

#include <string>
#include <string_view>

namespace google::protobuf {
class Descriptor;
}

namespace recon {

// Appends a message as JSON. Throws BadBytes, with the field.
void write_protobuf_json(const google::protobuf::Descriptor& type, std::string_view bytes,
                         std::string& json);

// False for Timestamp, the wrappers and others that stand for one value.
bool is_written_as_object(const google::protobuf::Descriptor& type);

}  // namespace recon
