#include "engine/pairing/search.h"

#include <algorithm>
#include <tuple>

#include "base/text.h"

namespace recon::pairing {
namespace {

constexpr std::uint8_t kSuggestionsOfRecord = 3;

bool is_parted_from(const Record& record, const Record& other) {
  if (record.apart.empty()) return false;
  const std::uint64_t hash = hash_bytes(other.key);
  for (ByteReader in(record.apart); !in.done();) {
    if (in.fixed<std::uint64_t>() == hash) return true;
  }
  return false;
}

Comparison way_of_reading(const Rule& rule, const std::string& field) {
  const auto compared = std::ranges::find(rule.comparisons, field, &Comparison::field);
  if (compared != rule.comparisons.end()) return *compared;
  const std::vector<Field>& fields = rule.sources.front().fields;
  return {.field = field, .type = fields[index_of(fields, field).value()].type};
}

// False for a value that equals no other.
bool append_same(ByteWriter& out, const Value& value, const Comparison& comparison) {
  const TypedValue::Kind kind = read_value(value, comparison.type).kind;
  if (kind == TypedValue::Kind::kUnreadable || trim(value.bytes).empty()) return false;
  append_identity(out, value, comparison);
  return true;
}

// A date reads as its midnight in UTC, and means that day in any zone.
Quantity in_business_days(Quantity time, const Calendar& calendar) {
  const Quantity second = unit_of_scale(0);
  const Quantity day = second * (kDay / kSecond);
  const auto whole = static_cast<std::int64_t>(floor_divided(time, time % day == 0 ? day : second));
  return day * (time % day == 0 ? calendar.number_of_day(whole) : calendar.number_at(whole));
}

}  // namespace

Search::Search(const Rule& own_rule, std::uint32_t pass_index, std::span<const Record> all,
               Nanos now, std::vector<Standing>& standings, Result& result)
    : rule(own_rule),
      pass(own_rule.passes[pass_index]),
      records(all),
      pass_index_(pass_index),
      now_(now),
      standings_(standings),
      result_(result),
      positions_(all.size() * pass.near.size()),
      suggested_(all.size()) {}

Search::FieldPlaces Search::places_of(const std::string& field) const {
  return {index_of(rule.sources[0].fields, field).value_or(0),
          index_of(rule.sources[1].fields, field).value_or(0)};
}

Value Search::value(std::uint32_t record, const FieldPlaces& field) const {
  ByteReader in(records[record].values);
  for (std::size_t before = field[records[record].side]; before > 0; --before) Value::unpack(in);
  return Value::unpack(in);
}

std::optional<Quantity> Search::quantity(std::uint32_t record, const FieldPlaces& field) const {
  const TypedValue read = read_value(value(record, field), rule.sources[0].fields[field[0]].type);
  return read.kind == TypedValue::Kind::kNumber ? quantity_of(read.number) : std::nullopt;
}

bool Search::read_positions(std::uint32_t record, std::span<const FieldPlaces> fields) {
  for (std::size_t i = 0; i < fields.size(); ++i) {
    const std::optional<Quantity> read = quantity(record, fields[i]);
    if (!read) return false;
    positions_[record * fields.size() + i] =
        pass.near[i].is_in_business_days ? in_business_days(*read, rule.calendar) : *read;
  }
  return true;
}

void Search::for_each_bucket(absl::FunctionRef<void(const Bucket&)> visit) {
  std::vector<std::pair<FieldPlaces, Comparison>> same;
  for (const std::string& field : pass.same) {
    same.emplace_back(places_of(field), way_of_reading(rule, field));
  }
  std::vector<FieldPlaces> near;
  for (const Pass::Near& each : pass.near) near.push_back(places_of(each.field));

  std::vector<std::pair<std::uint64_t, std::uint32_t>> hashed;
  ByteWriter identity;
  for (std::uint32_t record = 0; record < records.size(); ++record) {
    const bool is_open = standings_[record] == Standing::kOpen && records[record].link == 0 &&
                         later(records[record].since, pass.after) <= now_;
    if (!is_open && !may_be_joined(record)) continue;
    identity.clear();
    const auto appends = [&](const auto& field) {
      return append_same(identity, value(record, field.first), field.second);
    };
    if (std::ranges::all_of(same, appends) && read_positions(record, near)) {
      hashed.emplace_back(hash_bytes(identity.view()), record);
    }
  }
  std::ranges::sort(hashed);

  std::vector<std::uint32_t> equal;
  for (std::size_t at = 0; at < hashed.size(); ++at) {
    equal.push_back(hashed[at].second);
    if (at + 1 < hashed.size() && hashed[at + 1].first == hashed[at].first) continue;
    split_at_gaps(equal, 0, visit);
    equal.clear();
  }
}

// Where no window spans a gap, the two sides of it are searched apart, each with its own budget.
void Search::split_at_gaps(std::span<std::uint32_t> some, std::size_t near,
                           absl::FunctionRef<void(const Bucket&)> visit) const {
  if (some.size() < 2) return;
  if (near == pass.near.size()) {
    const auto is_left = [this](std::uint32_t record) { return records[record].side == 0; };
    const auto lefts =
        static_cast<std::size_t>(std::partition(some.begin(), some.end(), is_left) - some.begin());
    const std::array sides = {some.first(lefts), some.subspan(lefts)};
    if (sides[0].empty() || sides[1].empty()) return;
    for (const std::span<std::uint32_t> side : sides) {
      std::ranges::sort(side, {}, [this](std::uint32_t record) { return records[record].key; });
    }
    return visit({sides[0], sides[1]});
  }
  const auto reach_of = [this, near](std::uint32_t record) {
    if (records[record].side == 1) return Window{position(record, near), position(record, near)};
    const auto [low, high] = window(record, near);
    return Window{low, std::max(low, high)};
  };
  std::ranges::sort(some, {}, [&](std::uint32_t record) { return reach_of(record).low; });
  std::size_t first = 0;
  Quantity high = reach_of(some.front()).high;
  for (std::size_t at = 1; at < some.size(); ++at) {
    const Window reach = reach_of(some[at]);
    if (reach.low > high) {
      split_at_gaps(some.subspan(first, at - first), near + 1, visit);
      first = at;
    }
    high = std::max(high, reach.high);
  }
  split_at_gaps(some.subspan(first), near + 1, visit);
}

Search::Window Search::window(std::uint32_t left, std::size_t near) const {
  if (near >= pass.near.size()) return {};
  const Quantity own = position(left, near);
  return {own + pass.near[near].low.of(own), own + pass.near[near].high.of(own)};
}

bool Search::may_meet(std::uint32_t one, std::uint32_t other) const {
  if (records[one].side != 0) std::swap(one, other);
  for (std::size_t near = 0; near < pass.near.size(); ++near) {
    const auto [low, high] = window(one, near);
    if (position(other, near) < low || position(other, near) > high) return false;
  }
  return !is_parted_from(records[one], records[other]) &&
         !is_parted_from(records[other], records[one]);
}

bool Search::is_anyone_parted(Records some) const {
  return std::ranges::any_of(some, [this](auto record) { return !records[record].apart.empty(); });
}

bool Search::holds_a_parted_pair(Records some) const {
  return std::ranges::any_of(some, [&](std::uint32_t one) {
    return !records[one].apart.empty() && std::ranges::any_of(some, [&](std::uint32_t other) {
      return records[one].side != records[other].side &&
             is_parted_from(records[one], records[other]);
    });
  });
}

std::vector<Records> Search::twins_among(Records side, std::vector<std::uint32_t>& storage) const {
  storage.assign(side.begin(), side.end());
  const auto place = [this](std::uint32_t record) {
    return std::tuple(position(record, 0), records[record].digest, records[record].apart);
  };
  std::ranges::stable_sort(storage, {}, place);
  std::vector<Records> groups;
  for (std::size_t first = 0, end = 1; first < storage.size(); ++end) {
    if (end < storage.size() && place(storage[end]) == place(storage[first])) continue;
    groups.push_back(Records(storage).subspan(first, end - first));
    first = end;
  }
  return groups;
}

Group Search::add_group(Records members, Doubt doubt, std::uint16_t permille) {
  std::vector<std::uint32_t>& all = result_.members;
  const auto first = static_cast<std::uint32_t>(all.size());
  all.insert(all.end(), members.begin(), members.end());
  std::ranges::sort(std::span(all).subspan(first), {},
                    [this](std::uint32_t record) { return records[record].key; });
  return {first, static_cast<std::uint32_t>(members.size()),
          static_cast<std::uint16_t>(pass_index_), permille, doubt};
}

void Search::link(Records members, std::uint16_t permille) {
  if (members.size() > kMaxLinkRecords) return give_up(members);
  if (pass.only_suggests) return suggest(members, Doubt::kAsked, permille);
  result_.links.push_back(add_group(members, Doubt::kNone, permille));
  for (const std::uint32_t record : members) standings_[record] = Standing::kLinked;
}

void Search::suggest(Records members, Doubt doubt, std::uint16_t permille) {
  bool is_wanted = false;
  for (const std::uint32_t record : members) {
    if (suggested_[record] == kSuggestionsOfRecord) continue;
    ++suggested_[record];
    is_wanted = true;
  }
  if (is_wanted) result_.suggestions.push_back(add_group(members, doubt, permille));
}

void Search::give_up(Records members) {
  for (const std::uint32_t record : members) {
    if (standings_[record] != Standing::kOpen || records[record].link != 0) continue;
    standings_[record] = Standing::kWithheld;
    result_.unfinished.push_back({record, pass_index_});
  }
}

}  // namespace recon::pairing
