#include "match/job.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/error.h"
#include "formats/notation/values.h"
#include "formats/rules/file.h"
#include "formats/rules/yaml_tree.h"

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

// Whether the expression is in the currency of this column. A product of columns may convert it.
bool keeps_currency(const Expression& expression, std::string_view column) {
  using Kind = Expression::Kind;
  if (expression.kind == Kind::kPath) return expression.text == column;
  const auto is_column = [](const Expression& term) { return term.kind != Kind::kNumber; };
  if (expression.kind == Kind::kProduct && std::ranges::count_if(expression.terms, is_column) > 1) {
    return false;
  }
  return std::ranges::any_of(expression.terms,
                             [column](const auto& term) { return keeps_currency(term, column); });
}

RulePtr with_currency_check(const RulePtr& rule) {
  const auto checked = std::make_shared<Rule>(*rule);
  const auto currencies =
      std::make_shared<CurrencyCheck>("to compare only the numbers, set `decimal_mark`");
  for (std::size_t i = 0; i < rule->sources.size(); ++i) {
    auto& notation = checked->sources[i].notation;
    NotationSettings settings = notation ? *notation : NotationSettings{};
    settings.on_currency = [currencies, rule, i](std::string_view column, std::string_view codes) {
      const Source& source = rule->sources[i];
      for (const Field& field : source.fields) {
        if (field.type == FieldType::kDecimal && keeps_currency(field.expression, column) &&
            std::ranges::count(rule->comparisons, field.name, &Comparison::field) > 0) {
          currencies->note(field.name, source.name, column, codes);
        }
      }
    };
    notation = std::make_shared<const NotationSettings>(std::move(settings));
  }
  return checked;
}

}  // namespace

void CurrencyCheck::note(const std::string& field, const std::string& source,
                         std::string_view column, std::string_view currency) {
  const std::lock_guard lock(mutex_);
  for (const Seen& other : seen_) {
    if (other.field != field || may_be_one_currency(other.currency, currency)) continue;
    throw Error(fmt::format("column {} of {} is in {}, but in {} it is in {}; {}",
                            in_quotes(column), source, currency.substr(0, 3), other.source,
                            other.currency.substr(0, 3), advice_));
  }
  seen_.push_back({field, source, currency});
}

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
                            const PipeRoom& room, const OutsideReader& read_outside) {
  const std::vector<RulePtr> rules = load_rule_file(rule_file, RuleUse::kFiles);
  const FileArguments arguments = parse_file_arguments(words);
  MatchJob job{.rule = with_currency_check(choose_rule(rules, arguments))};
  check_times(*job.rule, rule_file);
  if (const Sequence& sequence = job.rule->sequence; sequence.by.empty() &&
                                                     !sequence.sources.empty() &&
                                                     !job.rule->sources[sequence.sources[0]].time) {
    throw Error(
        "a file does not say when its records came; give the sources a `time`, or let `sequence` "
        "go `by` a field");
  }
  std::vector<ReadFile> files = read_files(*job.rule, arguments.files, room);
  for (std::uint32_t source = 0; source < job.rule->sources.size(); ++source) {
    if (!job.rule->sources[source].is_copied() ||
        std::ranges::count(files, source, &ReadFile::source) > 0)
      continue;
    PipeRoom share = room;
    share.memory /= job.rule->sources.size();
    std::ranges::move(read_outside(job.rule, source, share), std::back_inserter(files));
  }
  std::ranges::stable_sort(files, {}, &ReadFile::source);
  job.files = open_files(*job.rule, std::move(files));
  check_required_files(job);
  return job;
}

}  // namespace recon
