#include <absl/strings/ascii.h>
#include <absl/strings/str_replace.h>
#include <fmt/format.h>

#include <algorithm>
#include <cerrno>
#include <filesystem>
#include <map>

#include "app/cli/nats_options.h"
#include "app/cli/setting_options.h"
#include "app/init/proposal.h"
#include "app/init/rule_text.h"
#include "app/init/trial.h"
#include "app/ops/cluster_client.h"
#include "base/error.h"
#include "base/terminal.h"
#include "formats/rules/environment.h"
#include "formats/rules/inlet.h"
#include "match/columns.h"

namespace recon {
namespace {

using init::Input;

struct InitOptions {
  SourceSettings layout = option_settings();
  ConnectOptions nats;
  std::vector<std::string> words;
  std::string output;
};

std::string shell_word(const std::string& word) {
  const auto is_plain = [](char c) {
    return absl::ascii_isalnum(c) || std::string_view("_-./=:+@").find(c) != std::string_view::npos;
  };
  if (!word.empty() && std::ranges::all_of(word, is_plain)) return word;
  return "'" + absl::StrReplaceAll(word, {{"'", "'\\''"}}) + "'";
}

[[noreturn]] void fail_writing(const std::string& path, int error) {
  if (error == EEXIST)
    throw Error(fmt::format("{} exists already; name another file after -o", path));
  throw Error(fmt::format("cannot write {}: {}", path, std::generic_category().message(error)));
}

void write_new_file(const std::string& path, std::string_view text) {
  std::FILE* const file = std::fopen(path.c_str(), "wx");
  if (file == nullptr) fail_writing(path, errno);
  const bool is_written = std::fwrite(text.data(), 1, text.size(), file) == text.size();
  if (std::fclose(file) == 0 && is_written) return;
  const int error = errno;
  static_cast<void>(std::remove(path.c_str()));
  fail_writing(path, error);
}

bool exists(const std::string& path) {
  std::error_code ignored;
  return std::filesystem::exists(path, ignored);
}

// Each word is a source of its own, unless it is NAME=FILE.
std::vector<FileArgument> sources_of_files(const std::vector<std::string>& words) {
  std::vector<FileArgument> files;
  init::UniqueNames names;
  for (const std::string& word : words) {
    const std::size_t equals = word.find('=');
    const std::string name = word.substr(0, equals);
    const bool is_named =
        equals != std::string::npos && !exists(word) && !init::outside_source(word);
    if (is_named && source_name_for(name) != name) {
      throw Error(fmt::format("'{}' is no file, and no SOURCE=FILE, as in bank=january.csv", word));
    }
    files.push_back(is_named ? FileArgument{name, word.substr(equals + 1)}
                             : FileArgument{"", word});
    if (is_named) names.take(name);
  }
  for (FileArgument& file : files) {
    if (!file.source.empty()) continue;
    // That of bank-*.csv is bank, and that of a table or a topic is its own.
    const auto outside = init::outside_source(file.path);
    const std::string own = outside ? outside->inlet_settings->name : "";
    std::string name = source_name_for(own.empty() ? file.path : own.substr(own.rfind('.') + 1));
    if (!exists(file.path)) name.erase(name.find_last_not_of("-_") + 1);
    file.source = names.take(name);
  }
  return files;
}

std::vector<FileArgument> only_paths(std::vector<FileArgument> files) {
  std::erase_if(
      files, [](const FileArgument& each) { return init::outside_source(each.path).has_value(); });
  return files;
}

void check_count(std::size_t sources) {
  if (sources >= 2 && sources <= kMaxSources) return;
  throw Error(fmt::format("give the files of 2 to {} sources, or --nats and as many subjects",
                          kMaxSources));
}

std::vector<Input> open_sources(const std::vector<FileArgument>& files,
                                const SourceSettings& layout) {
  Rule layouts;
  std::map<std::string, std::vector<std::string>> paths;
  for (const auto& [source, path] : files) {
    if (paths.try_emplace(source).second) layouts.sources.push_back({.name = source});
  }
  check_count(paths.size());
  std::map<std::string, Source> outside;
  for (const auto& [source, path] : files) {
    const auto own = init::outside_source(path);
    if (!own) continue;
    if (std::ranges::count(files, source, &FileArgument::source) > 1)
      throw Error(fmt::format("source {} can have only one table, topic or bucket", source));
    outside[source] = *own;
    outside[source].name = source;
  }
  for (const auto& [source, path] : with_patterns_expanded(only_paths(files)))
    paths[source].push_back(path);
  apply_settings(layouts, layout);
  std::vector<Input> inputs;
  inputs.reserve(paths.size());
  for (const Source& source : layouts.sources) {
    inputs.push_back(outside.contains(source.name) ? Input::of_outside(outside[source.name], source)
                                                   : Input::of_files(paths[source.name], source));
  }
  return inputs;
}

std::vector<Input> open_subjects(const InitOptions& options) {
  check_count(options.words.size());
  if (!std::ranges::all_of(options.layout, [](const auto& each) { return each.second.empty(); })) {
    throw Error(
        "subjects are read as JSON; leave out the options for the layout and notation of files");
  }
  std::vector<Input> inputs = Input::of_subjects(options.nats.for_command("init"), options.words);
  init::UniqueNames names;
  for (Input& input : inputs) input.name = names.take(input.name);
  return inputs;
}

// NATS_URL may be set for other commands, so a file that exists is a file.
bool names_files(const InitOptions& options) {
  const auto is_file = [](const std::string& word) {
    const std::string unnamed = word.substr(word.find('=') + 1);
    return word == "-" || exists(word) || exists(unnamed) || init::outside_source(word) ||
           init::outside_source(unnamed);
  };
  return (options.nats.urls.empty() && options.nats.context.empty()) ||
         std::ranges::any_of(options.words, is_file);
}

std::string next_command(const std::vector<FileArgument>& files, const std::string& rule_file) {
  // The URL is not repeated, since it may hold a password.
  if (files.empty()) return fmt::format("recon serve -c {} --nats URL", shell_word(rule_file));
  std::string command = "recon match -c " + shell_word(rule_file);
  for (const auto& [source, path] : only_paths(files))
    command += " " + shell_word(source + "=" + path);
  return command;
}

int run_init(const InitOptions& options) {
  const bool to_file = !options.output.empty() && options.output != "-";
  if (to_file && exists(options.output)) fail_writing(options.output, EEXIST);
  std::vector<FileArgument> files;
  std::vector<Input> inputs;
  init::RuleProposal proposal;
  try {
    if (names_files(options)) files = sources_of_files(options.words);
    inputs = files.empty() ? open_subjects(options) : open_sources(files, options.layout);
    proposal = init::propose(inputs);
    init::try_proposal(inputs, proposal);
  } catch (const Error& error) {
    throw Error(with_option_names(error.what(), options.layout));
  }
  for (const Input& input : inputs) {
    const std::vector<std::string> variables = variables_in(input.inlet_setting);
    if (!variables.empty() && std::getenv(variables[0].c_str()) == nullptr)
      proposal.remarks.push_back(
          fmt::format("Set {} to the URL of {}.", variables[0], input.origin));
  }
  const std::string rule_file = to_file ? options.output : "recon.yaml";
  const std::string next = next_command(files, rule_file);
  std::vector<std::string> comments = {
      "Proposed by recon init from the data. Check it, and then run:", "  " + next};
  comments.insert(comments.end(), proposal.remarks.begin(), proposal.remarks.end());
  const std::string text = init::rule_text(inputs, proposal, comments);
  if (to_file) {
    write_new_file(rule_file, text);
  } else {
    write_output(text);
    flush_output();
  }
  for (const std::string& remark : proposal.remarks)
    tell(with_option_names(remark, options.layout));
  tell(fmt::format("{} {}. Check it, and then run: {}", to_file ? "Wrote" : "Save this as",
                   rule_file, next));
  return kExitFine;
}

}  // namespace

Command init_command() {
  const auto options = std::make_shared<InitOptions>();
  std::vector<Option> layout = options_for(options->layout);
  // Here no earlier option has explained a=b.
  layout[0].help = "Of CSV, where it is in doubt; a=b for each file its own";
  layout[0].value_name = "NAME";
  layout[1].help = "Such as windows-1250; likewise";
  std::vector<Option> all = {
      {"FILE", &options->words,
       "A file, quoted pattern or URL for each source, or SOURCE=FILE...; with --nats, subjects",
       "FILE"},
      {"-o,--output", &options->output, "Write the rule to this new file", "FILE"}};
  all.insert(all.end(), layout.begin(), layout.end());
  options->nats.add_to(all, "Sample subjects from the streams of these NATS servers");
  return {"init", "Propose a rule file from sample files or streams",
          "recon init orders.csv payments.jsonl -o recon.yaml\n"
          "recon init invoices.csv 'bank-*.csv' -o recon.yaml\n"
          "recon init '${DB}#public.orders' kafka://127.0.0.1:9092/payments\n"
          "recon init --nats nats://127.0.0.1:4222 orders.created 'payments.>'",
          all, [options] { return run_init(*options); }};
}

}  // namespace recon
