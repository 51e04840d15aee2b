// The Bank Administration Institute's cash management reports, version 2.

#include <fmt/format.h>
#include <re2/re2.h>

#include <algorithm>
#include <array>
#include <utility>

#include "base/text.h"
#include "formats/notation/currency.h"
#include "formats/rules/yaml_tree.h"
#include "formats/statements/readers.h"
#include "formats/statements/values.h"

namespace recon {
namespace {

// A record with its continuations, whose fields are taken in turn.
class BaiRecord {
 public:
  std::string_view code;
  std::uint64_t line = 0;
  std::uint64_t count = 0;  // of physical records

  void begin(std::string_view physical, std::uint64_t at) {
    code = physical.substr(0, 2);
    line = at;
    count = bytes_ = next_ = 0;
    parts_.clear();
    add(physical.substr(3), 1);
  }
  void add(std::string_view part, std::uint64_t records) {
    part = trim(part);
    if (part.ends_with('/')) part.remove_suffix(1);
    check_part_size(line, bytes_ += part.size() + sizeof part);
    parts_.push_back(part);
    count += records;
  }

  [[nodiscard]] bool at_end() const { return next_ == parts_.size(); }
  std::string_view field() {
    if (at_end()) return {};
    std::string_view& part = parts_[next_];
    const std::string_view value = part.substr(0, part.find(','));
    if (value.size() == part.size()) {
      ++next_;
    } else {
      part.remove_prefix(value.size() + 1);
    }
    return trim(value);
  }
  void skip(std::uint64_t fields) {
    for (; fields > 0 && !at_end(); --fields) field();
  }
  std::string text() {
    std::string words;
    while (!at_end()) append_words(words, parts_[next_++]);
    return words;
  }

 private:
  std::vector<std::string_view> parts_;
  std::size_t next_ = 0;
  std::size_t bytes_ = 0;
};

// Text may hold slashes and digits, so after a detail only what can follow one begins a record.
bool begins_bai_record(std::string_view text, bool follows_detail) {
  static const RE2 any("(?:0[123]|16|49|88|98|99),");
  static const RE2 after_detail(
      R"(16,\d{3},|88,|(?:49|98|99),[-+]?\d*,\d|03,[^,]*,(?:[A-Z]{3})?,)");
  re2::StringPiece start(text.data(), text.size());
  return text.size() > 2 && text[2] == ',' &&
         RE2::Consume(&start, follows_detail ? after_detail : any);
}

class Bai2Reader {
 public:
  explicit Bai2Reader(EntryWriter& out) : out_(out) {}

  void read(std::string_view text) {
    std::uint64_t number = 0;
    while (!text.empty()) {
      ++number;
      for (std::string_view line = trim(take_line(text)); !line.empty();) take_record(line, number);
    }
    end_record();
    lack_trailers(kFile, number);
  }

 private:
  enum Level : std::uint8_t { kFile, kGroup, kAccount };
  struct Control {
    bool is_open = false;
    Decimal total;
    std::uint64_t records = 0;
    std::uint64_t parts = 0;  // groups or accounts
  };

  // A line may hold several.
  void take_record(std::string_view& line, std::uint64_t number) {
    const bool begins = begins_bai_record(line, record_.code == "16");
    const bool is_continuation = begins && line.starts_with("88");
    const bool is_detail = (begins && !is_continuation ? line : record_.code).starts_with("16");
    std::size_t slash = line.find('/');
    while (slash != std::string_view::npos &&
           !begins_bai_record(trim(line.substr(slash + 1)), is_detail)) {
      slash = line.find('/', slash + 1);
    }
    const std::string_view physical = line.substr(0, std::min(slash, line.size() - 1) + 1);
    line = trim(line.substr(physical.size()));
    if (is_continuation) {
      record_.add(physical.substr(3), 1);
    } else if (begins) {
      end_record();
      record_.begin(physical, number);
    } else if (is_detail && !physical.starts_with("16,")) {
      record_.add(physical, 0);  // a line break in its text
    } else {
      fail_on_line(number, fmt::format("{} is not a record of BAI2", in_quotes(physical)));
    }
  }

  void end_record() {
    const std::string_view code = record_.code;
    if (code == "01") open(kFile);
    if (code == "02") open(kGroup);
    if (code == "03") open(kAccount);
    for (Control& control : controls_) control.records += record_.count;
    if (code == "02") read_group();
    if (code == "03") read_account();
    if (code == "16") read_detail();
    if (code == "49") close(kAccount);
    if (code == "98") close(kGroup);
    if (code == "99") close(kFile);
  }

  void require(int level) const {
    if (level < kFile || controls_[level].is_open) return;
    fail_on_line(record_.line,
                 fmt::format("record {} is outside any {}", record_.code, kLevelNames[level]));
  }

  void open(Level level) {
    require(level - 1);
    lack_trailers(level, record_.line);
    controls_[level] = {.is_open = true};
    if (level != kFile) ++controls_[level - 1].parts;
  }

  void lack_trailers(int level, std::uint64_t line) {
    for (int inner = kAccount; inner >= level; --inner) {
      if (!controls_[inner].is_open) continue;
      out_.report(line, fmt::format("the {} has no trailer with its control total; it may be cut "
                                    "short",
                                    kLevelNames[inner]));
      end_level(inner, controls_[inner].total);
    }
  }

