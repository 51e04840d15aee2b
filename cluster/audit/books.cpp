#include "cluster/audit/books.h"

#include <algorithm>

namespace recon {
namespace {

std::optional<Decimal> opposite(const std::optional<Decimal>& amount) {
  return amount ? std::optional(Decimal{-amount->units, amount->scale}) : std::nullopt;
}

void enter(Journal& journal, BookLine line, const MoneySum& sum) {
  const auto entry = journal.try_emplace(std::move(line)).first;
  if ((entry->second += sum).is_zero()) journal.erase(entry);
}

OpenItem item_of(const Holding& key, const Holding::Item& item) {
  return {key.key,    std::string(item.source), item.currency, item.amount,
          key.status, key.first_seen,           item.day,      key.owner};
}

const Holding::Item* namesake_in(const Holding& key, const Holding::Item& item) {
  const auto found = std::ranges::find(key.items, item.source, &Holding::Item::source);
  return found == key.items.end() ? nullptr : &*found;
}

bool is_posted_alike(const Holding& left, const Holding::Item& one, const Holding& right,
                     const Holding::Item* other) {
  const bool stands_alike =
      is_settled(left.status) ? left.status == right.status && left.settled_day == right.settled_day
                              : !is_settled(right.status);
  return other != nullptr && stands_alike && left.is_dated == right.is_dated &&
         one.currency == other->currency && one.day == other->day &&
         one.amount.has_value() == other->amount.has_value() &&
         compare(one.amount.value_or(Decimal()), other->amount.value_or(Decimal())) == 0;
}

// The stays of one item may take each other back.
std::vector<OpenItem> open_before(std::int64_t day, const std::vector<OpenItem>& open_now,
                                  const std::vector<Stay>& stays) {
  using Name = std::tuple<std::string_view, std::string_view, std::string_view, Nanos>;
  std::map<Name, std::pair<const OpenItem*, MoneySum>> found;
  const auto add = [&](const OpenItem& item, std::int64_t count) {
    if (item.day >= day) return;
    auto& [shown, sum] = found[{item.key, item.source, item.currency, item.first_seen}];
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
    const Holding::Item* const now = namesake_in(after, item);
    if (is_posted_alike(before, item, after, now)) continue;
    post_item(before, item, -1, is_restated);
    if (now != nullptr && now->is_sum && now->events > item.events && after.is_dated)
      keep_earlier_part(after, item, *now);
  }
  for (const Holding::Item& item : after.items) {
    if (!is_posted_alike(after, item, before, namesake_in(before, item)))
      post_item(after, item, 1, is_restated);
  }
  post_differences(before, -1, is_restated);
  post_differences(after, 1, is_restated);
}

void Books::post_item(const Holding& key, const Holding::Item& item, int sign, bool is_restated) {
  const MoneySum sum = sign > 0 ? MoneySum::of(item.amount) : -MoneySum::of(item.amount);
  const std::string source(item.source);
  const Posting settled = key.status == Status::kMatched ? Posting::kMatched : Posting::kResolved;
  if (!is_restated) {
    enter(lines, {Posting::kNew, source, item.currency}, sum);
    if (is_settled(key.status)) enter(lines, {settled, source, item.currency}, sum);
  } else if (!is_settled(key.status)) {
    enter(lines, {Posting::kRestated, source, item.currency}, sum);
  }
  if (!key.is_dated) return;
  enter(by_day, {Posting::kNew, source, item.currency, item.day}, sum);
  if (!is_settled(key.status)) return;
  enter(by_day, {settled, source, item.currency, key.settled_day}, sum);
  if (key.settled_day <= item.day) return;
  stays.push_back({item_of(key, item), key.settled_day, sign});
  if (sign < 0) stays.back().item.amount = opposite(item.amount);
}

// A sum has the day of its last event, but what it held before stays booked where it was.
void Books::keep_earlier_part(const Holding& after, const Holding::Item& was,
                              const Holding::Item& now) {
  if (was.day == now.day || !was.amount || was.currency != now.currency) return;
  const MoneySum part{was.amount};
  const std::string source(was.source);
  enter(by_day, {Posting::kNew, source, was.currency, was.day}, part);
  enter(by_day, {Posting::kNew, source, was.currency, now.day}, -part);
  Stay& stay = stays.emplace_back(Stay{item_of(after, was), std::max(was.day, now.day), 0});
  stay.item.day = std::min(was.day, now.day);
  if (now.day < was.day) stay.item.amount = opposite(was.amount);
}

void Books::post_differences(const Holding& key, int sign, bool is_restated) {
  for (const Holding::Difference& each : key.differences) {
    const MoneySum sum = sign > 0 ? MoneySum::of(each.amount) : -MoneySum::of(each.amount);
    BookLine line{each.is_written_off ? Posting::kWrittenOff : Posting::kAllowed,
                  each.sanction.code,
                  each.currency,
                  0,
                  each.by,
                  each.sanction.is_proved,
                  each.sanction.approver};
    if (!is_restated) enter(lines, line, sum);
    line.day = key.settled_day;
    if (key.is_dated) enter(by_day, std::move(line), sum);
  }
}

void Books::count_open(const Holding& key, Posting posting, bool is_taken_out) {
  for (const Holding::Item& item : key.items) {
    const MoneySum sum = is_taken_out ? -MoneySum::of(item.amount) : MoneySum::of(item.amount);
    const std::string source(item.source);
    enter(lines, {posting, source, item.currency}, sum);
    if (posting == Posting::kClosing) open.push_back(item_of(key, item));
    if (posting == Posting::kRestated && key.is_dated)
      enter(by_day, {posting, source, item.currency, item.day}, sum);
  }
  // A key is open even if none of its sources has an amount.
  if (posting == Posting::kClosing && key.items.empty()) {
    open.push_back({key.key, "", "", std::nullopt, key.status, key.first_seen,
                    key.first_seen / kDay, key.owner});
  }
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
    if (dated.day < days.from || dated.day >= days.to) continue;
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
