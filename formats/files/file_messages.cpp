#include "formats/files/file_messages.h"

#include <fmt/format.h>

#include <algorithm>
#include <optional>
#include <string>
#include <vector>

#include "base/decimal.h"
#include "base/error.h"
#include "base/json_text.h"
#include "formats/csv/layout.h"
#include "formats/csv/messages.h"
#include "formats/extract/naming.h"
#include "formats/extract/refinement.h"
#include "formats/rules/file.h"
#include "formats/rules/yaml_tree.h"

namespace recon {
namespace {

// Whether JSON allows what is already known to be a number.
bool fits_json(std::string_view number) {
  const auto is_digit_at = [&number](std::size_t at) {
    return at < number.size() && number[at] >= '0' && number[at] <= '9';
  };
  if (number.starts_with('-')) number.remove_prefix(1);
  const std::size_t point = number.find('.');
  return is_digit_at(0) && !(number[0] == '0' && is_digit_at(1)) &&
         is_digit_at(number.size() - 1) &&
         (point == std::string_view::npos || is_digit_at(point + 1));
}

// The cluster applies `decimal_mark` to texts, so a number with a point must not become one.
void append_json_value(std::string& out, const Captured& value) {
  const auto number =
      value.kind == Captured::Kind::kNumber ? Decimal::parse(value.text) : std::nullopt;
  if (number && fits_json(value.text)) {
    out += value.text;
  } else if (number && value.text.find('.') != std::string_view::npos) {
    out += number->text();
  } else if (value.is_null()) {
    out += "null";
  } else {
    append_json_string(out, value.text);
  }
}

// Turns the rows of a CSV file into messages. Each lasts until the next.
class RowMessages {
 public:
  RowMessages(const SourceFile& file, const Source& source)
      : file_(file),
        source_(source),
        separator_(message_dialect(source).separator),
        message_notation_(source, file.extractor()),
        paths_(column_paths(file.columns())),
        nodes_(file.columns().size()) {
    for (const auto& [column, node] : file.bindings()) nodes_[column].push_back(node);
    for (const std::string& column : file.columns()) {
      if (&column != &file.columns().front()) header_ += separator_;
      append_csv_cell(header_, column, separator_);
    }
  }

  // Throws what `of` would for any row.
  void check_all() {
    const std::vector<NodeUse>& uses = file_.extractor().uses();
    const bool may_refuse = std::ranges::any_of(uses, [&uses](const NodeUse& use) {
      return use.part || !use.maps.empty() ||
             std::ranges::count(uses, use.node, &NodeUse::node) > 1;
    });
    const auto records = file_.records();
    for (RawRecord record; records->next(record); file_.release(record.text)) {
      if (file_.read_row(record, row_) && may_refuse) choose_values(record.line);
    }
  }

  std::string_view of(const RawRecord& record) {
    const bool is_read = file_.read_row(record, row_) && choose_values(record.line);
    if (source_.format != Format::kCsv) return is_read ? as_object() : record.text;
    return body_ = csv_message(source_, header_, is_read ? as_row() : as_rejected_row(record.text));
  }

 private:
  // What one use makes of a value. Empty if that rejects the record.
  static std::optional<Captured> read_as(const NodeUse& use, const Captured& value, Captures& row) {
    if (row.notation == nullptr || use.type == FieldType::kText || use.part ||
        value.kind != Captured::Kind::kText || use.is_mapped(value)) {
      return value;
    }
    try {
      return row.notation->read(use.node, use.type, value, row);
    } catch (const UnreadableValue&) {
      return std::nullopt;
    }
  }

  // Whether the source's settings alone make of `sent` all that the file makes of its cell.
  bool can_send(std::uint32_t node, const Captured& sent) {
    const Captured& cell = row_.captures.slots[node].value;
    return std::ranges::all_of(file_.extractor().uses(), [&](const NodeUse& use) {
      if (use.node != node) return true;
      if (use.is_mapped(sent) && sent.text != cell.text) return false;
      const auto in_file = read_as(use, cell, row_.captures);
      const auto in_message = read_as(use, sent, trial_.captures);
      return in_file && in_message ? in_file->text == in_message->text : !in_file && !in_message;
    });
  }

