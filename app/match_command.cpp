#include <fmt/format.h>

#include <charconv>
#include <cstdio>
#include <memory>

#include "app/command.h"
#include "app/match_job.h"
#include "app/match_load.h"
#include "app/match_output.h"
#include "app/match_run.h"
#include "app/parallel.h"
#include "app/terminal.h"
#include "engine/error.h"

namespace recon {
namespace {

constexpr std::size_t kMaxThreads = 1024;
constexpr std::size_t kShownRejections = 10;

constexpr const char* kExamples = R"(recon match bank.csv books.csv --key reference --compare amount
recon match bank.csv books.jsonl --key ref=order.id --compare amount=total
recon match -c recon.yaml orders=orders.csv payments=payments.jsonl
recon match -c recon.yaml checkout orders=jan.csv orders=feb.csv payments=all.json --summary)";

struct MatchOptions {
  std::string rule_file;
  std::vector<std::string> words;
  std::vector<std::string> keys;
  std::vector<std::string> compared;
  bool all = false;
  bool history = false;
  bool summary = false;
  std::string format;
  std::string threads;
};

Selection selection_of(const MatchOptions& options) {
  if (options.summary && (options.all || options.history)) {
    throw Error("--summary prints only the totals; leave out --all and --history");
  }
  if (options.summary) return Selection::kNothing;
  if (options.history) return Selection::kHistory;
  return options.all ? Selection::kAll : Selection::kBreaks;
}

std::size_t thread_count(const std::string& text) {
  if (text.empty()) return usable_cores();
  std::size_t count = 0;
  const char* const end = text.data() + text.size();
  if (std::from_chars(text.data(), end, count).ptr != end || count == 0 || count > kMaxThreads) {
    throw Error(fmt::format("--threads is '{}'; give a number from 1 to {}", text, kMaxThreads));
  }
  return count;
}

MatchJob job_of(const MatchOptions& options, std::size_t threads) {
  if (!options.rule_file.empty()) {
    if (!options.keys.empty() || !options.compared.empty()) {
      throw Error("--key and --compare stand in for a rule file; leave out either them or -c");
    }
    return job_from_rule_file(options.rule_file, options.words);
  }
  if (options.keys.empty()) {
    throw Error("name the column that pairs the records with --key, or give a rule file with -c");
  }
  return job_from_columns(options.words, options.keys, options.compared, threads);
}

void report_rejections(const MatchJob& job, const std::vector<LoadedFile>& files,
                       std::size_t limit) {
  std::uint64_t rejected = 0;
  std::size_t shown = 0;
  for (std::size_t i = 0; i < files.size(); ++i) {
    for (const Batch& batch : files[i]) {
      rejected += batch.rejected;
      std::string text;
      for (const auto& [line, reason] : batch.rejections) {
        if (shown == limit) break;
        ++shown;
        text +=
            printable(fmt::format("{}:{}: rejected: {}", job.files[i].file->name(), line, reason));
        text += '\n';
      }
      std::fputs(text.c_str(), stderr);
    }
  }
  if (rejected > shown) {
    fmt::print(stderr, "and {} more rejected; --history lists them all\n",
               with_thousands(rejected - shown));
  }
}

bool has_findings(const Totals& totals) {
  for (std::size_t i = 0; i < totals.keys.size(); ++i) {
    if (is_break(static_cast<Status>(i)) && totals.keys[i] > 0) return true;
  }
  return totals.all_events().of(EventResult::kRejected) > 0;
}

int match(const MatchOptions& options) {
  const Selection selection = selection_of(options);
  const OutputFormat format = output_format(options.format);
  const std::size_t threads = thread_count(options.threads);
  const std::size_t rejections = options.history ? kAllRejections : kShownRejections;

  const MatchJob job = job_of(options, threads);
  const std::vector<LoadedFile> files = load_files(job, threads, rejections);
  report_rejections(job, files, rejections);
  const MatchResult result =
      run_match(job, files, selection, outcome_renderer(*job.rule, format), threads);
  print_result(*job.rule, result, selection, format);
  return has_findings(result.totals) ? kExitFindings : kExitFine;
}

}  // namespace

Command match_command() {
  const auto options = std::make_shared<MatchOptions>();
  return {
      .name = "match",
      .summary = "Reconcile files: CSV, JSON Lines or JSON arrays",
      .examples = kExamples,
      .options =
          {
              {"FILES", &options->words, "With -c, [NAME] SOURCE=FILE...; otherwise the files"},
              {"-c,--config", &options->rule_file, "The rule file", "RULES"},
              {"--key", &options->keys,
               "Without a rule file, a column of the key; a=b where the files name it differently",
               "COLUMN"},
              {"--compare", &options->compared,
               "Without a rule file, a column that must agree; a=b likewise", "COLUMN"},
              {"--all", &options->all, "Print settled keys as well as breaks"},
              {"--history", &options->history, "Print every outcome and action, in time order"},
              {"--summary", &options->summary, "Print only the totals"},
              {"--format", &options->format,
               "table (the default on a terminal), jsonl (elsewhere) or csv", "FORMAT"},
              {"--threads", &options->threads, "How many threads to use; one a core by default",
               "N"},
          },
      .run = [options] { return match(*options); },
  };
}

}  // namespace recon
