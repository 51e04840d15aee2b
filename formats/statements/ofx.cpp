// Open Financial Exchange. Version 1 is SGML that leaves its values unclosed, and banks send the
// same under the header of version 2, so no XML parser reads either safely.

#include <absl/strings/ascii.h>
#include <fmt/format.h>
#include <re2/re2.h>
#include <unicode/unistr.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <utility>

#include "base/text.h"
#include "formats/notation/currency.h"
#include "formats/rules/yaml_tree.h"
#include "formats/statements/readers.h"
#include "formats/statements/values.h"

namespace recon {
namespace {

// Those whose values would be taken for others of the same name.
constexpr std::array<std::string_view, 9> kOfxGroups = {"AVAILBAL",     "BAL",      "BANKACCTTO",
                                                        "CCACCTTO",     "CURRENCY", "LEDGERBAL",
                                                        "ORIGCURRENCY", "PAYEE",    "STATUS"};

// The character that `name` stands for between & and ;, or nothing.
std::string entity_text(std::string_view name) {
  for (const auto& [known, text] : {std::pair("amp", "&"),
                                    {"lt", "<"},
                                    {"gt", ">"},
                                    {"quot", "\""},
                                    {"apos", "'"},
                                    {"nbsp", " "}}) {
    if (name == known) return text;
  }
  std::string text;
  if (!name.starts_with('#')) return text;
  const bool is_hex = name.starts_with("#x");
  const char* const end = name.data() + name.size();
  UChar32 code = 0;
  if (std::from_chars(name.data() + (is_hex ? 2 : 1), end, code, is_hex ? 16 : 10).ptr == end &&
      code > 0) {
    icu::UnicodeString(code).toUTF8String(text);
  }
  return text;
}

// Cuts a text into tags, each with the value that follows it.
class OfxTags {
 public:
  explicit OfxTags(std::string_view text) : rest_(text) { take_value(); }

  std::string name;  // in capitals, with the slash of an end
  std::string value;
  std::uint64_t line = 0;

  bool next() {
    if (rest_.empty()) return false;
    line = line_;
    const std::string_view tag = take(tag_size());
    name = tag.substr(1, tag.find_first_of(" \t\r\n>") - 1);
    absl::AsciiStrToUpper(&name);
    take_value();
    return true;
  }

 private:
  std::string_view take(std::size_t size) {
    const std::string_view part = rest_.substr(0, size);
    rest_.remove_prefix(part.size());
    line_ += std::ranges::count(part, '\n');
    return part;
  }

  // Zero where a bank has left a < in its text.
  [[nodiscard]] std::size_t tag_size() const {
    constexpr std::size_t kMaxTagBytes = 512;
    const std::string_view start = rest_.substr(0, kMaxTagBytes);
    const std::size_t end = start.find_first_of("<>", 1);
    if (!start.starts_with('<') || end == std::string_view::npos || start[end] != '>') return 0;
    const std::string_view word = start.substr(1, start.find_first_of(" \t\r\n>") - 1);
    const auto is_of_name = [](char c) {
      return absl::ascii_isalnum(c) || std::string_view("/._:-").find(c) != std::string_view::npos;
    };
    const bool is_tag =
        (absl::ascii_isalpha(start[1]) || start[1] == '/') && std::ranges::all_of(word, is_of_name);
    return is_tag ? end + 1 : 0;
  }

  std::string_view take_between(std::string_view begin, std::string_view end) {
    take(begin.size());
    const std::string_view inside = take(rest_.find(end));
    take(end.size());
    return inside;
  }

