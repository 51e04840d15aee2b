#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace recon {

class Settings;

// The words that give an amount its sign, such as CR and DR, in any case. Immutable.
class SignWords {
 public:
  // From `negative`, which must be set, and `positive`. Fails as Setting does.
  explicit SignWords(const Settings& settings);

  // Empty for a word that is not listed.
  [[nodiscard]] std::optional<bool> is_negative(std::string_view word) const;

  // Takes a listed word off either end of a number, and returns whether that makes it negative.
  bool take_from(std::string_view& text) const;

  // As a YAML list, or empty for none.
  [[nodiscard]] std::string list(bool negative) const;

 private:
  struct Word {
    std::string text;  // folded
    bool is_negative = false;
  };

  std::vector<Word> words_;
};

}  // namespace recon
