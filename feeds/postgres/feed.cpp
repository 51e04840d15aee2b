// A table's snapshot, and then its changes from a slot of recon's own.
#include <absl/strings/str_replace.h>
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <random>

#include "base/terminal.h"
#include "base/text.h"
#include "engine/intake.h"
#include "feeds/postgres/changes.h"
#include "formats/rules/file.h"
#include "runtime/blocking_loop.h"

namespace recon::postgres {
namespace {

constexpr Nanos kCatalogPeriod = 500 * kMillisecond;
constexpr Nanos kRestForWork = 20;  // times as long as looking took
constexpr Nanos kFeedbackPeriod = kSecond;
constexpr Nanos kLongestQuiet = 60 * kSecond;  // it is asked to answer
constexpr int kMessagesBetweenLooks = 512;

std::uint64_t parse_lsn(const std::optional<std::string>& text) {
  const std::string whole = text.value_or("0/0");
  return std::stoull(whole, nullptr, 16) << 32 |
         std::stoull(whole.substr(whole.find('/') + 1), nullptr, 16);
}

// Says when to look at something again, so that looking takes a small share of the time.
class Pace {
 public:
  explicit Pace(Nanos period) : period_(period) {}

  template <typename Look>
  void when_due(bool is_forced, const Look& look) {
    const Nanos began = BlockingLoop::now();
    if (!is_forced && began < next_) return;
    look();
    next_ = began + std::max(period_, kRestForWork * (BlockingLoop::now() - began));
  }

 private:
  Nanos period_;
  Nanos next_ = kDawn;
};

class TableFeed {
 public:
  explicit TableFeed(FeedPort& port) : port_(port), sql_(port, Session::Kind::kPlain) {
    position_.ParseFromString(port.request().position);
    port.position = [this] { return packed_position(); };
    // A server's slots are one list for all its databases.
    const std::string database = sql_.query("SELECT current_database()").at(0).at(0).value();
    const std::string own = fmt::format("{} {}", port.request().rule->name, port.source().name);
    const std::string given = expand_environment(port.settings().slot);
    slot_ = fmt::format("recon_{:.48}_{:08x}", given.empty() ? own : given,
                        hash_bytes(own + given + database) & UINT32_MAX);
    std::ranges::replace_if(
        slot_, [](char c) { return (c < 'a' || c > 'z') && (c < '0' || c > '9'); }, '_');
  }

  void run() {
    using Purpose = TapRequest::Purpose;
    const Purpose purpose = port_.request().purpose;
    if (purpose == Purpose::kRemove) return drop_slot();
    look_at_table(true);
    if (purpose == Purpose::kReadOnce) read_rows(sql_);
    while (purpose == Purpose::kFollow) follow();
    port_.flush();
  }

 private:
  struct Slot {
    std::uint64_t confirmed = 0;
    bool is_lost = false;
    std::optional<std::string> reader;  // its process
  };

  std::string packed_position() {
    if (!last_line_.empty() && port_.follows()) {
      std::vector<Cell> cells;
      std::string storage;
      split_copy_line(last_line_, cells, storage);
      position_.clear_last_key();
      for (const std::size_t column : table_.order)
        position_.add_last_key(std::string(cells.at(column).text));
    }
    return position_.SerializeAsString();
  }

  void look_at_table(bool is_forced) {
    catalog_pace_.when_due(is_forced, [this] {
      // First, since a table that cannot be read is when WAL piles up.
      if (port_.follows()) find_slot();
      table_ =
          inspect_table(sql_, port_, port_.request().purpose != TapRequest::Purpose::kReadOnce);
    });
  }

  // Each note is a redrive, which asks for the rows as they are now.
  [[nodiscard]] std::uint64_t signature() const {
    return table_.signature + port_.request().notes.size();
  }

