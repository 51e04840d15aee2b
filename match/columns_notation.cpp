#include "match/columns_notation.h"

#include <absl/container/flat_hash_set.h>
#include <fmt/format.h>

#include <algorithm>
#include <optional>
#include <string>

#include "base/error.h"
#include "base/text.h"
#include "formats/notation/column.h"
#include "formats/notation/currency.h"
#include "formats/notation/reader.h"
#include "formats/notation/survey.h"
#include "formats/notation/values.h"
#include "match/file_events.h"
#include "match/job.h"

namespace recon {
namespace {

using Texts = absl::flat_hash_set<std::string>;

// Of one column, however many there are, and of all together where that is more.
constexpr std::size_t kTextsOfEach = 1000;
constexpr std::size_t kTextsOfAll = 100'000;

}  // namespace

class InferredNotations::File : public NotationReader {
 public:
  struct Column {
    Formula path;
    std::optional<ColumnNotation> notation;  // empty while it is read as written
    std::shared_ptr<const Texts> odd_texts;  // which some file leaves as written, and so all do
    Texts currencies;                        // the first two of its objects of money
  };

  File(const Source& own_source, const std::vector<std::string>& paths, const Extractor& extractor)
      : source(own_source),
        settings(source.notation ? *source.notation : NotationSettings{}),
        times(settings.time_format, settings.timezone, settings.year) {
    PathTrie trie = extractor.trie();
    columns_at_.resize(trie.size());
    for (const std::string& path : paths) {
      const PathTrie::Place place = trie.add(parse_path(path));
      for (const std::uint32_t node : {place.whole, place.leaf}) {
        columns_at_[node].push_back(columns.size());
      }
      columns.push_back({Formula({.text = path}, trie)});
      surveys.emplace_back(path, std::nullopt, times);
    }
    seen.resize(columns.size());
    passing_ = {.everything = true, .numbers = true, .thousandths = true};
  }

  [[nodiscard]] Captured read(std::uint32_t node, FieldType /*type*/, const Captured& text,
                              Captures& captures) const override {
    for (const std::size_t index : columns_at_[node]) {
      const Column& column = columns[index];
      if (!column.notation) continue;
      if (column.odd_texts->contains(std::string(trim(text.text)))) break;
      return column.notation->read(text, captures);
    }
    return text;
  }

  // Throws Error for doubt.
  [[nodiscard]] ColumnNotation judge(std::size_t column, FieldType type, bool is_day,
                                     const SourceFile& file) {
    ColumnNotation notation(surveys[column].name(), type, settings, is_day ? days_ : times);
    notation.is_inferred = true;
    if (notation.is_set()) return notation;
    if (!surroundings_) {
      const bool is_csv = file.kind() == FileKind::kCsv;
      surroundings_.emplace(surveys, is_csv ? file.dialect().separator : ',', file.table().body);
    }
    const ColumnSurvey::Verdict verdict = surveys[column].as(type).settle(*surroundings_);
    notation.way = verdict.way;
    notation.has_odd_cells = verdict.has_odd_cells;
    return notation;
  }

  // Visits the texts of some columns that the rest of their column gives their meaning.
  void each_open_text(const std::vector<std::pair<std::size_t, FieldType>>& wanted,
                      const SourceFile& file,
                      absl::FunctionRef<void(std::size_t, std::string_view)> visit) const {
    if (wanted.empty()) return;
    visit_events(file, [&](Extraction& event, const RawRecord& /*record*/) {
      for (const auto& [column, type] : wanted) {
        const Captured& value = columns[column].path.evaluate(event.captures);
        const std::string_view text = trim(value.text);
        if (value.kind != Captured::Kind::kText || !depends_on_column(text, type)) continue;
        visit(column, text);
      }
      return true;
    });
  }

  // Returns whether a value may now read differently.
  bool adopt(std::size_t column, ColumnNotation notation, std::shared_ptr<const Texts> odd_texts) {
    const bool is_time = notation.type == FieldType::kTime;
    const bool moves_plain_values =
        is_time ? notation.is_set() || !settings.timezone.empty() : notation.way == Way::kComma;
    if (!moves_plain_values && surveys[column].as(notation.type).evidence().is_plain) return false;
    passing_.everything = false;
    // Every compared column comes as numbers, and 2.1.2024 would pass for an unreadable one.
    passing_.numbers &= !is_time && !moves_plain_values;
    passing_.json_numbers &= !is_time || !times.reads_numbers();
    columns[column].notation = std::move(notation);
    columns[column].odd_texts = std::move(odd_texts);
    return true;
  }

