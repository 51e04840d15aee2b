#pragma once

#include <cstdint>

#include "engine/record.h"

// Keys do not affect each other, so an engine for files may also be given one key after another.
// It then needs no table and no timer queue. A key's outcomes are the same as among events in time
// order, but for their numbers, which only rise.
namespace recon {

// Says that the next `events` records, in the same call, are all the events of one key, in time
// order. The engine decides that key to the end of input, even if the listener is full.
inline void write_whole_key(ByteWriter& out, std::uint32_t events) {
  out.fixed(kDawn);
  out.fixed(static_cast<std::uint32_t>(sizeof events << 8 |
                                       static_cast<std::size_t>(RecordKind::kWholeKey)));
  out.fixed(events);
}

}  // namespace recon
