#include "base/terminal.h"

#include <fmt/format.h>
#include <sys/ioctl.h>
#include <unicode/uchar.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstdlib>
#include <system_error>
#include <utility>

#include "base/error.h"
#include "base/json_text.h"
#include "base/text.h"

namespace recon {
namespace {

thread_local OutputCapture* capture = nullptr;

// One very long cell must not push the rest of every other row off the screen.
constexpr std::size_t kMaxColumnWidth = 60;

std::string_view environment(const char* name) {
  const char* const value = std::getenv(name);
  return value == nullptr ? "" : value;
}

struct Character {
  UChar32 code = 0;  // the byte itself if it is not valid
  std::size_t size = 1;
  bool valid = true;
};

Character first_character(std::string_view text) {
  const auto lead = static_cast<unsigned char>(text[0]);
  const std::size_t size = utf8_character_size(text);
  if (size <= 1) return {lead, 1, size == 1};
  UChar32 code = lead & (0x7f >> size);
  for (const char byte : text.substr(1, size - 1)) code = (code << 6) | (byte & 0x3f);
  return {code, size, true};
}

bool steers_terminal(UChar32 code) {
  return code < 0x20 || (code >= 0x7f && code <= 0x9f) || (code >= 0x2028 && code <= 0x202e) ||
         (code >= 0x2066 && code <= 0x2069);
}

std::string escaped(const Character& character) {
  if (character.code == '\n') return "\\n";
  if (character.code == '\r') return "\\r";
  if (character.code == '\t') return "\\t";
  if (character.size == 1) return fmt::format("\\x{:02x}", character.code);
  return fmt::format("\\u{:04x}", character.code);
}

std::size_t width_of(UChar32 code) {
  if (code < 0x300) return 1;
  const auto type = u_charType(code);
  if (type == U_NON_SPACING_MARK || type == U_ENCLOSING_MARK || type == U_FORMAT_CHAR) return 0;
  const auto width = u_getIntPropertyValue(code, UCHAR_EAST_ASIAN_WIDTH);
  return width == U_EA_WIDE || width == U_EA_FULLWIDTH ? 2 : 1;
}

[[noreturn]] void fail_output() {
  if (errno == EPIPE) throw OutputClosed();
  throw Error("cannot write to standard output: " + std::generic_category().message(errno));
}

}  // namespace

bool is_terminal(std::FILE* stream) {
  return capture == nullptr && ::isatty(::fileno(stream)) == 1;
}

std::size_t terminal_width(std::FILE* stream) {
  winsize window{};
  if (::ioctl(::fileno(stream), TIOCGWINSZ, &window) == 0 && window.ws_col > 0) {
    return window.ws_col;
  }
  const std::size_t width = leading_number(environment("COLUMNS"));
  return width > 0 ? width : 100;
}

bool wants_colour(std::FILE* stream) {
  if (capture != nullptr) return capture->has_colour;
  return is_terminal(stream) && environment("NO_COLOR").empty() && environment("TERM") != "dumb";
}

Colour colour_of_status(std::string_view name) {
  if (name == "matched" || name == "resolved") return Colour::kGreen;
  if (name == "mismatched") return Colour::kRed;
  if (name == "missing") return Colour::kYellow;
  if (name == "conflict") return Colour::kMagenta;
  return name == "waiting" ? Colour::kDim : Colour::kPlain;
}

std::string coloured(std::string_view text, Colour colour, bool enabled) {
  constexpr std::array kCodes = {0, 1, 2, 31, 32, 33, 35, 36};
  if (!enabled || colour == Colour::kPlain || text.empty()) return std::string(text);
  return fmt::format("\x1b[{}m{}\x1b[0m", kCodes.at(static_cast<std::size_t>(colour)), text);
}

std::string printable(std::string_view text) {
  std::string shown;
  while (!text.empty()) {
    const Character character = first_character(text);
    if (character.valid && !steers_terminal(character.code)) {
      shown += text.substr(0, character.size);
    } else {
      shown += escaped(character);
    }
    text.remove_prefix(character.size);
  }
  return shown;
}

std::size_t display_width(std::string_view text) {
  std::size_t width = 0;
  while (!text.empty()) {
    const Character character = first_character(text);
    width += width_of(character.code);
    text.remove_prefix(character.size);
  }
  return width;
}

std::string shortened(std::string_view text, std::size_t width) {
  if (display_width(text) <= width) return std::string(text);
  const std::string_view dots = std::string_view("...").substr(0, width);
  std::size_t end = 0;
  for (std::size_t used = dots.size();;) {
    const Character character = first_character(text.substr(end));
    used += width_of(character.code);
    if (used > width) break;
    end += character.size;
  }
  return fmt::format("{}{}", text.substr(0, end), dots);
}

std::string with_thousands(std::uint64_t number) {
  return fmt::format("{}", fmt::group_digits(number));
}

std::string counted(std::uint64_t count, std::string_view noun) {
  return fmt::format("{} {}{}", with_thousands(count), noun, count == 1 ? "" : "s");
}

std::string format_bytes(std::uint64_t bytes) {
  if (bytes < 1024) return fmt::format("{} B", bytes);
  constexpr std::array kUnits = {"KiB", "MiB", "GiB", "TiB", "PiB", "EiB"};
  double amount = static_cast<double>(bytes) / 1024;
  std::size_t unit = 0;
  for (; amount >= 1023.95; ++unit) amount /= 1024;
  return fmt::format("{:.1f} {}", amount, kUnits.at(unit));
}

OutputCapture::OutputCapture(bool wants_colour) : has_colour(wants_colour) { capture = this; }
OutputCapture::~OutputCapture() { capture = nullptr; }

void tell(std::string_view text) {
  const std::string line = printable(text) + "\n";
  if (capture != nullptr) capture->remarks += line;
  if (capture == nullptr) static_cast<void>(std::fputs(line.c_str(), stderr));
}

void write_output(std::string_view text) {
  if (capture != nullptr) {
    if (capture->output.append(text).size() <= OutputCapture::kMaxBytes) return;
    throw Error("that is more than a node prints for a command: ask for less, or use the API");
  }
  if (!text.empty() && std::fwrite(text.data(), 1, text.size(), stdout) != text.size()) {
    fail_output();
  }
}

void flush_output() {
  if (capture != nullptr) return;
  if (std::fflush(stdout) != 0) fail_output();
}

Table::Cell::Cell(std::string_view text, Colour colour) : text(printable(text)), colour(colour) {}

Table::Table(std::vector<Column> columns) : columns_(std::move(columns)), widths_(columns_.size()) {
  std::vector<Cell> headings;
  headings.reserve(columns_.size());
  for (const Column& column : columns_) headings.emplace_back(column.heading, Colour::kBold);
  add_row(std::move(headings));
}

void Table::add_row(std::vector<Cell> cells) {
  cells.resize(columns_.size(), "");
  fit(cells);
  rows_.push_back(std::move(cells));
}

std::string Table::render(bool colour) const {
  std::string out;
  for (const auto& row : rows_) out += render_row(row, colour);
  return out;
}

void Table::fit(const std::vector<Cell>& row) {
  for (std::size_t i = 0; i < row.size(); ++i) {
    widths_[i] = std::max(widths_[i], std::min(display_width(row[i].text), kMaxColumnWidth));
  }
}

std::string Table::render_row(const std::vector<Cell>& row, bool colour) const {
  std::string out;
  std::size_t owed = 0;  // spaces, written only if more text follows on the line
  for (std::size_t i = 0; i < row.size(); ++i) {
    const std::size_t padding = widths_[i] - std::min(widths_[i], display_width(row[i].text));
    const bool right = columns_[i].align == Align::kRight;
    if (right) owed += padding;
    if (!row[i].text.empty()) {
      out.append(std::exchange(owed, 0), ' ');
      out += coloured(row[i].text, row[i].colour, colour);
    }
    owed += 2 + (right ? 0 : padding);
  }
  return out + '\n';
}

}  // namespace recon
