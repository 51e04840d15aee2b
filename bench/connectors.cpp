// Measures the connectors beside each source's own client.
#include <fmt/core.h>

#include <fstream>

#include "bench/shared/figures.h"
#include "cluster/copies/copy_stream.h"
#include "tests/support/nats_server.h"
#include "tests/support/postgres_server.h"
#include "tests/system/harness/mock_kafka.h"
#include "tests/system/harness/node.h"
#include "tests/system/harness/outcomes.h"
#include "tests/system/harness/program.h"

namespace recon::bench {
namespace {

using test::PostgresServer;

constexpr const char* kUsage = R"(usage: build/connectors [OPTIONS]

  --case NAME  table, topic, latency or memory (all of them)
  --rows N     of a table, a transaction, a topic or a file (1000000)

Prints rows of Markdown tables.
Exit status: 0 every count was right, 1 one was not, 2 could not run.
)";

constexpr const char* kColumns =
    "id bigint PRIMARY KEY, amount numeric(12, 2), currency text, at timestamptz, memo text";
constexpr const char* kCopyStream = "RECON_bench_COPY_a";
constexpr const char* kNoKeys = ", where: {currency: none}";
constexpr std::chrono::minutes kLongestRun(10);

std::string insertion(std::uint64_t first, std::uint64_t last) {
  return fmt::format(
      "INSERT INTO a SELECT i, i % 100000 * 0.01, 'EUR', now(), repeat(md5(i::text), 3) FROM "
      "generate_series({}, {}) i;\n",
      first, last);
}

std::string table_source(const PostgresServer& db, const std::string& table = "a") {
  return fmt::format("postgres: {{url: '{}', table: {}}}", db.url(), table);
}

double seconds_of(const std::vector<std::string>& command) {
  const Nanos began = wall_time();
  const test::RunResult result = test::run(command);
  if (result.status != 0) throw Error(result.err);
  return seconds(wall_time() - began);
}

// One node that reads one source.
class Reading {
 public:
  explicit Reading(const std::string& source)
      : node_({.rules = fmt::format("reconciliations:\n  bench:\n    matched: count\n    sources:\n"
                                    "      a: {{{}, expect: latest, key: id, "
                                    "fields: {{amount: amount, currency: currency}}}}\n",
                                    source),
               .nats = nats_.url()}) {}

  // Waits for so many more records. Returns the node's most anonymous memory meanwhile.
  std::uint64_t await(std::uint64_t records) {
    std::uint64_t most = 0;
    double seen = 0;
    static_cast<void>(test::eventually(
        [&] {
          seen = node_.metrics().sum("recon_events_total");
          if (seen > 0) most = std::max(most, anonymous_bytes(node_.process().pid()));
          return seen >= static_cast<double>(records);
        },
        kLongestRun));
    judged_at_ = wall_time();
    require(seen == static_cast<double>(records), fmt::format("{} of {} came", seen, records));
    return most;
  }

  // Timed from the start of the router, so with connecting and making the slot.
  void print_row(const char* what, std::uint64_t records, const char* peer, double peer_seconds) {
    await(records);
    const std::string log = node_.log();
    const std::size_t line = log.rfind('\n', log.find("router started")) + 1;
    const Nanos began = parse_time(text_member(log.substr(line), "time")).value();
    const std::uint64_t last = client_.info(kCopyStream).last_sequence;
    Nanos copied_at = 0;
    for (const StoredMessage& each :
         client_.read(kCopyStream, last - std::min<std::uint64_t>(last - 1, 50))) {
      if (parse_copy(each.body).records().size() > 200) copied_at = each.time;
    }
    const double copied = seconds(copied_at - began);
    const double judged = seconds(judged_at_ - began);
    fmt::print("| {} | `{}` | {:.2f} | {:.2f} | {:.2f} | {:.2f} | {:.2f} |\n", what, peer,
               peer_seconds, copied, peer_seconds / copied, judged, peer_seconds / judged);
  }

  test::Node& node() { return node_; }

