// Field 86 of MT940 is free text, which banks structure in two ways.

#include <re2/re2.h>

#include <algorithm>
#include <array>
#include <map>

#include "base/text.h"
#include "formats/statements/readers.h"
#include "formats/statements/values.h"

namespace recon {
namespace {

constexpr std::size_t kFullLineBytes = 65;
constexpr std::size_t kFullPartBytes = 27;

using CodedTexts = std::map<std::string, std::string, std::less<>>;

// What follows each match of `code`, up to the next, by the match's first group.
CodedTexts split_at_codes(std::string_view text, const RE2& code) {
  CodedTexts parts;
  std::string* open = nullptr;
  std::array<re2::StringPiece, 2> found;
  for (std::size_t at = 0; at < text.size();) {
    const bool has_next = code.Match({text.data(), text.size()}, at, text.size(), RE2::UNANCHORED,
                                     found.data(), found.size());
    const auto end =
        has_next ? static_cast<std::size_t>(found[0].data() - text.data()) : text.size();
    if (open != nullptr) *open = trim(text.substr(at, end - at));
    if (!has_next) break;
    const auto [part, is_new] = parts.try_emplace(std::string(found[1].data(), found[1].size()));
    open = is_new ? &part->second : nullptr;
    at = end + found[0].size();
  }
  return parts;
}

void set_if_given(std::string& member, std::string_view value) {
  if (first_given({value}).empty()) return;
  std::string words;  // the value may view the member
  append_words(words, value);
  member = std::move(words);
}

// As in 166?00Transfer?20EREF+R-101?21SVWZ+Invoice?31DE02...?32Name, by Germany's banks and others.
void read_numbered_parts(std::string_view text, Entry& entry) {
  static const RE2 sepa_code(R"((EREF|KREF|MREF|CRED|DEBT|SVWZ|ABWA|ABWE|COAM|OAMT|IBAN|BIC)\+)");
  const char mark = text[3];
  std::string purpose;
  std::string name;
  bool has_codes = false;
  for (text.remove_prefix(3); !text.empty();) {
    std::size_t end = text.find(mark, 1);
    while (end != std::string_view::npos && !read_count(text.substr(end + 1, 2))) {
      end = text.find(mark, end + 1);
    }
    const std::string_view part = text.substr(0, end);
    text.remove_prefix(part.size());
    const std::uint64_t number = read_count(part.substr(1, 2)).value_or(0);
    const std::string_view value = part.substr(std::min<std::size_t>(3, part.size()));
    if (number == 0) append_words(entry.text, value);
    if (number == 31 || number == 38) set_if_given(entry.party_account, value);
    if (number == 32 || number == 33) name += value;
    if (number / 10 != 2 && number / 10 != 6) continue;
    re2::StringPiece start(value.data(), value.size());
    if (RE2::Consume(&start, sepa_code)) {
      purpose += ' ';
      has_codes = true;
    }
    // A part goes on in the next if it is full, or until the next code.
    purpose.append(value).append(has_codes || value.size() >= kFullPartBytes ? "" : " ");
  }
  append_words(entry.text, purpose);
  set_if_given(entry.party, name);
  CodedTexts parts = split_at_codes(purpose, sepa_code);
  set_if_given(entry.reference, first_given({parts["EREF"], entry.reference, parts["KREF"]}));
}

// As in /EREF/R-101/NAME/A Name/REMI/Invoice, by SWIFT's advice.
void read_coded_parts(std::string_view text, Entry& entry) {
  static const RE2 code(
      "/(ADDR|BENM|BIC|CDTRREF|CDTRREFTP|CHGS|CNTP|CSID|EREF|EXCH|IBAN|ID|IREF|ISDT|MARF|NAME|OCMT|"
      "ORDP|PREF|PURP|REMI|RTRN|SVCL|TRCD|TRTP|ULTB|ULTC|ULTD)/");
  append_words(entry.text, text);
  CodedTexts parts = split_at_codes(text, code);
  for (auto& [name, value] : parts) value.erase(value.find_last_not_of('/') + 1);
  set_if_given(entry.reference, first_given({parts["EREF"], entry.reference, parts["PREF"]}));
  set_if_given(entry.creditor_reference, parts["CDTRREF"]);
  set_if_given(entry.party, parts["NAME"]);
  set_if_given(entry.party_account, parts["IBAN"]);
  static const RE2 counterparty("([^/]*)/[^/]*/([^/]*)");  // an account, a bank and a name
  std::string account, name;
  if (RE2::PartialMatch(parts["CNTP"], counterparty, &account, &name)) {
    set_if_given(entry.party_account, account);
    set_if_given(entry.party, name);
  }
}

}  // namespace

void read_mt940_information(std::string_view lines, Entry& entry) {
  static const RE2 numbered(R"(^\d{3}[?~<>^]\d\d)");
  static const RE2 coded("^/[A-Z]{2,4}/");
  std::string unwrapped;
  std::string spaced;
  while (!lines.empty()) {
    std::string_view line = take_line(lines);
    // One space may be where the text was wrapped, and more are padding.
    if (line.ends_with("  ")) line = line.substr(0, line.find_last_not_of(' ') + 1);
    unwrapped += line;
    spaced.append(line).append(line.size() == kFullLineBytes ? "" : " ");
  }
  if (RE2::PartialMatch(unwrapped, numbered)) {
    read_numbered_parts(unwrapped, entry);
  } else if (RE2::PartialMatch(unwrapped, coded)) {
    read_coded_parts(unwrapped, entry);
  } else {
    append_words(entry.text, spaced);
  }
  std::erase(entry.party_account, ' ');
}

}  // namespace recon
