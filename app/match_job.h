#pragma once

#include <cstddef>
#include <functional>
#include <string>
#include <vector>

#include "app/file_arguments.h"
#include "engine/rule.h"
#include "formats/extractor.h"

namespace recon {

// What `recon match` is to reconcile.
struct MatchJob {
  RulePtr rule;
  std::vector<OpenFile> files;  // a file's position is its place in an Origin

  // If set, may change each event's values. It is called from many threads at once.
  std::function<void(Extraction&)> adjust;

  [[nodiscard]] std::uint64_t input_bytes() const;
};

// From a rule file and "[NAME] SOURCE=FILE...". Throws Error.
MatchJob job_from_rule_file(const std::string& rule_file, const std::vector<std::string>& words,
                            const PipeRoom& room);

// Whether files can be put in order: every source has a `time`, or none has.
bool has_time_for_all_or_none(const Rule& rule);

}  // namespace recon
