#include <absl/strings/ascii.h>
#include <absl/strings/str_replace.h>
#include <fmt/format.h>

#include <algorithm>
#include <filesystem>
#include <memory>

#include "app/init/input.h"
#include "app/init/overlap.h"
#include "app/ops/cluster_client.h"
#include "base/error.h"
#include "base/temp_file.h"
#include "base/terminal.h"
#include "base/text.h"
#include "formats/csv/layout.h"
#include "formats/files/source_file.h"
#include "formats/files/text_encoding.h"
#include "formats/json/index.h"
#include "formats/notation/values.h"
#include "formats/rules/setting_group.h"
#include "formats/rules/yaml_tree.h"

namespace recon::init {
namespace {

bool has_digit(std::string_view text) { return std::ranges::any_of(text, absl::ascii_isdigit); }

// R-101 is "a-9", and -1,200.50 is "9.9".
std::string outline_of(std::string_view text) {
  std::string outline;
  for (const char c : trim(text)) {
    const char kind = absl::ascii_isdigit(c) ? '9' : (absl::ascii_isalpha(c) ? 'a' : c);
    if (outline.empty() ? kind != '-' : kind != outline.back()) outline += kind;
  }
  return outline;
}

// Whether what was taken for the names is like the values under it, in most columns that can tell.
bool is_record(const CsvTable& table) {
  constexpr int kComparedRows = 20;
  const std::vector<std::string>& names = table.columns;
  std::vector<int> alike(names.size());
  std::vector<int> digits(names.size());
  std::vector<int> filled(names.size());
  std::vector<int> same(names.size());
  CsvCutter cutter(table.body, table.dialect);
  Captures storage;
  std::vector<std::string_view> cells;
  RawRecord record;
  for (int row = 0; row < kComparedRows && cutter.next(record); ++row) {
    if (split_cells(record.text, table.dialect, storage, cells) != nullptr ||
        is_header(record.text, names, table.dialect))
      continue;
    for (std::size_t i = 0; i < std::min(names.size(), cells.size()); ++i) {
      filled[i] += trim(cells[i]).empty() ? 0 : 1;
      digits[i] += has_digit(cells[i]) ? 1 : 0;
      same[i] += trim(cells[i]) == names[i] ? 1 : 0;
      alike[i] += outline_of(cells[i]) == outline_of(names[i]) ? 1 : 0;
    }
  }
  const TimeReader times({}, {});
  int balance = 0;
  for (std::size_t i = 0; i < names.size(); ++i) {
    if (names[i].empty()) continue;
    if (2 * digits[i] < filled[i]) {
      balance += same[i] > 0 ? 1 : 0;
      continue;
    }
    const bool is_number = read_number(names[i]).is_read();
    if (!is_number && times.read(names[i]).is_read() && alike[i] > 0) return true;
    // Such as c1 over v7, which may as well be a name.
    const bool is_word = std::ranges::all_of(names[i], absl::ascii_isalnum) && !is_number;
    // Years name columns too.
    const bool is_year = names[i].size() == 4 && outline_of(names[i]) == "9" && alike[i] == 0;
    if ((is_number && !is_year) || (has_digit(names[i]) && alike[i] > 0)) {
      balance += is_word ? 0 : 1;
    } else if (filled[i] > 0 && digits[i] == filled[i]) {
      balance -= has_digit(names[i]) ? 1 : static_cast<int>(names.size());
    }
  }
  return balance > 0;
}

bool has_row_of_totals(const SourceFile& file) {
  const auto records = file.records();
  for (RawRecord record; records->next(record); file.release(record.text)) {
    if (record.problem != nullptr &&
        std::string_view(record.problem).find("`footer_lines`") != std::string_view::npos) {
      return true;
    }
  }
  return false;
}

}  // namespace

// It is opened once for each rule that is tried, so a pipe is kept in a temporary file.
class Input::File {
 public:
  File(std::string path, std::string origin) : origin_(std::move(origin)), path_(std::move(path)) {
    std::error_code ignored;
    if (path_ != "-" && std::filesystem::is_regular_file(path_, ignored)) return;
    const InputFile pipe(path_, usual_room());
    copy_.emplace(usual_temp_folder()).append(pipe.bytes());
    path_ = fmt::format("/proc/self/fd/{}", copy_->descriptor());
  }

