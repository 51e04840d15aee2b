// ISO 20022's account reports, statements and notifications, in any version from 2 on.

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <utility>

#include "base/text.h"
#include "formats/extract/limits.h"
#include "formats/rules/yaml_tree.h"
#include "formats/statements/readers.h"
#include "formats/statements/values.h"
#include "formats/xml/reader.h"

namespace recon {
namespace {

constexpr std::size_t kFedBytes = 64 * std::size_t{1024};

struct CamtMessage {
  std::string_view name;
  std::string_view root;
  std::string_view statement;
};
constexpr std::array<CamtMessage, 3> kCamtMessages = {
    {{"camt.052", "BkToCstmrAcctRpt", "Rpt"},
     {"camt.053", "BkToCstmrStmt", "Stmt"},
     {"camt.054", "BkToCstmrDbtCdtNtfctn", "Ntfctn"}}};

bool is_true(std::string_view text) { return text == "true" || text == "1"; }
bool is_false(std::string_view text) { return text == "false" || text == "0"; }

bool is_debit(const NamedTexts& values, std::string_view path = "CdtDbtInd") {
  const std::string_view mark = values[path];
  if (mark != "DBIT" && mark != "CRDT") {
    fail_on_line(values.line(), fmt::format("CdtDbtInd is {}, not CRDT or DBIT", in_quotes(mark)));
  }
  return mark == "DBIT";
}

// The mark has the true direction, of a reversal too. Some banks put a minus on a debit as well.
Decimal directed(std::string_view amount, bool is_out, std::uint64_t line) {
  const Decimal value = read_amount(amount, line);
  return negated(value, is_out && value.units > 0);
}

Day day_at(const NamedTexts& values, const std::string& path) {
  return read_day(first_given({values[path + "/Dt"], values[path + "/DtTm"]}), values.line());
}

std::string_view account_at(const NamedTexts& values, const std::string& path) {
  return first_given({values[path + "/Id/IBAN"], values[path + "/Id/Othr/Id"]});
}

class CamtReader final : public XmlHandler {
 public:
  explicit CamtReader(EntryWriter& out) : out_(out) {}

  void open(const XmlElement& element) override {
    const Level parent = levels_.back();
    const Scope scope = scope_of(element.name, parent);
    Level& level = levels_.emplace_back(parent);
    level.parent_end = path_.size();
    level.is_top = scope != parent.scope;
    if (level.is_top) {
      level.scope = scope;
      level.begin = path_.size();
      begin_scope(scope, element.line);
      return;
    }
    path_.append(parent.is_top ? "" : "/").append(element.name);
    if (const std::string_view currency = element.attribute("Ccy"); !currency.empty()) {
      values(scope).add(path_.substr(level.begin) + "@Ccy", currency);
    }
  }

  void close(std::string_view /*name*/, std::string_view text) override {
    const Level level = levels_.back();
    if (level.is_top) {
      end_scope(level.scope);
    } else if (level.scope != kOutside && !trim(text).empty()) {
      values(level.scope).add(path_.substr(level.begin), text);
      if (level.scope == kTransaction) batch_bytes_ += text.size();
    }
    path_.resize(level.parent_end);
    levels_.pop_back();
  }

 private:
  enum Scope : std::uint8_t { kOutside, kMessage, kStatement, kBalance, kEntry, kTransaction };
  struct Level {
    Scope scope = kOutside;
    bool is_top = true;     // of its scope
    std::size_t begin = 0;  // of the scope's part of path_
    std::size_t parent_end = 0;
  };

  NamedTexts& values(Scope scope) { return values_[scope]; }

  Scope scope_of(std::string_view name, const Level& parent) {
    if (parent.scope == kOutside) {
      const auto* const found = std::ranges::find(kCamtMessages, name, &CamtMessage::root);
      if (found == kCamtMessages.end()) return kOutside;
      message_ = found;
      return kMessage;
    }
    if (parent.scope == kMessage && name == message_->statement) return kStatement;
    if (parent.scope == kStatement && name == "Bal") return kBalance;
    if (parent.scope == kEntry && name == "TxDtls") return kTransaction;
    return name == "Ntry" ? kEntry : parent.scope;
  }

