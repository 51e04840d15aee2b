// The form of `recon match` that needs no rule file.

#include "match/columns.h"

#include <absl/container/flat_hash_set.h>
#include <fmt/format.h>

#include <algorithm>
#include <filesystem>
#include <optional>
#include <utility>

#include "base/error.h"
#include "formats/rules/expression.h"
#include "formats/rules/setting_group.h"
#include "match/column_choice.h"
#include "match/column_tolerance.h"
#include "match/column_types.h"
#include "match/key_kinds.h"

namespace recon {
namespace {

bool is_digit(char c) { return c >= '0' && c <= '9'; }
bool is_lower(char c) { return c >= 'a' && c <= 'z'; }

std::string unused_name(absl::flat_hash_set<std::string>& used, const std::string& wanted) {
  std::string name = wanted;
  for (int number = 2; !used.insert(name).second; ++number) {
    name = fmt::format("{}_{}", wanted, number);
  }
  return name;
}

void add_key_part(Rule& rule, const ColumnNames& names, KeyKind kind, bool may_be_empty) {
  std::vector<std::string_view> steps;
  if (kind != KeyKind::kText) steps.push_back(reading_of(kind).step);
  if (may_be_empty) steps.emplace_back("may_be_empty: true");
  for (std::size_t i = 0; i < names.size(); ++i) {
    const Expression path{.text = names[i]};
    rule.sources[i].key.push_back(
        steps.empty() ? path : refined(path, fmt::to_string(fmt::join(steps, ", "))));
  }
}

// `known` is empty until the files have been surveyed.
void add_compared(Rule& rule, const ColumnChoice& choice, const std::vector<ColumnType>& known) {
  absl::flat_hash_set<std::string> used;
  for (const ColumnNames& names : choice.compared) {
    const std::string field = unused_name(used, names.front());
    // Until the values say otherwise, so that their notation is looked at. As a number, an object
    // of money would lose its currency.
    const FieldType type = !known.empty() && known[rule.comparisons.size()].has_currencies
                               ? FieldType::kText
                               : FieldType::kDecimal;
    for (std::size_t i = 0; i < names.size(); ++i) {
      rule.sources[i].fields.push_back({field, {.text = names[i]}, type});
    }
    rule.comparisons.push_back({.field = field, .nulls_equal = true});
  }
}

// Opens the same files under one rule after another, as more becomes known of them.
class ColumnJob {
 public:
  ColumnJob(const std::vector<std::string>& paths, const SourceSettings& settings,
            const PipeRoom& room) {
    absl::flat_hash_set<std::string> used;
    std::vector<FileArgument> files;
    for (const std::string& path : paths) {
      bare_.sources.push_back({.name = unused_name(used, source_name_for(path))});
      files.push_back({bare_.sources.back().name, path});
    }
    apply_settings(bare_, settings);
    contents_ = read_files(bare_, files, room);
  }

  void choose(const ColumnOptions& options, std::size_t threads) {
    rule_ = std::make_shared<Rule>(bare_);
    job_.rule = rule_;
    if (depends_on_files(options)) {
      // The key helps to find the header, so it is chosen first.
      const ColumnOptions key_alone{.keys = options.keys};
      if (depends_on_files(key_alone)) job_.files = open_files(*rule_, contents_);
      choice_ = choose_columns(key_alone, job_, threads);
      kinds_.assign(choice_.keys.size(), KeyKind::kText);
      open();
    }
    choice_ = choose_columns(options, job_, threads);
    kinds_.assign(choice_.keys.size(), KeyKind::kText);
    open();
    const std::vector<KeyKind> kinds = choose_key_kinds(choice_.keys, options.key_kinds, job_);
    if (std::exchange(kinds_, kinds) != kinds) open();
  }

  MatchJob finish(const std::vector<ColumnTolerance>& given, std::size_t threads) {
    std::vector<ColumnType> types = find_column_types(*rule_, job_.files, *notations_, threads);
    if (std::ranges::any_of(types, &ColumnType::has_currencies)) {
      open(types);
      types = find_column_types(*rule_, job_.files, *notations_, threads);
    }
    contents_.clear();
    // A JSON file has no header, so a misspelt name would otherwise agree everywhere.
    for (std::size_t column = 0; column < choice_.named; ++column) {
      if (types[column].has_value) continue;
      throw Error(fmt::format("no record has a value for '{}'; check the name after --compare",
                              rule_->comparisons[column].field));
    }
    const std::vector<Tolerance> tolerances =
        share_out_tolerances(given, choice_.compared, types, job_.notes);
    for (std::size_t column = 0; column < types.size(); ++column) {
      rule_->comparisons[column].type = types[column].type;
      rule_->comparisons[column].tolerance = tolerances[column];
      for (Source& source : rule_->sources) source.fields[column].type = types[column].type;
    }
    if (types.empty()) {
      job_.notes.emplace_back(
          "only the presence of each key was checked, and no value; to compare values, add "
          "--compare-all or --compare COLUMN");
    }
    job_.adjust = [types](Extraction& event) { level_text_values(types, event); };
    return std::move(job_);
  }

