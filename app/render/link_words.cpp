#include "app/render/link_words.h"

#include <fmt/format.h>

#include <algorithm>
#include <span>

#include "base/terminal.h"

namespace recon {

std::string some_names(const std::vector<std::string>& names, std::size_t count, std::size_t most) {
  const auto shown = std::span(names).first(std::min(names.size(), most));
  if (shown.empty()) return counted(count, "key");
  std::string text = fmt::to_string(fmt::join(shown, ", "));
  if (count <= shown.size()) return text;
  return fmt::format("{} and {} more", text, with_thousands(count - shown.size()));
}

std::string maker_text(const KeyLink& link) {
  return link.by.empty() ? "by pass " + link.pass : fmt::format("by {}: {}", link.by, link.reason);
}

std::string allowed_text(const AllowedDifference& allowed) {
  return fmt::format("{} of {} in {}", allowed.name, allowed.amount, allowed.field);
}

std::string unfinished_text(const std::vector<std::string>& passes) {
  return fmt::format("search unfinished in {}", fmt::join(passes, ", "));
}

}  // namespace recon
