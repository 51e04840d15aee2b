#include "formats/workbook/workbook.h"

#include <fmt/format.h>

#include <algorithm>
#include <charconv>
#include <cstring>
#include <filesystem>
#include <map>
#include <utility>

#include "base/error.h"
#include "base/text.h"
#include "formats/extract/limits.h"
#include "formats/rules/yaml_tree.h"

namespace recon {
namespace {

constexpr std::size_t kMaxListedItems = 100'000;  // sheets, links between parts, or styles
constexpr std::size_t kTextBytesBetweenReleases = std::size_t{4} << 20;

std::uint64_t whole_number(std::string_view text) {
  text = trim(text);
  std::uint64_t number = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  if (error != std::errc() || end != text.data() + text.size()) {
    throw Error(fmt::format("{} stands where a whole number belongs", in_quotes(text)));
  }
  return number;
}

// For the parts that are read into memory.
void read_items(Package& package, const std::string& part,
                const std::function<bool(const XmlElement&)>& keep) {
  struct Items final : XmlHandler {
    explicit Items(const std::function<bool(const XmlElement&)>& own) : keep(own) {}
    void open(const XmlElement& element) override {
      if (keep(element) && ++count > kMaxListedItems) {
        throw Error(fmt::format("it lists more than {} items", kMaxListedItems));
      }
    }
    const std::function<bool(const XmlElement&)>& keep;
    std::size_t count = 0;
  } items(keep);
  package.read(part, items);
}

struct PartLink {
  std::string type;  // its last word
  std::string part;
};
using PartLinks = std::map<std::string, PartLink, std::less<>>;

PartLinks links_from(Package& package, const std::filesystem::path& part) {
  PartLinks links;
  const std::string list = part.parent_path() / "_rels" / (part.filename().string() + ".rels");
  if (!package.has(list)) return links;
  read_items(package, list, [&](const XmlElement& element) {
    if (element.name != "Relationship") return false;
    const std::string_view type = element.attribute("Type");
    const auto target = part.parent_path() / element.attribute("Target");
    links[std::string(element.attribute("Id"))] = {std::string(type.substr(type.rfind('/') + 1)),
                                                   target.lexically_normal().relative_path()};
    return true;
  });
  return links;
}

std::string linked_part(const PartLinks& links, std::string_view type, std::string usual) {
  for (const auto& [id, link] : links) {
    if (link.type == type) return link.part;
  }
  return usual;
}

// Joins the runs of a text, without the readings that Japanese adds to it.
class TextRuns : public XmlHandler {
 public:
  void open(const XmlElement& element) override { is_phonetic_ |= element.name == "rPh"; }
  void close(std::string_view name, std::string_view text) override {
    if (name == "rPh") is_phonetic_ = false;
    if (name != "t" || is_phonetic_) return;
    append_cell_text(runs_, text);
    if (runs_.size() <= kMaxXmlTokenBytes) return;
    throw Error(fmt::format("a cell has more than {} MiB", kMaxXmlTokenBytes >> 20));
  }

 protected:
  std::string runs_;

 private:
  bool is_phonetic_ = false;
};

class SharedTexts final : public TextRuns {
 public:
  SharedTexts(const ByteSink& texts, const ByteSink& ends) : texts_(texts), ends_(ends) {}

  void close(std::string_view name, std::string_view text) override {
    TextRuns::close(name, text);
    if (name != "si") return;
    texts_(runs_);
    end_ += runs_.size();
    ends_({reinterpret_cast<const char*>(&end_), sizeof end_});
    runs_.clear();
  }

 private:
  const ByteSink& texts_;
  const ByteSink& ends_;
  std::uint64_t end_ = 0;
};

}  // namespace

class Workbook::Rows final : public TextRuns {
 public:
  Rows(Workbook& book, const RowVisitor& visit) : book_(book), visit_(visit) {}

