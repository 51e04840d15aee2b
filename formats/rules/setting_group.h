#pragma once

#include <span>
#include <string_view>

#include "engine/rule.h"
#include "formats/rules/setting.h"
#include "formats/rules/text.h"

namespace recon {

// Settings of a source that belong together. What `write` gives is stored with the rule, and `read`
// must build the same source from that alone, without any file.
struct SettingGroup {
  std::span<const std::string_view> names;
  // The source's name, inlet, `format` and `expect` are already set.
  void (*read)(const Settings& settings, Source& source);
  void (*write)(const SettingWriter& out, const Source& source);
};

extern const SettingGroup kBinarySettings;
extern const SettingGroup kEnvelopeSettings;
extern const SettingGroup kInletSettings;
extern const SettingGroup kJsonSchemaSettings;
extern const SettingGroup kLayoutSettings;
extern const SettingGroup kNotationSettings;

inline constexpr std::array kSettingGroups = {&kInletSettings,    &kBinarySettings,
                                              &kEnvelopeSettings, &kJsonSchemaSettings,
                                              &kLayoutSettings,   &kNotationSettings};

}  // namespace recon
