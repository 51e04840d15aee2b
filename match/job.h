#pragma once

#include <cstddef>
#include <functional>
#include <mutex>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "engine/rule.h"
#include "formats/extract/extractor.h"
#include "match/file_arguments.h"

namespace recon {

// What `recon match` is to reconcile.
struct MatchJob {
  RulePtr rule;
  std::vector<OpenFile> files;  // a file's position is its place in an Origin

  // If set, may change each event's values. It is called from many threads at once.
  std::function<void(Extraction&, Origin)> adjust;
  bool adjusts_in_order = false;         // so one thread reads each file
  bool has_words_among_numbers = false;  // in a column that is compared as numbers, or as times
  std::vector<std::string> notes;        // what its result must be read with

  [[nodiscard]] bool compares_multisets() const { return rule->sources.front().is_multiset; }
  [[nodiscard]] std::uint64_t input_bytes() const;
};

// Signs are dropped, so $10 in one file must not meet €10 in another. Threads may share it.
class CurrencyCheck {
 public:
  explicit CurrencyCheck(std::string advice) : advice_(std::move(advice)) {}

  // `currency` is a Readings::currency. Throws Error if the field has been seen in another.
  void note(const std::string& field, const std::string& source, std::string_view column,
            std::string_view currency);

 private:
  struct Seen {
    std::string field;
    std::string source;
    std::string_view currency;
  };
  std::string advice_;
  std::mutex mutex_;
  std::vector<Seen> seen_;
};

// What a source that names a table, a topic or files holds now.
using OutsideReader =
    std::function<std::vector<ReadFile>(const RulePtr&, std::uint32_t source, const PipeRoom&)>;

// From a rule file and "[NAME] SOURCE=FILE...". Throws Error.
MatchJob job_from_rule_file(const std::string& rule_file, const std::vector<std::string>& words,
                            const PipeRoom& room, const OutsideReader& read_outside);

// Whether files can be put in order: every source has a `time`, or none has.
bool has_time_for_all_or_none(const Rule& rule);

}  // namespace recon
