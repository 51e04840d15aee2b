#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "engine/rule.h"
#include "formats/extract/captures.h"
#include "formats/notation/values.h"

namespace recon {

// How the texts of one column are read as numbers or as times.
struct ColumnNotation {
  // As far as the settings say. They and `times` must outlive it.
  ColumnNotation(std::string name, FieldType type, const NotationSettings& settings,
                 const TimeReader& times);

  // Whether `decimal_mark` or `time_format` settles it.
  [[nodiscard]] bool is_set() const { return !setting().empty(); }

  [[nodiscard]] const TimeReader& times() const { return *times_; }

  // As NotationReader::read.
  [[nodiscard]] Captured read(const Captured& value, Captures& captures) const;

  std::string name;
  FieldType type;
  std::optional<Way> way;
  bool is_order = false;        // only `order_by` reads it, so a number is a number
  bool has_own_format = false;  // and not its source's
  bool counts_seconds = true;
  bool has_odd_cells = false;  // what the engine cannot read stays as written
  bool is_inferred = false;    // no rule gives its type, so it may hold codes and text too

 private:
  [[nodiscard]] const std::string& setting() const {
    return type == FieldType::kTime ? settings_->time_format : settings_->decimal_mark;
  }
  [[nodiscard]] bool stays_as_written(std::string_view text, bool is_number) const;
  [[nodiscard]] std::string misfit(std::string_view text, const Readings& readings) const;

  const NotationSettings* settings_;
  const TimeReader* times_;
};

// Whether what a trimmed text is read as may depend on the other values of its column.
bool depends_on_column(std::string_view text, FieldType type);

}  // namespace recon
