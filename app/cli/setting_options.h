#pragma once

#include <string>
#include <vector>

#include "app/cli/command.h"
#include "match/columns.h"

// The settings of a source that have an option too, for use without a rule file.
namespace recon {

// Those that say how to read a file's rows and values. All are empty.
SourceSettings option_settings();
// They write into `settings`.
std::vector<Option> options_for(SourceSettings& settings);

// --header-line for header_line.
std::string option_for(const std::string& setting);
// A message that asks for one of these settings then names its option.
std::string with_option_names(std::string message, const SourceSettings& settings);

}  // namespace recon
