#include "engine/whole_key.h"

#include "engine/engine_impl.h"

namespace recon {

std::string_view Engine::Impl::apply_whole_key(std::string_view records, Listener& listener) {
  const RecordView heading = first_record(records);
  records.remove_prefix(heading.size());
  const RecordView first = first_record(records);
  keys_.name_unstored(PackedEvent::key_of(first.payload));
  KeyState& key = create_key(first.time);

  Nanos due = kNever;
  const auto fire_before = [&](Nanos clock) {
    for (; due < clock; due = next_timer_of(key.head)) fire_timers(key, due, listener);
  };
  for (auto left = ByteReader(heading.payload).fixed<std::uint32_t>(); left > 0; --left) {
    const RecordView record = first_record(records);
    records.remove_prefix(record.size());
    fire_before(record.time);
    is_last_event_ = left == 1;
    if (take_event(key, PackedEvent::unpack(record.payload), record.time, listener)) {
      due = schedule(key);
    }
  }
  is_last_event_ = false;
  fire_before(options_.end_of_input);
  input_ended_ = true;
  fire_before(kNever);
  input_ended_ = false;
  return records;
}

}  // namespace recon
