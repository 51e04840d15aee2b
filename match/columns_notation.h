#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "engine/rule.h"
#include "formats/extract/extractor.h"
#include "formats/notation/survey.h"
#include "match/file_arguments.h"

namespace recon {

// The notations of compared columns where no rule gives their types. Each column is judged in all
// files at once, so that equal text is read alike unless the files' notations differ.
class InferredNotations {
 public:
  // One that is read as a number or a time.
  struct KeyPart {
    std::vector<std::string> paths;  // by source
    FieldType type = FieldType::kDecimal;
    bool is_day = false;  // in its file's zone
  };

  // Before the rule's files are opened, which must be while this lasts. Until `settle`, they are
  // read as written. Its columns are the compared ones, and then those of the key.
  InferredNotations(Rule& rule, std::vector<KeyPart> key_parts);

  [[nodiscard]] bool is_empty() const { return compared_ + key_parts_.size() == 0; }

  // Shows it an event of a file. Different files may be shown on different threads. Until the
  // next, the result says what each column's value was seen to be.
  std::span<const ColumnSurvey::Plain> take(const SourceFile& file, Extraction& event,
                                            std::uint64_t line);

  struct Result {
    FieldType type = FieldType::kText;  // of most values
    bool is_rewritten = false;          // some may read otherwise than before
    bool is_in_doubt = false;           // alike in all files, so that only texts can be compared
    bool has_currencies = false;        // objects of money that their numbers would not tell apart
  };
  // Once all events have been shown. Throws Error if it takes a setting to read a column.
  std::vector<Result> settle(const std::vector<OpenFile>& files);

 private:
  class File;
  struct Judgement;

  [[nodiscard]] File& of(const SourceFile& file) const { return *files_.at(&file.extractor()); }

  [[nodiscard]] Judgement judge(std::size_t column, const std::vector<OpenFile>& files) const;
  [[nodiscard]] bool has_currencies(std::size_t column, const std::vector<OpenFile>& files) const;
  void gather_open_texts(std::vector<Judgement>& columns, const std::vector<OpenFile>& files) const;
  // Throws Error unless every file has one of the texts that leave a column in doubt.
  void require_shared_doubts(const std::vector<Judgement>& columns,
                             const std::vector<OpenFile>& files) const;

  std::size_t compared_;
  std::vector<KeyPart> key_parts_;
  std::map<const Extractor*, std::shared_ptr<File>> files_;
};

}  // namespace recon