  // Adds to the source what it takes to make a record of each row.
  void open(Source& source) {
    const auto reopen = [&] { named([&] { file_.emplace(path_, source, Reading::kFiles); }); };
    reopen();
    if (file_->kind() != FileKind::kCsv) return;
    if (!layout_of(source).header_line && is_record(file_->table())) {
      const std::size_t width = column_names(file_->header(), file_->dialect()).size();
      for (std::size_t i = 1; i <= width; ++i)
        source.columns.push_back(fmt::format("column_{}", i));
      source.format = Format::kCsv;
      reopen();
    }
    // `where` can tell such a row from a record, which a count of lines cannot in the next file.
    if (has_row_of_totals(*file_)) {
      CsvLayout layout = layout_of(source);
      layout.footer_lines = 0;
      source.layout = std::make_shared<const CsvLayout>(layout);
      reopen();
    }
  }

  // With the settings that the first file of its source took.
  void open_like(const File& first, const Source& source) {
    named([&] { file_.emplace(path_, source, Reading::kFiles); });
    const auto is_csv = [](const File& each) { return each.file().kind() == FileKind::kCsv; };
    if (is_csv(*this) == is_csv(first) && file_->columns() == first.file().columns()) return;
    throw Error(
        fmt::format("{} has other columns than {}; give only files of one layout for a source",
                    origin_, first.origin_));
  }

  [[nodiscard]] const SourceFile& file() const { return *file_; }
  [[nodiscard]] const std::string& path() const { return path_; }

  void scan(Input& input, Visit visit) const {
    Extraction scratch;
    Row row;
    std::string json;
    const auto take = [&](const RawRecord& record) {
      if (input.is_csv() && read_cells(input, record, scratch, row)) {
        visit(row);
      } else if (input.is_csv() || record.problem != nullptr) {
        ++input.unreadable;
      } else if (const BinaryFile* binary = file_->binary()) {
        const bool is_read = binary->schema()->to_json(record.text, json, scratch.reason);
        input.visit_json(is_read ? std::string_view(json) : "", 0, visit);
      } else {
        input.visit_json(record.text, 0, visit);
      }
    };
    named([&] { input.is_whole &= each_record(*file_, take); });
  }

  void try_source(const Source& source, bool is_alone, Trial& trial) const {
    Extraction out;
    named([&] {
      const SourceFile tried(path_, source, Reading::kFiles);
      each_record(tried, [&](const RawRecord& record) {
        tried.read(record, out, [&](std::string_view /*bytes*/, std::uint32_t /*number*/) {
          trial.filtered += out.kind == RecordKind::kFiltered ? 1 : 0;
          if (out.kind == RecordKind::kRejected && ++trial.rejected == 1) {
            trial.first_rejection = fmt::format("line {}{}: {}", record.line,
                                                is_alone ? "" : " of " + origin_, out.reason);
          }
        });
      });
    });
  }

  void note_misread(Input& input, std::size_t column, std::uint64_t line) const {
    if (input.misread.contains(column)) return;
    input.misread[column] =
        fmt::format("{}: line {}: {}", origin_, line,
                    encoding_problem("column " + in_quotes(input.columns[column]),
                                     file_->content().encoding()));
  }

 private:
  void named(absl::FunctionRef<void()> work) const {
    try {
      work();
    } catch (const Error& error) {
      throw Error(absl::StrReplaceAll(error.what(), {{path_, origin_}}));
    }
  }

  // False if there are too many.
  static bool each_record(const SourceFile& file, absl::FunctionRef<void(const RawRecord&)> take) {
    std::uint64_t count = 0;
    const auto records = file.records();
    for (RawRecord record; records->next(record); file.release(record.text)) {
      if (++count > kMaxFileRecords) return false;
      take(record);
    }
    return true;
  }

