#include "match/file_arguments.h"

#include <absl/cleanup/cleanup.h>
#include <fmt/format.h>
#include <glob.h>

#include <algorithm>
#include <filesystem>
#include <set>
#include <utility>

#include "base/error.h"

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

bool is_pattern(const std::string& path) {
  std::error_code ignored;
  return path.find_first_of("*?[") != std::string::npos && !std::filesystem::exists(path, ignored);
}

// In the order of their bytes, whatever the locale.
std::vector<std::string> files_matching(const std::string& pattern) {
  glob_t found{};
  const int status = glob(pattern.c_str(), GLOB_NOSORT | GLOB_MARK, nullptr, &found);
  const absl::Cleanup release = [&found] { globfree(&found); };
  std::vector<std::string> paths;
  if (status == 0) paths.assign(found.gl_pathv, found.gl_pathv + found.gl_pathc);
  std::erase_if(paths, [](const std::string& path) { return path.ends_with('/'); });
  if (paths.empty()) throw Error(fmt::format("no file matches {}", pattern));
  std::ranges::sort(paths);
  return paths;
}

}  // namespace

std::vector<FileArgument> with_patterns_expanded(const std::vector<FileArgument>& files) {
  std::set<std::pair<std::string, std::filesystem::path>> known;
  const auto is_new = [&known](const std::string& source, const std::string& path) {
    return known.emplace(source, std::filesystem::absolute(path).lexically_normal()).second;
  };
  for (const auto& [source, path] : files) {
    if (!path.empty()) is_new(source, path);
  }
  std::vector<FileArgument> expanded;
  for (const FileArgument& file : files) {
    if (!is_pattern(file.path)) {
      expanded.push_back(file);
      continue;
    }
    for (const std::string& path : files_matching(file.path)) {
      if (is_new(file.source, path)) expanded.push_back({file.source, path});
    }
  }
  if (expanded.size() > kMaxFiles) {
    throw Error(fmt::format("at most {} files can be read at once; join some", kMaxFiles));
  }
  return expanded;
}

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

std::vector<ReadFile> read_files(const Rule& rule, const std::vector<FileArgument>& files,
                                 PipeRoom room) {
  for (const FileArgument& file : files) check_source_exists(rule, file.source);
  if (std::ranges::count(files, "-", &FileArgument::path) > 1) {
    throw Error("standard input can be only one of the files");
  }
  const std::vector<FileArgument> expanded = with_patterns_expanded(files);
  room.memory /= std::max<std::size_t>(expanded.size(), 1);
  std::vector<ReadFile> read;
  for (std::uint32_t source = 0; source < rule.sources.size(); ++source) {
    for (const FileArgument& file : expanded) {
      if (file.source != rule.sources[source].name) continue;
      read.push_back({source, file.path, FileContent(file.path, room), room});
    }
  }
  return read;
}

std::vector<OpenFile> open_files(const Rule& rule, std::vector<ReadFile> files) {
  std::vector<OpenFile> opened;
  opened.reserve(files.size());
  for (auto& [source, path, content, room] : files) {
    opened.push_back(
        {source, std::make_unique<const SourceFile>(path, std::move(content), rule.sources[source],
                                                    Reading::kFiles, room)});
  }
  return opened;
}

}  // namespace recon
