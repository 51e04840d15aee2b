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

// The compared ones, and then those that only the pass reads.
std::vector<ColumnNames> columns_read(const ColumnChoice& choice) {
  std::vector<ColumnNames> columns = choice.compared;
  for (const ColumnNames& names : choice.linking) {
    if (std::ranges::count(columns, names) == 0) columns.push_back(names);
  }
  return columns;
}

Pass::Near window_of(const ColumnTolerance& given, const std::string& field) {
  const std::string span = given.option.substr(given.option.rfind('=') + 1);
  const std::optional<Quantity> size = quantity_of(given.tolerance.amount);
  if (!size || (given.tolerance.is_percent && *size > 1000 * unit_of_scale(0)))
    throw Error(fmt::format("{} is too large, or has too many decimals", given.option));
  const Margin high = given.tolerance.is_percent
                          ? Margin{0, static_cast<std::int64_t>(*size / unit_of_scale(4))}
                          : Margin{*size};
  return {field, span, {-high.fixed, -high.millionths}, high};
}

std::vector<ColumnTolerance> read_windows(const ColumnOptions& options, std::size_t files) {
  if (options.has_pass() && !(options.keys.empty() && options.key_kinds.empty()))
    throw Error("--same and --near link records that have no key; leave out either them or --key");
  if (options.has_pass() && files != 2)
    throw Error("--same and --near need two files, as in: recon match a.csv b.csv --same amount");
  if (options.near.size() > kMaxNearFields)
    throw Error(fmt::format("give --near at most {} times", kMaxNearFields));
  std::vector<ColumnTolerance> windows;
  for (const std::string& near : options.near) {
    if (near.find('=') == std::string::npos)
      throw Error(fmt::format("--near is '{}'; give a column and a span, as in date=3d", near));
    windows.emplace_back(near, "--near");
  }
  return windows;
}