  std::optional<Slot> find_slot() {
    const auto rows = sql_.catalog(fmt::format(
        "SELECT confirmed_flush_lsn, wal_status = 'lost', active_pid, (pg_current_wal_lsn() - "
        "restart_lsn)::bigint FROM pg_replication_slots WHERE slot_name = '{}'",
        slot_));
    status_.held_bytes = rows.empty() ? 0 : leading_number(rows[0][3].value_or("0"));
    if (!position_.is_reading())
      status_.position = fmt::format("LSN {} of slot {}", lsn_text(position_.lsn()), slot_);
    port_.report(status_);
    if (rows.empty()) return std::nullopt;
    return Slot{parse_lsn(rows[0][0]), rows[0][1] == "t", rows[0][2]};
  }

  // A node that is paused would keep it until the server gives up on that node.
  std::optional<Slot> free_slot() {
    std::optional<Slot> slot = find_slot();
    for (; slot && slot->reader; slot = find_slot()) {
      sql_.query(fmt::format("SELECT pg_terminate_backend({})", *slot->reader));
      port_.wait(kRetryPause);
    }
    return slot;
  }

  void drop_slot() {
    if (free_slot()) sql_.query(fmt::format("SELECT pg_drop_replication_slot('{}')", slot_));
  }

  // After a version has changed `slot`.
  void drop_renamed_slot(const std::string& server) {
    const std::string& known = position_.system();
    const std::string old = known.substr(known.rfind(' ') + 1);
    if (!known.starts_with(server + " ") || old == slot_) return;
    const std::string own = std::exchange(slot_, old);
    drop_slot();
    slot_ = own;
    lose_position(fmt::format("the slot {} has taken the place of {}", own, old));
  }

  // The slot may have passed a commit that other sessions do not see yet.
  void await_writers() {
    status_.position = "a snapshot, which waits for the table's open transactions to end";
    port_.report(status_);
    std::string among = "true";
    for (;; port_.wait(10 * kMillisecond)) {
      const Row row =
          sql_.catalog(
                  fmt::format("SELECT array_agg(virtualtransaction) FROM pg_locks WHERE mode = "
                              "'RowExclusiveLock' AND relation IN ({}) AND {}",
                              fmt::join(table_.relations, ", "), among))
              .at(0);
      if (!row[0]) return;
      among = fmt::format("virtualtransaction = ANY ({})", sql_.literal(*row[0]));
    }
  }

  void lose_position(std::string_view why) {
    port_.announce(CopiedKind::kLost, fmt::format("{}; the table is read again", why));
    position_.Clear();
  }

  // Returns when it needs a new connection to the slot.
  void follow() {
    Session stream(port_, Session::Kind::kReplication);
    const Row server = stream.query("IDENTIFY_SYSTEM").at(0);
    const std::string system =
        fmt::format("{} {} {}", server.at(0).value(), server.at(1).value(), slot_);
    drop_renamed_slot(server.at(0).value());
    const std::optional<Slot> slot = free_slot();
    if (position_.lsn() == 0) {
      // There is nothing to lose.
    } else if (!slot || slot->is_lost) {
      lose_position(fmt::format("the slot {} was dropped, or has lost its WAL", slot_));
    } else if (position_.system() != system || parse_lsn(server.at(2)) < position_.lsn()) {
      lose_position("the database was restored, or has failed over");
    } else if (slot->confirmed > position_.lsn()) {
      lose_position(fmt::format("something else has read from the slot {}", slot_));
    }
    // Twins are counted, so no change may come both in a snapshot and after it.
    if (table_.may_have_twins && (position_.is_reading() || position_.signature() != signature()))
      position_.Clear();
    if (position_.lsn() == 0) begin_anew(stream, system);
    if (position_.is_reading() && position_.signature() == signature()) {
      if (position_.last_key().empty()) await_writers();
      take_snapshot(stream);
    }
    try {
      read_slot(stream);
    } catch (const Diverged& diverged) {
      lose_position(diverged.what());
    } catch (const SqlError& error) {
      // A slot goes by the catalog of its time, so it never gets past a dropped publication.
      constexpr std::string_view kUndefinedObject = "42704";
      if (error.state() != kUndefinedObject) throw;
      lose_position(fmt::format("the slot cannot be read on: {}", error.what()));
      port_.commit();
      look_at_table(true);
    }
  }

