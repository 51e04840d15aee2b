#include "formats/xml/reader.h"

#include <expat.h>
#include <fmt/format.h>

#include <exception>
#include <memory>
#include <new>
#include <string>

#include "base/error.h"

namespace recon {
namespace {

std::string_view local_name(std::string_view name) { return name.substr(name.find(':') + 1); }

class XmlParser {
 public:
  XmlParser(const XmlInput& input, XmlHandler& handler)
      : input_(input),
        handler_(handler),
        parser_(XML_ParserCreate(input.is_utf8 ? "UTF-8" : nullptr), XML_ParserFree) {
    if (!parser_) throw std::bad_alloc();
    XML_SetUserData(parser_.get(), this);
    XML_SetElementHandler(parser_.get(), call<&XmlParser::open>, call<&XmlParser::close>);
    XML_SetCharacterDataHandler(parser_.get(), call<&XmlParser::add_text>);
    XML_SetStartDoctypeDeclHandler(parser_.get(), call<&XmlParser::refuse_type>);
  }

  void run() {
    for (bool is_last = false; !is_last && !handler_.has_enough();) {
      const std::string_view part = input_.next();
      is_last = part.empty();
      bytes_since_tag_ += part.size();
      const XML_Status status = XML_Parse(parser_.get(), is_last ? "" : part.data(),
                                          static_cast<int>(part.size()), is_last ? 1 : 0);
      if (failure_) std::rethrow_exception(failure_);
      if (status != XML_STATUS_OK) {
        fail(fmt::format("not valid XML: {}{}", XML_ErrorString(XML_GetErrorCode(parser_.get())),
                         is_last ? "; the file may be cut short" : ""));
      }
      if (bytes_since_tag_ > kMaxXmlTokenBytes) {
        fail(fmt::format("a tag or a text has more than {} MiB", kMaxXmlTokenBytes >> 20));
      }
    }
  }

 private:
  // No exception may pass through Expat.
  template <auto Method, typename... Arguments>
  static void call(void* data, Arguments... arguments) {
    XmlParser& self = *static_cast<XmlParser*>(data);
    if (self.failure_) return;
    try {
      (self.*Method)(arguments...);
    } catch (...) {
      self.failure_ = std::current_exception();
      XML_StopParser(self.parser_.get(), XML_FALSE);
    }
  }

  void open(const char* name, const char** attributes) {
    if (++depth_ > kMaxXmlDepth) fail(fmt::format("XML is nested more than {} deep", kMaxXmlDepth));
    handler_.open({local_name(name), attributes, line()});
    pass_tag();
  }

  void close(const char* name) {
    --depth_;
    handler_.close(local_name(name), text_);
    pass_tag();
  }

  void pass_tag() {
    text_.clear();
    bytes_since_tag_ = 0;
  }

  void add_text(const char* text, int size) { text_.append(text, static_cast<std::size_t>(size)); }

  void refuse_type(const char* /*name*/, const char* /*system*/, const char* /*public*/,
                   int /*has_subset*/) {
    fail("XML with a DOCTYPE is not read, since its entities could be anything; remove it");
  }

  [[nodiscard]] std::uint64_t line() const {
    return input_.first_line - 1 + XML_GetCurrentLineNumber(parser_.get());
  }

  [[noreturn]] void fail(std::string_view problem) const {
    throw Error(fmt::format("line {}: {}", line(), problem));
  }

  const XmlInput& input_;
  XmlHandler& handler_;
  std::unique_ptr<XML_ParserStruct, decltype(&XML_ParserFree)> parser_;
  std::exception_ptr failure_;
  std::string text_;
  std::size_t depth_ = 0;
  std::size_t bytes_since_tag_ = 0;
};

}  // namespace

std::string_view XmlElement::attribute(std::string_view wanted) const {
  for (const char** pair = attributes; *pair != nullptr; pair += 2) {
    if (local_name(pair[0]) == wanted) return pair[1];
  }
  return {};
}

void read_xml(const XmlInput& input, XmlHandler& handler) { XmlParser(input, handler).run(); }

}  // namespace recon