  void take_value() {
    constexpr std::size_t kMaxEntityBytes = 10;
    value.clear();
    while (!rest_.empty() && tag_size() == 0) {
      const std::size_t semicolon = rest_.substr(0, kMaxEntityBytes).find(';');
      const bool may_be_entity = rest_.starts_with('&') && semicolon != std::string_view::npos;
      const std::string entity = may_be_entity ? entity_text(rest_.substr(1, semicolon - 1)) : "";
      if (!entity.empty()) {
        take(semicolon + 1);
        value += entity;
      } else if (rest_.starts_with("<![CDATA[")) {
        value += take_between("<![CDATA[", "]]>").substr(0, kMaxStatementPartBytes + 1);
      } else if (rest_.starts_with("<!--")) {
        take_between("<!--", "-->");
      } else if (rest_.starts_with("<!DOCTYPE") || rest_.starts_with("<!ENTITY")) {
        fail_on_line(line_, "OFX with a DOCTYPE is not read, since its entities could be anything");
      } else {
        const std::string_view ahead = rest_.substr(0, kMaxStatementPartBytes + 1);
        value += take(std::min(ahead.find_first_of("<&", 1), ahead.size()));
      }
      check_part_size(line, value.size());
    }
  }

  std::string_view rest_;
  std::uint64_t line_ = 1;
};

class OfxReader {
 public:
  explicit OfxReader(EntryWriter& out) : out_(out) {}

  void read(std::string_view text) {
    OfxTags tags(text);
    bool is_whole = false;
    while (tags.next()) {
      take(tags.name, tags.value, tags.line);
      is_whole = tags.name == "/OFX";
    }
    // Among signed amounts, it is a reversal.
    if (unsigned_debit_ != 0 && !has_minus_) {
      out_.report(
          unsigned_debit_,
          "no amount in the file has a minus, so this debit and any others count as money in");
    }
    if (!is_whole) out_.report(tags.line, "the file does not end in </OFX>; it may be cut short");
  }

 private:
  void take(const std::string& tag, std::string_view value, std::uint64_t line) {
    const bool is_end = tag.starts_with('/');
    const std::string_view name = std::string_view(tag).substr(is_end ? 1 : 0);
    const bool is_entry = name == "STMTTRN" || name == "STMTTRNP";
    const bool is_statement = name == "STMTRS" || name == "CCSTMTRS" || name == "INVSTMTRS";
    if (is_entry || is_statement || name.starts_with("BANKTRANLIST") || name == "OFX") {
      if (std::exchange(is_in_entry_, false)) add_entry();
      group_.clear();
    }
    if (is_statement || name == "OFX") {
      end_statement();
      statement_.reset(line);
    } else if (is_entry && !is_end) {
      entry_.reset(line);
      is_in_entry_ = true;
      is_pending_ = name == "STMTTRNP";
    } else if (std::ranges::count(kOfxGroups, name) > 0) {
      group_ = is_end || !trim(value).empty() ? "" : tag + "/";
    } else if (!is_end) {
      take_value(name, trim(value), line);
    }
  }

  void take_value(std::string_view name, std::string_view value, std::uint64_t line) {
    if (name == "SEVERITY" && value == "ERROR") {
      out_.report(line, "the bank reports an error, so entries may be lacking");
    } else if (name == "INVTRAN" && !std::exchange(has_trades_, true)) {
      out_.report(line, "trades and income of securities are not read, only movements of cash");
    } else if (name == "CORRECTFITID" && !value.empty()) {
      out_.report(line, fmt::format("the entry corrects {}, which still counts", in_quotes(value)));
    } else if (is_in_entry_) {
      entry_.add(group_ + std::string(name), value);
    } else if (group_ == "LEDGERBAL/" || name == "CURDEF" || name == "ACCTID" ||
               name == "DTSTART" || name == "DTEND") {
      statement_.add(group_ + std::string(name), value);
    }
  }