  bool read_cells(Input& input, const RawRecord& record, Extraction& scratch, Row& row) const {
    row.is_short = !file_->read_row(record, scratch);
    if (row.is_short && (scratch.cells.empty() || scratch.cells.size() >= input.columns.size())) {
      return false;
    }
    row.cells.resize(input.columns.size());
    for (std::size_t i = 0; i < row.cells.size(); ++i) {
      const std::string_view text = i < scratch.cells.size() ? scratch.cells[i] : "";
      row.cells[i].kind = Captured::Kind::kText;
      row.cells[i].text = text;
      if (!may_compose(text) || is_utf8(text)) continue;
      row.cells[i].text = with_replacements(text);
      note_misread(input, i, record.line);
    }
    return true;
  }

  std::string origin_;
  std::string path_;
  std::optional<TempFile> copy_;
  std::optional<SourceFile> file_;
};

// As in `match`, twins within a file stay two.
void Input::scan_files(const std::deque<File>& files, Visit visit) {
  if (files.size() == 1) return files.front().scan(*this, visit);
  absl::flat_hash_map<std::uint64_t, std::uint32_t> most;  // in any file so far
  for (const File& file : files) {
    absl::flat_hash_map<std::uint64_t, std::uint32_t> counts;
    file.scan(*this, [&](const Row& row) {
      std::uint64_t hash = 0;
      for (std::size_t i = 0; i < row.cells.size(); ++i) {
        if (!row.cells[i].text.empty()) hash = mix(hash + i, hash_of(row.cells[i].text));
      }
      if (++counts[hash] <= most[hash]) {
        ++overlapping;
      } else {
        ++most[hash];
        visit(row);
      }
    });
  }
}

Input Input::of_files(const std::vector<std::string>& files, const Source& given,
                      const std::vector<std::string>& origins) {
  const std::vector<std::string>& names = origins.empty() ? files : origins;
  const auto kept = std::make_shared<std::deque<File>>();
  Source source = given;
  Input input;
  std::vector<const SourceFile*> opened;
  for (const std::string& path : files) {
    File& each = kept->emplace_back(path, names[opened.size()]);
    opened.empty() ? each.open(source) : each.open_like(kept->front(), source);
    opened.push_back(&each.file());
    input.paths.push_back(each.path());
  }
  for (const std::string& finding : statement_findings(opened)) tell(finding);
  const SourceFile& file = *opened.front();
  input.name = source.name;
  input.origin = names.front();
  if (files.size() > 1) input.origin += " and " + counted(files.size() - 1, "more file");
  input.format = file.format_name();
  input.is_statement = file.statements() != nullptr;
  input.scan_ = [kept](Input& self, Visit visit) { self.scan_files(*kept, visit); };
  input.try_source = [kept](const Source& tried) {
    Trial trial;
    for (const File& each : *kept) each.try_source(tried, kept->size() == 1, trial);
    return trial;
  };
  std::vector<SettingText> settings;
  for (const SettingGroup* group : {&kLayoutSettings, &kNotationSettings}) {
    group->write(SettingWriter(settings), source);
  }
  for (const auto& [place, value] : settings) input.settings.emplace_back(place.back(), value);
  if (file.kind() != FileKind::kCsv) return input;

  input.separator = file.dialect().separator;
  input.has_header = source.columns.empty();
  if (!input.has_header) {
    input.settings.emplace_back("columns", fmt::format("[{}]", fmt::join(source.columns, ", ")));
  }
  input.columns = column_paths(file.columns());
  for (std::size_t i = 0; i < input.columns.size(); ++i) {
    std::string& column = input.columns[i];
    if (column.find(kReplacement) != std::string::npos) {
      kept->front().note_misread(input, i, file.table().header.line);
    }
    if (is_through_array(column) || !names_a_column(column)) column.clear();
  }
  return input;
}

}  // namespace recon::init