  void open(const XmlElement& element) override {
    TextRuns::open(element);
    if (element.name == "sheetData") is_in_data_ = true;
    if (!is_in_data_ || (element.name != "c" && element.name != "row")) return;
    if (depth_++ != (element.name == "c" ? 1 : 0)) throw Error("its rows and cells are misplaced");
    if (element.name == "c") return begin_cell(element);
    const std::string_view number = element.attribute("r");
    const std::uint64_t last =
        std::exchange(row_, number.empty() ? row_ + 1 : whole_number(number));
    if (row_ <= last) throw Error(fmt::format("row {} comes after row {}", row_, last));
    cells_.clear();
    next_column_ = 0;
    row_bytes_ = 0;
  }

  void close(std::string_view name, std::string_view text) override {
    TextRuns::close(name, text);
    if (name == "sheetData" && depth_ == 0) is_in_data_ = false;
    if (!is_in_data_) return;
    if (name == "v") value_ = text;
    has_value_ |= name == "v";
    if (name == "f") formula_.assign("=").append(text);
    if (name == "c" || name == "row") --depth_;
    if (name == "c") end_cell();
    if (name == "row" && !cells_.empty() && wants_more_) wants_more_ = visit_(row_, cells_);
  }

  [[nodiscard]] bool has_enough() const override { return !wants_more_; }

 private:
  void begin_cell(const XmlElement& element) {
    std::size_t column = 0;
    for (const char letter : element.attribute("r")) {
      if (letter < 'A' || letter > 'Z' || column > kMaxSheetColumns) break;
      column = column * 26 + static_cast<std::size_t>(letter - 'A' + 1);
    }
    if (column == 0) column = next_column_ + 1;
    if (column <= next_column_ || column > kMaxSheetColumns) {
      throw Error(fmt::format("the cells of row {} are out of order, or beyond column XFD", row_));
    }
    next_column_ = static_cast<std::uint32_t>(column);
    type_ = element.attribute("t");
    const std::string_view style = element.attribute("s");
    const std::uint64_t index = style.empty() ? 0 : whole_number(style);
    style_ = index < book_.styles_.size() ? book_.styles_[index] : CellStyle::kNumber;
    value_.clear();
    has_value_ = false;
    formula_.clear();
    runs_.clear();
  }

  void end_cell() {
    Cell cell{.column = next_column_ - 1};
    if (!runs_.empty()) {
      cell.text = runs_;
    } else if (value_.empty()) {
      // A formula that no spreadsheet has worked out must not pass for an empty cell.
      if (type_ != "str" || !has_value_) cell.text = formula_;
    } else if (book_.awaits_calculation_ && !formula_.empty() && value_ == "0" && type_ != "b") {
      cell.text = formula_;  // nor for the zero that some programs store in place of its result
    } else if (type_ == "s") {
      cell.text = book_.shared_text(value_);
    } else if (type_ == "b") {
      cell.text = value_ == "0" || value_ == "false" ? "FALSE" : "TRUE";
    } else if (type_ == "d") {
      cell.text = value_;
      std::ranges::replace(cell.text, 'T', ' ');
      constexpr std::string_view kMidnight = " 00:00:00";
      if (style_ == CellStyle::kDate && cell.text.ends_with(kMidnight)) {
        cell.text.resize(cell.text.size() - kMidnight.size());
      }
    } else if (type_.empty() || type_ == "n") {
      const auto date = style_ == CellStyle::kNumber
                            ? std::nullopt
                            : date_cell_text(value_, style_, book_.counts_from_1904_);
      cell.text = date ? *date : number_cell_text(value_);
      cell.is_number = !date && cell.text.find_first_not_of("-.0123456789") == std::string::npos;
    } else {
      append_cell_text(cell.text, value_);
    }
    if ((row_bytes_ += sizeof cell + cell.text.size()) > kMaxRecordBytes) {
      throw Error(fmt::format("row {} has more than {} MiB", row_, kMaxRecordBytes >> 20));
    }
    if (!cell.text.empty()) cells_.push_back(std::move(cell));
  }

