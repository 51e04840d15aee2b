#include <fmt/format.h>

#include <cstdio>
#include <memory>

#include "app/cli/command.h"
#include "app/ops/outside.h"
#include "app/render/rule_words.h"
#include "base/json_text.h"
#include "base/terminal.h"
#include "formats/rules/file.h"
#include "formats/rules/inlet.h"
#include "match/file_arguments.h"
#include "match/file_preview.h"
#include "match/job.h"
#include "match/load.h"

namespace recon {
namespace {

constexpr const char* kCheckExamples = R"(recon check -c recon.yaml
recon check -c recon.yaml checkout orders=orders.csv)";

struct CheckOptions {
  std::string rule_file;
  std::vector<std::string> words;
  bool json = false;
};

std::vector<std::string> notes_on(const Rule& rule) {
  std::vector<std::string> notes;
  if (const auto obstacles = obstacles_to_serving(rule); !obstacles.empty()) {
    notes.push_back(fmt::format("It cannot be served: {}.", fmt::join(obstacles, "; ")));
  }
  if (!has_time_for_all_or_none(rule)) {
    notes.emplace_back("It cannot match files: give `time` for every source or for none.");
  }
  return notes;
}

std::string as_text(const std::vector<RulePtr>& rules, const std::vector<FilePreview>& previews) {
  const bool colour = wants_colour(stdout);
  std::vector<std::string> paragraphs;
  for (const RulePtr& rule : rules) {
    std::string& text = paragraphs.emplace_back(fmt::format(
        "{} (version {}) is valid.\n", coloured(rule->name, Colour::kBold, colour), rule->version));
    for (const std::string& line : rule_in_words(*rule)) {
      text += fmt::format("  {}\n", printable(line));
    }
    for (const std::string& note : notes_on(*rule)) {
      text += fmt::format("  {}\n", coloured(note, Colour::kYellow, colour));
    }
  }
  for (const FilePreview& preview : previews) paragraphs.push_back(preview.text(colour));
  return fmt::format("{}", fmt::join(paragraphs, "\n"));
}

std::string json_array(const std::vector<std::string>& texts) {
  std::string out = "[";
  for (const std::string& text : texts) {
    if (out.size() > 1) out += ',';
    append_json_string(out, text);
  }
  return out + "]";
}

std::string as_json(const std::vector<RulePtr>& rules, const std::vector<FilePreview>& previews) {
  std::string out = R"({"reconciliations":{)";
  for (const RulePtr& rule : rules) {
    if (out.back() != '{') out += ',';
    append_json_string(out, rule->name);
    out += fmt::format(R"(:{{"version":{},"can_serve":{},"description":{},"notes":{}}})",
                       rule->version, obstacles_to_serving(*rule).empty(),
                       json_array(rule_in_words(*rule)), json_array(notes_on(*rule)));
  }
  out += R"(},"files":[)";
  for (const FilePreview& preview : previews) {
    if (out.back() != '[') out += ',';
    preview.append_json(out);
  }
  return out + "]}\n";
}

// Tries the tables, topics and files that the rule names, and says what they lack.
void try_outside(const RulePtr& rule, const FileArguments& given, std::vector<OpenFile>& samples,
                 std::vector<FilePreview>& previews, std::vector<std::string>& findings) {
  constexpr std::uint64_t kSampledRecords = 1000;
  for (std::uint32_t index = 0; index < rule->sources.size(); ++index) {
    const Source& source = rule->sources[index];
    if (!source.is_copied() ||
        std::ranges::count(given.files, source.name, &FileArgument::source) > 0)
      continue;
    try {
      require_inlet_environment(source);
    } catch (const Error& error) {
      tell(fmt::format("{} was not tried: {}", inlet_in_words(source), error.what()));
      continue;
    }
    try {
      visit_outside(rule, index, TapRequest::Purpose::kCheck);
    } catch (const Error& error) {
      findings.emplace_back(error.what());
      continue;
    }
    try {
      for (OpenFile& sample :
           open_files(*rule, read_outside(rule, index, usual_room(), kSampledRecords)))
        previews.emplace_back(*rule, source, *samples.emplace_back(std::move(sample)).file);
    } catch (const Error& error) {
      tell(fmt::format("no sample: {}", error.what()));
    }
  }
}

int check(const CheckOptions& options) {
  std::vector<RulePtr> rules = load_rule_file(options.rule_file, RuleUse::kFiles);
  const FileArguments arguments = parse_file_arguments(options.words);
  if (!options.words.empty()) rules = {choose_rule(rules, arguments)};

  const std::vector<OpenFile> files = open_files(*rules.front(), arguments.files);
  std::vector<FilePreview> previews;
  previews.reserve(files.size());
  for (const auto& [source, file] : files) {
    previews.emplace_back(*rules.front(), rules.front()->sources[source], *file);
  }
  std::vector<std::string> findings = statement_findings(files);
  std::vector<OpenFile> samples;  // which the previews view
  for (const RulePtr& rule : rules) try_outside(rule, arguments, samples, previews, findings);
  write_output(options.json ? as_json(rules, previews) : as_text(rules, previews));
  flush_output();
  for (const std::string& finding : findings) fmt::print(stderr, "{}\n", printable(finding));
  return findings.empty() ? kExitFine : kExitFindings;
}

}  // namespace

Command check_command() {
  const auto options = std::make_shared<CheckOptions>();
  return {
      .name = "check",
      .summary = "Validate a rule file, and show what it would extract from files",
      .examples = kCheckExamples,
      .options =
          {
              {"FILES", &options->words, "[NAME] SOURCE=FILE... to try the rule on"},
              {.names = "-c,--config",
               .value = &options->rule_file,
               .help = "The rule file",
               .value_name = "RULES",
               .required = true},
              {"--json", &options->json, "Print one JSON object"},
          },
      .run = [options] { return check(*options); },
  };
}

}  // namespace recon