  void begin_scope(Scope scope, std::uint64_t line) {
    values(scope).reset(line);
    if (scope == kStatement) interim_.clear();
    if (scope != kEntry) return;
    if (levels_[levels_.size() - 2].scope != kStatement) {
      fail_on_line(line, fmt::format("Ntry is not directly in a {}", message_->statement));
    }
    name_statement();
    entry_ = {};
    batch_bytes_ = 0;
    has_charges_ = false;
  }

  void end_scope(Scope scope) {
    if (scope == kTransaction) add_transaction();
    if (scope == kEntry) add_entry();
    if (scope == kBalance) add_balance();
    if (scope == kStatement) end_statement();
  }

  void name_statement() {
    const NamedTexts& own = values(kStatement);
    Statement& statement = out_.statement;
    if (statement.line != 0) return;
    statement.line = own.line();
    statement.name = own["Id"];
    statement.account = account_at(own, "Acct");
    statement.currency = own["Acct/Ccy"];
    if (statement.opening) statement.currency = statement.opening->currency;
  }

  void add_balance() {
    const NamedTexts& own = values(kBalance);
    const std::string_view code = own["Tp/CdOrPrtry/Cd"];
    if (code != "OPBD" && code != "PRCD" && code != "CLBD" && code != "ITBD") return;
    const Balance balance{directed(own["Amt"], is_debit(own), own.line()),
                          std::string(own["Amt@Ccy"]), day_at(own, "Dt")};
    if (code == "ITBD" || own["Tp/SubTp/Cd"] == "INTM") {
      interim_.resize(std::min<std::size_t>(interim_.size(), 1));
      interim_.push_back(balance);
    } else if (code == "CLBD") {
      out_.statement.closing = balance;
    } else if (code == "OPBD" || !out_.statement.opening) {
      out_.statement.opening = balance;
    }
  }

  void add_transaction() {
    const NamedTexts& own = values(kTransaction);
    const NamedTexts& entry = values(kEntry);
    if (entry_.details.size() == kMaxRecordsInMessage || batch_bytes_ > kMaxExpandedBytes) {
      fail_on_line(entry.line(), fmt::format("the batch has more than {} transactions or {} MiB",
                                             kMaxRecordsInMessage, kMaxExpandedBytes >> 20));
    }
    Transaction& one = entry_.details.emplace_back();
    const bool is_out = is_debit(own["CdtDbtInd"].empty() ? entry : own);
    for (const std::string path :
         {"Amt", "AmtDtls/TxAmt/Amt", "AmtDtls/CntrValAmt/Amt", "AmtDtls/InstdAmt/Amt"}) {
      const std::string_view currency = own[path + "@Ccy"];
      const bool is_better = one.currency != entry["Amt@Ccy"] && currency == entry["Amt@Ccy"];
      if (own[path].empty() || (one.amount && !is_better)) continue;
      one.amount = directed(own[path], is_out, own.line());
      one.currency = currency;
    }
    one.creditor_reference = own["RmtInf/Strd/CdtrRefInf/Ref"];
    one.reference = first_given(
        {own["Refs/EndToEndId"], one.creditor_reference, own["Refs/InstrId"], own["Refs/ChqNb"]});
    one.text = own.words({"RmtInf/Ustrd", "RmtInf/Strd/RfrdDocInf/Nb", "RmtInf/Strd/CdtrRefInf/Ref",
                          "RmtInf/Strd/AddtlRmtInf", "RtrInf/AddtlInf", "AddtlTxInf"});
    // In a reversal or a return, the parties keep the roles that they had in the payment.
    const bool is_back = is_true(entry["RvslInd"]) || !own["RtrInf/Rsn/Cd"].empty();
    take_party(own, is_out != is_back, one);
    has_charges_ |= has_charges(own);
  }