  // A part has no cell of its own in which it could be sent plainly.
  void check_part(const NodeUse& use, std::uint64_t line) {
    trial_.captures.slots = row_.captures.slots;
    const auto read = [&use](Captures& captures) -> std::optional<std::string> {
      try {
        return std::string(use.part->read(captures).text);
      } catch (const UnreadableValue&) {
        return std::nullopt;
      }
    };
    if (read(row_.captures) != read(trial_.captures))
      refuse(use, use.part->written_part(row_.captures), line);
  }

  // Replaces the cells that a message must write otherwise. False if the row is to be rejected for
  // a cell that a message would get away with.
  bool choose_values(std::uint64_t line) {
    trial_.captures.reset(0);
    message_notation_.apply(trial_);
    replacements_.clear();
    for (const NodeUse& use : file_.extractor().uses()) {
      if (use.part) check_part(use, line);
      const Captured& cell = row_.captures.slots[use.node].value;
      std::optional<Captured> plain = read_as(use, cell, row_.captures);
      if (plain && plain->text == cell.text) continue;
      if (plain && source_.format == Format::kCsv) plain->kind = Captured::Kind::kText;
      if (can_send(use.node, cell)) continue;
      if (plain && can_send(use.node, *plain)) {
        replacements_.push_back({use.node, *plain});
        continue;
      }
      if (plain) refuse(use, cell, line);
      row_.kind = RecordKind::kRejected;
      file_.extractor().finish(row_);
      if (row_.kind == RecordKind::kRejected) return false;
    }
    for (const auto& [node, value] : replacements_) row_.captures.slots[node].value = value;
    return true;
  }

  [[noreturn]] void refuse(const NodeUse& use, const Captured& cell, std::uint64_t line) const {
    const bool is_time = use.type == FieldType::kTime;
    throw Error(fmt::format(
        "{}: line {}: {} in column {} must be sent as written and read as a {}, and a message does "
        "not show its notation; give source '{}' a `{}`",
        file_.name(), line, in_quotes(cell.text),
        in_quotes(file_.extractor().trie().node(use.node).path), is_time ? "time" : "number",
        source_.name, is_time ? "time_format" : "decimal_mark"));
  }

  std::string_view as_object() {
    body_.assign(1, '{');
    const auto add = [this](std::string_view name, const Captured& value) {
      if (source_.delta && is_blank(value) && !is_tested(name)) return;  // it is to keep its value
      if (body_.size() > 1) body_ += ',';
      append_json_string(body_, name);
      body_ += ':';
      append_json_value(body_, value);
    };
    // So that a row is the same bytes, and thus a repeat, in an export with another order.
    for (const std::size_t i : row_.cells_by_name) {
      if (nodes_[i].empty()) add(paths_[i], {Captured::Kind::kText, row_.cells[i]});
      for (const std::uint32_t node : nodes_[i])
        add(name_of(node), row_.captures.slots[node].value);
    }
    return body_ += '}';
  }

  [[nodiscard]] bool is_tested(std::string_view name) const {
    return std::ranges::count(source_.where, name, &PathTest::path) > 0 ||
           std::ranges::count(source_.deleted, name, &PathTest::path) > 0;
  }

  [[nodiscard]] std::string_view name_of(std::uint32_t node) const {
    const auto& members = file_.extractor().trie().node(PathTrie::kRoot).members;
    return std::ranges::find(members, node, &PathTrie::Member::node)->name;
  }

  std::string as_row() {
    std::string row;
    for (std::size_t i = 0; i < nodes_.size(); ++i) {
      std::string_view cell = row_.cells[i];
      for (const std::uint32_t node : nodes_[i]) {
        const std::string_view plain = row_.captures.slots[node].value.text;
        if (plain != row_.cells[i]) cell = plain;
      }
      if (i > 0) row += separator_;
      append_csv_cell(row, cell, separator_);
    }
    return row;
  }

  // A row that a message could pass for a good one, such as a total, is made one that it cannot.
  std::string as_rejected_row(std::string_view text) {
    std::string row(text);
    if (split_cells(text, {separator_}, row_.captures, row_.cells) == nullptr &&
        row_.cells.size() == nodes_.size()) {
      append_csv_cell(row += separator_, row_.reason, separator_);
    }
    return row;
  }

