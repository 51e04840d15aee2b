#include "formats/rules/notation_settings.h"

#include <algorithm>

#include "base/error.h"
#include "formats/notation/values.h"
#include "formats/rules/setting_group.h"

namespace recon {
namespace {

constexpr std::array<std::string_view, 4> kNotationNames = {"decimal_mark", "time_format",
                                                            "timezone", "year"};

void read_notation(const Settings& settings, Source& source) {
  NotationSettings notation;
  if (const Setting* mark = settings.find("decimal_mark")) {
    constexpr std::string_view kWhat = R"("." or ",", in quotes)";
    notation.decimal_mark = mark->text(kWhat);
    if (notation.decimal_mark != "." && notation.decimal_mark != ",") mark->fail_expecting(kWhat);
  }
  if (const Setting* format = settings.find("time_format")) {
    notation.time_format = read_time_setting(*format);
  }
  if (const Setting* zone = settings.find("timezone")) notation.timezone = read_time_setting(*zone);
  if (const Setting* year = settings.find("year")) notation.year = read_time_setting(*year);
  if (std::ranges::none_of(kNotationNames,
                           [&](auto name) { return settings.find(name) != nullptr; })) {
    return;
  }
  source.notation = std::make_shared<const NotationSettings>(std::move(notation));
}

void write_notation(const SettingWriter& out, const Source& source) {
  if (!source.notation) return;
  const auto set = [&out](const std::string& name, const std::string& value) {
    if (!value.empty()) out.set(name, string_text(value));
  };
  set("decimal_mark", source.notation->decimal_mark);
  set("time_format", source.notation->time_format);
  set("timezone", source.notation->timezone);
  set("year", source.notation->year);
}

}  // namespace

std::string read_time_setting(const Setting& setting) {
  const bool is_format = setting.name() == "time_format";
  const bool is_year = setting.name() == "year";
  std::string text =
      setting.text(is_format ? R"(a name such as day_first, or a pattern: "%d.%m.%Y")"
                   : is_year ? "a year such as 2025"
                             : "a time zone such as Europe/Berlin");
  if (text.empty()) setting.fail("this is empty; give it a value or remove it");
  try {
    const TimeReader checked(is_format ? text : "", is_format || is_year ? "" : text,
                             is_year ? text : "");
  } catch (const Error& error) {
    setting.fail(error.what());
  }
  return text;
}

const SettingGroup kNotationSettings{kNotationNames, read_notation, write_notation};

}  // namespace recon