  void take_party(const NamedTexts& own, bool is_creditor, Transaction& one) const {
    std::string role = is_creditor ? "RltdPties/Cdtr" : "RltdPties/Dbtr";
    const std::string other = is_creditor ? "RltdPties/Dbtr" : "RltdPties/Cdtr";
    const auto name_of = [&own](const std::string& of) {
      return first_given({own[of + "/Nm"], own[of + "/Pty/Nm"]});
    };
    const std::string& ours = out_.statement.account;
    const std::string_view account = account_at(own, role + "Acct");
    const std::string_view other_account = account_at(own, other + "Acct");
    const bool is_absent = account.empty() && name_of(role).empty();
    if (!ours.empty() && other_account != ours &&
        (account == ours || (is_absent && !other_account.empty()))) {
      role = other;
    }
    one.party = name_of(role);
    one.party_account = account_at(own, role + "Acct");
  }

  static bool has_charges(const NamedTexts& own) {
    return !own.words({"Chrgs/Amt", "Chrgs/Rcrd/Amt", "Chrgs/TtlChrgsAndTaxAmt"}).empty();
  }

  void add_entry() {
    const NamedTexts& own = values(kEntry);
    std::vector<Transaction>& details = entry_.details;
    entry_.line = own.line();
    entry_.is_debit = is_debit(own);
    entry_.amount = directed(own["Amt"], entry_.is_debit, own.line());
    entry_.currency = own["Amt@Ccy"];
    const std::string_view status = first_given({own["Sts"], own["Sts/Cd"], own["Sts/Prtry"]});
    entry_.is_pending = !status.empty() && status != "BOOK";
    entry_.booking_date = day_at(own, "BookgDt");
    entry_.value_date = day_at(own, "ValDt");
    entry_.bank_id = first_given(
        {own["AcctSvcrRef"], details.size() == 1 ? values(kTransaction)["Refs/AcctSvcrRef"] : "",
         out_.unless_a_position(own["NtryRef"])});

    for (const auto member : {&Transaction::reference, &Transaction::creditor_reference,
                              &Transaction::party, &Transaction::party_account}) {
      const auto is_shared = [&](const Transaction& one) {
        return one.*member == details.front().*member;
      };
      if (!details.empty() && std::ranges::all_of(details, is_shared)) {
        entry_.*member = details.front().*member;
      }
    }
    if (entry_.reference.empty()) entry_.reference = first_given({own["NtryDtls/Btch/PmtInfId"]});
    for (const Transaction& one : details) append_words(entry_.text, one.text);
    if (const std::string note = own.words({"AddtlNtryInf"}); note != entry_.text) {
      append_words(entry_.text, note);
    }
    if (details.size() == 1) details.clear();
    if (!details.empty() && !has_charges_ && !has_charges(own)) check_batch();
    out_.add(std::move(entry_));
  }

  void check_batch() {
    Decimal sum;
    for (const Transaction& one : entry_.details) {
      if (!one.amount || one.currency != entry_.currency) return;
      sum = sum_of(sum, *one.amount);
    }
    if (compare(sum, *entry_.amount) == 0) return;
    out_.report(entry_.line, fmt::format("the entry is for {}, but its transactions add up to {}",
                                         amount_text(*entry_.amount, entry_.currency),
                                         amount_text(sum, entry_.currency)));
  }

