#include "formats/rules/source.h"

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "base/error.h"
#include "base/nearest_name.h"
#include "formats/csv/reader.h"
#include "formats/extract/condition.h"
#include "formats/extract/extractor.h"
#include "formats/extract/subject.h"
#include "formats/rules/binary_settings.h"
#include "formats/rules/environment.h"
#include "formats/rules/expression.h"
#include "formats/rules/setting_group.h"
#include "formats/rules/text.h"
#include "formats/rules/timing.h"

namespace recon {
namespace {

constexpr std::size_t kMaxKeyParts = 16;
constexpr std::uint32_t kMostEvents = 100'000'000;
constexpr std::size_t kMaxFieldNameBytes = 256;
constexpr std::string_view kSourcesWhat = "a map from each source's name to its settings";

Settings settings_of_source(const Setting& source) {
  std::vector<std::string_view> known = {"key",     "subject", "fields",     "expect", "required",
                                         "id",      "item",    "order_by",   "time",   "where",
                                         "deleted", "delta",   "max_events", "format", "columns",
                                         "stream",  "overlap", "within",     "after"};
  for (const SettingGroup* group : kSettingGroups) {
    known.insert(known.end(), group->names.begin(), group->names.end());
  }
  return {source, known};
}

std::optional<Expression> read_identity(const Setting* setting) {
  if (setting == nullptr) return std::nullopt;
  // Unlike the parts of a key, different texts may give the same when they are joined.
  if (setting->is_list() && (setting->name() == "id" || setting->name() == "item")) {
    setting->fail_expecting("a path such as order.id");
  }
  return read_expression(*setting, ExpressionRole::kIdentity);
}

std::vector<Expression> read_key(const Setting& setting) {
  std::vector<Expression> key;
  for (const Setting& part : setting.one_or_more("a path or a list of paths")) {
    if (key.size() == kMaxKeyParts) {
      setting.fail(fmt::format("a key has at most {} parts", kMaxKeyParts));
    }
    key.push_back(read_expression(part, ExpressionRole::kIdentity));
  }
  return key;
}

void add_field(const Setting& setting, Source& source, Field field) {
  if (field.name.empty() || field.name.size() > kMaxFieldNameBytes) {
    setting.fail(fmt::format("a field's name has 1 to {} bytes", kMaxFieldNameBytes));
  }
  if (source.fields.size() == kMaxFields) {
    setting.fail(fmt::format("source {} may have at most {} fields", source.name, kMaxFields));
  }
  source.fields.push_back(std::move(field));
}

// The decoder knows which arrays a product can pair up.
void check_calculation(const Setting& setting, const Field& field) {
  if (field.expression.terms.empty()) return;
  try {
    check_expressions({.fields = {field}});
  } catch (const Error& error) {
    setting.fail(error.what());
  }
}

std::vector<PathTest> read_all_tests(const Setting& setting) {
  std::vector<PathTest> tests;
  for (const Setting& entry : setting.entries("a map from path to value, as in {type: paid}")) {
    check_path(entry, entry.name(), ExpressionRole::kIdentity);
    for (PathTest& test : read_tests(entry)) tests.push_back(std::move(test));
  }
  return tests;
}

void check_partition_token(const Setting& item, const std::string& filter, const Rule& rule) {
  const std::size_t tokens = count_partition_tokens(filter);
  if (tokens > 1 || with_partition(filter, "0").find(kPartitionToken) != std::string::npos) {
    item.fail("{partition} must be one whole part of the subject, as in orders.{partition}");
  }
  if (tokens == 0 && rule.partitions > 1) {
    item.fail(fmt::format(
        "with {} partitions each subject needs a part {{partition}}, as in orders.{{partition}}",
        rule.partitions));
  }
}

std::vector<std::string> read_subjects(const Setting& setting, const Rule& rule) {
  constexpr std::string_view kWhat =
      "a subject such as orders.created or orders.>, with no spaces or empty parts, * only as a "
      "whole part and > only as the last";
  std::vector<std::string> subjects;
  for (const Setting& item : setting.one_or_more(kWhat)) {
    subjects.push_back(item.deferred_text(kWhat));
    const std::string filter = with_stand_ins(subjects.back(), "$");
    if (!is_valid_filter(filter)) item.fail_expecting(kWhat);
    check_partition_token(item, filter, rule);
    if (filter_covers(fmt::format("recon.{}.>", rule.name), filter) ||
        filter_covers("_recon.>", filter)) {
      item.fail(fmt::format("recon keeps recon.{}.> and _recon.> for itself; use another subject",
                            rule.name));
    }
  }
  return subjects;
}

std::string read_stream(const Setting& setting, const Rule& rule) {
  constexpr std::string_view kWhat =
      "the name of one stream, such as ORDERS, with no spaces, dots, slashes, * or >";
  std::string name = setting.deferred_text(kWhat);
  if (!is_valid_stream_name(with_stand_ins(name, "X"))) setting.fail_expecting(kWhat);
  // A reconciliation's name has no capitals, so these are no other one's.
  const std::string own = "RECON_" + rule.name;
  if (name == own || name.starts_with(own + "_LOG") || name == own + "_STATE" ||
      name == own + "_HISTORY") {
    setting.fail("a reconciliation cannot read its own streams; name one that holds the events");
  }
  return name;
}

void read_format(const Settings& settings, Source& source) {
  if (const Setting* format = settings.find("format")) {
    // The first name stands for a format that is not set.
    source.format =
        static_cast<Format>(1 + format->choice<int>(std::span(kFormatNames).subspan(1)));
  }
  // What a registry describes is made JSON before it is read.
  if (const Setting* registry = settings.find("registry");
      registry != nullptr && !registry->is_map()) {
    if (source.format == Format::kCsv) registry->fail("a registry describes no CSV");
    source.format = Format::kUnset;
  }
  if (const Setting* columns = settings.find("columns")) {
    if (source.format != Format::kUnset && source.format != Format::kCsv) {
      columns->fail("only CSV has columns; set format: csv");
    }
    source.format = Format::kCsv;
    std::set<std::string> seen;
    for (const Setting& column : columns->items("a list of the columns' names")) {
      const std::string& name = source.columns.emplace_back(column.text("a column's name"));
      if (!seen.insert(name).second) column.fail(in_quotes(name) + " names two columns");
    }
    if (seen.empty()) columns->fail_expecting("a list of the columns' names");
  }
}

// `expect` and the settings that make sense only with some of its values.
void read_expectation(const Settings& settings, Source& source) {
  if (source.inlet == Inlet::kPostgres) {
    source.expect = Expect::kLatest;
    if (source.key.empty())
      static_cast<void>(settings.require("id", "name the column that tells the rows apart"));
  }
  if (const Setting* expect = settings.find("expect")) {
    source.expect = expect->choice<Expect>(kExpectNames);
    if (source.expect != Expect::kOne && source.key.empty() && !source.id) {
      expect->fail("without a key or an id each record stands alone; leave out expect");
    }
  }
  if (const Setting* item = settings.find("item")) {
    if (source.expect != Expect::kMany) item->fail("item needs expect: many");
    source.item = read_identity(item);
  }
  if (const Setting* order_by = settings.find("order_by")) {
    if (source.expect != Expect::kLatest && !source.item) {
      order_by->fail("order_by needs expect: latest, or expect: many with an item");
    }
    source.order_by = read_identity(order_by);
  }
  if (const Setting* deleted = settings.find("deleted")) {
    if (source.expect != Expect::kLatest) deleted->fail("deleted needs expect: latest");
    source.deleted = read_all_tests(*deleted);
    if (source.deleted.empty()) deleted->fail_expecting("a condition such as {op: delete}");
  }
  if (const Setting* delta = settings.find("delta")) {
    source.delta = delta->boolean();
    if (source.delta && source.expect != Expect::kLatest) delta->fail("delta needs expect: latest");
  }
  if (const Setting* most = settings.find("max_events")) {
    source.max_events = most->whole_number(1, kMostEvents);
  }
}

// With `columns`, a path that is none of them is known to be wrong before any row is read.
void check_columns(const Setting& setting, const Source& source) {
  if (source.columns.empty()) return;
  try {
    const CsvReader reader(Extractor(without_test_values(source), Reading::kMessages),
                           source.columns, {});
  } catch (const Error& error) {
    setting.fail(error.what());
  }
}

void read_inlet(const Settings& settings, const Rule& rule, Source& source) {
  for (const auto& [name, inlet] : {std::pair{"postgres", Inlet::kPostgres},
                                    {"kafka", Inlet::kKafka},
                                    {"files", Inlet::kFiles}}) {
    const Setting* const setting = settings.find(name);
    if (setting == nullptr) continue;
    if (source.is_copied() || settings.find("subject") != nullptr ||
        settings.find("stream") != nullptr)
      setting->fail("a source has one of subject, postgres, kafka and files");
    if (rule.partitions > 1) setting->fail("with `partitions`, every source needs a subject");
    source.inlet = inlet;
  }
}

void read_key_as_member(Expression& expression) {
  expression.text = with_key_as_member(expression.text);
  for (Expression& term : expression.terms) read_key_as_member(term);
}

void read_key_as_member(Source& source) {
  for (Expression& part : source.key) read_key_as_member(part);
  for (Field& field : source.fields) read_key_as_member(field.expression);
  for (auto* identity : {&source.id, &source.item, &source.order_by, &source.time}) {
    if (identity->has_value()) read_key_as_member(identity->value());
  }
  for (auto* tests : {&source.where, &source.deleted}) {
    for (PathTest& test : *tests) test.path = with_key_as_member(test.path);
  }
}

Source read_source(const Setting& setting, const Rule& rule, RuleUse use, bool is_paired) {
  setting.check_name(setting.name());
  const Settings settings = settings_of_source(setting);
  Source source{.name = setting.name(), .is_paired = is_paired};
  if (!is_paired || settings.find("key") != nullptr) {
    source.key = read_key(settings.require(
        "key", "give the path of what the sources share, or `pair` the records without one"));
  }
  if (const Setting* overlap = settings.find("overlap")) source.overlaps = overlap->boolean();
  read_inlet(settings, rule, source);
  if (!source.is_copied() && (use == RuleUse::kServe || settings.find("subject") != nullptr)) {
    source.subjects =
        read_subjects(settings.require("subject",
                                       "to serve, each source needs the subject of its events, or "
                                       "else postgres, kafka or files"),
                      rule);
  }
  if (const Setting* stream = settings.find("stream")) source.stream = read_stream(*stream, rule);
  source.id = read_identity(settings.find("id"));
  source.time = read_identity(settings.find("time"));
  if (const Setting* where = settings.find("where")) source.where = read_all_tests(*where);
  read_expectation(settings, source);
  read_format(settings, source);
  for (const SettingGroup* group : kSettingGroups) group->read(settings, source);
  if (const Setting* fields = settings.find("fields")) {
    for (const Setting& field : fields->entries("a map from name to path, as in {amount: total}")) {
      add_field(field, source, {field.name(), read_expression(field, ExpressionRole::kField)});
      check_calculation(field, source.fields.back());
    }
  }
  if (source.inlet != Inlet::kKafka) read_key_as_member(source);
  if (const auto problem = path_outside_schemas(source)) setting.fail(*problem);
  return source;
}

// A name that the source does not map is a path, and is carried under that name.
std::size_t field_of_condition(const Setting& entry, const std::string& name, Source& source,
                               const std::vector<Comparison>& comparisons) {
  if (const auto index = index_of(source.fields, name)) return *index;
  if (std::ranges::find(comparisons, name, &Comparison::field) != comparisons.end()) {
    entry.fail(
        fmt::format("{} is compared among other sources; map it in the fields of {}, under "
                    "another name if it is not to be compared",
                    in_quotes(name), source.name));
  }
  check_path(entry, name, ExpressionRole::kIdentity);
  add_field(entry, source, {name, {.text = name}});
  return source.fields.size() - 1;
}

Condition read_condition(const Setting& entry, std::size_t own_source, Rule& rule) {
  constexpr std::string_view kWhat = "a value or a list of values";
  const std::size_t dot = entry.name().find('.');
  if (dot == std::string::npos) entry.fail("write a condition as {SOURCE.FIELD: VALUES}");
  Condition condition{.source = require_source(entry, entry.name().substr(0, dot), rule)};
  if (condition.source == own_source) {
    entry.fail("a source cannot be required by its own field; name another source's");
  }
  condition.field = field_of_condition(entry, entry.name().substr(dot + 1),
                                       rule.sources[condition.source], rule.comparisons);
  for (const Setting& value : entry.one_or_more(kWhat))
    condition.values.push_back(value.text(kWhat));
  return condition;
}

}  // namespace

std::size_t require_source(const Setting& entry, std::string_view name, const Rule& rule) {
  if (const auto index = index_of(rule.sources, name)) return *index;
  std::vector<std::string_view> known;
  known.reserve(rule.sources.size());
  for (const Source& source : rule.sources) known.emplace_back(source.name);
  entry.fail(fmt::format("there is no source {}; did you mean \"{}\"?", in_quotes(name),
                         nearest_name(name, known)));
}

std::vector<Source> read_sources(const Setting& sources, const Rule& rule, RuleUse use,
                                 bool are_paired) {
  std::vector<Source> all;
  for (const Setting& entry : sources.entries(kSourcesWhat)) {
    if (all.size() == kMaxSources) {
      entry.fail(fmt::format("a reconciliation has at most {} sources", kMaxSources));
    }
    const Source& source = all.emplace_back(read_source(entry, rule, use, are_paired));
    const std::size_t parts = all.front().key.size();
    if (source.key.size() != parts && !source.key.empty() && parts > 0) {
      settings_of_source(entry).require("key", "").fail(
          fmt::format("every source's key needs the same number of parts, but this has {} and "
                      "that of {} has {}",
                      source.key.size(), all.front().name, parts));
    }
  }
  if (all.empty()) sources.fail_expecting(kSourcesWhat);
  return all;
}

void read_requirements(const Setting& sources, Rule& rule) {
  constexpr std::string_view kWhat = "true, false or a condition such as {orders.method: card}";
  const std::vector<Setting> entries = sources.entries(kSourcesWhat);
  for (std::size_t i = 0; i < entries.size(); ++i) {
    const Settings settings = settings_of_source(entries[i]);
    read_source_deadline(settings, i, rule);
    const Setting* const required = settings.find("required");
    if (required == nullptr) continue;
    if (!required->is_map()) {
      rule.sources[i].required = required->boolean(kWhat);
      continue;
    }
    for (const Setting& entry : required->entries(kWhat)) {
      rule.sources[i].required_if.push_back(read_condition(entry, i, rule));
    }
    if (rule.sources[i].required_if.empty()) required->fail_expecting(kWhat);
  }
  // Only now have all sources their fields.
  for (std::size_t i = 0; i < entries.size(); ++i) check_columns(entries[i], rule.sources[i]);
  if (std::ranges::none_of(rule.sources, [](const Source& source) {
        return source.required && source.required_if.empty();
      })) {
    sources.fail("one source must be always required; remove \"required\" from one");
  }
}

}  // namespace recon
