#include "app/match_job.h"

#include <fmt/format.h>

#include <algorithm>

#include "engine/error.h"
#include "formats/rule_file.h"

namespace recon {
namespace {

bool has_time(const Source& source) { return source.time.has_value(); }

void check_times(const Rule& rule, const std::string& rule_file) {
  if (has_time_for_all_or_none(rule)) return;
  throw Error(fmt::format(
      "{}: in '{}', source '{}' has a `time` and '{}' has none; give it for all or for none",
      rule_file, rule.name, std::ranges::find_if(rule.sources, has_time)->name,
      std::ranges::find_if_not(rule.sources, has_time)->name));
}

void check_required_files(const MatchJob& job) {
  for (std::uint32_t i = 0; i < job.rule->sources.size(); ++i) {
    const Source& source = job.rule->sources[i];
    if (source.required && source.required_if.empty() &&
        std::ranges::count(job.files, i, &OpenFile::source) == 0) {
      throw Error(
          fmt::format("source '{0}' is required but has no file; add {0}=FILE", source.name));
    }
  }
}

}  // namespace

std::uint64_t MatchJob::input_bytes() const {
  std::uint64_t bytes = 0;
  for (const OpenFile& input : files) bytes += input.file->text().size();
  return bytes;
}

bool has_time_for_all_or_none(const Rule& rule) {
  return std::ranges::all_of(rule.sources, has_time) ||
         std::ranges::none_of(rule.sources, has_time);
}

MatchJob job_from_rule_file(const std::string& rule_file, const std::vector<std::string>& words,
                            const PipeRoom& room) {
  const std::vector<RulePtr> rules = load_rule_file(rule_file, RuleUse::kFiles);
  const FileArguments arguments = parse_file_arguments(words);
  MatchJob job{.rule = choose_rule(rules, arguments)};
  check_times(*job.rule, rule_file);
  job.files = open_files(*job.rule, arguments.files, room);
  check_required_files(job);
  return job;
}

}  // namespace recon
