#pragma once

#include <optional>
#include <string>
#include <vector>

#include "app/init/fields.h"

namespace recon::init {

// What several records under one key mean.
struct Repeats {
  std::vector<YamlSettings> settings;  // by side
  bool counts_records = false;         // since no amount would show one too many
  std::vector<std::string> remarks;
};

// Changes the key's pairing to match, and with it the fields.
Repeats choose_repeats(const Study& study, Key& key, FieldChoice& choice);

}  // namespace recon::init
