#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "feeds/postgres/table.h"
#include "proto/copy.pb.h"

namespace recon::postgres {

// Takes values off the front of a message of the replication protocol. Throws Error at its end.
class Wire {
 public:
  explicit Wire(std::string_view bytes) : rest_(bytes) {}

  std::string_view take(std::size_t size);
  std::uint64_t number(std::size_t size);
  char letter() { return take(1).front(); }
  std::string_view text();  // up to a zero
  [[nodiscard]] std::string_view rest() const { return rest_; }

 private:
  std::string_view rest_;
};

std::string lsn_text(std::uint64_t lsn);

// The server's WAL does not have the last commit that was copied.
class Diverged : public Error {
 public:
  using Error::Error;
};

// Turns the messages of pgoutput into records, and moves the position past each.
class Changes {
 public:
  // The session is for what a message leaves out. All of these must outlive it.
  Changes(FeedPort& port, Session& session, const Table& table, pb::PostgresPosition& position)
      : port_(port), session_(session), table_(table), position_(position) {}

  // At a commit, gives what recon has emitted in that transaction; otherwise nothing.
  std::string take(std::string_view message);
  [[nodiscard]] bool is_in_transaction() const { return commit_ != 0; }
  // Whether something has come that the catalog has to explain, since the last call.
  bool take_doubt() { return std::exchange(has_doubt_, false); }

 private:
  using Columns = std::vector<Column>;

  void begin_commit();
  void take_relation(Wire& in);
  void take_change(char kind, Wire& in);
  void take_truncation(Wire& in);
  // False if it is too large, and so is rejected.
  bool add_row(const Columns& columns, bool is_update, bool replaces);
  void add_deletion(const Columns& columns, std::vector<Cell>& cells);
  void add_name(const Columns& columns, const std::vector<Cell>& cells, std::string& out) const;
  void await_visibility();
  // The new row as it is now, in the order of `columns`. Empty if it is gone.
  Row fetch(const Columns& columns);
  void add(std::string_view headers);

  FeedPort& port_;
  Session& session_;
  const Table& table_;
  pb::PostgresPosition& position_;
  std::map<std::uint32_t, Columns> relations_;
  bool has_doubt_ = false;
  bool has_begun_ = false;

  std::uint64_t commit_ = 0;  // of the open transaction
  std::uint64_t unseen_xid_ = 0;
  Nanos time_ = 0;
  std::string place_;
  std::uint64_t records_ = 0;
  std::string emitted_;

  std::vector<Cell> old_;
  std::vector<Cell> new_;
  std::string json_;
  std::string headers_;
};

inline constexpr std::string_view kMessagePrefix = "recon";

}  // namespace recon::postgres
