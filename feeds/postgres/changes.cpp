#include "feeds/postgres/changes.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "base/json_text.h"
#include "engine/intake.h"

namespace recon::postgres {
namespace {

constexpr Nanos kPostgresEpoch = 946'684'800 * kSecond;

void read_tuple(Wire& in, std::vector<Cell>& cells) {
  cells.resize(in.number(2));
  for (Cell& cell : cells) {
    const char kind = in.letter();
    cell = kind == 't' ? Cell{Cell::State::kText, in.take(in.number(4))}
                       : Cell{kind == 'n' ? Cell::State::kNull : Cell::State::kLeftOut};
  }
}

Cell cell_of(const std::optional<std::string>& value) {
  return value ? Cell{Cell::State::kText, *value} : Cell{Cell::State::kNull};
}

}  // namespace

std::string_view Wire::take(std::size_t size) {
  if (size > rest_.size()) throw Error("a message of the slot is cut short");
  return std::exchange(rest_, rest_.substr(size)).substr(0, size);
}

std::uint64_t Wire::number(std::size_t size) {
  std::uint64_t value = 0;
  for (const char byte : take(size)) value = value << 8 | static_cast<unsigned char>(byte);
  return value;
}

std::string_view Wire::text() {
  const std::string_view found = take(rest_.find('\0'));
  take(1);
  return found;
}

std::string lsn_text(std::uint64_t lsn) {
  return fmt::format("{:X}/{:X}", lsn >> 32, lsn & UINT32_MAX);
}

std::string Changes::take(std::string_view message) {
  Wire in(message);
  const char kind = in.letter();
  if (kind == 'B') {
    commit_ = in.number(8);
    time_ = kPostgresEpoch + static_cast<Nanos>(in.number(8)) * 1000;
    unseen_xid_ = in.number(4);
    place_ = "the commit at LSN " + lsn_text(commit_);
    begin_commit();
  } else if (kind == 'C') {
    commit_ = 0;
    return std::exchange(emitted_, {});
  } else if (kind == 'M') {
    in.take(9);
    if (in.text() == kMessagePrefix && is_in_transaction()) emitted_ = in.take(in.number(4));
  } else if (kind == 'R') {
    take_relation(in);
  } else if (kind == 'T') {
    take_truncation(in);
  } else if (kind == 'I' || kind == 'U' || kind == 'D') {
    take_change(kind, in);
  }
  return {};
}

void Changes::begin_commit() {
  records_ = 0;
  const bool is_known = commit_ == position_.lsn() && time_ == position_.commit_time();
  if (!std::exchange(has_begun_, true) && position_.commit_time() != 0 && !is_known)
    throw Diverged("the database was restored");
  if (is_known) return;
  position_.set_lsn(commit_);
  position_.set_commit_time(time_);
  position_.clear_records();
}

void Changes::take_relation(Wire& in) {
  const auto oid = static_cast<std::uint32_t>(in.number(4));
  has_doubt_ = true;
  if (!table_.relations.contains(oid)) return;
  in.text();
  in.text();
  in.letter();
  Columns& columns = relations_[oid] = Columns(in.number(2));
  for (Column& column : columns) {
    const bool is_in_identity = in.letter() != 0;
    const std::string_view name = in.text();
    const auto type = static_cast<std::uint32_t>(in.number(4));
    in.take(4);
    const auto known = index_of(table_.columns, name);
    column = known ? table_.columns[*known] : Column{std::string(name)};
    column.is_in_identity = is_in_identity;
    if (!known) {
      append_json_string(column.member, name);
      column.member += ':';
    }
    constexpr std::uint32_t kFirstOwnOid = 10'000;  // a domain's is above
    if (type < kFirstOwnOid) column.type = type;
  }
}

void Changes::take_change(char kind, Wire& in) {
  const auto found = relations_.find(static_cast<std::uint32_t>(in.number(4)));
  if (found == relations_.end()) return;
  const Columns& columns = found->second;
  const char part = in.letter();
  const bool has_old = part != 'N';
  if (has_old) read_tuple(in, old_);
  // The replica identity was too narrow at the time, so only a new snapshot can tell.
  for (std::size_t i = 0; kind != 'I' && port_.source().holds_rows() && i < columns.size(); ++i) {
    if (columns[i].names_row && !columns[i].is_in_identity &&
        (!has_old || old_.at(i).state != Cell::State::kText))
      return position_.clear_signature();
  }
  if (kind == 'D') return add_deletion(columns, old_);
  if (has_old) in.letter();
  read_tuple(in, new_);
  if (new_.size() != columns.size() || (has_old && old_.size() != columns.size()))
    throw Error("a row of the slot does not fit its table");
  bool is_renamed = false;
  bool is_moved = false;  // to another key, perhaps
  for (std::size_t i = 0; has_old && i < columns.size(); ++i) {
    // Of the columns outside the replica identity, the old row has only nulls.
    if (new_[i].state == Cell::State::kLeftOut && old_[i].state == Cell::State::kText)
      new_[i] = old_[i];
    const bool differs = old_[i] != new_[i] && port_.source().holds_rows();
    is_renamed = is_renamed || (differs && columns[i].names_row);
    is_moved = is_moved || (differs && columns[i].is_in_key);
  }
  const bool is_update = kind == 'U' && !is_renamed;
  if (is_update && table_.may_have_twins) return;  // nothing that the rule reads has changed
  // Within a key it is one step, or a break would show the state between. Of twins, a second try at
  // removing the old row would take another.
  const bool replaces = is_renamed && !(is_moved && table_.may_have_twins);
  const bool is_taken = add_row(columns, is_update, replaces);
  if (is_moved || (kind == 'U' && !is_taken)) add_deletion(columns, is_renamed ? old_ : new_);
}

// An update leaves out the large values that it has not changed. The engine keeps those, but a row
// that has moved, or a value that decides anything, has to be asked for as it is now.
bool Changes::add_row(const Columns& columns, bool is_update, bool replaces) {
  std::string unchanged = ",";
  std::optional<Row> fetched;
  for (std::size_t i = 0; i < columns.size(); ++i) {
    if (new_[i].state != Cell::State::kLeftOut || !columns[i].is_read) continue;
    const bool is_wanted = !is_update || columns[i].is_needed;
    if (is_wanted && !fetched) fetched = fetch(columns);
    if (is_wanted && !fetched->empty()) {
      new_[i] = cell_of((*fetched)[i]);
    } else {
      unchanged += unchanged_mark(columns[i].name) + ",";
    }
  }
  add_name(columns, new_, headers_.assign(kRowHeader).append(": "));
  if (replaces) add_name(columns, old_, headers_ += kReplacesMark);
  headers_ += "\r\n";
  if (is_update || replaces)
    headers_.append(kUpdateHeader).append(": ").append(unchanged).append("\r\n");
  const std::size_t most = port_.request().most_bytes - headers_.size();
  write_row(columns, new_, most, json_);
  add(headers_);
  return json_.size() <= most;
}

void Changes::add_deletion(const Columns& columns, std::vector<Cell>& cells) {
  if (cells.size() != columns.size()) throw Error("a row of the slot does not fit its table");
  for (std::size_t i = 0; i < columns.size(); ++i) {
    if (!columns[i].names_row) cells[i] = {};
  }
  add_name(columns, cells, headers_.assign(kRowHeader).append(": "));
  write_row(columns, cells, port_.request().most_bytes, json_);
  add(kind_header(CopiedKind::kDeletion) + headers_ + "\r\n");
}

void Changes::add_name(const Columns& columns, const std::vector<Cell>& cells,
                       std::string& out) const {
  append_row_name(columns, cells, out);
  if (table_.may_have_twins) out += kTwinMark;
}

// The slot has a commit before other sessions see it, for as long as it waits for a standby.
void Changes::await_visibility() {
  while (
      unseen_xid_ != 0 &&
      !session_.catalog(fmt::format("SELECT FROM pg_locks WHERE transactionid = '{}'", unseen_xid_))
           .empty()) {
    port_.wait(10 * kMillisecond);
  }
  unseen_xid_ = 0;
}

Row Changes::fetch(const Columns& columns) {
  await_visibility();
  std::vector<std::string> wanted;
  std::vector<std::string> conditions = {"true"};
  for (std::size_t i = 0; i < columns.size(); ++i) {
    const std::string name = session_.identifier(columns[i].name);
    wanted.push_back(columns[i].is_read ? name : "NULL");
    const auto is_it = [&](std::size_t column) {
      return table_.columns[column].name == columns[i].name;
    };
    const bool tells_apart =
        table_.order.empty() ? columns[i].names_row : std::ranges::any_of(table_.order, is_it);
    if (tells_apart && new_[i].state == Cell::State::kText)
      conditions.push_back(name + " = " + session_.literal(new_[i].text));
  }
  const auto rows =
      session_.query(fmt::format("SELECT {} FROM {} WHERE {} LIMIT 1", fmt::join(wanted, ", "),
                                 table_.name, fmt::join(conditions, " AND ")));
  return rows.empty() ? Row() : rows[0];
}

// Of one partition it is not known which rows it had, so the table is read again.
void Changes::take_truncation(Wire& in) {
  const std::uint64_t count = in.number(4);
  in.letter();
  for (std::uint64_t i = 0; i < count; ++i) {
    if (!table_.relations.contains(static_cast<std::uint32_t>(in.number(4)))) continue;
    has_doubt_ = true;
    if (table_.relations.size() > 1) continue;
    json_ = fmt::format("{} 0", UINT64_MAX);
    add(kind_header(CopiedKind::kSweep));
  }
}

void Changes::add(std::string_view headers) {
  ++records_;
  if (records_ <= position_.records()) return;
  port_.add({json_, headers, place_, std::nullopt, CopiedRecord::Timing::kExact, time_});
  position_.set_records(records_);
}

}  // namespace recon::postgres
