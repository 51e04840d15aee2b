#include "formats/statements/entry_writer.h"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "base/bytes.h"
#include "base/json_text.h"
#include "base/terminal.h"
#include "formats/statements/values.h"

namespace recon {
namespace {

constexpr std::size_t kMaxFindingsInFile = 1000;

std::string day_text(const Day& day) {
  return day ? fmt::format("{:04}-{:02}-{:02}", day->year(), day->month(), day->day()) : "";
}

// Ids are stored, so this must never change.
std::uint64_t content_hash(const Entry& entry, std::string_view account) {
  std::uint64_t hash = hash_bytes(account);
  for (const std::string& part : {day_text(entry.booking_date), day_text(entry.value_date),
                                  entry.amount.value_or(Decimal{}).reduced().text(), entry.currency,
                                  entry.reference, entry.text, entry.party, entry.party_account}) {
    hash = hash_bytes(part, hash);
  }
  return hash;
}

}  // namespace

void EntryWriter::add(Entry entry) {
  if (entry.currency.empty()) entry.currency = statement.currency;
  if (statement.currency.empty()) statement.currency = entry.currency;
  if (!entry.booking_date && !entry.is_pending) entry.booking_date = entry.value_date;
  if (!entry.value_date) entry.value_date = entry.booking_date;
  count(entry);

  const std::string id = unique_id(entry);
  if (id == entry.bank_id && !entry.is_pending && entry.booking_date) {
    std::uint64_t hash = hash_bytes(id, hash_bytes(statement.account));
    hash = hash_bytes(entry.amount.value_or(Decimal{}).reduced().text(), hash);
    out_.bank_ids.push_back({hash_bytes(entry.reference, hash),
                             static_cast<std::uint32_t>(entry.line),
                             static_cast<std::int32_t>(*entry.booking_date - absl::CivilDay())});
  }
  for (; line_ < entry.line; ++line_) json_ += '\n';
  append_members(id, entry, entry);
  json_ += R"(,"details":[)";
  // Under `each: details`, an entry that is no batch must not vanish.
  if (entry.details.empty()) {
    append_members(id, entry, entry);
    json_ += "},";
  }
  for (std::size_t i = 0; i < entry.details.size(); ++i) {
    append_members(fmt::format("{}/{}", id, i + 1), entry.details[i], entry);
    json_ += "},";
  }
  json_.back() = ']';
  sink_(json_ += '}');
  json_.clear();
}

void EntryWriter::count(const Entry& entry) {
  const Decimal amount = entry.amount.value_or(Decimal{});
  for (Tallies* tallies : {&all_, &booked_}) {
    if (tallies == &booked_ && entry.is_pending) continue;
    Tally& tally = (*tallies)[entry.is_debit ? 1 : 0];
    ++tally.count;
    tally.sum = sum_of(tally.sum, negated(amount, entry.is_debit));
  }
  if (entry.is_pending) return;
  if (entry.currency != statement.currency) statement.other_currency = entry.currency;
  Decimal& of_day = statement.booked[entry.booking_date];
  of_day = sum_of(of_day, amount);
}

// Nothing in it depends on where a download begins, as long as that is between days.
std::string EntryWriter::unique_id(const Entry& entry) {
  const std::uint64_t account = hash_bytes(statement.account);
  std::string id = entry.bank_id;
  if (!id.empty() && ids_.insert(hash_bytes(id, account)).second) return id;
  if (id.empty()) id = day_text(entry.booking_date);
  id += fmt::format("{}{:016x}", id.empty() ? "" : "-", content_hash(entry, statement.account));
  const std::uint64_t hash = hash_bytes(id, account);
  return ids_.insert(hash).second ? id : fmt::format("{}-{}", id, ++twins_[hash] + 1);
}

void EntryWriter::append_members(std::string_view id, const Transaction& transaction,
                                 const Entry& entry) {
  const auto append = [this](std::string_view name, std::string_view text) {
    json_.append(",\"").append(name).append("\":");
    if (text.empty()) {
      json_ += "null";
    } else {
      append_json_string(json_, text);
    }
  };
  const std::string& currency =
      transaction.currency.empty() ? entry.currency : transaction.currency;
  append_json_string(json_ += R"({"id":)", id);
  json_ += R"(,"amount":)";
  json_ += transaction.amount ? amount_text(*transaction.amount, currency) : "null";
  append("currency", currency);
  append("booking_date", day_text(entry.booking_date));
  append("value_date", day_text(entry.value_date));
  append("account", statement.account);
  append("status", entry.is_pending ? "pending" : "booked");
  append("reference", transaction.reference);
  append("creditor_reference", transaction.creditor_reference);
  append("text", transaction.text);
  append("party", transaction.party);
  append("party_account", transaction.party_account);
}

std::string_view EntryWriter::unless_a_position(std::string_view reference) const {
  const auto number = read_count(reference);
  return number == entries() || number == entries() + 1 ? std::string_view() : reference;
}

void EntryWriter::check(const StatedTotal& total) {
  using Of = StatedTotal::Of;
  const auto tally_of = [&total](const Tallies& both) {
    if (total.of == Of::kCredits || total.of == Of::kDebits) {
      return both[total.of == Of::kDebits ? 1 : 0];
    }
    return Tally{both[0].count + both[1].count,
                 sum_of(both[0].sum, negated(both[1].sum, total.of == Of::kNet))};
  };
  const auto fits = [&total](const Tally& tally) {
    return total.count.value_or(tally.count) == tally.count &&
           compare(total.sum.value_or(tally.sum), tally.sum) == 0;
  };
  // Banks differ on whether what is pending counts.
  const Tally found = tally_of(all_);
  if (fits(found) || fits(tally_of(booked_))) return;
  const auto words = [&](std::uint64_t count, const Decimal& sum) {
    std::string text = total.count ? with_thousands(count) : "";
    if (total.count && total.sum) text += " for ";
    return total.sum ? text + amount_text(sum, statement.currency) : text;
  };
  constexpr std::array<std::string_view, 4> kNames = {"credits", "debits", "entries",
                                                      "credits less debits"};
  report(total.line, fmt::format("the control total of {} is {}, but the statement has {}",
                                 kNames[static_cast<std::size_t>(total.of)],
                                 words(total.count.value_or(0), total.sum.value_or(Decimal{})),
                                 words(found.count, found.sum)));
}

void EntryWriter::derive_other_balance(Day date) {
  if (statement.opening.has_value() == statement.closing.has_value()) return;
  const bool has_opening = statement.opening.has_value();
  Balance other = has_opening ? *statement.opening : *statement.closing;
  const Decimal net = sum_of(booked_[0].sum, negated(booked_[1].sum));
  other.amount = sum_of(other.amount, negated(net, !has_opening));
  other.date = date;
  (has_opening ? statement.closing : statement.opening) = std::move(other);
}

void EntryWriter::end_statement() {
  if (statement.opening || statement.closing || statement.may_share_balances ||
      (statement.first_day && statement.last_day)) {
    out_.all.push_back(std::move(statement));
  }
  statement = {};
  all_ = booked_ = {};
}

void EntryWriter::report(std::uint64_t line, std::string text) {
  if (out_.findings.size() > kMaxFindingsInFile) return;
  if (out_.findings.size() == kMaxFindingsInFile) text = "from here on there are too many to list";
  out_.findings.push_back({line, std::move(text)});
}

}  // namespace recon