 private:
  test::NatsServer nats_;
  test::Client client_{nats_.url()};
  test::Node node_;
  Nanos judged_at_ = 0;
};

void measure_table(std::uint64_t rows) {
  constexpr std::uint64_t kRowsOfCommit = 100;
  const PostgresServer db({"wal_level=logical", "max_wal_size=8GB"});
  db.sql(
      fmt::format("CREATE TABLE a ({}); CREATE PUBLICATION recon FOR TABLE a; {} VACUUM ANALYZE;",
                  kColumns, insertion(1, rows)));
  const double copy = seconds_of(
      {PostgresServer::program("psql"), db.url(), "-o", "/dev/null", "-c", "COPY a TO STDOUT"});
  Reading(table_source(db) + kNoKeys).print_row("A snapshot, filtered", rows, "COPY TO", copy);
  Reading reading(table_source(db));
  reading.print_row("A snapshot", rows, "COPY TO", copy);

  reading.node().stop();
  std::string script = "SELECT pg_create_logical_replication_slot('peer', 'pgoutput');";
  for (std::uint64_t first = rows + 1; first <= 2 * rows; first += kRowsOfCommit)
    script += insertion(first, std::min(first + kRowsOfCommit - 1, 2 * rows));
  db.sql(script + "VACUUM ANALYZE;");
  const std::string end = db.sql("SELECT pg_current_wal_lsn()");
  const double received =
      seconds_of({PostgresServer::program("pg_recvlogical"), "-d", db.url(), "--slot=peer",
                  "--start", "--endpos=" + end.substr(0, end.size() - 1), "-o", "proto_version=1",
                  "-o", "publication_names=recon", "--fsync-interval=0", "-f", "/dev/null"});
  reading.node().start();
  reading.print_row("Changes", rows, "pg_recvlogical", received);
}

void measure_topic(std::uint64_t count) {
  constexpr std::uint64_t kRecordsOfPartition = 16'000;  // the mock keeps 5 MiB of each
  const std::uint64_t partitions = count / kRecordsOfPartition + 1;
  test::MockKafka kafka;
  kafka.create_topic("a", static_cast<int>(partitions));
  std::vector<test::MockKafka::Record> records;
  records.reserve(count);
  for (std::uint64_t i = 0; i < count; ++i) {
    records.push_back(
        {std::to_string(i),
         fmt::format(R"({{"id":{},"amount":"{}.95","currency":"EUR","memo":"{:120}"}})", i,
                     i % 1000, ""),
         {},
         static_cast<int>(i / kRecordsOfPartition)});
  }
  kafka.produce("a", records);
  // As recon sets them. Without these it mostly waits.
  const double peer = seconds_of({"sh", "-c",
                                  "kcat -C -e -q -t a -X fetch.wait.max.ms=50 -X "
                                  "queued.min.messages=1000000 -b \"$0\" >/dev/null",
                                  kafka.brokers()});
  const std::string source = fmt::format("kafka: {{brokers: '{}', topic: a}}", kafka.brokers());
  Reading(source + kNoKeys).print_row("A topic, filtered", count, "kcat", peer);
  Reading(source).print_row("A topic", count, "kcat", peer);
}

void measure_latency() {
  const PostgresServer db;
  db.sql(
      "CREATE TABLE a (id serial PRIMARY KEY, at timestamptz); CREATE TABLE b (LIKE a INCLUDING "
      "INDEXES); CREATE PUBLICATION recon FOR TABLE a, b;");
  const test::NatsServer nats;
  test::Client client(nats.url());
  test::Node node({.rules = fmt::format("reconciliations:\n  bench:\n    within: 5s\n    sources:\n"
                                        "      a: {{{}, key: id, fields: {{at: at}}}}\n"
                                        "      b: {{{}, key: id}}\n",
                                        table_source(db), table_source(db, "b")),
                   .nats = nats.url()});
  node.wait_ready();
  sleep_for(2 * kSecond);
  test::TempDir folder;
  seconds_of({PostgresServer::program("pgbench"), "-n", "-c4", "-R500", "-T20", "-f",
              folder.write("load.sql",
                           "WITH made AS (INSERT INTO a (at) VALUES (clock_timestamp()) RETURNING "
                           "*) INSERT INTO b SELECT * FROM made;"),
              db.url()});
  test::Outcomes outcomes(client, "bench");
  std::vector<Nanos> delays;
  for (const test::Published& each :
       outcomes.wait_for(std::stoul(db.sql("SELECT count(*) FROM a")))) {
    require(each.detail == "matched", each.body.dump());
    delays.push_back(
        each.stored -
        parse_time(each.body["sources"]["a"]["fields"]["at"].get<std::string>()).value());
  }
  fmt::print(
      "\n| From | Keys | p50, ms | p90 | p99 | Most |\n| --- | ---: | ---: | ---: | ---: | ---: |\n"
      "| a commit's start to its outcome | {} |\n",
      delay_cells(std::move(delays)));
}

// No record passes the filter, so that the keys' own memory plays no part.
void measure_memory(std::uint64_t rows) {
  const PostgresServer db({"wal_level=logical", "max_wal_size=8GB"});
  db.sql(fmt::format("CREATE TABLE a ({}); CREATE PUBLICATION recon FOR TABLE a; {}", kColumns,
                     insertion(1, rows)));
  Reading reading(table_source(db) + kNoKeys);
  const std::uint64_t table = reading.await(rows);
  db.sql(insertion(rows + 1, 2 * rows));
  const std::uint64_t transaction = reading.await(2 * rows);
  reading.node().kill();

  const test::TempDir folder;
  {
    std::ofstream file(folder / "a.csv");
    file << "id,amount,currency,memo\n";
    for (std::uint64_t i = 0; i < rows; ++i) file << fmt::format("{},1.95,EUR,{:x<120}\n", i, "");
  }
  const std::uint64_t file = Reading("files: " + folder.path().string() + kNoKeys).await(rows);
  fmt::print("| {} | {:.0f} | {:.0f} | {:.0f} |\n", rows, mebibytes(table), mebibytes(transaction),
             mebibytes(file));
}

int run(test::Flags& flags) {
  const std::string only = flags.text("--case", "");
  const std::uint64_t rows = flags.number("--rows", 1'000'000, 1000, 100'000'000);
  flags.refuse_the_rest();
  int cases = 0;
  const auto wants = [&](const char* name) {
    return (only.empty() || only == name) && ++cases > 0;
  };
  fmt::print(
      "| Reading | Beside | Its time, s | Copied, s | Rate beside it | Judged, s | Rate |\n"
      "| --- | --- | ---: | ---: | ---: | ---: | ---: |\n");
  if (wants("table")) measure_table(rows);
  if (wants("topic")) measure_topic(rows);
  if (wants("latency")) measure_latency();
  if (wants("memory")) {
    fmt::print(
        "\n| Rows | A table, MiB | A transaction | A file |\n| ---: | ---: | ---: | ---: |\n");
    for (const std::uint64_t count : {rows / 2, 2 * rows}) measure_memory(count);
  }
  if (cases == 0) throw Error("--case is none of table, topic, latency and memory");
  return 0;
}

}  // namespace
}  // namespace recon::bench

int main(int argc, char** argv) {
  return recon::test::run_program("connectors", recon::bench::kUsage, argc, argv,
                                  recon::bench::run);
}
