#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "engine/record.h"
#include "engine/rule.h"
#include "formats/extract/captures.h"
#include "formats/extract/condition.h"
#include "formats/extract/formula.h"
#include "formats/extract/path_trie.h"
#include "formats/json/shapes.h"

namespace recon {

// What one record came to. Keep one for each thread, since its buffers are used again. Its texts
// last until its next use, and no longer than the record's bytes.
struct Extraction {
  RecordKind kind = RecordKind::kEvent;  // or filtered, or rejected
  Event event;                           // without its source and origin
  Nanos time = 0;                        // from the source's `time`, in a file
  std::string reason;                    // for a rejection, or the path that filtered it

  std::vector<std::optional<std::string_view>> values;  // behind event.values
  std::vector<std::uint32_t> absent;                    // behind event.absent
  std::string_view record;
  Captures captures;
  std::vector<std::string_view> cells;           // none unless the record is a row of CSV
  std::span<const std::uint32_t> cells_by_name;  // their indices, sorted by the columns' names
  ShapedJsonReader json;
};

// Whether a source is read from files, which have a `time`, or from messages, which have none.
enum class Reading : std::uint8_t { kMessages, kDatedMessages, kFiles };

// Reads the same paths, and can be compiled without the environment.
Source without_test_values(Source source);

// Throws Error if a path or a product of the source cannot be read. Ignores the environment.
void check_expressions(const Source& source);

// Applies a source's settings to records of any format. Immutable, so threads may share it.
class Extractor {
 public:
  // Throws Error as check_expressions does, and for an environment variable that is not set.
  Extractor(const Source& source, Reading reading);

  [[nodiscard]] const PathTrie& trie() const { return trie_; }

  [[nodiscard]] Reading reading() const { return reading_; }

  // What is done with each node's value: one entry for each type that it is read as.
  [[nodiscard]] const std::vector<NodeUse>& uses() const { return uses_; }

  // Whether `where` tests this path against a bound.
  [[nodiscard]] bool has_range_on(std::string_view path) const;

  // Starts on a record. False, with the record rejected, if it is too large.
  bool begin(std::string_view record, Extraction& out) const;

  // Fills `out.captures` from a padded text. False, with the reason, if it is rejected.
  bool read_json(std::string_view record, Extraction& out) const {
    return out.json.read(record, trie_, out.captures, out.reason);
  }

  // Once a format's reader has filled `out.captures`, sets the rest of `out`. Until then the record
  // stands as rejected. Throws Error only as Notation::learn says.
  void finish(Extraction& out) const;

  // Of a row that lacks its last cells, which are captured as empty: whether `where` leaves it out.
  // A row with a key may be a record that was cut short, so a value that it lacks decides nothing.
  // Otherwise this adds advice to `out.reason`, if there is any.
  bool drops_short_row(Extraction& out, const std::function<bool(std::uint32_t)>& lacks_node) const;

  // The first path, among those that must be there, for which `exists` is false. Of the choices of
  // a `first`, one is enough, and a path with a default may be lacking.
  [[nodiscard]] std::optional<std::string> first_lacking(
      const std::function<bool(const Path&)>& exists) const;

 private:
  struct Test {
    Formula path;
    ValueTest test;
  };

  std::vector<Formula> compile(const std::vector<Expression>& expressions);
  std::optional<Formula> compile(const std::optional<Expression>& expression,
                                 FieldType type = FieldType::kText);
  std::vector<Test> compile(const std::vector<PathTest>& tests, const Source& source);

  void note_uses(const Source& source);
  void note_use(const Formula& formula, bool as_written);

  static const Test* first_failing(const std::vector<Test>& tests, Captures& captures);
  void read_event(Extraction& out) const;
  [[nodiscard]] std::uint64_t fingerprint(const Extraction& out) const;
  void read_field(std::size_t field, Extraction& out) const;
  void read_delta(Extraction& out) const;
  void check_times(const Extraction& out) const;
  bool read_key(Extraction& out) const;
  bool read_key_if_any(Extraction& out) const;
  bool read_order(Extraction& out) const;
  bool read_time(Extraction& out) const;

  PathTrie trie_;
  std::vector<Expression> expressions_;  // all that are compiled below
  std::vector<Test> where_;
  std::vector<Formula> key_;
  std::optional<Formula> id_;
  std::optional<Formula> item_;
  std::optional<Formula> order_by_;
  std::optional<Formula> time_;
  std::vector<Test> deleted_;
  std::vector<Formula> fields_;
  std::vector<FieldType> field_types_;
  std::vector<std::uint32_t> time_fields_;
  bool is_delta_;
  bool takes_fingerprints_;
  bool names_records_;  // then even a rejected record has a fingerprint, for its redrive
  bool may_lack_key_;   // which is then empty
  bool is_binary_;
  std::vector<std::uint32_t> shared_nodes_;
  Reading reading_;
  std::vector<NodeUse> uses_;
  std::uint32_t highest_used_node_ = 0;
};

}  // namespace recon
