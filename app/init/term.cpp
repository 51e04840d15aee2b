#include "app/init/term.h"

#include <absl/strings/ascii.h>
#include <absl/strings/str_replace.h>
#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "app/init/vocabulary.h"
#include "base/json_text.h"
#include "base/terminal.h"
#include "base/text.h"
#include "formats/rules/text.h"

namespace recon::init {
namespace {

using Members = std::vector<std::string>;

Members members_of(const Term::Operand& operand, const std::vector<std::string>& paths) {
  Members members = {"path: " + yaml_text(paths[operand.column])};
  members.insert(members.end(), operand.steps.begin(), operand.steps.end());
  return members;
}

std::string map_of(const Members& members) {
  constexpr std::string_view kPath = "path: ";
  if (members.size() == 1 && members[0].starts_with(kPath)) return members[0].substr(kPath.size());
  return fmt::format("{{{}}}", fmt::join(members, ", "));
}

}  // namespace

void Term::Signs::add_known(const std::string& word) {
  const auto add = [](std::vector<std::string>& words, std::string_view one) {
    if (std::ranges::find(words, fold_case(one), fold_case) == words.end()) words.emplace_back(one);
  };
  const SignWord known = sign_word(word).value();
  add(known.is_debit ? negative : positive, word);
  add(known.is_debit ? positive : negative, known.opposite);
}

std::vector<std::size_t> Term::columns() const {
  std::vector<std::size_t> all;
  for (const Operand& operand : operands) all.push_back(operand.column);
  if (signs && signs->column) all.push_back(*signs->column);
  return all;
}

Term Term::with(std::string step) const {
  Term longer = *this;
  longer.steps.push_back(std::move(step));
  return longer;
}

Term Term::reversed() const {
  Term other = *this;
  if (signs) {
    std::swap(other.signs->negative, other.signs->positive);
  } else if (form == Form::kDebitAndCredit && !operands[0].is_mostly_negative) {
    // Not for negative debits, which as credits would keep their minus.
    std::swap(other.operands[0], other.operands[1]);
  } else {
    other.is_negated = !is_negated;
  }
  return other;
}

std::string Term::yaml(const std::vector<std::string>& paths) const {
  Members members = members_of(operands.front(), paths);
  const std::string second = map_of(members_of(operands.back(), paths));
  if (form == Form::kSum) members = {fmt::format("sum: [{}, {}]", map_of(members), second)};
  if (has_reversed_debits()) {
    std::string debit = fmt::format("{{first: [{}, 0]}}", map_of(members));
    if (!operands.front().is_mostly_negative) debit = fmt::format("{{product: [{}, -1]}}", debit);
    members = {fmt::format("sum: [{{first: [{}, 0]}}, {}]", second, debit)};
  } else if (form == Form::kDebitAndCredit) {
    members = {"debit: " + map_of(members), "credit: " + second};
  }
  if (form == Form::kDateAndTime) members.push_back("join: " + second);
  if (signs) {
    if (signs->column) members.push_back("sign: " + yaml_text(paths[*signs->column]));
    members.push_back("negative: " + yaml_list(signs->negative));
    members.push_back("positive: " + yaml_list(signs->positive));
  }
  if (minor_digits > 0) members.push_back(fmt::format("minor_units: {}", minor_digits));
  if (is_negated) members = {fmt::format("product: [{}, -1]", map_of(members))};
  members.insert(members.end(), steps.begin(), steps.end());
  return map_of(members);
}

std::string yaml_text(const std::string& text) {
  constexpr auto kWords = std::to_array<std::string_view>(
      {"null", "true", "false", "yes", "no", "on", "off", "y", "n"});
  const auto is_plain = [](char c) { return absl::ascii_isalnum(c) || c == '_' || c == '.'; };
  if (!text.empty() && absl::ascii_isalpha(text.front()) && std::ranges::all_of(text, is_plain) &&
      std::ranges::count(kWords, absl::AsciiStrToLower(text)) == 0) {
    return text;
  }
  const std::string quoted = string_text(absl::StrReplaceAll(text, {{"${", "$${"}}));
  std::string safe;
  for (std::size_t at = 0, size = 0; at < quoted.size(); at += size) {
    size = std::max<std::size_t>(utf8_character_size(std::string_view(quoted).substr(at)), 1);
    const std::string character = quoted.substr(at, size);
    unsigned code = static_cast<unsigned char>(character[0]) & (size == 1 ? 0x7fU : 0x7fU >> size);
    for (const char byte : character.substr(1)) {
      code = code << 6 | (static_cast<unsigned>(byte) & 0x3f);
    }
    const bool is_safe = character == "\\" || printable(character) == character;
    safe += is_safe ? character : fmt::format("\\U{:08x}", code);
  }
  return safe;
}

std::string yaml_list(const std::vector<std::string>& texts) {
  std::vector<std::string> items(texts.size());
  std::ranges::transform(texts, items.begin(), yaml_text);
  return fmt::format("[{}]", fmt::join(items, ", "));
}

}  // namespace recon::init
