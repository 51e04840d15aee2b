#include "app/file_arguments.h"

#include <fmt/format.h>

#include <algorithm>

#include "engine/error.h"

namespace recon {
namespace {

std::string names_of(const std::vector<RulePtr>& rules) {
  std::vector<std::string_view> names;
  names.reserve(rules.size());
  for (const RulePtr& rule : rules) names.emplace_back(rule->name);
  return fmt::format("{}", fmt::join(names, ", "));
}

void check_source_exists(const Rule& rule, const std::string& name) {
  if (index_of(rule.sources, name)) return;
  std::vector<std::string_view> names;
  names.reserve(rule.sources.size());
  for (const Source& source : rule.sources) names.emplace_back(source.name);
  throw Error(fmt::format("'{}' has no source '{}'; its sources are {}", rule.name, name,
                          fmt::join(names, ", ")));
}

}  // namespace

FileArguments parse_file_arguments(const std::vector<std::string>& words) {
  FileArguments arguments;
  for (const std::string& word : words) {
    const std::size_t equals = word.find('=');
    const bool may_be_name =
        &word == &words.front() && word.find_first_of("./") == std::string::npos;
    if (equals == std::string::npos && may_be_name) {
      arguments.name = word;
    } else if (equals == std::string::npos || equals == 0 || equals + 1 == word.size()) {
      throw Error(fmt::format("'{}' is not SOURCE=FILE, as in orders=orders.csv", word));
    } else {
      arguments.files.push_back({word.substr(0, equals), word.substr(equals + 1)});
    }
  }
  return arguments;
}

RulePtr choose_rule(const std::vector<RulePtr>& rules, const FileArguments& arguments) {
  if (!arguments.name.empty()) {
    for (const RulePtr& rule : rules) {
      if (rule->name == arguments.name) return rule;
    }
    throw Error(fmt::format("the rule file has no reconciliation '{}'; it has {}", arguments.name,
                            names_of(rules)));
  }
  if (rules.size() == 1) return rules.front();
  std::vector<RulePtr> fitting = rules;
  for (const FileArgument& file : arguments.files) {
    std::erase_if(fitting,
                  [&](const RulePtr& rule) { return !index_of(rule->sources, file.source); });
  }
  if (fitting.size() == 1) return fitting.front();
  throw Error(fmt::format("name one reconciliation before the files; the rule file has {}",
                          names_of(rules)));
}

std::vector<OpenFile> open_files(const Rule& rule, const std::vector<FileArgument>& files,
                                 PipeRoom room) {
  for (const FileArgument& file : files) check_source_exists(rule, file.source);
  if (std::ranges::count(files, "-", &FileArgument::path) > 1) {
    throw Error("standard input can be only one of the files");
  }
  room.memory /= std::max<std::size_t>(files.size(), 1);
  std::vector<OpenFile> opened;
  for (std::uint32_t source = 0; source < rule.sources.size(); ++source) {
    for (const FileArgument& file : files) {
      if (file.source != rule.sources[source].name) continue;
      opened.push_back({source, std::make_unique<const SourceFile>(file.path, rule.sources[source],
                                                                   Reading::kFiles, room)});
    }
  }
  return opened;
}

}  // namespace recon
