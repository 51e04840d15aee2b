#include "formats/notation/stamp.h"

#include <absl/strings/ascii.h>
#include <absl/strings/match.h>

#include <algorithm>
#include <tuple>

#include "base/text.h"

namespace recon {
namespace {

// In English, German, French, Spanish, Portuguese, Italian and Dutch.
constexpr std::array<std::string_view, 12> kMonthNames = {
    " january januar jänner janvier enero janeiro gennaio januari",
    " february februar février febrero fevereiro febbraio februari",
    " march märz mrz mars marzo março maart mrt",
    " april avril abril aprile",
    " may mai mayo maio maggio mei",
    " june juni juin junio junho giugno",
    " july juli juillet julio julho luglio",
    " august août agosto augustus",
    " september septembre septiembre setembro settembre",
    " october oktober octobre octubre outubro ottobre",
    " november novembre noviembre novembro",
    " december dezember décembre diciembre dezembro dicembre"};

// Zero unless the word begins the names of exactly one month.
int month_named(std::string_view word) {
  if (word.size() < 3) return 0;
  const std::string start = " " + fold_case(word);
  const auto has_it = [&](std::string_view names) {
    return names.find(start) != std::string_view::npos;
  };
  if (std::ranges::count_if(kMonthNames, has_it) != 1) return 0;
  return static_cast<int>(std::ranges::find_if(kMonthNames, has_it) - kMonthNames.begin()) + 1;
}

class StampScanner {
 public:
  explicit StampScanner(std::string_view text) : rest_(text) {}

  std::optional<Stamp> stamp(std::size_t parts) {
    Stamp stamp;
    skip_weekday();
    if (!date(stamp, parts)) return std::nullopt;
    if (rest_.empty()) return stamp;
    if (!take("T") && !take(", ") && !take(" at ") && !take(" ")) return std::nullopt;
    skip(" ");
    stamp.time_of_day = time_of_day();
    skip(" ");
    stamp.has_abbreviation = rest_.size() >= 3 && rest_.size() <= 5 && rest_ != "UTC" &&
                             rest_ != "GMT" && std::ranges::all_of(rest_, absl::ascii_isupper);
    if (!rest_.empty() && !stamp.has_abbreviation) {
      stamp.offset = offset();
      if (!stamp.offset) return std::nullopt;
    }
    return stamp.time_of_day ? std::optional(stamp) : std::nullopt;
  }

  // Takes all the rest.
  std::optional<Nanos> offset() {
    if ((take("Z") || take("UTC") || take("GMT")) && rest_.empty()) return 0;
    const bool is_east = take("+");
    if (!is_east && !take("-") && !take("\u2212")) return std::nullopt;
    const auto hours = number(2);
    const bool has_colon = take(":");
    const auto minutes = number(2);
    const Nanos size = hours.value * kHour + minutes.value * kMinute;
    if (size == 0) take(" UTC");
    if (!rest_.empty() || hours.digits == 0 || hours.value > 23 || minutes.value > 59 ||
        minutes.digits == 1 || (has_colon && minutes.digits == 0)) {
      return std::nullopt;
    }
    return is_east ? size : -size;
  }

 private:
  bool take(std::string_view word) {
    if (!absl::StartsWithIgnoreCase({rest_.data(), rest_.size()}, {word.data(), word.size()}))
      return false;
    rest_.remove_prefix(word.size());
    return true;
  }
  std::string_view skip(std::string_view any_of) {
    const std::string_view skipped = rest_.substr(0, rest_.find_first_not_of(any_of));
    rest_.remove_prefix(skipped.size());
    return skipped;
  }
  Stamp::Part number(std::size_t most_digits) {
    Stamp::Part part;
    for (; part.digits < most_digits && !rest_.empty() && absl::ascii_isdigit(rest_.front());
         ++part.digits, rest_.remove_prefix(1)) {
      part.value = part.value * 10 + (rest_.front() - '0');
    }
    return part;
  }

  void skip_weekday() {
    if (rest_.empty() || absl::ascii_isdigit(rest_.front())) return;
    for (const std::string_view day :
         {"monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday"}) {
      if (take(day) || take(day.substr(0, 3))) skip("., ");
    }
  }

  bool date(Stamp& stamp, std::size_t parts) {
    std::array<std::string_view, 3> gaps;
    int names = 0;
    for (std::size_t i = 0; i < parts; ++i) {
      if (i > 0) gaps[i] = skip("-/., ");
      Stamp::Part& part = stamp.parts[i] = number(4);
      if (part.digits == 0) {
        const std::string_view word = rest_.substr(0, rest_.find_first_of("0123456789-/., "));
        rest_.remove_prefix(word.size());
        part.value = month_named(word);
        if (part.value == 0 || ++names > 1 || i == 2) return false;
      } else if (i < 2) {
        std::ignore = take("st") || take("nd") || take("rd") || take("th");
      }
    }
    if (parts == 2) take(".");
    if (names == 1) return true;
    return gaps[1] == gaps[parts - 1] &&
           (gaps[1] == "-" || gaps[1] == "/" || gaps[1] == "." || gaps[1] == ". ");
  }

  std::optional<Nanos> time_of_day() {
    auto hour = number(2);
    if (hour.digits == 0 || hour.value > 23 || !take(":")) return std::nullopt;
    const auto minute = number(2);
    if (minute.digits != 2 || minute.value > 59) return std::nullopt;
    Nanos time = minute.value * kMinute;
    if (take(":")) {
      const auto second = number(2);
      if (second.digits != 2 || second.value > 60) return std::nullopt;
      time += second.value * kSecond;
      if (take(".") || take(",")) {
        const std::string_view fraction = skip("0123456789");
        if (fraction.empty()) return std::nullopt;
        Nanos unit = kSecond;
        for (const char digit : fraction) time += (digit - '0') * (unit /= 10);
      }
    }
    std::ignore = take(" ") || take("\u202f") || take("\u00a0");
    const bool is_afternoon = take("PM") || take("p.m.");
    if (is_afternoon || take("AM") || take("a.m.")) {
      if (hour.value == 0 || hour.value > 12) return std::nullopt;
      hour.value = hour.value % 12 + (is_afternoon ? 12 : 0);
    }
    return time + hour.value * kHour;
  }

  std::string_view rest_;
};

}  // namespace

std::optional<Stamp> scan_stamp(std::string_view text, std::size_t parts) {
  return StampScanner(text).stamp(parts);
}

std::optional<Nanos> scan_offset(std::string_view text) { return StampScanner(text).offset(); }

}  // namespace recon
