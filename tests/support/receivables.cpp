#include "tests/support/receivables.h"

#include <fmt/core.h>

#include "base/bytes.h"

namespace recon::test {
namespace {

std::string money_text(std::uint64_t cents) {
  return fmt::format("{}.{:02}", cents / 100, cents % 100);
}

// An amount is a multiple of the affair's unit, and cents that tell which multiple.
class AffairWriter {
 public:
  AffairWriter(const Receivables& workload, std::uint64_t number)
      : number_(number), state_(hash_bytes(std::to_string(number), workload.seed)) {
    tenant_ = below(workload.tenants);
  }

  std::uint64_t below(std::uint64_t limit) { return (state_ = hash_bytes("next", state_)) % limit; }
  std::vector<Posting> take() { return std::move(postings_); }

  void named() {
    const Fate fate{"matched", "by-number", 2};
    const std::string text = "Paid inv " + reference(order(unit_, fate));
    payment(unit_, fate).text = text;
  }

  void unnamed() {
    const Fate fate{"matched", "by-amount", 2};
    order(unit_, fate);
    payment(unit_, fate);
  }

  void in_parts() {
    const Fate fate{"matched", "by-number", 4};
    const std::string text = "part of INV" + reference(order(3 * unit_ + 7, fate));
    for (const unsigned cents : {1, 2, 4}) payment(unit_ + cents, fate).text = text;
  }

  void two_named() {
    const Fate fate{"matched", "by-number", 3};
    const std::string first = reference(order(unit_ + 1, fate));
    const std::string second = reference(order(unit_ + 2, fate));
    payment(2 * unit_ + 3, fate).text = fmt::format("inv/{}, inv/{}", first, second);
  }

  void summed() {
    const Fate fate{"matched", "by-sum", 4};
    for (const unsigned cents : {1, 2, 4}) order(unit_ + cents, fate);
    payment(3 * unit_ + 7, fate);
  }

  void discounted() {
    const std::uint64_t discount = unit_ / 50 + 1;
    const Fate fate{"matched", "by-number", 2, 0, "discount " + money_text(discount)};
    const std::string text = "INV " + reference(order(unit_ + 50, fate));
    payment(unit_ + 50 - discount, fate).text = text;
  }

  void underpaid() {
    const Fate fate{"mismatched", "by-number", 2};
    const std::string text = "INV " + reference(order(unit_ + 50, fate));
    payment(unit_ + 10, fate).text = text;
  }

  void paid_twice() {
    const Fate fate{"mismatched", "by-number", 3};
    const std::string text = "INV " + reference(at(0, 100, order(unit_, fate)));
    at(0, 100, payment(unit_, fate)).text = text;
    at(0, 800, payment(unit_, fate)).text = text;
  }

  void recurring() {
    order(unit_, {"matched", "by-amount", 2, 1}).date = "2026-01-10";
    order(unit_, {}).date = "2026-02-10";
    order(unit_, {"matched", "by-amount", 2, 2}).date = "2026-03-10";
    payment(unit_, {"matched", "by-amount", 2, 1}).date = "2026-01-11";
    payment(unit_, {"matched", "by-amount", 2, 2}).date = "2026-03-12";
  }

  void twins() {
    const Fate fate{"matched", "by-amount", 2};
    for (int twin = 0; twin < 2; ++twin) {
      order(unit_, fate).text = "RENT-0";
      payment(unit_, fate);
    }
  }

  void tied() {
    at(0, 50, payment(unit_, {})).date = "2026-01-09";
    at(0, 50, payment(unit_, {})).date = "2026-01-11";
    at(400, 500, order(unit_, {.has_suggestions = true}));
  }

  void from_another_account() {
    const Fate fate{"matched", std::string(kPatientPass), 2};
    at(0, 1000, order(unit_, fate));
    at(0, 1000, payment(unit_, fate)).account += "-other";
  }

  void decoyed() {
    const Fate fate{"matched", "by-amount", 2};
    at(0, 50, order(unit_, fate));
    at(0, 50, payment(unit_, {})).account += "-other";
    at(400, 600, payment(unit_, fate));
  }

  void across_tenants() {
    const std::string text = "INV " + reference(order(unit_, {}));
    Posting& stray = payment(unit_, {});
    stray.text = text;
    stray.tenant = fmt::format("t{}", tenant_ + 1);
  }

