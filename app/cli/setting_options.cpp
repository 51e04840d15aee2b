#include "app/cli/setting_options.h"

#include <absl/strings/str_replace.h>

#include <algorithm>
#include <array>

namespace recon {
namespace {

struct SettingOption {
  std::string_view name;
  const char* help;
  const char* value_name;
};
constexpr auto kSettingOptions = std::to_array<SettingOption>({
    {"separator", "comma, semicolon, tab or bar; a=b likewise, and a= for one file", "MARK"},
    {"encoding", "Such as windows-1250 or utf-16; likewise", "NAME"},
    {"header_line", "The line that names the columns; likewise", "N"},
    {"footer_lines", "How many lines to skip at the end; likewise", "N"},
    {"sheet", "Of a workbook, by its name or number; likewise", "NAME"},
    {"decimal_mark", "What stands before the decimals, . or ,; likewise", "MARK"},
    {"time_format", "How times are written, such as %d/%m/%Y; likewise", "FORMAT"},
    {"timezone", "Of times without one, such as Europe/Berlin; likewise", "ZONE"},
    {"year", "Of dates without one, such as 2025; likewise", "YEAR"},
});

}  // namespace

SourceSettings option_settings() {
  SourceSettings settings;
  for (const SettingOption& each : kSettingOptions) settings.emplace_back(each.name, "");
  return settings;
}

std::vector<Option> options_for(SourceSettings& settings) {
  std::vector<Option> options;
  for (auto& [name, value] : settings) {
    const SettingOption& each = *std::ranges::find(kSettingOptions, name, &SettingOption::name);
    options.push_back({option_for(name), &value, each.help, each.value_name});
  }
  return options;
}

std::string option_for(const std::string& setting) {
  return "--" + absl::StrReplaceAll(setting, {{"_", "-"}});
}

std::string with_option_names(std::string message, const SourceSettings& settings) {
  for (const auto& [name, value] : settings) {
    const std::string option = option_for(name);
    absl::StrReplaceAll({{"`" + name + "`", option}, {"`" + name + ": ", "`" + option + " "}},
                        &message);
  }
  return message;
}

}  // namespace recon
