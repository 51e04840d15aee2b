#pragma once

#include <optional>

#include "formats/rules/inlet.h"

namespace recon {

// The latest time after `checked` and up to `now` by which a file was due, if none has come for it.
// One counts for a time of day if it came since the time before.
std::optional<Nanos> missed_time(const Due& due, Nanos last_file, Nanos checked, Nanos now);

}  // namespace recon
