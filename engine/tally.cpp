#include "engine/tally.h"

#include <algorithm>

namespace recon {
namespace {

constexpr std::uint64_t kHasUnknown = 64;  // above any number of scales
constexpr std::uint64_t kHasDays = 128;

void pack_count(ByteWriter& out, std::int64_t count) {
  out.varint(static_cast<std::uint64_t>(count));
}
std::int64_t unpack_count(ByteReader& in) { return static_cast<std::int64_t>(in.varint()); }

void pack_subtotals(ByteWriter& out, const DecimalSum& sum) {
  for (const auto& [scale, subtotal] : sum.by_scale) {
    out.fixed(static_cast<std::uint8_t>(scale));
    pack_count(out, subtotal.terms);
    pack_count(out, subtotal.wraps);
    pack_count(out, static_cast<std::int64_t>(subtotal.units >> 64));
    out.varint(static_cast<std::uint64_t>(subtotal.units));
  }
}

void unpack_subtotals(ByteReader& in, std::uint64_t count, DecimalSum& sum) {
  for (; count > 0; --count) {
    const int scale = in.fixed<std::uint8_t>();
    if (scale > Decimal::kMaxDigits) ByteReader::fail();
    DecimalSum::Subtotal& subtotal = sum.by_scale[scale];
    subtotal.terms = unpack_count(in);
    subtotal.wraps = unpack_count(in);
    subtotal.units = static_cast<__int128>(unpack_count(in)) << 64;
    subtotal.units |= in.varint();
  }
}

void change_by_day(Tally& tally, const Value& amount, const Content& content,
                   const Terms::Dating& dating, int sign) {
  const TypedValue term = read_value(amount, FieldType::kDecimal);
  const auto day = dating.day_of(content.values[dating.field].text());
  if (!day || term.kind != TypedValue::Kind::kNumber) return;
  const auto entry = tally.by_day.try_emplace(*day).first;
  entry->second.change(term.number, sign);
  if (entry->second.by_scale.empty()) tally.by_day.erase(entry);
}

void pack_distinct(ByteWriter& out, const Tally::ByIdentity& values, Detail detail) {
  if (detail == Detail::kVerdict && values.size() > 2) {
    return pack_distinct(out, {*values.begin(), *values.rbegin()}, detail);
  }
  out.varint(values.size());
  for (const auto& [identity, distinct] : values) {
    out.sized(identity);
    pack_count(out, distinct.count);
    distinct.value().pack(out);
  }
}

void unpack_distinct(ByteReader& in, Tally::ByIdentity& values, Tally& tally) {
  for (auto left = in.varint(); left > 0; --left) {
    const std::string_view identity = in.sized();
    const std::int64_t count = unpack_count(in);
    const Value value = Value::unpack(in);
    values.emplace_hint(values.end(), identity,
                        Tally::Distinct{count, std::string(value.bytes), value.is_cut});
    tally.distinct_digest += hash_bytes(identity);
    tally.distinct_bytes += identity.size() + value.bytes.size();
  }
}

}  // namespace

void Tally::change(const Value& value, const Terms::Role& role, std::int64_t times) {
  const auto& wanted = role.tested_values;
  const auto found = std::find_if(wanted.begin(), wanted.end(),
                                  [&](const auto& text) { return value.is_written_as(text); });
  if (found != wanted.end()) {
    const auto entry = tested.try_emplace(*found).first;
    if ((entry->second += times) == 0) tested.erase(entry);
  }
  if (role.reading() == nullptr) return;

  const TypedValue reading = read_value(value, role.reading()->type);
  if (reading.kind == TypedValue::Kind::kNumber && role.reading()->type == FieldType::kDecimal) {
    sum.change(reading.number, times < 0 ? -1 : 1);
    return;
  }
  singles += times;
  if (reading.kind == TypedValue::Kind::kNull) {
    nulls += times;
    return;
  }
  ByteWriter identity;
  append_identity(identity, value, *role.reading());
  ByIdentity& values = reading.kind == TypedValue::Kind::kUnreadable ? unreadable : readable;
  const auto [entry, is_added] = values.try_emplace(std::string(identity.view()));
  if (is_added) {
    entry->second = {0, std::string(value.bytes), value.is_cut};
    distinct_digest += hash_bytes(identity.view());
    distinct_bytes += identity.size() + value.bytes.size();
  }
  if ((entry->second.count += times) == 0) {
    distinct_digest -= hash_bytes(identity.view());
    distinct_bytes -= identity.size() + entry->second.bytes.size();
    values.erase(entry);
  }
}

void change_all(std::vector<Tally>& tallies, const Content& content,
                const std::vector<Terms::Role>& roles, int sign) {
  for (std::size_t field = 0; field < roles.size(); ++field) {
    if (!content.lacks(field)) {
      tallies[field].change(content.values[field], roles[field], sign);
      if (const auto& dating = roles[field].dating) [[unlikely]]
        change_by_day(tallies[field], content.values[field], content, *dating, sign);
      continue;
    }
    if (roles[field].reading() != nullptr) tallies[field].unknown += sign;
    if (roles[field].tested_values.empty()) continue;
    const auto entry = tallies[field].tested.try_emplace(std::string(Tally::kUnknownValue)).first;
    if ((entry->second += sign) == 0) tallies[field].tested.erase(entry);
  }
}

bool Tally::is_new(const Value& value, const Terms::Role& role) const {
  if (role.reading() == nullptr) return false;
  const TypedValue::Kind kind = read_value(value, role.reading()->type).kind;
  if (kind == TypedValue::Kind::kNull) return false;
  if (kind == TypedValue::Kind::kNumber && role.reading()->type == FieldType::kDecimal)
    return false;
  ByteWriter identity;
  append_identity(identity, value, *role.reading());
  return !(kind == TypedValue::Kind::kUnreadable ? unreadable : readable).contains(identity.view());
}

void Tally::pack(ByteWriter& out, Detail detail) const {
  const bool has_days = !by_day.empty() && detail == Detail::kWhole;
  out.varint(sum.by_scale.size() | (unknown != 0 ? kHasUnknown : 0) | (has_days ? kHasDays : 0));
  if (unknown != 0) pack_count(out, unknown);
  pack_subtotals(out, sum);
  if (has_days) [[unlikely]] {
    out.varint(by_day.size());
    for (const auto& [day, own] : by_day) {
      pack_count(out, day);
      out.varint(own.by_scale.size());
      pack_subtotals(out, own);
    }
  }
  pack_distinct(out, readable, detail);
  pack_distinct(out, unreadable, detail);
  pack_count(out, nulls);
  pack_count(out, singles);
  out.varint(tested.size());
  for (const auto& [text, count] : tested) {
    out.sized(text);
    pack_count(out, count);
  }
}

void Tally::unpack(ByteReader& in) {
  const std::uint64_t scales = in.varint();
  if ((scales & kHasUnknown) != 0) unknown = unpack_count(in);
  unpack_subtotals(in, scales & ~(kHasUnknown | kHasDays), sum);
  for (auto left = (scales & kHasDays) != 0 ? in.varint() : 0; left > 0; --left) {
    DecimalSum& own = by_day[unpack_count(in)];
    unpack_subtotals(in, in.varint(), own);
  }
  unpack_distinct(in, readable, *this);
  unpack_distinct(in, unreadable, *this);
  nulls = unpack_count(in);
  singles = unpack_count(in);
  for (auto left = in.varint(); left > 0; --left) {
    const std::string_view text = in.sized();
    tested.emplace(text, unpack_count(in));
  }
}

}  // namespace recon
