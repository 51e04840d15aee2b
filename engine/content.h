#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

#include "engine/record.h"
#include "engine/value.h"

namespace recon {

inline void pack_origin(ByteWriter& out, Origin origin) {
  out.varint(std::uint64_t{origin.place} * 2 + (origin.record != 0 ? 1 : 0));
  out.varint(origin.position);
  if (origin.record != 0) out.varint(origin.record);
}

inline Origin unpack_origin(ByteReader& in) {
  const std::uint64_t tag = in.varint();
  Origin origin(static_cast<std::uint32_t>(tag / 2), in.varint());
  if (tag % 2 != 0) origin.record = static_cast<std::uint32_t>(in.varint());
  return origin;
}

inline void pack_arrival(ByteWriter& out, const Arrival& arrival) {
  pack_origin(out, arrival.origin);
  out.varint(static_cast<std::uint64_t>(std::max<Nanos>(arrival.time, 0) / kMillisecond));
}

inline Arrival unpack_arrival(ByteReader& in) {
  return {unpack_origin(in), static_cast<Nanos>(in.varint() * kMillisecond)};
}

// What an event says, viewing packed bytes: flags, those of the other members that it has, and
// values.
struct Content {
  bool deleted = false;
  std::optional<std::string_view> id;
  std::optional<std::string_view> item;
  std::optional<std::string_view> order;
  // A byte for each field that a delta leaves as it is, or that is unknown because the event was
  // read by an earlier version of the rule. Its value is null.
  std::string_view absent;
  std::optional<std::uint64_t> fingerprint;
  std::optional<Arrival> arrival;
  bool is_redriven = false;
  std::vector<Value> values;

  // Whether a repeat of it can be told from another event with its values.
  [[nodiscard]] bool has_identity() const { return id || fingerprint; }

  [[nodiscard]] bool lacks(std::size_t field) const {
    static_assert(kMaxFields <= 256);
    return absent.find(static_cast<char>(field)) != std::string_view::npos;
  }

  static bool is_deletion(std::string_view bytes) {
    return (ByteReader(bytes).fixed<std::uint8_t>() & kDeleted) != 0;
  }
  static bool lacks_any(std::string_view bytes) {
    return (ByteReader(bytes).fixed<std::uint8_t>() & kAbsent) != 0;
  }

  // Packs all but the values, of a Content or an Event.
  template <typename Marks>
  static void pack_marks(ByteWriter& out, const Marks& marks) {
    out.fixed(static_cast<std::uint8_t>(
        (marks.deleted ? kDeleted : 0) | (marks.id ? kId : 0) | (marks.item ? kItem : 0) |
        (marks.order ? kOrder : 0) | (marks.absent.empty() ? 0 : kAbsent) |
        (marks.fingerprint ? kFingerprint : 0) | (marks.arrival ? kArrival : 0) |
        (marks.is_redriven ? kRedriven : 0)));
    if (marks.id) out.sized(*marks.id);
    if (marks.item) out.sized(*marks.item);
    if (marks.order) out.sized(*marks.order);
    if (marks.fingerprint) out.fixed(*marks.fingerprint);
    if (marks.arrival) pack_arrival(out, *marks.arrival);
    if (marks.absent.empty()) return;
    out.varint(marks.absent.size());
    for (const auto field : marks.absent) out.fixed(static_cast<std::uint8_t>(field));
  }

  void pack(ByteWriter& out) const {
    pack_marks(out, *this);
    for (const Value& value : values) value.pack(out);
  }

  // Returns what follows the values.
  std::string_view unpack(std::string_view bytes, std::size_t fields) {
    ByteReader in(bytes);
    const auto flags = in.fixed<std::uint8_t>();
    deleted = (flags & kDeleted) != 0;
    id.reset();
    item.reset();
    order.reset();
    fingerprint.reset();
    arrival.reset();
    is_redriven = (flags & kRedriven) != 0;
    if ((flags & kId) != 0) id = in.sized();
    if ((flags & kItem) != 0) item = in.sized();
    if ((flags & kOrder) != 0) order = in.sized();
    if ((flags & kFingerprint) != 0) fingerprint = in.fixed<std::uint64_t>();
    if ((flags & kArrival) != 0) arrival = unpack_arrival(in);
    absent = (flags & kAbsent) != 0 ? in.sized() : std::string_view();
    values.resize(fields);
    for (Value& value : values) value = Value::unpack(in);
    return in.rest();
  }

 private:
  static constexpr int kDeleted = 1;
  static constexpr int kId = 2;
  static constexpr int kItem = 4;
  static constexpr int kOrder = 8;
  static constexpr int kAbsent = 16;
  static constexpr int kFingerprint = 32;
  static constexpr int kArrival = 64;
  static constexpr int kRedriven = 128;
};

// An event record's payload.
struct PackedEvent {
  static constexpr std::uint32_t kInDoubt = 0x80;  // beside the source

  std::uint32_t source = 0;
  std::string_view key;
  Origin origin;
  std::string_view content;
  Nanos doubt = 0;

  static std::string_view key_of(std::string_view payload) {
    ByteReader in(payload);
    in.fixed<std::uint8_t>();
    return in.sized();
  }
  static PackedEvent unpack(std::string_view payload) {
    ByteReader in(payload);
    PackedEvent event{in.fixed<std::uint8_t>(), in.sized(), unpack_origin(in), {}};
    if ((event.source & kInDoubt) != 0) [[unlikely]] {
      event.source &= ~kInDoubt;
      event.doubt = static_cast<Nanos>(in.varint() & INT64_MAX);
    }
    event.content = in.rest();
    return event;
  }
};

}  // namespace recon
