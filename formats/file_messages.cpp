#include "formats/file_messages.h"

#include <string>
#include <vector>

#include "formats/json_text.h"
#include "formats/source_file.h"

namespace recon {
namespace {

// Turns the rows of a CSV file into messages. Each lasts until the next.
class RowMessages {
 public:
  RowMessages(const SourceFile& file, Format format) : file_(file), format_(format) {}

  std::string_view of(std::string_view row) {
    if (format_ != Format::kCsv) return as_object(row);
    if (file_.header().empty()) return row;
    return body_.assign(file_.header()).append("\n").append(row);
  }

 private:
  std::string_view as_object(std::string_view row) {
    storage_.reset(0);
    if (split_row(row, file_.dialect(), storage_, cells_) != nullptr ||
        cells_.size() != file_.columns().size()) {
      return row;
    }
    body_.clear();
    for (std::size_t i = 0; i < cells_.size(); ++i) {
      body_ += i == 0 ? '{' : ',';
      append_json_string(body_, file_.columns()[i]);
      body_ += ':';
      append_json_string(body_, cells_[i]);
    }
    return body_ += '}';
  }

  const SourceFile& file_;
  Format format_;
  Captures storage_;
  std::vector<std::string_view> cells_;
  std::string body_;
};

}  // namespace

void for_each_message(const std::filesystem::path& path, const Source& source,
                      const MessageCallback& callback) {
  // The sender need not have the environment that the cluster's conditions read.
  Source unconditional = source;
  for (PathTest& test : unconditional.where) test.values.clear();
  for (PathTest& test : unconditional.deleted) test.values.clear();

  const SourceFile file(path, unconditional, Reading::kMessages);
  RowMessages rows(file, source.format);
  const auto records = file.records();
  for (RawRecord record; records->next(record);) {
    callback(file.kind() == FileKind::kCsv ? rows.of(record.text) : record.text, record.line);
  }
}

}  // namespace recon