  const Source source;
  const NotationSettings settings;
  const TimeReader times;
  std::vector<Column> columns;
  std::vector<ColumnSurvey> surveys;      // of those
  std::vector<ColumnSurvey::Plain> seen;  // in the last event

 private:
  std::vector<std::vector<std::size_t>> columns_at_;  // by node
  const TimeReader days_ = times.in_days({});
  std::optional<ColumnSurvey::Surroundings> surroundings_;
};

// Of one column in all files.
struct InferredNotations::Judgement {
  FieldType type = FieldType::kText;
  std::vector<ColumnNotation> notations;  // by file, up to the first that is in doubt
  std::string doubt;                      // of that one
  std::shared_ptr<Texts> texts = std::make_shared<Texts>();  // the doubtful, or else the odd ones

  [[nodiscard]] bool needs_texts_of(std::size_t file) const {
    if (!doubt.empty()) return file == notations.size();
    return !notations.empty() && notations[file].has_odd_cells;
  }
};

InferredNotations::InferredNotations(Rule& rule, std::vector<KeyPart> key_parts)
    : compared_(rule.comparisons.size()), key_parts_(std::move(key_parts)) {
  for (std::size_t i = 0; i < rule.sources.size(); ++i) {
    Source& source = rule.sources[i];
    std::vector<std::string> paths;
    for (const Field& field : source.fields) paths.push_back(field.expression.text);
    for (const KeyPart& part : key_parts_) paths.push_back(part.paths[i]);
    NotationSettings settings = source.notation ? *source.notation : NotationSettings{};
    settings.reader_for = [this, source, paths](const Extractor& extractor) {
      return files_[&extractor] = std::make_shared<File>(source, paths, extractor);
    };
    source.notation = std::make_shared<const NotationSettings>(std::move(settings));
  }
}

[[gnu::flatten]] std::span<const ColumnSurvey::Plain> InferredNotations::take(
    const SourceFile& file, Extraction& event, std::uint64_t line) {
  File& own = of(file);
  for (std::size_t i = 0; i < own.seen.size(); ++i) {
    const Captured& value = own.columns[i].path.evaluate(event.captures);
    own.seen[i] = ColumnSurvey::Plain::kUnknown;
    if (value.kind == Captured::Kind::kText ||
        (value.kind == Captured::Kind::kNumber && own.times.claims_number(value.text))) {
      own.seen[i] = own.surveys[i].take(value.text, line, [] { return true; });
    } else if (value.kind == Captured::Kind::kNumber) {
      own.surveys[i].count_number();
    } else if (Texts& currencies = own.columns[i].currencies;
               value.kind == Captured::Kind::kObject && currencies.size() < 2 &&
               read_money(value.text)) {
      currencies.insert(currency_of_money(value.text));
    }
  }
  return own.seen;
}

InferredNotations::Judgement InferredNotations::judge(std::size_t column,
                                                      const std::vector<OpenFile>& files) const {
  std::vector<const ColumnSurvey*> surveys;
  surveys.reserve(files.size());
  for (const OpenFile& each : files) surveys.push_back(&of(*each.file).surveys[column]);
  Judgement judged{.type = column < compared_ ? ColumnSurvey::common_type(surveys)
                                              : key_parts_[column - compared_].type};
  if (judged.type == FieldType::kText) return judged;

  const bool is_day = column >= compared_ && key_parts_[column - compared_].is_day;
  CurrencyCheck currencies("to compare only the numbers, write a rule that gives the decimal mark");
  for (const OpenFile& each : files) {
    File& file = of(*each.file);
    try {
      judged.notations.push_back(file.judge(column, judged.type, is_day, *each.file));
    } catch (const Error& error) {
      judged.doubt = fmt::format("{}: {}", each.file->name(), error.what());
      break;
    }
    const ColumnSurvey& survey = file.surveys[column];
    if (judged.type == FieldType::kDecimal && !judged.notations.back().has_odd_cells &&
        !survey.currency().empty()) {
      currencies.note(surveys.front()->name(), file.source.name, survey.name(), survey.currency());
    }
  }
  return judged;
}

bool InferredNotations::has_currencies(std::size_t column,
                                       const std::vector<OpenFile>& files) const {
  Texts of_objects;
  std::vector<std::string_view> of_texts;
  std::size_t files_with_any = 0;
  for (const OpenFile& each : files) {
    const File& file = of(*each.file);
    const Texts& own = file.columns[column].currencies;
    const std::string_view written = file.surveys[column].currency();
    of_objects.insert(own.begin(), own.end());
    if (!written.empty()) of_texts.push_back(written);
    if (!own.empty() || !written.empty()) ++files_with_any;
  }
  // Against bare numbers, the currency is another column's business.
  if (files_with_any < 2 || of_objects.empty()) return false;
  const std::string& code = *of_objects.begin();
  return of_objects.size() > 1 || std::ranges::any_of(of_texts, [&code](std::string_view written) {
           return !code.empty() && !may_be_one_currency(code, written);
         });
}

void InferredNotations::gather_open_texts(std::vector<Judgement>& columns,
                                          const std::vector<OpenFile>& files) const {
  const auto is_doubted = [](const Judgement& each) { return !each.doubt.empty(); };
  const auto doubted = static_cast<std::size_t>(std::ranges::count_if(columns, is_doubted));
  const std::size_t most_doubts = std::max(kTextsOfEach, kTextsOfAll / (doubted + 1));
  for (std::size_t i = 0; i < files.size(); ++i) {
    std::vector<std::pair<std::size_t, FieldType>> wanted;
    for (std::size_t column = 0; column < columns.size(); ++column) {
      if (columns[column].needs_texts_of(i)) wanted.emplace_back(column, columns[column].type);
    }
    const SourceFile& file = *files[i].file;
    of(file).each_open_text(wanted, file, [&](std::size_t column, std::string_view text) {
      Texts& texts = *columns[column].texts;
      if (is_doubted(columns[column]) ? texts.size() < most_doubts
                                      : texts.size() < kTextsOfAll && !Decimal::parse(text)) {
        texts.emplace(text);
      }
    });
  }
}

void InferredNotations::require_shared_doubts(const std::vector<Judgement>& columns,
                                              const std::vector<OpenFile>& files) const {
  for (std::size_t i = 0; i < files.size(); ++i) {
    std::vector<std::pair<std::size_t, FieldType>> wanted;
    for (std::size_t column = 0; column < columns.size(); ++column) {
      const Judgement& judged = columns[column];
      if (judged.doubt.empty() || judged.needs_texts_of(i)) continue;
      wanted.emplace_back(column, judged.type);
    }
    std::vector<bool> is_shared(columns.size());
    const SourceFile& file = *files[i].file;
    of(file).each_open_text(wanted, file, [&](std::size_t column, std::string_view text) {
      is_shared[column] = is_shared[column] || columns[column].texts->contains(std::string(text));
    });
    for (const auto& [column, type] : wanted) {
      if (!is_shared[column]) throw Error(columns[column].doubt);
    }
  }
}

// Each file is read at most twice more, however many columns there are.
std::vector<InferredNotations::Result> InferredNotations::settle(
    const std::vector<OpenFile>& files) {
  std::vector<Judgement> columns;
  while (columns.size() < compared_ + key_parts_.size()) {
    columns.push_back(judge(columns.size(), files));
  }
  gather_open_texts(columns, files);
  require_shared_doubts(columns, files);
  std::vector<Result> results;
  for (std::size_t column = 0; column < columns.size(); ++column) {
    Judgement& judged = columns[column];
    Result result{.type = judged.type,
                  .is_in_doubt = !judged.doubt.empty(),
                  .has_currencies = has_currencies(column, files)};
    for (std::size_t i = 0; !result.is_in_doubt && i < judged.notations.size(); ++i) {
      result.is_rewritten |=
          of(*files[i].file).adopt(column, std::move(judged.notations[i]), judged.texts);
    }
    results.push_back(result);
  }
  return results;
}

}  // namespace recon
