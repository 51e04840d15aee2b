#include "app/init/vocabulary.h"

#include <absl/strings/ascii.h>

#include <algorithm>
#include <array>
#include <utility>

#include "base/text.h"

namespace recon::init {
namespace {

// By Meaning. A word after * may be part of a longer one, as in Rechnungsbetrag.
constexpr auto kNameWords = std::to_array<std::string_view>({
    "id uuid guid key pk ref reference no nr num number seq sequence sequential line sku fitid "
    "*nummer *referenz *referen référence numéro numero número *番号",
    "zip zipcode *postcode postal plz phone tel mobile fax iban bic ean isbn code ssn",
    "*amount amt total sum gross net price cents paid fee fees tax vat cost value *betrag umsatz "
    "summe *preis montant *import *bedrag *belopp beløb beløp kwota částka valor *金額 *金额 сумма",
    "qty *quantity count units stock weight *menge anzahl",
    "*balance bal *saldo solde kontostand *残高 *余额",
    "*debit dr out *withdraw outflow spent soll *belast ausgang débit débito debet cargo addebiti "
    "uscite af *出金 *支出 *引出",
    "*credit cr in *deposit inflow received haben *gutschrift eingang crédit crédito kredit abono "
    "accrediti entrate bij *入金 *収入 *收入 *預入",
    "currency ccy curr *währung *waehrung devise moneda moeda munt divisa",
    "*time date day created updated ts at epoch due *datum tag fecha",
    "version revision rev updated modified lsn op",
    "status state result outcome type kind category event",
    "text *description desc memo details narrative narration particulars note notes comment "
    "remarks purpose *zweck buchungstext beschreibung libellé omschrijving concepto descrizione",
    "fee fees tax vat",
    "type kind category event",
});

constexpr auto kBalanceLabels = std::to_array<std::string_view>(
    {"opening_balance", "closing_balance",  "beginning_balance", "starting_balance",
     "ending_balance",  "previous_balance", "final_balance",     "balance_brought",
     "balance_carried", "balance_forward",  "balance_b_f",       "balance_c_f",
     "balance_as",      "brought_forward",  "carried_forward",   "anfangssaldo",
     "endsaldo",        "schlusssaldo",     "alter_kontostand",  "neuer_kontostand",
     "kontostand",      "ancien_solde",     "nouveau_solde",     "solde_initial",
     "solde_final",     "solde_au",         "saldo_inicial",     "saldo_final",
     "saldo_finale",    "saldo_iniziale",   "saldo_anterior",    "beginsaldo",
     "eindsaldo"});

// The debit first.
constexpr auto kSignPairs =
    std::to_array<std::pair<std::string_view, std::string_view>>({{"DR", "CR"},
                                                                  {"DB", "CR"},
                                                                  {"D", "C"},
                                                                  {"Debit", "Credit"},
                                                                  {"DBIT", "CRDT"},
                                                                  {"-", "+"},
                                                                  {"out", "in"},
                                                                  {"Withdrawal", "Deposit"},
                                                                  {"Expense", "Income"},
                                                                  {"S", "H"},
                                                                  {"Soll", "Haben"},
                                                                  {"Af", "Bij"},
                                                                  {"Debet", "Kredit"},
                                                                  {"Débit", "Crédit"},
                                                                  {"Débito", "Crédito"},
                                                                  {"Cargo", "Abono"},
                                                                  {"出金", "入金"},
                                                                  {"支出", "收入"}});

std::string_view take_word(std::string_view& words, char separator) {
  const std::string_view word = words.substr(0, words.find(separator));
  words.remove_prefix(std::min(word.size() + 1, words.size()));
  return word;
}

bool lists_word(std::string_view list, std::string_view word) {
  while (!list.empty()) {
    const std::string_view entry = take_word(list, ' ');
    if (entry[0] == '*' ? word.find(entry.substr(1)) != std::string_view::npos : word == entry) {
      return true;
    }
  }
  return false;
}

}  // namespace

std::string plain_name(std::string_view name) {
  const auto is_letter = [](char c) { return absl::ascii_isalnum(c) || !absl::ascii_isascii(c); };
  std::string plain;
  char before = 0;
  for (const char c : name) {
    const bool begins_word =
        !is_letter(before) || (absl::ascii_islower(before) && absl::ascii_isupper(c));
    before = c;
    if (!is_letter(c)) continue;
    if (begins_word && !plain.empty()) plain += '_';
    plain += c;
  }
  return fold_case(composed(plain));
}

Meanings::Meanings(std::string_view name) {
  const std::string plain = plain_name(name);
  unsigned last = 0;
  for (std::string_view rest = plain; !rest.empty();) {
    const std::string_view word = take_word(rest, '_');
    last = 0;
    for (std::size_t i = 0; i < kNameWords.size(); ++i) {
      if (lists_word(kNameWords[i], word)) last |= 1U << i;
    }
    bits_ |= last;
  }
  // The last word says what it is: a price_id is no price, and a line_total no identifier.
  const unsigned labels = bit(Meaning::kIdentifier) | bit(Meaning::kCode);
  if ((last & labels) != 0) {
    bits_ &= labels | bit(Meaning::kCurrency) | bit(Meaning::kStatus) | bit(Meaning::kVersion) |
             bit(Meaning::kType);
  } else if ((bits_ & ~labels) != 0) {
    bits_ &= ~labels;
  }
}

bool is_null_word(std::string_view text) {
  constexpr auto kWords =
      std::to_array<std::string_view>({"NULL", "null", "Null", "(null)", "\\N", "NaN", "nan", "NaT",
                                       "None", "nil", "NA", "N/A", "n/a", "#N/A", "-", "--"});
  return std::ranges::find(kWords, text) != kWords.end();
}

bool is_failure_word(std::string_view text) {
  const std::string words = plain_name(text);
  return lists_word("failed failure declined denied refused rejected",
                    std::string_view(words).substr(words.rfind('_') + 1));
}

bool is_cancellation_word(std::string_view text) {
  return lists_word("reverted reversed void voided canceled cancelled", fold_case(text));
}

bool is_success_word(std::string_view text) {
  return lists_word("completed succeeded success successful settled booked posted",
                    fold_case(text));
}

bool is_reversal_word(std::string_view text) {
  return lists_word("refund chargeback reversal return", fold_case(text));
}

bool is_balance_label(std::string_view text) {
  const std::string words = plain_name(text) + "_";
  return std::ranges::any_of(kBalanceLabels, [&words](std::string_view label) {
    return words.starts_with(label) && words[label.size()] == '_';
  });
}

bool is_totals_label(std::string_view text) {
  const std::string words = plain_name(text);
  return lists_word(
      "total totals grand subtotal sum balance summe gesamt gesamtsumme saldo solde "
      "totale totaal totaux somme suma summa итого 合计 合計",
      std::string_view(words).substr(0, words.find('_')));
}

std::optional<SignWord> sign_word(std::string_view text) {
  constexpr std::size_t kMaxWordBytes = 12;
  if (text.size() > kMaxWordBytes) return std::nullopt;
  const std::string word = fold_case(text);
  for (const auto& [debit, credit] : kSignPairs) {
    if (word == fold_case(debit)) return SignWord{true, credit};
    if (word == fold_case(credit)) return SignWord{false, debit};
  }
  return std::nullopt;
}

}  // namespace recon::init
