#include "app/init/input.h"

#include <algorithm>
#include <nlohmann/json.hpp>

#include "base/decimal.h"
#include "base/error.h"
#include "formats/extract/path.h"

namespace recon::init {

// Puts each value of a JSON text into a row, under its path. An array is a value too.
class Input::Flattener final : public nlohmann::json_sax<nlohmann::json> {
 public:
  Flattener(Input& input, Row& row) : input_(input), row_(row) {}

  bool null() override { return put(Kind::kNull, ""); }
  bool boolean(bool value) override { return put(Kind::kBoolean, value ? "true" : "false"); }
  bool number_integer(number_integer_t value) override {
    return put(Kind::kNumber, std::to_string(value));
  }
  bool number_unsigned(number_unsigned_t value) override {
    return put(Kind::kNumber, std::to_string(value));
  }
  bool number_float(number_float_t /*value*/, const string_t& text) override {
    return put(Kind::kNumber, text);
  }
  bool string(string_t& text) override {
    const bool holds_json =
        text.starts_with('{') && place_.is_usable && !open_.empty() && nlohmann::json::accept(text);
    return holds_json ? nlohmann::json::sax_parse(text, this) : put(Kind::kText, text);
  }
  bool binary(binary_t& /*bytes*/) override { return false; }
  bool start_object(std::size_t /*size*/) override { return open(); }
  bool start_array(std::size_t /*size*/) override {
    if (!place_.array && place_.is_usable) place_.array = put_array();
    open();
    if (place_.is_usable) place_.path += "[*]";
    return true;
  }
  bool end_object() override { return close(); }
  bool end_array() override {
    close();
    if (!is_through_array(place_.path)) place_.array.reset();
    return true;
  }
  bool key(string_t& name) override {
    place_ = open_.back();
    note_in_array(name);
    if (!place_.is_usable) return true;
    const bool is_step = name.find_first_of(".[") == std::string::npos;
    // A top-level name may be anything, but then no path leads on from it.
    place_.is_usable = !name.empty() && name.size() <= kMaxPathBytes &&
                       (is_step || (open_.size() == 1 && !is_through_array(name)));
    place_.is_last = !is_step;
    input_.has_pathless_members |= !place_.is_usable && !place_.array;
    if (place_.is_usable) place_.path.append(open_.size() == 1 ? "" : ".").append(name);
    return true;
  }
  bool parse_error(std::size_t /*at*/, const std::string& /*token*/,
                   const nlohmann::json::exception& /*error*/) override {
    return false;
  }

 private:
  using Kind = Captured::Kind;
  static constexpr std::size_t kMaxPathBytes = 256;
  static constexpr std::size_t kMaxNesting = 16;

  struct Place {
    std::string path;
    bool is_usable = true;
    bool is_last = false;
    std::optional<std::size_t> array;  // the column of the outermost one that it is in
  };

  Cell* cell_here() {
    const auto column = place_.is_usable ? input_.column_at(place_.path) : std::nullopt;
    if (!column) return nullptr;
    row_.cells.resize(std::max(row_.cells.size(), *column + 1));
    return &row_.cells[*column];
  }

  std::optional<std::size_t> put_array() {
    Cell* const cell = cell_here();
    if (cell == nullptr) return std::nullopt;
    *cell = {Kind::kArray, "["};
    return static_cast<std::size_t>(cell - row_.cells.data());
  }

  // An array's text only has to be equal for equal arrays.
  void note_in_array(std::string_view text) {
    if (place_.array) row_.cells[*place_.array].text.append(text).append(",");
  }

  bool put(Kind kind, const std::string& text) {
    note_in_array(text);
    const bool is_term = is_through_array(place_.path);
    const auto term = is_term ? Decimal::parse(text) : std::nullopt;
    if (is_term && !term && kind != Kind::kNull && input_.unsummable_.size() < kMaxJsonPaths) {
      input_.unsummable_.insert(place_.path);
    }
    Cell* const cell = is_term && !term ? nullptr : cell_here();
    if (cell == nullptr) return true;
    const auto before = is_term ? Decimal::parse(cell->text) : std::nullopt;
    const auto sum = before ? add(*before, *term) : term;
    *cell = sum ? Cell{Kind::kNumber, sum->text()} : Cell{kind, text};
    return true;
  }
  bool open() {
    if (place_.is_last || open_.size() >= kMaxNesting) {
      place_.is_usable = false;
      input_.has_pathless_members |= !place_.array;
    }
    open_.push_back(place_);
    return true;
  }
  bool close() {
    place_ = std::move(open_.back());
    open_.pop_back();
    return true;
  }

  Input& input_;
  Row& row_;
  Place place_;
  std::vector<Place> open_;
};

bool names_a_column(const std::string& path) {
  try {
    const Path parsed = parse_path(path);
    return parsed.kind == Path::Kind::kPayload && !parsed.is_in_message;
  } catch (const Error&) {
    return false;
  }
}

std::optional<std::size_t> Input::column_at(const std::string& path) {
  if (const auto found = positions_.find(path); found != positions_.end()) return found->second;
  has_more_paths |= columns.size() == kMaxJsonPaths;
  if (has_more_paths || !names_a_column(path)) return std::nullopt;
  columns.push_back(path);
  return positions_[path] = columns.size() - 1;
}

void Input::visit_json(std::string_view json, Nanos stored, Visit visit) {
  Row row{.stored = stored};
  row.cells.reserve(columns.size());
  Flattener flattener(*this, row);
  if (nlohmann::json::sax_parse(json, &flattener) && !row.cells.empty()) {
    visit(row);
  } else {
    ++unreadable;
  }
}

void Input::scan(Visit visit) {
  unreadable = overlapping = 0;
  scan_(*this, visit);
  for (std::string& path : columns) {
    if (unsummable_.contains(path)) path.clear();
  }
}

const std::string* Input::setting(std::string_view setting_name) const {
  const auto found = std::ranges::find(settings, setting_name, &YamlSettings::value_type::first);
  return found == settings.end() ? nullptr : &found->second;
}

}  // namespace recon::init
