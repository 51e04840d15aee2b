#pragma once

#include <absl/functional/function_ref.h>

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "engine/rule.h"
#include "formats/extractor.h"

namespace recon {

// How a source writes its numbers and times, such as 1.234,50 and 31/12/2025. Immutable once it has
// learnt, so threads may share it.
class Notation {
 public:
  // Goes through a file's rows from the first, until `visit` returns false. Each has been captured,
  // and no more.
  using Visit = absl::FunctionRef<bool(const Captures& row, std::uint64_t line)>;
  using Rows = absl::FunctionRef<void(Visit visit)>;

  // As far as the source's settings say. The extractor must outlive it.
  Notation(const Source& source, const Extractor& extractor);

  // Settles from a CSV file what the settings leave open. Throws Error where it leaves doubt.
  // The file's `text` may spare it reading all rows of a file of whole numbers.
  void learn(Rows rows, char separator, std::string_view text = {});

  // Writes the captured numbers and times as the engine reads them; a number that it rewrites
  // becomes Captured::Kind::kNumber. False if it has rejected the record, with the reason, or has
  // found that it is filtered anyway.
  bool apply(Extraction& out) const { return !columns_ || rewrite(out); }

 private:
  struct Columns;

  bool rewrite(Extraction& out) const;

  std::shared_ptr<const Columns> open_;     // by the settings alone
  std::shared_ptr<const Columns> columns_;  // null while nothing is to be rewritten
};

}  // namespace recon
