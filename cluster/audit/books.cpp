#include "cluster/audit/books.h"

#include <algorithm>

namespace recon {
namespace {

std::optional<Decimal> opposite(const std::optional<Decimal>& amount) {
  return amount ? std::optional(negated(*amount)) : std::nullopt;
}

void enter(Journal& journal, BookLine line, const MoneySum& sum) {
  const auto entry = journal.try_emplace(std::move(line)).first;
  if ((entry->second += sum).is_zero()) journal.erase(entry);
}

OpenItem item_of(const Holding& key, const Holding::Item& item) {
  return {key.key,    std::string(item.source), item.currency, item.amount,
          key.status, key.first_seen,           item.day,      key.owner};
}

// Whether the other key has this item of `left`, so that it would be posted in the same way.
bool is_also_in(const Holding& right, const Holding& left, const Holding::Item& one) {
  const bool stands_alike =
      is_settled(left.status) ? left.status == right.status && left.settled_day == right.settled_day
                              : !is_settled(right.status);
  const auto is_same = [&one](const Holding::Item& other) {
    return one.day == other.day && one.source == other.source && one.is_dated == other.is_dated &&
           one.currency == other.currency && one.amount.has_value() == other.amount.has_value() &&
           compare(one.amount.value_or(Decimal()), other.amount.value_or(Decimal())) == 0;
  };
  if (!stands_alike || right.items.empty()) return false;
  // An event adds or removes one item at most, so the others are found at once.
  const auto near = right.items.begin() + std::clamp<std::ptrdiff_t>(&one - left.items.data() - 1,
                                                                     0, std::ssize(right.items));
  return std::any_of(near, right.items.end(), is_same) ||
         std::any_of(right.items.begin(), near, is_same);
}

// The stays of one item may take each other back.
std::vector<OpenItem> open_before(std::int64_t day, const std::vector<OpenItem>& open_now,
                                  const std::vector<Stay>& stays) {
  using Name =
      std::tuple<std::string_view, std::string_view, std::string_view, Nanos, std::int64_t>;
  std::map<Name, std::pair<const OpenItem*, MoneySum>> found;
  const auto add = [&](const OpenItem& item, std::int64_t count) {
    if (item.day >= day) return;
    auto& [shown, sum] = found[{item.key, item.source, item.currency, item.first_seen, item.day}];
    if (shown == nullptr || count > 0) shown = &item;
    sum += {item.amount.value_or(Decimal()), count, item.amount ? 0 : count};
  };
  for (const Stay& stay : stays) {
    if (stay.until >= day) add(stay.item, stay.count);
  }
  for (const OpenItem& item : open_now) add(item, 1);
  std::vector<OpenItem> items;
  for (const auto& [name, own] : found) {
    if (own.second.is_zero()) continue;
    items.push_back(*own.first);
    items.back().amount = own.second.without_amount > 0 ? std::nullopt : own.second.amount;
  }
  return items;
}

}  // namespace

MoneySum& MoneySum::operator+=(const MoneySum& other) {
  amount = amount && other.amount ? add(*amount, *other.amount) : std::nullopt;
  count += other.count;
  without_amount += other.without_amount;
  return *this;
}

MoneySum MoneySum::operator-() const { return {opposite(amount), -count, -without_amount}; }

bool BookLine::operator<(const BookLine& other) const { return members(*this) < members(other); }

bool SourceBalance::adds_up() const {
  MoneySum rest = of(Posting::kOpening);
  for (const Posting in : {Posting::kNew, Posting::kRestated}) rest += of(in);
  for (const Posting out : {Posting::kMatched, Posting::kResolved, Posting::kClosing})
    rest += -of(out);
  return rest.amount ? rest.amount->units == 0 : rest.count == 0;
}

void Books::post(const Holding& before, const Holding& after, bool is_restated) {
  for (const Holding::Item& item : before.items) {
    if (!is_also_in(after, before, item)) post_item(before, item, -1, is_restated);
  }
  for (const Holding::Item& item : after.items) {
    if (!is_also_in(before, after, item)) post_item(after, item, 1, is_restated);
  }
  post_differences(before, -1);
  post_differences(after, 1);
}

void Books::post_item(const Holding& key, const Holding::Item& item, int sign, bool is_restated) {
  const MoneySum sum = sign > 0 ? MoneySum::of(item.amount) : -MoneySum::of(item.amount);
  const std::string source(item.source);
  const Posting settled = key.status == Status::kMatched ? Posting::kMatched : Posting::kResolved;
  enter(lines, {is_restated ? Posting::kRestated : Posting::kNew, source, item.currency}, sum);
  enter(by_day, {Posting::kNew, source, item.currency, item.day}, sum);
  if (!item.is_dated)
    doubt(source, is_settled(key.status) ? std::max(item.day, key.settled_day) : INT64_MAX, sign);
  if (!is_settled(key.status)) return;
  enter(lines, {settled, source, item.currency}, sum);
  // Without a date it gets no stay, or every key that is open at midnight would.
  const std::int64_t until = item.is_dated ? key.settled_day : item.day;
  enter(by_day, {settled, source, item.currency, until}, sum);
  if (until <= item.day) return;
  if (stays.size() >= room.stays) return doubt(kRoomDoubt, until);
  stays.push_back({item_of(key, item), until, sign});
  if (sign < 0) stays.back().item.amount = opposite(item.amount);
}

void Books::post_differences(const Holding& key, int sign) {
  for (const Holding::Difference& each : key.differences) {
    MoneySum sum =
        each.is_counted ? MoneySum::of(each.amount) : MoneySum{each.amount.value_or(Decimal())};
    if (sign < 0) sum = -sum;
    BookLine line{each.is_written_off ? Posting::kWrittenOff : Posting::kAllowed,
                  each.sanction.code,
                  each.currency,
                  0,
                  each.by,
                  each.sanction.is_proved,
                  each.sanction.approver};
    enter(lines, line, sum);
    line.day = key.settled_day;
    enter(by_day, std::move(line), sum);
  }
}

void Books::doubt(std::string_view why, std::int64_t day, int sign) {
  enter(by_day, {Posting::kDoubt, std::string(why), "", day}, {Decimal(), sign});
}

std::map<std::string, std::int64_t> Books::doubts() const {
  std::map<std::string, std::int64_t> counts;
  for (const auto& [line, sum] : by_day) {
    if (booking && line.posting == Posting::kDoubt && line.day >= booking->from)
      counts[line.name] += std::abs(sum.count);
  }
  return counts;
}

void Books::count_open(const Holding& key, Posting posting) {
  for (const Holding::Item& item : key.items)
    enter(lines, {posting, std::string(item.source), item.currency}, MoneySum::of(item.amount));
  if (posting != Posting::kClosing || !lists_open) return;
  for (const Holding::Item& item : key.items) open.push_back(item_of(key, item));
  // A key is open even if none of its sources has an amount.
  if (key.items.empty()) {
    open.push_back({key.key, "", "", std::nullopt, key.status, key.first_seen,
                    key.first_seen / kDay, key.owner});
  }
  lists_open = open.size() <= room.open;
  if (!lists_open) open = std::vector<OpenItem>();
}

void Books::append(Books later) {
  std::erase_if(lines, [](const auto& each) { return each.first.posting == Posting::kClosing; });
  for (const auto& [line, sum] : later.lines) {
    if (line.posting != Posting::kOpening) enter(lines, line, sum);
  }
  for (const auto& [line, sum] : later.by_day) enter(by_day, line, sum);
  open = std::move(later.open);
  lists_open = later.lists_open;
  std::ranges::move(later.stays, std::back_inserter(stays));
}

void Books::go_by_booking(BookingDays days) {
  booking = days;
  lines.clear();
  for (const auto& [dated, sum] : by_day) {
    if (dated.posting == Posting::kDoubt || dated.day < days.from || dated.day >= days.to) continue;
    BookLine line = dated;
    line.day = 0;
    enter(lines, std::move(line), sum);
  }
  const auto count = [this](Posting posting, const std::vector<OpenItem>& items) {
    for (const OpenItem& item : items) {
      if (!item.source.empty())
        enter(lines, {posting, item.source, item.currency}, MoneySum::of(item.amount));
    }
  };
  count(Posting::kOpening, open_before(days.from, open, stays));
  open = open_before(days.to, open, stays);
  count(Posting::kClosing, open);
}

std::map<std::pair<std::string, std::string>, SourceBalance> Books::balances() const {
  std::map<std::pair<std::string, std::string>, SourceBalance> all;
  for (const auto& [line, sum] : lines) {
    if (line.posting <= Posting::kClosing)
      all[{line.name, line.currency}][static_cast<std::size_t>(line.posting)] = sum;
  }
  return all;
}

}  // namespace recon