// `known` is empty until the files have been surveyed.
void add_compared(Rule& rule, const ColumnChoice& choice, const std::vector<ColumnType>& known) {
  absl::flat_hash_set<std::string> used;
  for (const ColumnNames& names : columns_read(choice)) {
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
  ColumnJob(const std::vector<std::string>& paths, const SourceSettings& settings, bool has_pass,
            const PipeRoom& room) {
    absl::flat_hash_set<std::string> used;
    std::vector<FileArgument> files;
    for (const std::string& path : paths) {
      bare_.sources.push_back(
          {.name = unused_name(used, source_name_for(path)), .is_paired = has_pass});
      bare_.sources.back().is_multiset = !has_pass;
      files.push_back({bare_.sources.back().name, path});
    }
    apply_settings(bare_, settings);
    if (has_pass) bare_.shards = 1;
    contents_ = read_files(bare_, files, room);
  }

  void choose(const ColumnOptions& options, std::size_t threads) {
    rule_ = std::make_shared<Rule>(bare_);
    job_.rule = rule_;
    if (depends_on_files(options)) {
      // The key helps to find the header, so it is chosen first.
      const ColumnOptions key_alone{
          .keys = options.keys, .same = options.same, .near = options.near};
      if (depends_on_files(key_alone)) job_.files = open_files(*rule_, contents_);
      choice_ = choose_columns(key_alone, job_, threads);
      kinds_.assign(choice_.keys.size(), KeyKind::kText);
      open();
    }
    choice_ = choose_columns(options, job_, threads);
    kinds_.assign(choice_.keys.size(), KeyKind::kText);
    open();
    if (options.has_pass()) return;
    const std::vector<KeyKind> kinds = choose_key_kinds(choice_.keys, options.key_kinds, job_);
    if (std::exchange(kinds_, kinds) != kinds) open();
  }

  LoadedJob finish(const std::vector<ColumnTolerance>& given,
                   const std::vector<ColumnTolerance>& windows, std::size_t rejections,
                   Scratch& scratch) {
    std::optional<LoadedInput> input;
    std::vector<ColumnType> types = survey(input, rejections, scratch);
    if (std::ranges::any_of(types, &ColumnType::has_currencies)) {
      open(types);
      types = survey(input, rejections, scratch);
    }
    contents_.clear();
    // A JSON file has no header, so a misspelt name would otherwise agree everywhere.
    for (std::size_t column = 0; column < types.size(); ++column) {
      const bool is_compared = column < choice_.compared.size();
      if (types[column].has_value || (is_compared && column >= choice_.named)) continue;
      throw Error(fmt::format("no record has a value for '{}'; check the name after {}",
                              rule_->comparisons[column].field,
                              is_compared ? "--compare" : "--same or --near"));
    }
    if (!choice_.linking.empty()) add_pass(windows, types);
    rule_->comparisons.resize(choice_.compared.size());
    const auto text_columns = std::ranges::count(types, FieldType::kText, &ColumnType::type);
    const std::vector<Tolerance> tolerances =
        share_out_tolerances(given, choice_.compared, types, job_.notes);
    job_.has_words_among_numbers =
        std::ranges::count(types, FieldType::kText, &ColumnType::type) < text_columns;
    for (std::size_t column = 0; column < types.size(); ++column) {
      for (Source& source : rule_->sources) source.fields[column].type = types[column].type;
      if (column >= tolerances.size()) continue;
      rule_->comparisons[column].type = types[column].type;
      rule_->comparisons[column].tolerance = tolerances[column];
    }
    if (choice_.compared.empty()) {
      job_.notes.push_back(
          fmt::format("only {} was checked, and no {}value; to compare values, add --compare-all "
                      "or --compare COLUMN",
                      types.empty() ? "the presence of each key" : "what links the records",
                      types.empty() ? "" : "other "));
    }
    job_.adjust = [types](Extraction& event, Origin) { level_text_values(types, event); };
    job_.adjusts_in_order = false;
    if (!input) input = load_files(job_, rejections, scratch);
    return {std::move(job_), std::move(*input)};
  }

 private:
  // The first rows mostly tell the types, and then one reading serves as the input too.
  std::vector<ColumnType> survey(std::optional<LoadedInput>& input, std::size_t rejections,
                                 Scratch& scratch) {
    if (notations_->is_empty()) return {};
    const std::size_t threads = scratch.plan().threads;
    ColumnTypeFinder finder(*rule_, job_.files, *notations_);
    if (!job_.compares_multisets()) {
      finder.read(threads);
      return finder.settle(threads);
    }
    const std::vector<ColumnType> guessed = finder.guess();
    job_.adjust = [&](Extraction& event, Origin origin) {
      finder.take(event, origin);
      level_text_values(guessed, event);
    };
    job_.adjusts_in_order = true;
    input = load_files(job_, rejections, scratch);
    job_.adjust = nullptr;
    std::vector<ColumnType> types = finder.settle(threads);
    if (!finder.confirms(guessed)) {
      input.reset();
      scratch.clear();
    }
    return types;
  }

  void add_pass(const std::vector<ColumnTolerance>& windows, std::vector<ColumnType>& types) {
    const std::vector<ColumnNames> columns = columns_read(choice_);
    const std::size_t same = choice_.linking.size() - windows.size();
    Pass& pass = rule_->passes.emplace_back(Pass{.name = "by-columns"});
    for (std::size_t i = 0; i < choice_.linking.size(); ++i) {
      const auto column = static_cast<std::size_t>(std::ranges::find(columns, choice_.linking[i]) -
                                                   columns.begin());
      const std::string& field = rule_->comparisons[column].field;
      if (i < same) {
        pass.same.push_back(field);
        continue;
      }
      windows[i - same].make_fit(types[column], job_.notes);
      pass.near.push_back(window_of(windows[i - same], field));
    }
  }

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
  MatchJob job_;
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

LoadedJob load_by_columns(const std::vector<std::string>& paths, const ColumnOptions& options,
                          const SourceSettings& settings, const PipeRoom& room,
                          std::size_t rejections, Scratch& scratch) {
  const std::vector<ColumnTolerance> windows = read_windows(options, paths.size());
  if (paths.size() < 2 || paths.size() > kMaxSources) {
    throw Error(
        fmt::format("give 2 to {} files, as in: recon match a.csv b.csv --key id", kMaxSources));
  }
  const std::vector<ColumnTolerance> tolerances(options.tolerances.begin(),
                                                options.tolerances.end());
  ColumnJob job(paths, settings, options.has_pass(), room);
  job.choose(options, scratch.plan().threads);
  return job.finish(tolerances, windows, rejections, scratch);
}

}  // namespace recon
