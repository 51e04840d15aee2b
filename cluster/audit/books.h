#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <tuple>
#include <vector>

#include "engine/holding.h"

// A period in money. An item is what one source has sent for one key with one booking date.
// Closings store all of this as base/packing.h says.
namespace recon {

struct MoneySum {
  std::optional<Decimal> amount = Decimal();  // empty once it has outgrown 38 digits
  std::int64_t count = 0;
  std::int64_t without_amount = 0;  // of those

  static MoneySum of(const std::optional<Decimal>& one) {
    return {one.value_or(Decimal()), 1, one ? 0 : 1};
  }
  MoneySum& operator+=(const MoneySum& other);
  MoneySum operator-() const;
  [[nodiscard]] bool is_zero() const {
    return count == 0 && without_amount == 0 && amount && amount->units == 0;
  }
  static auto members(auto& self) { return std::tie(self.amount, self.count, self.without_amount); }
};

// The first six are a source's, and the next two a code's. The last counts, by day, what may make
// the booked figures of that day and of earlier ones wrong.
enum class Posting : std::uint8_t {
  kOpening,
  kNew,
  kRestated,  // by a change of the rule
  kMatched,
  kResolved,
  kClosing,
  kWrittenOff,
  kAllowed,
  kDoubt
};
inline constexpr std::array<std::string_view, 6> kBalanceNames = {"opening", "new",      "restated",
                                                                  "matched", "resolved", "closing"};

// What a doubt's line has for its name, where that is not the source of items without a date.
inline constexpr std::string_view kRebuildDoubt = "(rebuild)";
inline constexpr std::string_view kRoomDoubt = "(room)";

struct BookLine {
  Posting posting = Posting::kOpening;
  std::string name;  // of the source, or the code
  std::string currency;
  std::int64_t day = 0;  // only among the lines by day
  std::string by = {};
  bool is_proved = false;
  std::string approver = {};

  static auto members(auto& self) {
    return std::tie(self.posting, self.name, self.currency, self.day, self.by, self.is_proved,
                    self.approver);
  }
  bool operator<(const BookLine& other) const;
};
using Journal = std::map<BookLine, MoneySum>;

struct OpenItem {
  std::string key;
  std::string source;
  std::string currency;
  std::optional<Decimal> amount;
  Status status = Status::kWaiting;  // by booking date, it may have settled since
  Nanos first_seen = 0;
  std::int64_t day = 0;
  std::string owner = {};

  static auto members(auto& self) {
    return std::tie(self.key, self.source, self.currency, self.amount, self.status, self.first_seen,
                    self.day, self.owner);
  }
};

// By booking date, the item was open from its day until this one began. A count of -1 takes an
// earlier stay back.
struct Stay {
  OpenItem item;
  std::int64_t until = 0;
  std::int64_t count = 1;

  static auto members(auto& self) { return std::tie(self.item, self.until, self.count); }
};

// Of one source in one currency.
struct SourceBalance : std::array<MoneySum, kBalanceNames.size()> {
  [[nodiscard]] const MoneySum& of(Posting posting) const {
    return (*this)[static_cast<std::size_t>(posting)];
  }
  // The movements are posted as they happen, and the ends counted from the open keys.
  [[nodiscard]] bool adds_up() const;
};

struct BookingDays {
  std::int64_t from = INT64_MIN;
  std::int64_t to = INT64_MAX;  // left out itself
};

struct BookRoom {
  std::size_t open = SIZE_MAX;   // past this many, none is listed
  std::size_t stays = SIZE_MAX;  // and past this, further ones are a doubt
};

struct Books {
  Journal lines;
  Journal by_day;
  std::vector<OpenItem> open;  // at the end
  bool lists_open = true;      // a closing in the middle of a day has only their sums
  std::vector<Stay> stays;
  BookRoom room;
  std::optional<BookingDays> booking;  // if `lines` and `open` go by booking date

  void post(const Holding& before, const Holding& after, bool is_restated);
  // Of an open key at either end of the period.
  void count_open(const Holding& key, Posting posting);
  void doubt(std::string_view why, std::int64_t day, int sign = 1);
  // Goes on with the period that follows.
  void append(Books later);
  // Of books that reach from the beginning to the present.
  void go_by_booking(BookingDays days);

  [[nodiscard]] std::map<std::pair<std::string, std::string>, SourceBalance> balances() const;
  // By booking date: how often each reason applies to the period.
  [[nodiscard]] std::map<std::string, std::int64_t> doubts() const;

 private:
  void post_item(const Holding& key, const Holding::Item& item, int sign, bool is_restated);
  void post_differences(const Holding& key, int sign);
};

}  // namespace recon