  const SourceFile& file_;
  const Source& source_;
  char separator_;
  Notation message_notation_;
  std::vector<std::string> paths_;
  std::vector<std::vector<std::uint32_t>> nodes_;  // that read each column
  std::string header_;
  Extraction row_;
  Extraction trial_;
  std::vector<Captures::Repeated> replacements_;
  std::string body_;
};

// A message alone cannot tell a twin from the same record in another download.
class IdentityHeaders {
 public:
  explicit IdentityHeaders(const SourceFile& file) : file_(file) {}

  // Lasts until the next call.
  std::string_view of(const RawRecord& record) {
    constexpr std::size_t kMaxHeaderBytes = 60'000;  // a stream stores 64 KiB of them
    header_.assign(kIdentityHeader).append(": ");
    file_.read(record, read_, [this](std::string_view /*bytes*/, std::uint32_t number) {
      header_.append(number > 1 ? "," : "").append(occurrences_.identify(read_));
    });
    if (header_.size() > kMaxHeaderBytes) {
      throw Error(
          fmt::format("{}: line {} holds too many records for one message to name them all; "
                      "put at most 2,000 on a line",
                      file_.name(), record.line));
    }
    return header_ += "\r\n";
  }

 private:
  const SourceFile& file_;
  Occurrences occurrences_;
  Extraction read_;
  std::string header_;
};

// The sender need not have the environment that the cluster's conditions read. It needs only
// their paths, and which of them are read as written.
void do_without_environment(std::vector<PathTest>& tests) {
  for (PathTest& test : tests) {
    try {
      for (const std::string& value : test.values) expand_environment(value);
    } catch (const Error&) {
      const bool reads_text = test.kind < PathTest::Kind::kAbove;
      test = {.path = test.path, .negated = true};  // so that it holds
      if (reads_text) test.values.emplace_back("\x7f");
    }
  }
}

void check_sendable(const SourceFile& file, const Source& source) {
  if (file.binary() != nullptr || file.text().empty()) return;
  if (source.format == Format::kProtobuf || source.format == Format::kAvro) {
    throw Error(fmt::format("{} is {}, but source '{}' takes {} messages", file.name(),
                            file.format_name(), source.name,
                            source.format == Format::kAvro ? "Avro" : "Protobuf"));
  }
  if (file.kind() == FileKind::kCsv && !source.each.empty()) {
    throw Error(fmt::format("{} is {}, but source '{}' takes messages with records at '{}'",
                            file.name(), file.format_name(), source.name, source.each));
  }
}

Source without_environment(Source source) {
  do_without_environment(source.where);
  do_without_environment(source.deleted);
  return source;
}

Source with_settings(Source source, const FileSettings& settings) {
  CsvLayout layout = layout_of(source);
  if (!settings.encoding.empty()) layout.encoding = settings.encoding;
  if (!settings.sheet.empty()) layout.sheet = settings.sheet;
  source.layout = std::make_shared<const CsvLayout>(std::move(layout));
  return source;
}

}  // namespace

FileMessages::FileMessages(const std::filesystem::path& path, FileContent content,
                           const Source& source, const FileSettings& settings)
    : sender_(without_environment(source)),
      file_(path, std::move(content), with_settings(sender_, settings), Reading::kMessages,
            usual_room()) {
  check_sendable(file_, sender_);
  if (file_.kind() == FileKind::kCsv) RowMessages(file_, sender_).check_all();
}

void FileMessages::for_each(const std::function<void(const FileMessage&)>& take) const {
  IdentityHeaders identities(file_);
  RowMessages rows(file_, sender_);
  std::string storage;
  const auto records = file_.records();
  for (RawRecord record; records->next(record);) {
    std::string_view body = record.text;
    if (file_.kind() == FileKind::kCsv) {
      body = rows.of(record);
    } else if (file_.binary() != nullptr) {
      // A part of a binary message may well read as a whole one, so it is never sent.
      if (record.problem != nullptr) {
        throw Error(fmt::format("{}: record {}: {}", file_.name(), record.line, record.problem));
      }
      body = file_.binary()->as_message(record.text, storage);
    }
    take({body, sender_.names_records() ? identities.of(record) : "", record.line});
    file_.release(record.text);
  }
}

}  // namespace recon
