#include <fmt/format.h>

#include <array>
#include <memory>
#include <utility>

#include "formats/csv/layout.h"
#include "formats/files/text_encoding.h"
#include "formats/rules/setting_group.h"

namespace recon {
namespace {

constexpr std::array<std::string_view, 5> kLayoutNames = {"separator", "encoding", "header_line",
                                                          "footer_lines", "sheet"};
constexpr std::uint32_t kMaxLayoutLines = 1'000'000;

// The first name of each is the one that is shown.
constexpr std::array<std::pair<std::string_view, char>, 6> kSeparatorNames = {{{"comma", ','},
                                                                               {"semicolon", ';'},
                                                                               {"tab", '\t'},
                                                                               {"bar", '|'},
                                                                               {"pipe", '|'},
                                                                               {"\\t", '\t'}}};

char read_separator(const Setting& setting) {
  constexpr std::string_view kWhat =
      "comma, semicolon, tab, bar, or one mark in quotes such as \"^\"";
  constexpr std::string_view kMarks = ",;\t|:^~!#%&*/@\\\x01\x1F";
  const std::string text = setting.text(kWhat);
  for (const auto& [name, separator] : kSeparatorNames) {
    if (text == name) return separator;
  }
  if (text.size() != 1 || kMarks.find(text[0]) == std::string_view::npos) {
    setting.fail_expecting(kWhat);
  }
  return text[0];
}

std::string read_encoding(const Setting& setting) {
  const std::string what = fmt::format("one of {}", fmt::join(encoding_names(), ", "));
  const std::string_view name = known_encoding(setting.text(what));
  if (name.empty()) setting.fail_expecting(what);
  return std::string(name);
}

void read_layout(const Settings& settings, Source& source) {
  CsvLayout layout;
  bool is_set = false;
  const auto find = [&](std::string_view name) {
    const Setting* setting = settings.find(name);
    is_set |= setting != nullptr;
    return setting;
  };
  if (const Setting* separator = find("separator")) layout.separator = read_separator(*separator);
  if (const Setting* encoding = find("encoding")) layout.encoding = read_encoding(*encoding);
  if (const Setting* line = find("header_line")) {
    layout.header_line = line->whole_number(1, kMaxLayoutLines);
  }
  if (const Setting* lines = find("footer_lines")) {
    layout.footer_lines = lines->whole_number(0, kMaxLayoutLines);
  }
  if (const Setting* sheet = find("sheet")) layout.sheet = sheet->text("a sheet's name or number");
  if (is_set) source.layout = std::make_shared<const CsvLayout>(std::move(layout));
}

void write_layout(const SettingWriter& out, const Source& source) {
  const CsvLayout& layout = layout_of(source);
  if (layout.separator) out.set("separator", string_text(separator_name(*layout.separator)));
  if (!layout.encoding.empty()) out.set("encoding", string_text(layout.encoding));
  if (layout.header_line) out.set("header_line", std::to_string(*layout.header_line));
  if (layout.footer_lines) out.set("footer_lines", std::to_string(*layout.footer_lines));
  if (!layout.sheet.empty()) out.set("sheet", string_text(layout.sheet));
}

}  // namespace

const SettingGroup kLayoutSettings{kLayoutNames, read_layout, write_layout};

const CsvLayout& layout_of(const Source& source) {
  static const CsvLayout open_layout;
  return source.layout ? *source.layout : open_layout;
}

std::string separator_name(char separator) {
  for (const auto& [name, known] : kSeparatorNames) {
    if (known == separator) return std::string(name);
  }
  return {separator};
}

}  // namespace recon
