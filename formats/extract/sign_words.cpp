#include "formats/extract/sign_words.h"

#include <absl/strings/ascii.h>
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "base/text.h"
#include "formats/rules/setting.h"
#include "formats/rules/text.h"

namespace recon {

SignWords::SignWords(const Settings& settings) {
  constexpr std::string_view kWhat = "a word such as DR, or a list of words";
  const auto add = [this, kWhat](const Setting& list, bool negative) {
    for (const Setting& item : list.one_or_more(kWhat)) {
      const std::string word = fold_case(composed(trim(item.text(kWhat))));
      if (is_negative(word) == !negative) item.fail("this word is negative too; remove one");
      if (!is_negative(word)) words_.push_back({word, negative});
    }
  };
  add(settings.require("negative", "list the words that make an amount negative, such as DR"),
      true);
  if (const Setting* positive = settings.find("positive")) {
    add(*positive, false);
  } else if (is_negative("cr") != is_negative("dr")) {
    words_.push_back({is_negative("cr") ? "dr" : "cr", false});
  }
}

std::optional<bool> SignWords::is_negative(std::string_view word) const {
  const auto found = std::ranges::find(words_, fold_case(trim(word)), &Word::text);
  return found == words_.end() ? std::nullopt : std::optional(found->is_negative);
}

bool SignWords::take_from(std::string_view& text) const {
  constexpr std::string_view kDigits = "0123456789";
  const std::size_t first_digit = text.find_first_of(kDigits);
  if (first_digit == std::string_view::npos) return false;
  // A word may have a full stop, and never begins or ends among letters, like the DR of IDR.
  const auto parts_letters = [text](std::size_t at) {
    return absl::ascii_isalpha(text[at - 1]) && absl::ascii_isalpha(text[at]);
  };
  const auto sign_of = [this](std::string_view word) -> std::optional<bool> {
    if (trim(word).empty()) return std::nullopt;
    const auto sign = is_negative(word);
    return sign || word.size() < 2 || word.back() != '.'
               ? sign
               : is_negative(word.substr(0, word.size() - 1));
  };
  constexpr std::size_t kMaxWordBytes = 64;
  const std::size_t tail =
      std::max(text.find_last_of(kDigits) + 1, text.size() - std::min(text.size(), kMaxWordBytes));
  for (std::size_t at = tail; at < text.size(); ++at) {
    if (const auto sign = parts_letters(at) ? std::nullopt : sign_of(text.substr(at))) {
      text = trim(text.substr(0, at));
      return *sign;
    }
  }
  for (std::size_t at = std::min(first_digit, kMaxWordBytes); at > 0; --at) {
    if (at == first_digit && text[at - 1] == '.') continue;  // a decimal point
    if (const auto sign = parts_letters(at) ? std::nullopt : sign_of(trim(text.substr(0, at)))) {
      text = trim(text.substr(at));
      return *sign;
    }
  }
  return is_negative("").value_or(false);
}

std::string SignWords::list(bool negative) const {
  std::vector<std::string> texts;
  for (const Word& word : words_) {
    if (word.is_negative == negative) texts.push_back(string_text(word.text));
  }
  return texts.empty() ? std::string() : fmt::format("[{}]", fmt::join(texts, ", "));
}

}  // namespace recon