  // The mark may be a point or a comma, and some banks group thousands as well.
  static Decimal amount_of(std::string_view text, std::string_view currency, std::uint64_t line) {
    static const RE2 grouped(R"([-+]?\d{1,3}(?:(?:,\d{3})+\.|(?:\.\d{3})+,)\d+)");
    static const RE2 doubtful(R"([-+]?[1-9]\d{0,2},\d{3})");
    std::string plain(text);
    if (RE2::FullMatch(plain, grouped)) std::erase(plain, text[text.find_first_of(",.")]);
    if (RE2::FullMatch(plain, doubtful) && currency_exponent(currency).value_or(2) < 3 &&
        plain == text) {
      fail_on_line(line, fmt::format("the comma in {} may mark thousands or decimals; ask the bank "
                                     "for another format",
                                     in_quotes(text)));
    }
    return read_amount(plain, line);
  }

  void name_statement() {
    Statement& statement = out_.statement;
    if (statement.line != 0) return;
    statement.line = statement_.line();
    statement.account = statement_["ACCTID"];
    statement.currency = statement_["CURDEF"];
  }

  void add_entry() {
    name_statement();
    Entry entry;
    entry.line = entry_.line();
    entry.currency = first_given({entry_["CURRENCY/CURSYM"], statement_["CURDEF"]});
    entry.amount = amount_of(entry_["TRNAMT"], entry.currency, entry.line);
    entry.is_debit = entry.amount->units < 0;
    has_minus_ |= entry.is_debit;
    if (unsigned_debit_ == 0 && entry.amount->units > 0 && entry_["TRNTYPE"] == "DEBIT") {
      unsigned_debit_ = entry.line;
    }
    entry.is_pending = is_pending_;
    entry.bank_id = first_given({entry_["FITID"]});
    entry.booking_date = read_day(entry_["DTPOSTED"], entry.line);
    entry.value_date = read_day(first_given({entry_["DTAVAIL"], entry_["DTTRAN"]}), entry.line);
    entry.reference = first_given({entry_["REFNUM"], entry_["CHECKNUM"]});
    append_words(entry.party,
                 first_given({entry_["EXTDNAME"], entry_["NAME"], entry_["PAYEE/NAME"]}));
    entry.party_account = first_given({entry_["BANKACCTTO/ACCTID"], entry_["CCACCTTO/ACCTID"]});
    // NAME is as often the start of a description as it is a name.
    const std::string memo = entry_.words({"MEMO"});
    if (memo.find(entry.party) == std::string::npos) entry.text = entry.party;
    append_words(entry.text, memo);
    out_.add(std::move(entry));
  }

  void end_statement() {
    name_statement();
    Statement& statement = out_.statement;
    const std::uint64_t line = statement.line;
    statement.first_day = read_day(first_given({statement_["DTSTART"]}), line);
    statement.last_day = read_day(first_given({statement_["DTEND"]}), line);
    const std::string_view balance = statement_["LEDGERBAL/BALAMT"];
    const Day date = read_day(first_given({statement_["LEDGERBAL/DTASOF"]}), line);
    // Many give the balance at the time of the download, whatever period it is of.
    if (!balance.empty() && date && date == statement.last_day &&
        statement.other_currency.empty() && !has_trades_) {
      statement.closing =
          Balance{amount_of(balance, statement.currency, line), statement.currency, date};
      out_.derive_other_balance(statement.first_day);
    }
    out_.end_statement();
  }

  EntryWriter& out_;
  NamedTexts statement_;
  NamedTexts entry_;
  std::string group_;
  bool is_in_entry_ = false;
  bool is_pending_ = false;
  bool has_trades_ = false;
  bool has_minus_ = false;
  std::uint64_t unsigned_debit_ = 0;  // the line of the first
};

}  // namespace

std::string_view ofx_name(std::string_view start) {
  static const RE2 header(R"(OFXHEADER\s*:|(?:<[?!][^>]*>\s*)*(?:<\?OFX|<(?i:OFX)[\s>]))",
                          RE2::Latin1);
  re2::StringPiece text(start.data(), start.size());
  return RE2::Consume(&text, header) ? "OFX" : "";
}

void read_ofx(std::string_view text, EntryWriter& out) { OfxReader(out).read(text); }

}  // namespace recon
