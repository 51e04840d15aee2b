#pragma once

#include <filesystem>
#include <memory>
#include <string>
#include <string_view>

#include "formats/files/input_file.h"

namespace recon {

struct SheetWish;
struct Statements;

// TMPDIR, or else /tmp.
std::filesystem::path usual_temp_folder();

// For a command that has no setting for its memory.
PipeRoom usual_room();

// A file's bytes, unpacked, and then made UTF-8 text with lines that end in LF or CRLF. A file that
// needs none of this is not copied. Threads may share it once it has been made text. Whatever
// cannot be done throws Error, which names the file only in the constructor.
class FileContent {
 public:
  FileContent(const std::filesystem::path& path, PipeRoom room);
  using Producer = std::function<void(const ByteSink&)>;

  // Of what `produce` gives, which may be packed. It names no file.
  static FileContent of_parts(const Producer& produce, PipeRoom room);
  // Of a copy of bytes that are not packed.
  static FileContent of_bytes(std::string_view bytes, PipeRoom room);

  // By a byte-order mark, else by `encoding` unless that is empty, else as UTF-8. What does not fit
  // is left as bytes that are not valid UTF-8, for whoever reads that place.
  void make_text(std::string_view encoding);
  // Makes CSV of a workbook, in place of make_text.
  void take_sheet(const SheetWish& wish);
  // Makes JSON of the entries of a bank's statements, after make_text.
  void take_entries();

  [[nodiscard]] const InputFile& file() const { return *file_; }
  [[nodiscard]] std::string_view text() const { return text_; }
  [[nodiscard]] std::string_view compression() const { return compression_; }  // empty for none
  [[nodiscard]] std::string_view encoding() const { return encoding_; }
  [[nodiscard]] const std::string& sheet() const { return sheet_; }  // empty for no workbook
  [[nodiscard]] const Statements* statements() const { return statements_.get(); }  // or null

 private:
  explicit FileContent(PipeRoom room) : room_(std::move(room)) {}
  void replace(const Producer& produce);
  void transcribe(const Producer& produce);
  void limit_room();
  void require_utf8() const;
  void unpack();
  void decode();
  void mend_line_ends();

  PipeRoom room_;
  std::shared_ptr<const InputFile> file_;
  std::string_view text_;
  std::string_view compression_;
  std::string_view encoding_;
  std::string sheet_;
  std::shared_ptr<const Statements> statements_;
};

}  // namespace recon