  void end_statement() {
    const NamedTexts& own = values(kStatement);
    const bool has_own_pages = !own["StmtPgntn/PgNb"].empty() || !own["RptPgntn/PgNb"].empty() ||
                               !own["NtfctnPgntn/PgNb"].empty();
    const NamedTexts& pages = has_own_pages ? own : values(kMessage);
    const std::string path =
        has_own_pages ? fmt::format("{}Pgntn/", message_->statement) : "GrpHdr/MsgPgntn/";
    Statement& statement = out_.statement;
    statement.page = read_count(pages[path + "PgNb"]).value_or(0);
    const bool has_more = is_false(pages[path + "LastPgInd"]);
    const bool is_paged = statement.page > 1 || has_more;
    // A message's pages need not be those of one report or notification.
    const bool is_stmt = message_->statement == "Stmt";
    if (is_stmt || has_own_pages) {
      statement.follows_a_page = statement.page > 1 && !statement.opening;
      statement.precedes_a_page = has_more && !statement.closing;
    }
    // A report in the course of a day may list only some of what its interim balance holds.
    if (is_stmt) {
      statement.number =
          read_count(first_given({own["LglSeqNb"], own["ElctrncSeqNb"]})).value_or(0);
      take_interim_balances();
    }
    statement.may_share_balances = is_paged && (has_own_pages || message_->statement != "Ntfctn");
    name_statement();
    if (!is_paged) check_summary();
    out_.end_statement();
  }

  void take_interim_balances() {
    Statement& statement = out_.statement;
    if (statement.follows_a_page && !interim_.empty()) {
      statement.opening = interim_.front();
      interim_.erase(interim_.begin());
    }
    if (statement.precedes_a_page && !interim_.empty()) statement.closing = interim_.back();
  }

  void check_summary() {
    using Of = StatedTotal::Of;
    const NamedTexts& own = values(kStatement);
    for (const auto& [of, name] : {std::pair(Of::kEntries, "TtlNtries"),
                                   {Of::kCredits, "TtlCdtNtries"},
                                   {Of::kDebits, "TtlDbtNtries"}}) {
      const std::string path = fmt::format("TxsSummry/{}/", name);
      StatedTotal total{of, own.line(), read_count(own[path + "NbOfNtries"])};
      if (const std::string_view sum = own[path + "Sum"]; !sum.empty()) {
        total.sum = read_amount(sum, own.line());
      }
      out_.check(total);
    }
    for (const auto& [amount, mark] :
         {std::pair("TtlNetNtryAmt", "CdtDbtInd"), {"TtlNetNtry/Amt", "TtlNetNtry/CdtDbtInd"}}) {
      const std::string path = "TxsSummry/TtlNtries/";
      if (own[path + amount].empty() || own[path + mark].empty()) continue;
      out_.check({Of::kNet, own.line(), std::nullopt,
                  directed(own[path + amount], is_debit(own, path + mark), own.line())});
    }
  }

  EntryWriter& out_;
  const CamtMessage* message_ = nullptr;
  std::vector<Level> levels_ = std::vector<Level>(1);
  std::string path_;
  std::array<NamedTexts, kTransaction + 1> values_;  // by Scope
  std::vector<Balance> interim_;                     // the first and the last
  Entry entry_;
  std::size_t batch_bytes_ = 0;
  bool has_charges_ = false;
};

}  // namespace

std::string_view camt_name(std::string_view start) {
  if (!start.starts_with('<')) return {};
  for (const CamtMessage& message : kCamtMessages) {
    for (const char before : {'<', ':'}) {
      for (const char after : {'>', ' ', '\r', '\n', '\t'}) {
        const std::string tag = fmt::format("{}{}{}", before, message.root, after);
        if (start.find(tag) != std::string_view::npos) return message.name;
      }
    }
  }
  return {};
}

void read_camt(std::string_view text, EntryWriter& out) {
  const std::string_view blank = text.substr(0, text.find('<'));
  text.remove_prefix(blank.size());
  const auto next = [&text] {
    const std::string_view part = text.substr(0, kFedBytes);
    text.remove_prefix(part.size());
    return part;
  };
  CamtReader reader(out);
  const auto blank_lines = static_cast<std::uint64_t>(std::ranges::count(blank, '\n'));
  read_xml({.next = next, .is_utf8 = true, .first_line = blank_lines + 1}, reader);
}

}  // namespace recon
