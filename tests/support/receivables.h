#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "base/time.h"

// A workload for a rule with passes, which knows what must become of each record. It is a row of
// independent affairs, each between one customer and a tenant, and uses nothing of the engine.
namespace recon::test {

inline constexpr std::array<const char*, 2> kPairedSources = {"orders", "payments"};
// Of each source, as members of a YAML map in flow style.
inline constexpr const char* kPairedSourceSettings =
    "id: id, fields: {tenant: tenant, account: account, amount: amount, date: date, text: text}";
// The lines of a reconciliation that say how it links and compares.
inline constexpr const char* kPairingSettings = R"(    scope: [tenant]
    compare:
      amount: {type: decimal, allow: [{name: discount, source: payments, short_by: 2%}]}
    pair:
      - {name: by-number, same: [account], mentions: {payments.text: orders.text}}
      - {name: by-amount, same: [account, amount], near: {date: 3d}}
      - {name: by-sum, same: [account], near: {date: 3d}, adds_up: amount}
      - {name: any-account, same: [amount], near: {date: 3d}, after: 1s}
)";
inline constexpr std::string_view kPatientPass = "any-account";
inline constexpr Nanos kPatientPassAfter = kSecond;

// An affair ends as it is meant to if its messages keep their spacing to within the jitter, a
// settled key is remembered for the span, and no break expires sooner than that.
inline constexpr Nanos kAffairSpan = 3 * kSecond;
inline constexpr Nanos kAffairJitter = 300 * kMillisecond;

// What becomes of a record, unless it is resolved.
struct Fate {
  std::string status = "missing";
  std::string pass = {};     // empty without a link
  std::size_t size = 0;      // of the link
  int group = 0;             // it is linked only with records of its affair that have the same
  std::string allowed = {};  // the name and the amount
  bool has_suggestions = false;
};

// One message. A record that is sent again has several.
struct Posting {
  std::size_t source = 0;
  std::string id;  // begins with the affair's number
  std::string tenant;
  std::string account;
  std::string amount;
  std::string date;
  std::string text;
  Nanos offset = 0;  // from the affair's start
  Fate fate;
  bool is_repeat = false;

  [[nodiscard]] std::string key() const;
  [[nodiscard]] std::string json() const;
};

struct Affair {
  std::string_view kind;
  std::vector<Posting> postings;
};

struct Receivables {
  std::uint64_t seed = 0;
  std::uint64_t tenants = 1;
  std::uint64_t plain_percent = 0;  // of affairs that are one order and its payment in any case

  // The same for the same number. Its amounts are those of no other.
  [[nodiscard]] Affair affair(std::uint64_t number) const;
  static std::vector<std::string_view> kinds();
};

}  // namespace recon::test
