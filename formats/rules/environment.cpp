#include "formats/rules/environment.h"

#include <absl/strings/ascii.h>
#include <fmt/format.h>

#include <algorithm>
#include <cstdlib>

#include "base/error.h"
#include "formats/rules/file.h"

namespace recon {
namespace {

bool is_variable_name(std::string_view name) {
  return !name.empty() && !absl::ascii_isdigit(name[0]) &&
         std::ranges::all_of(name, [](char c) { return absl::ascii_isalnum(c) || c == '_'; });
}

template <typename Lookup>
std::string substitute(std::string_view text, const Lookup& lookup) {
  std::string out;
  while (!text.empty()) {
    if (text.starts_with("$${")) {
      out += "${";
      text.remove_prefix(3);
    } else if (text.starts_with("${")) {
      const std::size_t end = text.find('}');
      if (end == std::string_view::npos || !is_variable_name(text.substr(2, end - 2))) {
        throw Error(
            "write a variable as ${NAME}, with letters, digits and _; for the text ${ write $${");
      }
      out += lookup(std::string(text.substr(2, end - 2)));
      text.remove_prefix(end + 1);
    } else {
      out += text.front();
      text.remove_prefix(1);
    }
  }
  return out;
}

}  // namespace

std::string expand_environment(std::string_view text) {
  return substitute(text, [](const std::string& name) {
    const char* const value = std::getenv(name.c_str());
    if (value == nullptr) throw Error(fmt::format("the environment variable {} is not set", name));
    return value;
  });
}

std::string with_stand_ins(std::string_view text, std::string_view stand_in) {
  return substitute(text, [stand_in](const std::string& /*name*/) { return stand_in; });
}

std::vector<std::string> variables_in(std::string_view text) {
  std::vector<std::string> names;
  substitute(text, [&names](const std::string& name) { return names.emplace_back(name); });
  return names;
}

}  // namespace recon
