#pragma once

#include <libpq-fe.h>

#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "feeds/port.h"

namespace recon::postgres {

class SqlError : public Error {
 public:
  SqlError(const std::string& what, std::string state) : Error(what), state_(std::move(state)) {}
  [[nodiscard]] const std::string& state() const { return state_; }  // the SQLSTATE, or empty

 private:
  std::string state_;
};

using Row = std::vector<std::optional<std::string>>;

// One connection. It waits only at the port, so that it can be stopped. Throws SqlError.
class Session {
 public:
  enum class Kind : bool { kPlain, kReplication };

  Session(FeedPort& port, Kind kind);

  // The rows of the last statement. After a COPY or START_REPLICATION, there are none yet.
  std::vector<Row> query(const std::string& sql);
  // The same, where no function of a user's schema may stand in for the server's own.
  std::vector<Row> catalog(const std::string& sql) {
    return query("SET LOCAL search_path = pg_catalog, pg_temp; " + sql);
  }
  [[nodiscard]] std::string literal(std::string_view text) const;
  [[nodiscard]] std::string identifier(std::string_view name) const;
  [[nodiscard]] int server_version() const { return PQserverVersion(connection_.get()); }

  // The next row of a COPY or message of a slot, until the next call. It is empty if none comes in
  // that time, or a probe comes first; and there is none at the end.
  std::optional<std::string_view> receive(Nanos timeout);
  void send(std::string_view message);

 private:
  void connect();
  void flush();
  void await_input(Nanos timeout);
  std::vector<Row> read_results();
  [[noreturn]] void fail() const;

  FeedPort& port_;
  std::unique_ptr<PGconn, decltype(&PQfinish)> connection_{nullptr, PQfinish};
  std::unique_ptr<char, decltype(&PQfreemem)> received_{nullptr, PQfreemem};
};

}  // namespace recon::postgres