  Workbook& book_;
  const RowVisitor& visit_;
  bool wants_more_ = true;
  bool is_in_data_ = false;  // the anchor of a drawing has a row too
  int depth_ = 0;            // 1 in a row, 2 in a cell
  std::uint64_t row_ = 0;
  std::vector<Cell> cells_;
  std::size_t row_bytes_ = 0;
  std::uint32_t next_column_ = 0;
  std::string type_;
  CellStyle style_ = CellStyle::kNumber;
  std::string value_;
  bool has_value_ = false;  // even an empty one
  std::string formula_;
};

Workbook::Workbook(std::string_view bytes, const PipeRoom& room) : package_(bytes, room.most) {
  const std::string part =
      linked_part(links_from(package_, ""), "officeDocument", "xl/workbook.xml");
  if (!package_.has(part)) throw Error("it is a zip archive, and no workbook; unpack it first");
  if (part.ends_with(".bin")) throw Error("it is a binary workbook (xlsb); save it as xlsx");
  const PartLinks links = links_from(package_, part);
  read_items(package_, part, [&](const XmlElement& element) {
    const std::string_view epoch =
        element.name == "workbookPr" ? element.attribute("date1904") : "";
    counts_from_1904_ |= epoch == "1" || epoch == "true";
    if (element.name == "calcPr") {
      const std::string_view is_due = element.attribute("fullCalcOnLoad");
      awaits_calculation_ = is_due == "1" || is_due == "true";
    }
    if (element.name != "sheet") return false;
    const auto link = links.find(element.attribute("id"));
    if (link == links.end()) {
      throw Error(fmt::format("the sheet {} is lacking", in_quotes(element.attribute("name"))));
    }
    if (link->second.type == "chartsheet") return false;
    const std::string_view state = element.attribute("state");
    const std::string_view name = element.attribute("name");
    sheets_.push_back({std::string(name.empty() ? "Sheet" : name), link->second.part,
                       state == "hidden" || state == "veryHidden"});
    return true;
  });
  if (sheets_.empty()) throw Error("the workbook has no sheet");
  read_styles(linked_part(links, "styles", "xl/styles.xml"));
  read_texts(linked_part(links, "sharedStrings", "xl/sharedStrings.xml"), room);
}

void Workbook::read_styles(const std::string& part) {
  if (!package_.has(part)) return;
  std::map<std::uint64_t, CellStyle> own_formats;
  bool is_of_cells = false;  // other lists have the same elements
  read_items(package_, part, [&](const XmlElement& element) {
    if (element.name == "cellXfs" || element.name == "cellStyleXfs") {
      is_of_cells = element.name == "cellXfs";
    }
    if (element.name != "numFmt" && !(element.name == "xf" && is_of_cells)) return false;
    const std::string_view number = element.attribute("numFmtId");
    const std::uint64_t id = number.empty() ? 0 : whole_number(number);
    if (element.name == "numFmt") {
      return own_formats.emplace(id, style_of_format(element.attribute("formatCode"))).second;
    }
    const auto own = own_formats.find(id);
    styles_.push_back(own == own_formats.end() ? style_of_builtin_format(id) : own->second);
    return false;  // each takes one byte, and some programs write one for every cell
  });
}

void Workbook::read_texts(const std::string& part, const PipeRoom& room) {
  texts_.emplace(room, [&](const ByteSink& texts) {
    text_ends_.emplace(room, [&](const ByteSink& ends) {
      SharedTexts reader(texts, ends);
      if (package_.has(part)) package_.read(part, reader);
    });
  });
}

std::string_view Workbook::shared_text(std::string_view number) {
  const std::uint64_t index = whole_number(number);
  const std::string_view ends = text_ends_->bytes();
  if (index >= ends.size() / sizeof index) {
    throw Error(fmt::format("a cell refers to the text {}, which is lacking", index));
  }
  const auto end_of = [&ends](std::uint64_t text) {
    std::uint64_t end = 0;
    std::memcpy(&end, ends.data() + text * sizeof end, sizeof end);
    return end;
  };
  const std::string_view text =
      texts_->bytes().substr(0, end_of(index)).substr(index == 0 ? 0 : end_of(index - 1));
  if ((unreleased_bytes_ += text.size() + sizeof index) > kTextBytesBetweenReleases) {
    texts_->release(texts_->bytes());
    text_ends_->release(ends);
    unreleased_bytes_ = 0;
  }
  return text;
}

void Workbook::read(const Sheet& sheet, const RowVisitor& visit) {
  Rows rows(*this, visit);
  package_.read(sheet.part, rows);
}

}  // namespace recon
