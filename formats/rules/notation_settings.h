#pragma once

#include <string>

#include "formats/rules/setting.h"

namespace recon {

// A `time_format` or a `year`, or under any other name a time zone. Fails as Setting does.
std::string read_time_setting(const Setting& setting);

}  // namespace recon
