// Tables through faults of the database, of NATS and of the nodes.
#include "tests/system/connectors/with_tables.h"

namespace recon::test {
namespace {

TEST_F(ReplicatedTables, BreakExactlyWhereSqlFindsADifferenceThroughEveryFault) {
  create();
  fill(3000);
  db_.sql("CREATE SEQUENCE fresh START 10000; DELETE FROM b WHERE id = 2001;");
  // The load leaves the rows from 2001 to 3000 alone, where the differences are planted.
  const auto script = folder_.write("load.sql", R"(\set row random(1, 2000)
\set step random(1, 999)
BEGIN;
UPDATE a SET amount = amount + :step * 0.01 WHERE id = :row;
UPDATE b SET amount = amount + :step * 0.01 WHERE id = :row;
WITH made AS (INSERT INTO a VALUES (nextval('fresh'), :step) RETURNING *) INSERT INTO b SELECT * FROM made;
WITH gone AS (DELETE FROM a WHERE id = currval('fresh') - 50 AND id >= 10000 AND :step < 500 RETURNING id) DELETE FROM b USING gone WHERE b.id = gone.id;
END;
)");
  std::optional<Process> load;
  const auto start_load = [&] {
    load.emplace(Lines{PostgresServer::program("pgbench"), "-n", "-c3", "-R150", "-T600", "-f",
                       script, db_.url()});
  };
  int planted = 2001;
  const auto plant = [&] {
    db_.sql(
        fmt::format("UPDATE b SET amount = 0 WHERE id = {}; DELETE FROM a WHERE id = {}; "
                    "INSERT INTO a VALUES (-{}, 1); SELECT pg_sleep(0.3);",
                    planted + 1, planted + 2, planted));
    planted += 2;
    EXPECT_TRUE(load.value().running()) << load.value().err();
  };
  start_load();
  for (int count = 0; count < 3; ++count) launch(both());
  shake_routers(plant);

  db_.stop();
  EXPECT_TRUE(has_problem("Connection refused"));
  await_time(now() + 2 * kSecond);
  db_.start();
  start_load();
  plant();
  db_.crash();
  db_.start();
  start_load();
  plant();
  for (Node& node : nodes_) node.kill();
  plant();
  await_time(now() + 2 * kSecond);
  for (Node& node : nodes_) node.start();
  plant();
  load.reset();

  const Lines expected = differences();
  EXPECT_THAT(expected, SizeIs(31));
  EXPECT_TRUE(same_lines(settled_breaks(), expected));
  EXPECT_TRUE(same_lines(published_breaks(), expected));
  EXPECT_THAT(notices(), IsEmpty());
  EXPECT_GT(std::stoi(db_.sql("SELECT last_value FROM fresh")), 10'100);
  EXPECT_EQ(recon({"verify", "shop"}).status, 0);
}

TEST_F(Tables, GoOnAfterTheirCopyHasLostItsEnd) {
  create();
  fill(3);
  Node& node = launch(both());
  EXPECT_THAT(settled_breaks(), IsEmpty());
  const std::string copy = "RECON_shop_COPY_payments";
  const std::vector<StoredMessage> kept = client_.read(copy);
  for (int id = 4; id < 9; ++id) {
    db_.sql(fmt::format("INSERT INTO a VALUES ({0}, 1); INSERT INTO b VALUES ({0}, 1);", id));
    EXPECT_TRUE(status_shows(fmt::format(R"({{"keys": {{"matched": {}}}}})", id)));
  }
  node.stop();
  client_.delete_stream(copy);
  client_.create_stream(copy, {kept[0].subject});
  for (const StoredMessage& each : kept) client_.publish(each.subject, each.body);
  db_.sql("UPDATE b SET amount = 0 WHERE id = 1;");
  node.start();
  EXPECT_THAT(settled_breaks(), ElementsAre("1 mismatched"));
  EXPECT_THAT(published_breaks(), ElementsAre("1 mismatched"));
  EXPECT_THAT(notices(), Contains(HasSubstr("has lost its newest messages")));
}

TEST_F(Tables, AreReadAgainAfterTheirDatabaseIsRestoredWithItsSlots) {
  create();
  fill(1);
  Node& node = launch(both());
  EXPECT_THAT(settled_breaks(), IsEmpty());
  const std::string data = lines_of(db_.sql("SHOW data_directory")).at(0);
  db_.stop();
  ASSERT_EQ(run({"cp", "-a", data, folder_ / "backup"}).status, 0);
  db_.start();
  db_.sql("INSERT INTO a VALUES (2, 1); INSERT INTO b VALUES (2, 1);");
  EXPECT_TRUE(status_shows(R"({"keys": {"matched": 2}})"));
  node.stop();
  db_.stop();
  std::filesystem::remove_all(data);
  ASSERT_EQ(run({"cp", "-a", folder_ / "backup", data}).status, 0);
  db_.start();
  db_.sql("CREATE TABLE other AS SELECT generate_series(1, 50000); INSERT INTO a VALUES (2, 1);");
  node.start();
  EXPECT_THAT(settled_breaks(), ElementsAre("2 missing"));
  EXPECT_THAT(notices(), Contains(HasSubstr("the database was restored")));
}

TEST_F(Tables, AreReadAgainAfterAChangeThatLeavesNoTraceInTheirSlots) {
  db_.sql(R"(CREATE TYPE state AS ENUM ('open', 'paid');
    CREATE TABLE a (id int PRIMARY KEY, state text) PARTITION BY RANGE (id);
    CREATE TABLE low PARTITION OF a FOR VALUES FROM (0) TO (9);
    CREATE TABLE b (line serial PRIMARY KEY, id int, state state);
    ALTER TABLE b REPLICA IDENTITY FULL; CREATE PUBLICATION recon FOR TABLE a, b;
    INSERT INTO a VALUES (1, 'open'), (2, 'open'), (3, 'paid'); INSERT INTO b (id, state) SELECT id, state::state FROM a;)");
  const std::string fields = "key: id, fields: {state: state}";
  const std::string rules = rule(table("a", fields), table("b", fields), "state: text");
  launch(rules);
  EXPECT_THAT(settled_breaks(), IsEmpty());
  db_.sql(R"(BEGIN; ALTER TABLE a DETACH PARTITION low; UPDATE low SET state = '' WHERE id = 1;
    ALTER TABLE a ATTACH PARTITION low FOR VALUES FROM (0) TO (9);
    ALTER TABLE b REPLICA IDENTITY DEFAULT; DELETE FROM b WHERE id = 2;
    ALTER TABLE b REPLICA IDENTITY FULL; COMMIT;)");
  EXPECT_TRUE(eventually([&] { return settled_breaks() == Lines{"1 mismatched", "2 missing"}; }));
  db_.sql("ALTER TYPE state RENAME VALUE 'paid' TO 'void'");
  EXPECT_TRUE(status_shows(R"({"keys": {"matched": 0, "mismatched": 3}})"));

  folder_.write("typo.yaml", replaced(rules, "table: b", "table: bb"));
  EXPECT_THAT(recon({"apply", "-c", "typo.yaml", "--yes"}).err, HasSubstr("no such table"));
}

TEST_F(Tables, ResumeASnapshotAfterAKill) {
  create();
  fill(60'000);
  environment_["DB"] = db_.url("nobody");
  Node& first = launch(both());
  EXPECT_TRUE(has_problem("password authentication failed"));
  first.kill();
  // The copy has room for only a part, so that the kill comes in the middle.
  const std::string copy = "RECON_shop_COPY_payments";
  client_.update_stream(copy, R"({"max_bytes": 1000000, "discard": "new"})");
  environment_["DB"] = db_.url();
  Node& second = launch(both());
  ASSERT_TRUE(eventually([&] { return client_.info(copy).bytes > 200'000; }));
  second.kill();
  db_.sql(
      R"(BEGIN; DELETE FROM a WHERE id IN (1, 59000); DELETE FROM b WHERE id IN (1, 2, 59000, 59001);
    UPDATE a SET amount = 0 WHERE id IN (3, 59002); UPDATE b SET amount = 0 WHERE id IN (3, 4, 59002, 59003);
    COMMIT;)");
  client_.update_stream(copy, R"({"max_bytes": -1})");
  second.start();
  const Lines expected = differences();
  EXPECT_THAT(expected, SizeIs(4));
  EXPECT_EQ(settled_breaks(), expected);
  EXPECT_EQ(published_breaks(), expected);
  const json events = status_of(urls_, "shop")["sources"]["payments"];
  EXPECT_LT(events["accepted"].get<int>() + events["duplicate"].get<int>(), 60'010);
}

TEST_F(Tables, AreReadAgainAfterTheirSlotsAreLost) {
  create();
  fill(5);
  Node& node = launch(both());
  EXPECT_THAT(settled_breaks(), IsEmpty());
  node.stop();
  ASSERT_TRUE(eventually(
      [&] { return db_.sql("SELECT count(*) FROM pg_replication_slots WHERE active") == "0\n"; }));
  db_.sql(
      R"(DELETE FROM a WHERE id IN (1, 2); DELETE FROM b WHERE id = 1; UPDATE b SET amount = 0 WHERE id = 3;
    SELECT pg_drop_replication_slot(slot_name) FROM pg_replication_slots WHERE slot_name ~ 'orders';
    SELECT pg_replication_slot_advance(slot_name, pg_current_wal_lsn()) FROM pg_replication_slots;)");
  node.start();
  EXPECT_THAT(settled_breaks(), ElementsAre("2 missing", "3 mismatched"));
  EXPECT_THAT(published_breaks(), ElementsAre("2 missing", "3 mismatched"));
  EXPECT_THAT(notices(), testing::UnorderedElementsAre(HasSubstr("was dropped"),
                                                       HasSubstr("something else has read")));
}

}  // namespace
}  // namespace recon::test
