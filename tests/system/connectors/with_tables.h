#pragma once

#include "tests/support/postgres_server.h"
#include "tests/system/connectors/connected.h"

namespace recon::test {

// The tables a and b, as the sources orders and payments.
template <typename Base>
class WithTables : public Connected<Base> {
 protected:
  WithTables() { this->environment_["DB"] = db_.url(); }

  void create(const std::string& columns = "id int PRIMARY KEY, amount numeric") {
    db_.sql(fmt::format(
        "CREATE TABLE a ({0}); CREATE TABLE b ({0}); CREATE PUBLICATION recon FOR TABLE a, b;",
        columns));
  }
  void fill(int rows) {
    db_.sql(
        fmt::format("INSERT INTO a SELECT i, i * 1.25 FROM generate_series(1, {}) i; "
                    "INSERT INTO b SELECT * FROM a;",
                    rows));
  }

  static std::string table(const std::string& name,
                           const std::string& rest = "key: id, fields: {amount: amount}") {
    return fmt::format(R"(postgres: {{url: "${{DB}}", table: {}}}, {})", name, rest);
  }
  static std::string both(Nanos within = kSecond) {
    return Connected<Base>::rule(table("a"), table("b"), "amount: decimal", within);
  }

  Lines differences() {
    Lines lines = lines_of(db_.sql(
        "SELECT id, CASE WHEN a.id IS NULL OR b.id IS NULL THEN 'missing' ELSE 'mismatched' END "
        "FROM a FULL JOIN b USING (id) "
        "WHERE a.id IS NULL OR b.id IS NULL OR a.amount IS DISTINCT FROM b.amount"));
    std::ranges::sort(lines);
    return lines;
  }

  PostgresServer db_{{"wal_level=logical", "fsync=off"}};
};

using Tables = WithTables<Shop>;
using ReplicatedTables = WithTables<ReplicatedShop>;

}  // namespace recon::test