  void close(Level level) {
    require(level);
    lack_trailers(level + 1, record_.line);
    const Control& control = controls_[level];
    const Decimal stated = whole_amount(record_.field()).value_or(Decimal{});
    const auto expect = [&](std::string_view what, const Decimal& said, const Decimal& found) {
      if (compare(said, found) == 0) return;
      out_.report(record_.line, fmt::format("the {}'s {} is {} by its trailer, but comes to {}",
                                            kLevelNames[level], what, said.text(), found.text()));
    };
    const auto expect_count = [&](std::string_view what, std::uint64_t found) {
      if (const auto said = whole_amount(record_.field())) expect(what, *said, {found, 0});
    };
    expect("control total", stated, control.total);
    if (level != kAccount) {
      expect_count(level == kFile ? "number of groups" : "number of accounts", control.parts);
    }
    expect_count("number of records", control.records);
    end_level(level, stated);
  }

  void end_level(int level, const Decimal& total) {
    controls_[level].is_open = false;
    if (level != kFile) controls_[level - 1].total = sum_of(controls_[level - 1].total, total);
    if (level != kAccount) return;
    for (const StatedTotal& summary : summaries_) out_.check(summary);
    summaries_.clear();
    if (!is_same_day_) out_.derive_other_balance(date_);
    out_.end_statement();
  }

  // In the currency's smallest unit.
  [[nodiscard]] std::optional<Decimal> whole_amount(std::string_view text) const {
    if (text.empty()) return std::nullopt;
    if (text.find('.') != std::string_view::npos) {
      fail_on_line(record_.line, fmt::format("{} is not an amount in cents", in_quotes(text)));
    }
    return read_amount(text, record_.line);
  }

  std::optional<Decimal> take_amount() {
    std::optional<Decimal> amount = whole_amount(record_.field());
    if (!amount) return amount;
    controls_[kAccount].total = sum_of(controls_[kAccount].total, *amount);
    amount->scale = currency_exponent(out_.statement.currency).value_or(2);
    return amount;
  }

  // Returns the value date, if it is one.
  Day take_availability() {
    const std::string_view type = record_.field();
    if (type == "S") record_.skip(3);
    if (type == "D") record_.skip(2 * read_count(record_.field()).value_or(0));
    if (type != "V") return {};
    const Day date = read_day(record_.field(), record_.line);
    record_.skip(1);
    return date;
  }

  void read_group() {
    record_.skip(2);
    const std::string_view status = record_.field();
    if (status == "2" || status == "4") {
      out_.report(record_.line, status == "2"
                                    ? "the group deletes an earlier one, which still counts"
                                    : "the group is marked as a test");
    }
    date_ = read_day(record_.field(), record_.line);
    record_.skip(1);
    currency_ = record_.field();
    is_same_day_ = record_.field() == "3";
  }

  void read_account() {
    Statement& statement = out_.statement;
    statement.line = record_.line;
    statement.account = record_.field();
    statement.currency = first_given({record_.field(), currency_, "USD"});
    while (!record_.at_end()) {
      const std::uint64_t type = read_count(record_.field()).value_or(0);
      const auto amount = take_amount();
      const auto count = read_count(record_.field());
      take_availability();
      if (amount && (type == 10 || type == 15)) {
        (type == 10 ? statement.opening : statement.closing) =
            Balance{*amount, statement.currency, date_};
      }
      // Details are optional, so a sum claims nothing of them unless it counts them.
      if (count && (type == 100 || type == 400)) {
        summaries_.push_back({type == 100 ? StatedTotal::Of::kCredits : StatedTotal::Of::kDebits,
                              record_.line, count, amount});
      }
    }
  }

  void read_detail() {
    require(kAccount);
    const std::string_view code = record_.field();
    const std::uint64_t type = read_count(code).value_or(0);
    const auto is_within = [type](std::uint64_t low, std::uint64_t high) {
      return type >= low && type <= high;
    };
    Entry entry;
    entry.line = record_.line;
    entry.amount = take_amount();
    if (type == 890 && entry.amount.value_or(Decimal{}).units == 0) return;  // a notice
    if (!entry.amount) fail_on_line(record_.line, "the detail has no amount");
    const bool has_minus = entry.amount->units < 0;
    entry.is_debit = is_within(400, 699) || is_within(760, 799) || is_within(960, 999);
    entry.amount = negated(*entry.amount, entry.is_debit);
    if (!entry.is_debit && !is_within(100, 399) && !is_within(720, 759) && !is_within(920, 959)) {
      out_.report(record_.line, fmt::format("the type code {} is neither a credit's nor a debit's, "
                                            "so the entry's amount is null",
                                            in_quotes(code)));
      entry.amount.reset();
    } else if (has_minus) {
      out_.report(record_.line,
                  "a minus may repeat the type code's direction or reverse it, so the entry's "
                  "amount is null");
      entry.amount.reset();
    }
    entry.booking_date = date_;
    entry.value_date = take_availability();
    entry.bank_id = first_given({out_.unless_a_position(record_.field())});
    entry.reference = first_given({record_.field()});
    entry.text = record_.text();
    out_.add(std::move(entry));
  }

  static constexpr std::array<std::string_view, 3> kLevelNames = {"file", "group", "account"};

  EntryWriter& out_;
  BaiRecord record_;
  std::array<Control, 3> controls_{};  // by Level
  Day date_;                           // these three are the group's
  std::string_view currency_;
  bool is_same_day_ = false;  // an interim report, whose details may be only the latest
  std::vector<StatedTotal> summaries_;
};

}  // namespace

std::string_view bai2_name(std::string_view start) {
  static const RE2 header(R"(01,[^,\n]*,[^,\n]*,\d{6},\d{0,4},[^\n]*?(?:/|\s(?:02|88),))",
                          RE2::Latin1);
  re2::StringPiece text(start.data(), start.size());
  return RE2::Consume(&text, header) ? "BAI2" : "";
}

void read_bai2(std::string_view text, EntryWriter& out) { Bai2Reader(out).read(text); }

}  // namespace recon
