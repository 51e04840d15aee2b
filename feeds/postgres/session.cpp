#include "feeds/postgres/session.h"

#include <absl/strings/str_join.h>
#include <absl/strings/str_split.h>
#include <poll.h>

#include <array>

#include "formats/rules/file.h"
#include "runtime/blocking_loop.h"

namespace recon::postgres {
namespace {

constexpr Nanos kConnectPatience = 10 * kSecond;

// The same text for a value, whatever the server's settings. A row that a policy would hide is an
// error, and a probe's commit waits for no standby.
constexpr const char* kSessionSettings =
    "SET DateStyle = ISO; SET TimeZone = UTC; SET IntervalStyle = iso_8601; SET bytea_output = "
    "hex; "
    "SET extra_float_digits = 3; SET row_security = off; SET statement_timeout = 0; "
    "SET idle_in_transaction_session_timeout = 0; SET synchronous_commit = local; SET jit = off";

std::string one_line(const char* text) {
  return absl::StrJoin(
      absl::StrSplit(text != nullptr ? text : "", absl::ByAnyChar(" \t\n"), absl::SkipEmpty()),
      " ");
}

std::string taken(char* text) {
  const std::unique_ptr<char, decltype(&PQfreemem)> owned(text, PQfreemem);
  if (!owned) throw Error("a name or a value is not valid UTF-8");
  return owned.get();
}

// With a bare @ or / in the password, its parts are taken for the host, the port or the database.
bool is_sound_url(const std::string& url) {
  const std::unique_ptr<PQconninfoOption, decltype(&PQconninfoFree)> options(
      PQconninfoParse(url.c_str(), nullptr), PQconninfoFree);
  if (!options) return false;
  for (const PQconninfoOption* each = options.get(); each->keyword != nullptr; ++each) {
    const std::string_view name = each->keyword;
    const std::string_view value = each->val != nullptr ? each->val : "";
    if (name == "port"
            ? value.find_first_not_of("0123456789,") != std::string_view::npos
            : (name == "host" || name == "dbname") && value.find('@', 1) != std::string_view::npos)
      return false;
  }
  return true;
}

}  // namespace

Session::Session(FeedPort& port, Kind kind) : port_(port) {
  const std::string url = expand_environment(port.settings().address);
  // libpq's own complaint would repeat the password.
  if (!is_sound_url(url)) {
    throw Error(
        "its url is none that PostgreSQL knows; write postgres://USER:PASSWORD@HOST:PORT/DATABASE, "
        "with percent escapes for special characters");
  }
  // The URL overrides those before it.
  const std::array<const char*, 9> names = {
      "fallback_application_name", "keepalives_idle",  "keepalives_interval",
      "keepalives_count",          "tcp_user_timeout", "dbname",
      "client_encoding",           "replication",      nullptr};
  const std::array<const char*, 9> values = {
      "recon", "10",        "5",    "3",
      "30000", url.c_str(), "UTF8", kind == Kind::kReplication ? "database" : "false",
      nullptr};
  connection_.reset(PQconnectStartParams(names.data(), values.data(), 1));
  if (!connection_) throw std::bad_alloc();
  PQsetNoticeProcessor(
      connection_.get(), [](void* /*none*/, const char* /*notice*/) {}, nullptr);
  connect();
  PQsetnonblocking(connection_.get(), 1);
  query(kSessionSettings);
}

void Session::connect() {
  const Nanos deadline = BlockingLoop::now() + kConnectPatience;
  for (auto state = PGRES_POLLING_WRITING; state != PGRES_POLLING_OK;) {
    if (state == PGRES_POLLING_FAILED || PQstatus(connection_.get()) == CONNECTION_BAD) fail();
    if (BlockingLoop::now() > deadline)
      throw SqlError("the server has not answered in " + format_duration(kConnectPatience), "");
    if (port_.wait(kSecond, PQsocket(connection_.get()),
                   state == PGRES_POLLING_READING ? POLLIN : POLLOUT))
      state = PQconnectPoll(connection_.get());
  }
}

void Session::fail() const { throw SqlError(one_line(PQerrorMessage(connection_.get())), ""); }

void Session::flush() {
  for (int left = PQflush(connection_.get()); left != 0; left = PQflush(connection_.get())) {
    if (left < 0) fail();
    port_.wait(kSecond, PQsocket(connection_.get()), POLLOUT);
  }
}

void Session::await_input(Nanos timeout) {
  if (port_.wait(timeout, PQsocket(connection_.get()), POLLIN) &&
      PQconsumeInput(connection_.get()) == 0)
    fail();
}

std::vector<Row> Session::query(const std::string& sql) {
  if (PQsendQuery(connection_.get(), sql.c_str()) == 0) fail();
  flush();
  return read_results();
}

std::vector<Row> Session::read_results() {
  std::vector<Row> rows;
  for (;;) {
    while (PQisBusy(connection_.get()) != 0) await_input(kSecond);
    const std::unique_ptr<PGresult, decltype(&PQclear)> result(PQgetResult(connection_.get()),
                                                               PQclear);
    if (!result) return rows;
    const ExecStatusType status = PQresultStatus(result.get());
    if (status == PGRES_COPY_OUT || status == PGRES_COPY_BOTH) return {};
    if (status == PGRES_COPY_IN) throw SqlError("the server has ended the stream", "");
    if (status != PGRES_TUPLES_OK && status != PGRES_COMMAND_OK) {
      const char* const message = PQresultErrorField(result.get(), PG_DIAG_MESSAGE_PRIMARY);
      if (message == nullptr) fail();
      throw SqlError(one_line(message),
                     one_line(PQresultErrorField(result.get(), PG_DIAG_SQLSTATE)));
    }
    rows.assign(PQntuples(result.get()), Row(PQnfields(result.get())));
    for (int row = 0; row < std::ssize(rows); ++row) {
      for (int column = 0; column < std::ssize(rows[row]); ++column) {
        if (PQgetisnull(result.get(), row, column) == 0)
          rows[row][column] = PQgetvalue(result.get(), row, column);
      }
    }
  }
}

std::string Session::literal(std::string_view text) const {
  return taken(PQescapeLiteral(connection_.get(), text.data(), text.size()));
}

std::string Session::identifier(std::string_view name) const {
  return taken(PQescapeIdentifier(connection_.get(), name.data(), name.size()));
}

std::optional<std::string_view> Session::receive(Nanos timeout) {
  char* bytes = nullptr;
  int size = PQgetCopyData(connection_.get(), &bytes, 1);
  if (size == 0) {
    await_input(timeout);
    size = PQgetCopyData(connection_.get(), &bytes, 1);
  }
  received_.reset(bytes);
  if (size >= 0) return std::string_view(bytes, static_cast<std::size_t>(size));
  if (size < -1) fail();
  read_results();
  return std::nullopt;
}

void Session::send(std::string_view message) {
  if (PQputCopyData(connection_.get(), message.data(), static_cast<int>(message.size())) < 0)
    fail();
  flush();
}

}  // namespace recon::postgres
