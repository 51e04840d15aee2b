#pragma once

#include <absl/container/flat_hash_map.h>
#include <absl/container/flat_hash_set.h>
#include <absl/functional/function_ref.h>

#include <cstddef>
#include <cstdint>
#include <deque>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "base/time.h"
#include "engine/rule.h"
#include "formats/extract/captures.h"

namespace recon {
struct NatsSettings;
}

namespace recon::init {

inline constexpr std::uint64_t kMaxFileRecords = 2'000'000;
inline constexpr std::size_t kMaxJsonPaths = 2000;

// Names, each with its value in YAML.
using YamlSettings = std::vector<std::pair<std::string, std::string>>;

// As a Captured, but with its own text. That of a path through an array is the sum.
struct Cell {
  Captured::Kind kind = Captured::Kind::kAbsent;
  std::string text;
};

struct Row {
  std::vector<Cell> cells;  // by column; those at the end may be lacking
  Nanos stored = 0;         // of a message
  bool is_short = false;    // a line of CSV that is rejected unless `where` drops it
};

// The records of some files or a subject as rows of named columns.
class Input {
 public:
  using Visit = absl::FunctionRef<void(const Row&)>;

  // What `match` makes of the records under a rule.
  struct Trial {
    std::uint64_t filtered = 0;
    std::uint64_t rejected = 0;
    std::string first_rejection;
  };

  // These throw Error. The last reads what the streams hold of the same stretch of time, and
  // takes nothing out of them.
  static Input of_files(const std::vector<std::string>& files, const Source& given,
                        const std::vector<std::string>& origins = {});
  static Input of_outside(const Source& outside, const Source& given);
  static std::vector<Input> of_subjects(const NatsSettings& nats,
                                        const std::vector<std::string>& subjects);

  // Goes through the same records each time. What several files have counts once.
  void scan(Visit visit);

  [[nodiscard]] bool is_csv() const { return separator != 0; }
  [[nodiscard]] const std::string* setting(std::string_view setting_name) const;

  std::string name;    // for the rule's source
  std::string origin;  // the files or the subject
  std::string format;  // in words
  char separator = 0;  // of CSV
  bool is_subject = false;
  Inlet inlet = Inlet::kSubjects;  // also for files that are given by their paths
  std::string inlet_setting;       // for the others, in YAML
  bool is_statement = false;
  bool has_header = true;
  YamlSettings settings;  // that it is read with

  // Of files: where each can be read again, and a trial that throws Error where `match` would.
  std::vector<std::string> paths;
  std::function<Trial(const Source&)> try_source;

  // These are set by a scan.
  std::vector<std::string> columns;   // as paths; empty for one that no path can name
  bool is_whole = true;               // no record is left out
  bool has_more_paths = false;        // than can be looked at
  bool has_pathless_members = false;  // of JSON, which no column stands for
  std::uint64_t unreadable = 0;
  std::uint64_t overlapping = 0;                          // records that an earlier file has too
  absl::flat_hash_map<std::size_t, std::string> misread;  // by column: bytes of another encoding

 private:
  class File;
  class Flattener;

  std::optional<std::size_t> column_at(const std::string& path);
  void scan_files(const std::deque<File>& files, Visit visit);
  void visit_json(std::string_view json, Nanos stored, Visit visit);

  std::function<void(Input&, Visit)> scan_;
  absl::flat_hash_map<std::string, std::size_t> positions_;
  absl::flat_hash_set<std::string> unsummable_;  // paths through arrays, which hold texts too
};

// The source that a word such as URL#TABLE, kafka://BROKERS/TOPIC or s3://BUCKET/PATTERN stands
// for. Empty for any other word. Throws Error.
std::optional<Source> outside_source(const std::string& word);

// Whether a rule that names this path gets the column or member of that name.
bool names_a_column(const std::string& path);

inline bool is_through_array(std::string_view path) {
  return path.find("[*]") != std::string_view::npos;
}

}  // namespace recon::init
