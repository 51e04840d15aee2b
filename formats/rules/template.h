#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "engine/rule.h"
#include "formats/extract/path.h"

namespace recon {

// How a template's values are written, so that none can be taken for the text around it.
enum class Escaping : std::uint8_t {
  kJson,       // escaped inside a string, and whole JSON outside one
  kSlackJson,  // the same, with Slack's entities for & < and > inside strings
  kPercent,    // for a URL, a form or a header
  kSubject,    // as one token
  kNone
};

// A text of a webhook or a repair, with {{path}} for the values of a message and ${NAME} for
// variables. What is filled in is never read as a template again. Immutable.
class MessageTemplate {
 public:
  // Throws Error for a malformed {{ or ${.
  explicit MessageTemplate(std::string_view text);

  // Throws Error, with the nearest name, for a path that no message of the rule can have.
  void check_paths(const Rule& rule, bool is_repair) const;
  void check_digest_paths() const;
  // Whether a path begins with this member.
  [[nodiscard]] bool reads(std::string_view member) const;
  // As "${A} and ${B}", for a message.
  [[nodiscard]] std::string variables() const;

  // `message` is a JSON object. Throws Error for a variable that is not set.
  [[nodiscard]] std::string fill(std::string_view message, Escaping escaping) const;
  // With `value` for each path but {{source}}, which users cannot choose. `variable` stands for
  // each variable, which is read if that is empty.
  [[nodiscard]] std::string outline(std::string_view value, std::string_view variable) const;

 private:
  struct Piece {
    enum class Kind : std::uint8_t { kText, kVariable, kValue };
    Kind kind = Kind::kText;
    std::string text;
    bool in_string = false;  // were the template JSON
    bool for_slack = false;
    std::vector<PathStep> steps = {};
  };

  static Piece value_piece(std::string_view inside, bool in_string);

  std::vector<Piece> pieces_;
};

// By the endpoint's Content-Type, which is JSON unless its headers say otherwise.
Escaping body_escaping(const Endpoint& endpoint);

bool is_json(std::string_view text);
bool is_http_url(std::string_view address);

// Throws Error if a message could choose the host of this URL, or if the subject is none that a
// repair may ask on. The text does not show the address. `variable` is as for outline.
void check_address(const MessageTemplate& address, const Rule& rule, std::string_view variable);

}  // namespace recon
