#pragma once

#include <cstddef>
#include <set>
#include <string>
#include <vector>

#include "engine/content.h"
#include "engine/outcome.h"
#include "match/job.h"

namespace recon {

// Whether a value is a number or a time, if it is compared as one. Otherwise it agrees with
// nothing.
inline bool is_readable_for(const Value& value, const Comparison& comparison) {
  return read_value(value, comparison.type).kind != TypedValue::Kind::kUnreadable;
}

// The rows that the files have for one key. They agree if each file has each row equally often,
// in any order. A row is its compared values, taken together. Under tolerances, rows that are equal
// in all else pair in the order of those values.
class RowMultisets {
 public:
  explicit RowMultisets(const MatchJob& job) : job_(job), files_(job.rule->sources.size()) {}

  // In the order of each file. The event's bytes must outlive this.
  void add(const PackedEvent& event);

  // Once, after the last row.
  Status judge();
  // After that, as an outcome's differences are named.
  [[nodiscard]] std::set<std::string> differing_fields() const;
  // After that too. A source's `conflicts` are its rows without a partner.
  void describe(Outcome& outcome) const;

 private:
  struct Row {
    PackedEvent event;
    std::string identity;          // of all but the numbers
    std::vector<Decimal> numbers;  // its readable values that have a tolerance
    bool is_readable = true;       // or else it agrees with no row
    bool is_paired = false;

    [[nodiscard]] bool is_before(const Row& other) const;
  };
  struct File {
    std::vector<Row> rows;
    std::vector<Row*> unpaired;  // sorted
  };

  void pair_rows();
  [[nodiscard]] bool agree(const Row& left, const Row& right) const;
  [[nodiscard]] std::vector<bool> differing(const Row& left, const Row& right) const;  // by field
  [[nodiscard]] Content content_of(const Row& row) const;
  [[nodiscard]] std::vector<NamedValues> fields_of(const Row& row) const;
  void find_differing_fields();
  [[nodiscard]] bool counts_differ() const;
  void describe_source(std::size_t source, std::size_t& events_left, Outcome& outcome) const;
  void list_differences(Outcome& outcome) const;

  const MatchJob& job_;
  std::vector<File> files_;
  std::vector<std::size_t> differing_;  // fields
};

}  // namespace recon