  void unpaid() { order(unit_, {}); }
  void unexplained() { payment(unit_, {}); }

  void redelivered() {
    unnamed();
    repeat(at(0, 100, postings_[below(2)]));
  }

  void contradicted() {
    at(0, 100, payment(unit_, {}));
    repeat(at(0, 100, order(unit_, {"conflict"}))).amount = money_text(unit_ + 20);
  }

 private:
  Nanos between(Nanos least_ms, Nanos most_ms) {
    const auto span = static_cast<std::uint64_t>((most_ms - least_ms) * kMillisecond);
    return least_ms * kMillisecond + static_cast<Nanos>(below(span));
  }

  Posting& at(Nanos least_ms, Nanos most_ms, Posting& posting) {
    posting.offset = between(least_ms, most_ms);
    return posting;
  }

  Posting& add(std::size_t source, std::uint64_t cents, const Fate& fate) {
    postings_.push_back({.source = source,
                         .id = fmt::format("{}-{}", number_, postings_.size()),
                         .tenant = fmt::format("t{}", tenant_),
                         .account = fmt::format("DE{:012}", number_),
                         .amount = money_text(cents),
                         .date = "2026-01-10",
                         .text = "thank you",
                         .fate = fate});
    return at(0, below(4) == 0 ? 2400 : 500, postings_.back());
  }

  Posting& order(std::uint64_t cents, const Fate& fate) {
    Posting& posting = add(0, cents, fate);
    posting.text = "INV-" + reference(posting);
    return posting;
  }
  Posting& payment(std::uint64_t cents, const Fate& fate) { return add(1, cents, fate); }

  [[nodiscard]] std::string reference(const Posting& posting) const {
    return fmt::format("{:07}{}", number_, posting.id.back());
  }

  Posting& repeat(Posting posting) {
    posting.is_repeat = true;
    return at(450, 800, postings_.emplace_back(std::move(posting)));
  }

  std::uint64_t number_;
  std::uint64_t unit_ = 10'000 * (number_ + 1);
  std::uint64_t state_;
  std::uint64_t tenant_ = 0;
  std::vector<Posting> postings_;
};

struct AffairKind {
  std::string_view name;
  void (AffairWriter::*write)();
};
constexpr std::size_t kPlainKinds = 2;
constexpr auto kAffairKinds =
    std::to_array<AffairKind>({{"named", &AffairWriter::named},
                               {"unnamed", &AffairWriter::unnamed},
                               {"in parts", &AffairWriter::in_parts},
                               {"two named", &AffairWriter::two_named},
                               {"summed", &AffairWriter::summed},
                               {"discounted", &AffairWriter::discounted},
                               {"underpaid", &AffairWriter::underpaid},
                               {"paid twice", &AffairWriter::paid_twice},
                               {"recurring", &AffairWriter::recurring},
                               {"twins", &AffairWriter::twins},
                               {"tied", &AffairWriter::tied},
                               {"from another account", &AffairWriter::from_another_account},
                               {"decoyed", &AffairWriter::decoyed},
                               {"across tenants", &AffairWriter::across_tenants},
                               {"unpaid", &AffairWriter::unpaid},
                               {"unexplained", &AffairWriter::unexplained},
                               {"redelivered", &AffairWriter::redelivered},
                               {"contradicted", &AffairWriter::contradicted}});

}  // namespace

std::string Posting::key() const { return fmt::format("{}:{}", kPairedSources.at(source), id); }

std::string Posting::json() const {
  return fmt::format(R"({{"type":"{}","id":"{}","tenant":"{}","account":"{}","amount":"{}",)"
                     R"("date":"{}","text":"{}"}})",
                     kPairedSources.at(source), id, tenant, account, amount, date, text);
}

Affair Receivables::affair(std::uint64_t number) const {
  AffairWriter writer(*this, number);
  const bool is_plain = writer.below(100) < plain_percent;
  const AffairKind& kind = kAffairKinds[writer.below(is_plain ? kPlainKinds : kAffairKinds.size())];
  (writer.*kind.write)();
  return {kind.name, writer.take()};
}

std::vector<std::string_view> Receivables::kinds() {
  std::vector<std::string_view> names;
  names.reserve(kAffairKinds.size());
  for (const AffairKind& kind : kAffairKinds) names.push_back(kind.name);
  return names;
}

}  // namespace recon::test
