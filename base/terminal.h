#pragma once

#include <cstddef>
#include <cstdint>
#include <cstdio>
#include <exception>
#include <string>
#include <string_view>
#include <vector>

// Text for people at a terminal.
namespace recon {

bool is_terminal(std::FILE* stream);

// In columns: the window's, else COLUMNS, else 100.
std::size_t terminal_width(std::FILE* stream);

// On a terminal, unless NO_COLOR is set or TERM is "dumb".
bool wants_colour(std::FILE* stream);

enum class Colour : std::uint8_t { kPlain, kBold, kDim, kRed, kGreen, kYellow, kMagenta, kCyan };
std::string coloured(std::string_view text, Colour colour, bool enabled);
// Of a status by its name; plain for any other word.
Colour colour_of_status(std::string_view name);

// Escapes whatever a terminal would obey rather than show: control characters, overrides of the
// writing direction and invalid UTF-8. Every text that came from input goes through this.
std::string printable(std::string_view text);

// The columns that printable text takes up.
std::size_t display_width(std::string_view text);

// Printable text cut to `width` columns, with "..." where something was left out.
std::string shortened(std::string_view text, std::size_t width);

std::string with_thousands(std::uint64_t number);                 // "1,234,567"
std::string counted(std::uint64_t count, std::string_view noun);  // "1 break", "2,000 breaks"
std::string format_bytes(std::uint64_t bytes);                    // "512 B", "1.5 MiB"

// Writes to standard output. Throws Error if that fails, and OutputClosed if nobody reads any more.
void write_output(std::string_view text);
void flush_output();

// One line on standard error, made printable.
void tell(std::string_view text);

// While it lives, it takes what this thread prints, so that a node can print for a command that is
// elsewhere. Past `kMaxBytes`, write_output throws Error.
class OutputCapture {
 public:
  static constexpr std::size_t kMaxBytes = std::size_t{256} << 20;

  explicit OutputCapture(bool wants_colour);
  OutputCapture(const OutputCapture&) = delete;
  OutputCapture& operator=(const OutputCapture&) = delete;
  ~OutputCapture();

  const bool has_colour;
  std::string output;
  std::string remarks;  // what was told
};

// The reader of standard output has gone, as after `| head`. The command line ends quietly on it.
class OutputClosed : public std::exception {};

// Rows with aligned columns. It makes every cell printable itself.
class Table {
 public:
  enum class Align : std::uint8_t { kLeft, kRight };
  struct Column {
    std::string heading;
    Align align = Align::kLeft;
  };
  struct Cell {
    // NOLINTBEGIN(google-explicit-constructor): a row is written as a list of texts.
    Cell(std::string_view text, Colour colour = Colour::kPlain);
    Cell(const std::string& text) : Cell(std::string_view(text)) {}
    Cell(const char* text) : Cell(std::string_view(text)) {}
    // NOLINTEND(google-explicit-constructor)
    std::string text;
    Colour colour;
  };

  explicit Table(std::vector<Column> columns);

  // One cell for each column; those left out are empty.
  void add_row(std::vector<Cell> cells);

  // The heading and the rows, each ending in a newline.
  [[nodiscard]] std::string render(bool colour) const;

  // For more rows than can be kept: fit them all, and then render one at a time.
  void fit(const std::vector<Cell>& row);
  [[nodiscard]] std::string render_row(const std::vector<Cell>& row, bool colour) const;

 private:
  std::vector<Column> columns_;
  std::vector<std::size_t> widths_;
  std::vector<std::vector<Cell>> rows_;  // the heading first
};

}  // namespace recon
