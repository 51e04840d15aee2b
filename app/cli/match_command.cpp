#include <fmt/format.h>
#include <malloc.h>

#include <algorithm>
#include <charconv>
#include <csignal>
#include <cstdio>
#include <filesystem>
#include <memory>

#include "app/cli/command.h"
#include "app/cli/setting_options.h"
#include "app/ops/outside.h"
#include "base/error.h"
#include "base/memory_size.h"
#include "base/parallel.h"
#include "base/terminal.h"
#include "match/columns.h"
#include "match/job.h"
#include "match/load.h"
#include "match/near_keys.h"
#include "match/output.h"
#include "match/run.h"

namespace recon {
namespace {

constexpr std::size_t kMaxThreads = 1024;
constexpr std::size_t kShownRejections = 10;
constexpr std::size_t kLeastMemory = 64 * std::size_t{1024};

constexpr const char* kMatchExamples =
    R"(recon match bank.csv books.csv --key reference --compare amount
recon match bank.csv books.csv --same amount --near date=3d
recon match old.csv new.csv --key id --compare-all --except updated_at --tolerance price=0.01
recon match bank.csv books.jsonl --key ref=order.id --compare amount=total
recon match bank.csv books.csv --key id --compare date --time-format %d/%m/%Y=
recon match -c tables.yaml
recon match -c recon.yaml orders='orders-*.csv.gz' payments=payments.jsonl
recon match -c recon.yaml checkout orders=jan.csv orders=feb.csv payments=all.json --summary)";

struct MatchOptions {
  std::string rule_file;
  std::vector<std::string> words;
  ColumnOptions columns;
  SourceSettings settings = option_settings();
  bool all = false;
  bool history = false;
  bool summary = false;
  std::string format;
  std::string threads;
  std::string memory;
  std::string temp;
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

std::size_t memory_of(const std::string& text) {
  const std::size_t memory = text.empty() ? default_memory() : parse_size("--memory", text);
  if (memory < kLeastMemory) {
    throw Error(fmt::format("--memory is '{}'; give at least {}KiB", text, kLeastMemory >> 10));
  }
  return memory;
}

std::filesystem::path temp_folder(const std::string& given) {
  if (given.empty()) return usual_temp_folder();
  if (std::error_code ignored; !std::filesystem::is_directory(given, ignored)) {
    throw Error(fmt::format("--temp is '{}', which is not a folder", given));
  }
  return given;
}

// One engine follows another, and should find the last one's memory rather than fault in new pages.
void keep_freed_memory([[maybe_unused]] const MemoryPlan& plan) {
#ifdef __GLIBC__
  const auto bytes = static_cast<int>(std::min(plan.engine_bytes, std::size_t{32} << 20));
  mallopt(M_TRIM_THRESHOLD, bytes);
  mallopt(M_MMAP_THRESHOLD, bytes / 2);
#endif
}

// Without a rule file, a message that asks for a setting should name its option.
std::string in_terms_of_options(std::string text) {
  static const SourceSettings settings = option_settings();
  text = with_option_names(std::move(text), settings);
  if (text.find("--encoding") != std::string::npos) {
    text += ". Where the files differ, name each one's: --encoding FIRST=SECOND";
  }
  return text;
}

LoadedJob load(const MatchOptions& options, const PipeRoom& room, std::size_t rejections,
               Scratch& scratch) {
  SourceSettings settings = options.settings;
  std::erase_if(settings, [](const auto& each) { return each.second.empty(); });
  if (!options.rule_file.empty()) {
    if (!settings.empty()) {
      throw Error(fmt::format("with a rule file, set `{}` in the source instead of {}",
                              settings[0].first, option_for(settings[0].first)));
    }
    if (options.columns != ColumnOptions()) {
      throw Error(
          "--key, --same, --compare and the options that go with them stand in for a rule file; "
          "leave out "
          "either them or -c");
    }
    MatchJob job =
        job_from_rule_file(options.rule_file, options.words, room,
                           [](const RulePtr& rule, std::uint32_t source, const PipeRoom& own) {
                             return read_outside(rule, source, own);
                           });
    LoadedInput input = load_files(job, rejections, scratch);
    return {std::move(job), std::move(input)};
  }
  if (options.columns.keys.empty() && !options.columns.has_pass()) {
    throw Error(
        "name the column that pairs the records with --key; if none does, link them as in --same "
        "amount --near date=3d; or give a rule file with -c");
  }
  try {
    return load_by_columns(options.words, options.columns, settings, room, rejections, scratch);
  } catch (const Error& error) {
    throw Error(in_terms_of_options(error.what()));
  }
}

void report_rejections(LoadedInput& input, std::size_t limit, bool has_rule_file,
                       Scratch& scratch) {
  constexpr std::size_t kWriteBytes = 64 * std::size_t{1024};
  std::size_t shown = 0;
  std::string text;
  const ItemRuns runs = fewer_runs<TextRow>(scratch, std::move(input.rejections));
  merge_runs<TextRow>(scratch, runs, [&](const TextRow& row) {
    if (shown == limit) return;
    ++shown;
    const std::string line = printable(row.text);
    text.append(has_rule_file ? line : in_terms_of_options(line)).append("\n");
    if (text.size() < kWriteBytes) return;
    std::fputs(text.c_str(), stderr);
    text.clear();
  });
  std::fputs(text.c_str(), stderr);
  const std::uint64_t rejected = input.left_out.all_events().of(EventResult::kRejected);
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
  const MemoryPlan plan(memory_of(options.memory), thread_count(options.threads));
  const std::filesystem::path folder = temp_folder(options.temp);
  const std::size_t rejections = options.history ? kAllRejections : kShownRejections;
  keep_freed_memory(plan);
  // Past a limit on the size of files, a write should fail with a reason.
  std::signal(SIGXFSZ, SIG_IGN);

  Scratch scratch(plan, folder);
  auto [job, input] = load(options, {plan.pipe_bytes, folder}, rejections, scratch);
  const RowStyle style = row_style(*job.rule, selection, format);
  report_rejections(input, rejections, !options.rule_file.empty(), scratch);
  const MatchResult result = run_match(job, std::move(input), style, scratch);
  const std::vector<std::string> findings = statement_findings(job.files);
  print_result(*job.rule, result, findings, selection, format, folder);
  for (const std::string& note :
       concatenated({findings, job.notes, explain_missing_keys(job, result.totals)})) {
    fmt::print(stderr, "{}\n", printable(note));
  }
  const EventCounts events = result.totals.all_events();
  if (events.of(EventResult::kAccepted) == 0 && events.of(EventResult::kFiltered) > 0) {
    std::fputs("nothing was compared, since no record passed its source's `where`\n", stderr);
    return kExitFindings;
  }
  return has_findings(result.totals) || !findings.empty() ? kExitFindings : kExitFine;
}

}  // namespace

Command match_command() {
  const auto options = std::make_shared<MatchOptions>();
  Command command = {
      .name = "match",
      .summary = "Reconcile files: CSV, JSON, xlsx, bank statements, Protobuf or Avro",
      .examples = kMatchExamples,
      .options =
          {
              {"FILES", &options->words, "With -c, [NAME] SOURCE=FILE...; otherwise the files"},
              {"-c,--config", &options->rule_file, "The rule file", "RULES"},
              {"--key", &options->columns.keys,
               "Without a rule file, a column of the key; a,b for several, and a=b where the files "
               "name it differently",
               "COLUMN"},
              {"--key-as", &options->columns.key_kinds,
               "Read a column of the key as a number, date, time, in upper case or as text, as in "
               "id=number",
               "COLUMN=KIND"},
              {"--same", &options->columns.same,
               "Without a key, link records of two files that are equal in this column; a,b and "
               "a=b likewise",
               "COLUMN"},
              {"--near", &options->columns.near,
               "And no further apart than this, the nearest first, as in date=3d, date=posted=3d "
               "or amount=2%",
               "COLUMN=SPAN"},
              {"--compare", &options->columns.compared,
               "Without a rule file, a column that must agree; a,b and a=b likewise", "COLUMN"},
              {"--compare-all", &options->columns.compares_all,
               "Compare every column that the files share, and name the others"},
              {"--except", &options->columns.excepted,
               "A column to leave out of that; a,b likewise", "COLUMN"},
              {"--tolerance", &options->columns.tolerances,
               "How far values may differ, such as 0.01, 0.5% or 2m; price=0.01 for one column",
               "SPAN"},
              {"--all", &options->all, "Print settled keys as well as breaks"},
              {"--history", &options->history, "Print every outcome and action, in time order"},
              {"--summary", &options->summary, "Print only the totals"},
              one_of(
                  {"table", "jsonl", "csv", "xlsx"},
                  {"--format", &options->format,
                   "table (the default on a terminal), jsonl (elsewhere), csv or xlsx", "FORMAT"}),
              {"--threads", &options->threads, "How many threads to use; one a core by default",
               "N"},
              {"--memory", &options->memory,
               "Use the disk rather than more memory than this; half of what there is by default",
               "SIZE"},
              {"--temp", &options->temp, "The folder for that; TMPDIR or /tmp by default", "DIR"},
          },
      .run = [options] { return match(*options); },
  };
  const std::vector<Option> settings = options_for(options->settings);
  command.options.insert(std::ranges::find(command.options, "--all", &Option::names),
                         settings.begin(), settings.end());
  return command;
}

}  // namespace recon
