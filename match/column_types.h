#pragma once

#include <cstddef>
#include <vector>

#include "match/columns_notation.h"

// How columns are compared where no rule gives their types. Each source has one field for each
// comparison, in their order.
namespace recon {

struct ColumnType {
  FieldType type = FieldType::kText;
  FieldType mostly = FieldType::kText;  // but for a few words, such as n/a
  bool is_verbatim = false;             // nothing may be made of its texts
  bool has_value = false;               // or no file has an event
  bool has_currencies = false;          // in objects of money, so that it must be read as text
};

// Finds them from all events of the files, which must outlive it, as the notations must.
class ColumnTypeFinder {
 public:
  ColumnTypeFinder(const Rule& rule, const std::vector<OpenFile>& files,
                   InferredNotations& notations);

  // What the first rows suggest.
  [[nodiscard]] std::vector<ColumnType> guess() const;

  // It is shown each file's events in order, or reads them itself. Each file may have a thread.
  void take(Extraction& event, Origin origin);
  void read(std::size_t threads);

  // Settles the notations too. Throws Error if that takes a setting.
  std::vector<ColumnType> settle(std::size_t threads);
  // After that: whether events that it was shown, and that were levelled by these types, stand.
  [[nodiscard]] bool confirms(const std::vector<ColumnType>& guessed) const;

 private:
  // What a column holds, once its notation has been read.
  struct Contents {
    bool is_present = false;
    bool has_text = false;
    bool has_dates = false;
    bool has_small_numbers = false;  // or others that no Unix time since 1973 is
    std::string disguised_date;

    void take(std::string_view text);
  };
  struct FileContents {
    std::vector<Contents> columns;
    bool has_events = false;

    // `seen` spares it a second look at most values, and may be empty.
    void take(const Extraction& event, std::span<const ColumnSurvey::Plain> seen = {});
  };

  [[nodiscard]] ColumnType type_of(std::size_t column,
                                   const InferredNotations::Result& notation) const;

  const Rule& rule_;
  const std::vector<OpenFile>& files_;
  InferredNotations& notations_;
  std::vector<FileContents> contents_;
  std::vector<ColumnType> types_;
  bool is_rewritten_ = false;
};

// In a column of text, such as amounts with an "n/a" among them, numbers, times and JSON still
// agree by value, and an empty cell with a null.
void level_text_values(const std::vector<ColumnType>& columns, Extraction& event);

}  // namespace recon
