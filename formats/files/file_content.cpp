#include "formats/files/file_content.h"

#include <fmt/format.h>

#include <algorithm>
#include <cstdlib>
#include <limits>
#include <string>
#include <utility>

#include "base/error.h"
#include "base/json_text.h"
#include "base/text.h"
#include "formats/files/compression.h"
#include "formats/files/text_encoding.h"
#include "formats/json/index.h"
#include "formats/statements/statement_file.h"
#include "formats/workbook/sheet_table.h"

namespace recon {
namespace {

constexpr std::size_t kSampledBytes = std::size_t{1} << 20;

// Old Macs end lines in CR, and a program that translates CRLF once more in CR CR LF.
bool has_odd_line_ends(std::string_view text) {
  text = text.substr(0, kSampledBytes);
  const auto is_odd = [text](std::size_t at) {
    return text[at] == '\r' && at + 1 < text.size() && text[at + 1] != '\n';
  };
  bool is_quoted = false;
  for (std::size_t at = 0; at < text.size(); ++at) {
    if (text[at] == '"') is_quoted = !is_quoted;
    if (!is_quoted && (text[at] == '\r' || text[at] == '\n')) return is_odd(at);
  }
  const std::size_t first = text.find_first_of("\r\n");
  return first != std::string_view::npos && is_odd(first);
}

// DOS marks the end of a file, and fixed-size exports pad it.
std::string_view without_end_marks(std::string_view text) {
  while (text.ends_with('\x1A') || text.ends_with('\0')) text.remove_suffix(1);
  return text;
}

}  // namespace

std::filesystem::path usual_temp_folder() {
  const char* const usual = std::getenv("TMPDIR");
  return usual != nullptr && *usual != '\0' ? usual : "/tmp";
}

PipeRoom usual_room() { return {std::size_t{64} << 20, usual_temp_folder()}; }

FileContent::FileContent(const std::filesystem::path& path, PipeRoom room)
    : room_(std::move(room)),
      file_(std::make_unique<const InputFile>(path, room_)),
      text_(file_->bytes()) {
  try {
    unpack();
  } catch (const Error& error) {
    throw Error(fmt::format("{}: {}", path.string(), error.what()));
  }
}

FileContent FileContent::of_parts(const Producer& produce, PipeRoom room) {
  FileContent content(std::move(room));
  content.replace(produce);
  content.unpack();
  return content;
}

FileContent FileContent::of_bytes(std::string_view bytes, PipeRoom room) {
  FileContent content(std::move(room));
  content.replace([bytes](const ByteSink& sink) { sink(bytes); });
  return content;
}

void FileContent::replace(const Producer& produce) {
  file_ = std::make_unique<const InputFile>(room_, produce);
  text_ = file_->bytes();
}

// How far the input has been read is not known here, so all of it is let go now and then.
void FileContent::transcribe(const Producer& produce) {
  replace([&](const ByteSink& sink) {
    std::size_t unreleased = 0;
    produce([&](std::string_view part) {
      sink(part);
      unreleased += part.size();
      if (unreleased < 4 * kSampledBytes) return;
      file_->release(text_);
      unreleased = 0;
    });
  });
}

void FileContent::unpack() {
  const Compression compression = compression_of(text_);
  if (compression == Compression::kNone) return;
  compression_ = compression == Compression::kGzip
                     ? "gzip"
                     : (compression == Compression::kZstd ? "zstd" : "Kinesis");
  transcribe([&](const ByteSink& sink) {
    std::string problem;
    if (!decompress(compression, text_, std::numeric_limits<std::size_t>::max(), sink, problem)) {
      throw Error(fmt::format("cannot unpack it: {}", problem));
    }
  });
}

// One text may be repeated in every record, so a small file could otherwise fill the disk.
void FileContent::limit_room() {
  constexpr std::size_t kFreeBytes = std::size_t{64} << 20;
  constexpr std::size_t kMaxGrowth = 200;
  room_.most = std::min(room_.most, kFreeBytes + kMaxGrowth * text_.size());
  room_.memory = std::min(room_.memory, 4 * kSampledBytes);
}

void FileContent::take_sheet(const SheetWish& wish) {
  limit_room();
  encoding_ = kUtf8;
  transcribe([&](const ByteSink& sink) { sheet_ = transcribe_sheet(text_, wish, room_, sink); });
}

void FileContent::take_entries() {
  require_utf8();
  limit_room();
  transcribe([this](const ByteSink& sink) {
    statements_ = std::make_shared<const Statements>(transcribe_statements(text_, sink));
  });
}

void FileContent::require_utf8() const {
  for (std::string_view rest = text_; !rest.empty();) {
    std::string_view part = utf8_prefix(rest, kSampledBytes);
    if (part.empty() || !is_utf8(part)) {
      while (!part.empty() && utf8_character_size(part) > 0) {
        part.remove_prefix(utf8_character_size(part));
      }
      const auto line = std::count(text_.data(), part.data(), '\n') + 1;
      throw Error(encoding_problem(fmt::format("line {}", line), encoding_));
    }
    file_->release(part);
    rest.remove_prefix(part.size());
  }
}

void FileContent::make_text(std::string_view encoding) {
  encoding_ = take_byte_order_mark(text_);
  if (encoding_.empty()) encoding_ = encoding.empty() ? kUtf8 : known_encoding(encoding);
  if (encoding_ != kUtf8) decode();
  if (has_odd_line_ends(text_)) mend_line_ends();
  text_ = without_end_marks(text_);
}

void FileContent::decode() {
  replace([this](const ByteSink& sink) {
    decode_text(text_, encoding_, sink, [this](std::string_view part) { file_->release(part); });
  });
}

void FileContent::mend_line_ends() {
  replace([this](const ByteSink& sink) {
    for (std::string_view rest = text_; !rest.empty();) {
      std::string_view line = rest.substr(0, kSampledBytes);
      line = line.substr(0, line.find('\r'));
      sink(line);
      const std::size_t end = std::min(rest.find_first_not_of('\r', line.size()), rest.size());
      if (!rest.substr(end).starts_with('\n')) {
        for (std::size_t at = line.size(); at < end; ++at) sink("\n");
      }
      file_->release(rest.substr(0, end));
      rest.remove_prefix(end);
    }
  });
}

}  // namespace recon
