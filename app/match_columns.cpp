// The form of `recon match` that needs no rule file.

#include <fmt/format.h>

#include <algorithm>
#include <filesystem>
#include <optional>

#include "app/match_job.h"
#include "app/parallel.h"
#include "engine/error.h"
#include "engine/text.h"

namespace recon {
namespace {

bool is_digit(char c) { return c >= '0' && c <= '9'; }
bool is_lower(char c) { return c >= 'a' && c <= 'z'; }

template <typename Named>
std::string unused_name(const std::vector<Named>& all, const std::string& wanted) {
  std::string name = wanted;
  for (int number = 2; index_of(all, name); ++number) name = fmt::format("{}_{}", wanted, number);
  return name;
}

std::string source_name(const std::string& path) {
  std::string name = path == "-" ? "stdin" : std::filesystem::path(path).stem().string();
  for (char& c : name) {
    if (c >= 'A' && c <= 'Z') c = static_cast<char>(c - 'A' + 'a');
    if (!is_lower(c) && !is_digit(c) && c != '-') c = '_';
  }
  return !name.empty() && is_lower(name.front()) ? name : "file_" + name;
}

// The column's name in each file.
std::vector<std::string> names_in_files(const std::string& option, std::size_t files) {
  std::vector<std::string> names(1);
  for (const char c : option) {
    if (c == '=') {
      names.emplace_back();
    } else {
      names.back() += c;
    }
  }
  if (names.size() == 1) names.resize(files, option);
  if (names.size() != files || std::ranges::count(names, "") > 0) {
    throw Error(fmt::format("'{}' must be one column's name, or {} names joined by =, one a file",
                            option, files));
  }
  return names;
}

void add_columns(Rule& rule, const std::vector<std::string>& keys,
                 const std::vector<std::string>& compared) {
  for (const std::string& key : keys) {
    const auto names = names_in_files(key, rule.sources.size());
    for (std::size_t i = 0; i < names.size(); ++i)
      rule.sources[i].key.push_back({.text = names[i]});
  }
  for (const std::string& column : compared) {
    const auto names = names_in_files(column, rule.sources.size());
    const std::string field = unused_name(rule.sources.front().fields, names.front());
    for (std::size_t i = 0; i < names.size(); ++i) {
      rule.sources[i].fields.push_back({field, {.text = names[i]}});
    }
    rule.comparisons.push_back({.field = field, .nulls_equal = true});
  }
}

// Digits after a leading zero or a plus, as in 007 or +4930123, are a code rather than a number.
std::optional<Decimal> as_number(std::string_view text) {
  text = trim(text);
  const bool is_code = text.size() > 1 && (text.front() == '0' || text.front() == '+') &&
                       std::ranges::all_of(text.substr(1), is_digit);
  return is_code ? std::nullopt : Decimal::parse(text);
}

struct ColumnSurvey {
  bool is_present = false;
  bool has_text = false;
};

std::vector<ColumnSurvey> survey_columns(const SourceFile& file, std::size_t columns) {
  std::vector<ColumnSurvey> surveys(columns);
  if (columns == 0) return surveys;
  Extraction extraction;
  bool has_events = false;
  const auto records = file.records();
  for (RawRecord record; records->next(record);) {
    file.release(record.text);
    file.read(record, extraction, [](std::string_view, std::uint32_t) {});
    if (extraction.kind != RecordKind::kEvent) continue;
    has_events = true;
    for (std::size_t i = 0; i < columns; ++i) {
      const auto& value = extraction.values[i];
      if (!value) continue;
      surveys[i].is_present = true;
      if (!surveys[i].has_text) surveys[i].has_text = !trim(*value).empty() && !as_number(*value);
    }
  }
  for (ColumnSurvey& survey : surveys) survey.is_present |= !has_events;
  return surveys;
}

void choose_types(Rule& rule, const std::vector<OpenFile>& files, std::size_t threads) {
  std::vector<std::vector<ColumnSurvey>> surveys(files.size());
  parallel_for(files.size(), threads, [&](std::size_t i) {
    surveys[i] = survey_columns(*files[i].file, rule.comparisons.size());
  });
  for (std::size_t column = 0; column < rule.comparisons.size(); ++column) {
    const auto any_file = [&](bool ColumnSurvey::*fact) {
      return std::ranges::any_of(surveys, [&](const auto& file) { return file[column].*fact; });
    };
    Comparison& comparison = rule.comparisons[column];
    // A JSON file has no header, so a misspelt name would otherwise agree everywhere.
    if (!any_file(&ColumnSurvey::is_present)) {
      throw Error(fmt::format("no record has a value for '{}'; check the name after --compare",
                              comparison.field));
    }
    comparison.type = any_file(&ColumnSurvey::has_text) ? FieldType::kText : FieldType::kDecimal;
  }
}

// In a column of text, such as amounts with an "n/a" among them, numbers still agree by value and
// an empty cell with a null.
void level_text_values(const Rule& rule, Extraction& extraction) {
  for (std::size_t i = 0; i < rule.comparisons.size(); ++i) {
    auto& value = extraction.values[i];
    if (!value || rule.comparisons[i].type != FieldType::kText) continue;
    if (trim(*value).empty()) {
      value.reset();
    } else if (const auto number = as_number(*value)) {
      value = extraction.captures.new_text() = number->reduced().text();
    }
  }
}

}  // namespace

MatchJob job_from_columns(const std::vector<std::string>& paths,
                          const std::vector<std::string>& keys,
                          const std::vector<std::string>& compared, std::size_t threads,
                          const PipeRoom& room) {
  if (paths.size() < 2 || paths.size() > kMaxSources) {
    throw Error(
        fmt::format("give 2 to {} files, as in: recon match a.csv b.csv --key id", kMaxSources));
  }
  if (compared.size() > kMaxFields) {
    throw Error(fmt::format("at most {} columns can be compared", kMaxFields));
  }
  const auto rule = std::make_shared<Rule>();
  rule->name = "files";
  std::vector<FileArgument> files;
  for (const std::string& path : paths) {
    rule->sources.push_back({.name = unused_name(rule->sources, source_name(path))});
    files.push_back({rule->sources.back().name, path});
  }
  add_columns(*rule, keys, compared);
  MatchJob job{.rule = rule, .files = open_files(*rule, files, room)};
  choose_types(*rule, job.files, threads);
  job.adjust = [rule](Extraction& extraction) { level_text_values(*rule, extraction); };
  return job;
}

}  // namespace recon