  void begin_anew(Session& stream, const std::string& system) {
    port_.commit();
    drop_slot();
    status_.position = "a new slot, which waits for the open transactions to end";
    port_.report(status_);
    stream.query("BEGIN READ ONLY ISOLATION LEVEL REPEATABLE READ");
    const Row made =
        stream.query(fmt::format("CREATE_REPLICATION_SLOT {} LOGICAL pgoutput USE_SNAPSHOT", slot_))
            .at(0);
    position_.set_system(system);
    position_.set_lsn(parse_lsn(made.at(1)));
    position_.set_signature(signature());
    position_.set_is_reading(true);
    take_snapshot(stream);
    stream.query("COMMIT");
  }

  // One that resumes is of a later time. Its rows are right once the slot has passed that, and no
  // mark comes before.
  void take_snapshot(Session& session) {
    if (position_.last_key_size() != std::ssize(table_.order)) position_.clear_last_key();
    if (position_.last_key().empty()) port_.turn(Haul::Turn::kSnapshotBegins);
    read_rows(session);
    position_.clear_last_key();
    position_.set_is_reading(false);
    port_.turn(Haul::Turn::kSnapshotEnds);
  }

  void read_rows(Session& session) {
    std::string rest;
    if (const std::string order = table_.listed(session, table_.order); !order.empty()) {
      std::vector<std::string> last;
      for (const std::string& value : position_.last_key()) last.push_back(session.literal(value));
      if (!last.empty()) rest = fmt::format(" WHERE ({}) > ({})", order, fmt::join(last, ", "));
      rest += " ORDER BY " + order;
    }
    std::string wanted = table_.listed(session, table_.columns_that(nullptr));
    const bool numbers_twins = table_.may_have_twins && port_.follows();
    if (numbers_twins) {
      wanted +=
          fmt::format(", '{}' || row_number() OVER (PARTITION BY ROW({})::text) - 1", kTwinMark,
                      table_.listed(session, table_.columns_that(&Column::names_row)));
    }
    session.query(fmt::format("COPY (SELECT {} FROM {}{}) TO STDOUT", wanted, table_.name, rest));
    const std::string place = "the snapshot after LSN " + lsn_text(position_.lsn());
    std::vector<Cell> cells;
    std::string storage;
    std::string json;
    std::string headers;
    std::uint64_t count = 0;
    while (const auto line = session.receive(kSecond)) {
      if (line->empty()) continue;
      split_copy_line(*line, cells, storage);
      append_row_name(table_.columns, cells, headers.assign(kRowHeader).append(": "));
      headers.append(numbers_twins ? cells.back().text : "").append("\r\n");
      write_row(table_.columns, cells, port_.request().most_bytes - headers.size(), json);
      port_.add({json, headers, place});
      last_line_ = *line;
      if (count++ % Haul::kMaxRecords != 0 || !port_.follows()) continue;
      status_.position = fmt::format("row {} of a snapshot", with_thousands(count));
      catalog_pace_.when_due(count == 1, [this] { find_slot(); });
    }
    last_line_.clear();
  }

  // All that was committed before this call is in the slot before what it returns.
  std::string emit() {
    std::string token = fmt::format("{:016x}", random_());
    sql_.query(
        fmt::format("SELECT pg_logical_emit_message(true, '{}', '{}')", kMessagePrefix, token));
    return token;
  }

