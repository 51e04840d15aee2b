#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <string_view>

// Streams XML through Expat. A document type is refused, so no entity is ever defined or fetched.
namespace recon {

inline constexpr std::size_t kMaxXmlDepth = 64;
inline constexpr std::size_t kMaxXmlTokenBytes = std::size_t{4} << 20;  // a tag, or a text

// Names come without their namespace's prefix.
struct XmlElement {
  std::string_view name;
  const char** attributes = nullptr;
  std::uint64_t line = 0;

  // Empty if it has none.
  [[nodiscard]] std::string_view attribute(std::string_view wanted) const;
};

class XmlHandler {
 public:
  virtual ~XmlHandler() = default;
  virtual void open(const XmlElement& element) = 0;
  // `text` is what stands since the last tag.
  virtual void close(std::string_view /*name*/, std::string_view /*text*/) {}
  [[nodiscard]] virtual bool has_enough() const { return false; }
};

struct XmlInput {
  std::function<std::string_view()> next;  // a part of up to 1 MiB; empty at the end
  bool is_utf8 = false;                    // whatever the document declares
  std::uint64_t first_line = 1;
};

// Throws Error, with the line, for malformed XML and past the limits, and what the handler throws.
void read_xml(const XmlInput& input, XmlHandler& handler);

}  // namespace recon