 private:
  void open(const std::vector<ColumnType>& known = {}) {
    job_.files.clear();
    *rule_ = bare_;
    std::vector<InferredNotations::KeyPart> typed;
    for (std::size_t part = 0; part < kinds_.size(); ++part) {
      add_key_part(*rule_, choice_.keys[part], kinds_[part], kinds_.size() > 1);
      const FieldType type = reading_of(kinds_[part]).type;
      if (type == FieldType::kText) continue;
      typed.push_back({choice_.keys[part], type, kinds_[part] == KeyKind::kDate});
    }
    add_compared(*rule_, choice_, known);
    notations_.emplace(*rule_, std::move(typed));
    job_.files = open_files(*rule_, contents_);
  }

  Rule bare_{.name = "files"};  // without any column
  std::vector<ReadFile> contents_;
  ColumnChoice choice_;
  std::vector<KeyKind> kinds_;  // of its keys
  std::shared_ptr<Rule> rule_;  // the job's
  std::optional<InferredNotations> notations_;
  MatchJob job_{.compares_multisets = true};
};

}  // namespace

void apply_settings(Rule& rule, const SourceSettings& settings) {
  std::vector<YamlNode> maps(rule.sources.size(), {.kind = YamlNode::Kind::kMap});
  for (const auto& [name, option] : settings) {
    const auto values =
        option == "=" ? std::vector(maps.size(), option) : split_for_files(option, maps.size());
    if (values.size() != maps.size()) {
      throw Error(fmt::format("{}: {} must be one value, or {} joined by =, one a file", name,
                              in_quotes(option), maps.size()));
    }
    for (std::size_t i = 0; i < maps.size(); ++i) {
      if (values[i].empty()) continue;
      const YamlNode value{.kind = YamlNode::Kind::kScalar, .text = values[i], .quoted = true};
      maps[i].children.push_back({name, 1, std::make_shared<const YamlNode>(value)});
    }
  }
  std::vector<std::string_view> known;
  for (const SettingGroup* group : kSettingGroups) {
    known.insert(known.end(), group->names.begin(), group->names.end());
  }
  const Setting::Document document{.file_name = ""};
  try {
    for (std::size_t i = 0; i < maps.size(); ++i) {
      const Settings source(Setting(document, maps[i]), known);
      for (const SettingGroup* group : kSettingGroups) group->read(source, rule.sources[i]);
    }
  } catch (const Error& error) {
    const std::string_view problem = error.what();  // after a place that means nothing here
    throw Error(std::string(problem.starts_with(":1: ") ? problem.substr(4) : problem));
  }
}

std::string source_name_for(const std::string& path) {
  std::filesystem::path file(path);
  if (file.extension() == ".gz" || file.extension() == ".zst") file = file.stem();
  std::string name = path == "-" ? "stdin" : file.stem().string();
  for (char& c : name) {
    if (c >= 'A' && c <= 'Z') c = static_cast<char>(c - 'A' + 'a');
    if (!is_lower(c) && !is_digit(c) && c != '-') c = '_';
  }
  return !name.empty() && is_lower(name.front()) ? name : "file_" + name;
}

MatchJob job_from_columns(const std::vector<std::string>& paths, const ColumnOptions& options,
                          const SourceSettings& settings, std::size_t threads,
                          const PipeRoom& room) {
  if (paths.size() < 2 || paths.size() > kMaxSources) {
    throw Error(
        fmt::format("give 2 to {} files, as in: recon match a.csv b.csv --key id", kMaxSources));
  }
  const std::vector<ColumnTolerance> tolerances(options.tolerances.begin(),
                                                options.tolerances.end());
  ColumnJob job(paths, settings, room);
  job.choose(options, threads);
  return job.finish(tolerances, threads);
}

}  // namespace recon