  // Returns once the table has changed in a way that the slot does not tell. Then what the slot
  // holds from before that goes first, or it would undo the new snapshot.
  void read_slot(Session& stream) {
    const bool is_stale = position_.signature() != signature();
    if (is_stale) port_.turn(Haul::Turn::kSnapshotBegins);
    const std::uint64_t known = signature();
    std::string awaited = is_stale ? emit() : "";
    bool has_come = false;
    stream.query(fmt::format(
        "START_REPLICATION SLOT {} LOGICAL {} (proto_version '1', messages 'true', "
        "publication_names '{}')",
        slot_, lsn_text(position_.lsn()),
        absl::StrReplaceAll(stream.identifier(expand_environment(port_.settings().publication)),
                            {{"'", "''"}})));
    // The server would skip ahead without a word.
    if (const auto slot = find_slot(); !slot || slot->confirmed > position_.lsn()) return;
    Changes changes(port_, sql_, table_, position_);
    for (Nanos heard_at = BlockingLoop::now();;) {
      int count = 0;
      for (; count < kMessagesBetweenLooks && !has_come; ++count) {
        const auto message = stream.receive(count == 0 && !port_.has_probe() ? kCatalogPeriod : 0);
        if (!message) throw Error("the server has ended the stream");
        if (message->empty()) break;
        const std::string emitted = take_message(stream, *message, changes);
        has_come = !emitted.empty() && emitted == awaited;
        feedback_pace_.when_due(false, [&] { send_feedback(stream, false); });
      }
      if (has_come && is_stale) return plan_snapshot(known);
      if (!is_stale) look_at_table(changes.take_doubt());
      if (!is_stale && signature() != position_.signature()) return;
      if (std::exchange(has_come, false)) {
        awaited.clear();
        port_.mark(std::exchange(probe_, std::nullopt).value());
      } else if (count < kMessagesBetweenLooks) {
        port_.flush();
      }
      if (count > 0) heard_at = BlockingLoop::now();
      if (BlockingLoop::now() - heard_at > kLongestQuiet)
        throw Error("the slot has been silent for " + format_duration(kLongestQuiet));
      // A server that works through the WAL of other tables says nothing unasked.
      feedback_pace_.when_due(false, [&] {
        send_feedback(stream, BlockingLoop::now() - heard_at > kLongestQuiet / 10);
      });
      if (!probe_) probe_ = port_.take_probe();
      if (awaited.empty() && probe_) awaited = emit();
    }
  }

  void plan_snapshot(std::uint64_t of_signature) {
    position_.set_signature(of_signature);
    position_.set_is_reading(true);
    position_.clear_last_key();
  }

  std::string take_message(Session& stream, std::string_view message, Changes& changes) {
    Wire in(message);
    const char kind = in.letter();
    if (kind == 'w') {
      in.take(24);
      return changes.take(in.rest());
    }
    if (kind != 'k') return {};
    in.take(16);
    // A server that shuts down asks on and on, until it is left.
    if (in.letter() != 0) {
      find_slot();
      send_feedback(stream, false);
    }
    return {};
  }

  void send_feedback(Session& stream, bool wants_answer) {
    pb::PostgresPosition stored;
    stored.ParseFromString(port_.confirmed_position());
    const std::uint64_t lsn =
        stored.system() == position_.system() ? std::min(stored.lsn(), position_.lsn()) : 0;
    std::string message = "r";
    for (const std::uint64_t number : {lsn, lsn, lsn, std::uint64_t{0}}) {
      for (int shift = 56; shift >= 0; shift -= 8) message += static_cast<char>(number >> shift);
    }
    stream.send(message += wants_answer ? '\1' : '\0');
  }

  FeedPort& port_;
  Session sql_;
  std::string slot_;
  pb::PostgresPosition position_;
  std::string last_line_;  // of a snapshot that is under way
  Table table_;
  TapStatus status_;
  std::optional<Nanos> probe_;  // that is not answered yet
  Pace catalog_pace_{kCatalogPeriod};
  Pace feedback_pace_{kFeedbackPeriod};
  std::mt19937_64 random_{std::random_device()()};
};

}  // namespace
}  // namespace recon::postgres

void recon::run_postgres_feed(FeedPort& port) { postgres::TableFeed(port).run(); }
