#include <fmt/ranges.h>

#include "tests/system/connectors/with_tables.h"

namespace recon::test {
namespace {

TEST_F(Tables, HaveTheSameValuesInASnapshotAndInAChange) {
  const std::string columns =
      "id int PRIMARY KEY, amount numeric, at timestamptz, day date, doc jsonb, note text, "
      "flag bool, raw bytea, list int[], ratio float8";
  create(columns);
  db_.sql(R"(
    ALTER DATABASE postgres SET TimeZone = 'Asia/Tokyo'; ALTER DATABASE postgres SET DateStyle = German;
    INSERT INTO a SELECT i, 12345678901234567890.123456789, '2026-03-01 12:00:00.123456+02',
      '2026-03-01', '{"x": [1, 2.50], "y": null}', E'tab\t"line"\n\\N é', true, '\x00ff', '{1,2}', 0.1
      FROM generate_series(1, 7) i;
    UPDATE a SET note = '' WHERE id = 2;
    INSERT INTO a (id) VALUES (8);)");
  const std::string fields =
      "key: id, fields: {amount: amount, at: at, day: day, doc: doc, note: note, flag: flag, raw: "
      "raw, list: list, ratio: ratio}";
  launch(
      rule(table("a", fields), table("b", fields),
           "amount: &n {type: decimal, nulls: equal}, ratio: *n, at: {type: time, nulls: equal}, "
           "day: &t {nulls: equal}, doc: *t, note: *t, flag: *t, raw: *t, list: *t"));
  EXPECT_THAT(settled_breaks(), SizeIs(8));
  db_.sql(R"(BEGIN; INSERT INTO b SELECT * FROM a;
    UPDATE b SET note = NULL WHERE id = 2;
    UPDATE b SET amount = amount + 0.000000001 WHERE id = 3;
    UPDATE b SET at = at + '1 microsecond' WHERE id = 4;
    UPDATE b SET doc = '{"x": [1, 2.51], "y": null}' WHERE id = 5;
    UPDATE b SET raw = '\x00fe' WHERE id = 6; COMMIT;)");
  EXPECT_THAT(settled_breaks(), ElementsAre("2 mismatched", "3 mismatched", "4 mismatched",
                                            "5 mismatched", "6 mismatched"));
  EXPECT_THAT(recon({"explain", "shop", "1"}).out,
              AllOf(HasSubstr("(the snapshot after LSN "), HasSubstr("(the commit at LSN "),
                    HasSubstr("12345678901234567890.123456789")));
}

TEST_F(Tables, FollowEveryKindOfChange) {
  create("id int PRIMARY KEY, amount numeric, note text");
  db_.sql(R"(ALTER TABLE a ALTER note SET STORAGE EXTERNAL;
    INSERT INTO a SELECT i, i, repeat(md5(i::text), 100) FROM generate_series(1, 9) i;
    INSERT INTO b SELECT * FROM a;)");
  const std::string fields = "key: id, fields: {amount: amount, note: note}";
  launch(rule(table("a", fields), table("b", fields), "amount: decimal, note: text"));
  EXPECT_THAT(settled_breaks(), IsEmpty());

  db_.sql(R"(BEGIN; UPDATE a SET amount = 0 WHERE id = 1; UPDATE b SET amount = 0 WHERE id = 1;
    UPDATE a SET id = 20 WHERE id = 2; UPDATE b SET id = 20 WHERE id = 2;
    DELETE FROM a WHERE id = 3; DELETE FROM b WHERE id = 3;
    INSERT INTO a VALUES (30, 1); DELETE FROM a WHERE id = 30; COMMIT;
    BEGIN; DELETE FROM a; ROLLBACK;
    ALTER TABLE a ADD extra int DEFAULT 5;
    BEGIN; UPDATE a SET amount = 7, extra = 6 WHERE id = 4; UPDATE b SET amount = 7 WHERE id = 4; COMMIT;)");
  EXPECT_THAT(settled_breaks(), IsEmpty());
  EXPECT_THAT(published_breaks(), IsEmpty());

  // A large value that an update leaves out must still differ.
  db_.sql(R"(UPDATE b SET note = 'short' WHERE id = 5; UPDATE a SET amount = 5 WHERE id = 5;
    UPDATE a SET id = 60 WHERE id = 6; INSERT INTO a VALUES (70, 1);)");
  EXPECT_THAT(settled_breaks(),
              ElementsAre("5 mismatched", "6 missing", "60 missing", "70 missing"));
  db_.sql("DELETE FROM a WHERE id = 70; TRUNCATE b;");
  EXPECT_THAT(settled_breaks(), ElementsAre("1 missing", "20 missing", "4 missing", "5 missing",
                                            "60 missing", "7 missing", "8 missing", "9 missing"));
  db_.sql("TRUNCATE a;");
  EXPECT_THAT(settled_breaks(), IsEmpty());
  EXPECT_THAT(notices(), IsEmpty());
}

TEST_F(Tables, FollowPartitionsAsTheyComeAndGo) {
  db_.sql(R"(CREATE TABLE a (id int PRIMARY KEY, amount numeric) PARTITION BY RANGE (id);
    CREATE TABLE low PARTITION OF a FOR VALUES FROM (0) TO (4);
    CREATE TABLE high (amount numeric, id int PRIMARY KEY);
    ALTER TABLE a ATTACH PARTITION high FOR VALUES FROM (4) TO (10);
    CREATE TABLE b (id int PRIMARY KEY, amount numeric); CREATE PUBLICATION recon FOR TABLE a, b;)");
  fill(5);
  launch(both());
  EXPECT_THAT(settled_breaks(), IsEmpty());
  db_.sql(R"(BEGIN; UPDATE a SET id = 8 WHERE id = 1; UPDATE b SET id = 8 WHERE id = 1; COMMIT;
    CREATE TABLE later PARTITION OF a FOR VALUES FROM (10) TO (20); INSERT INTO a VALUES (11, 1);)");
  EXPECT_THAT(settled_breaks(), ElementsAre("11 missing"));
  db_.sql("TRUNCATE low; ALTER TABLE a DETACH PARTITION later;");
  EXPECT_TRUE(eventually([&] { return settled_breaks() == Lines{"2 missing", "3 missing"}; }));
  EXPECT_THAT(published_breaks(), ElementsAre("11 missing", "2 missing", "3 missing"));
}

TEST_F(Tables, SumTheRowsOfAKey) {
  db_.sql(R"(CREATE TABLE a (id int PRIMARY KEY, amount numeric);
    CREATE TABLE b (line serial PRIMARY KEY, id int, amount numeric);
    ALTER TABLE b REPLICA IDENTITY FULL; CREATE PUBLICATION recon FOR TABLE a, b;
    INSERT INTO a VALUES (1, 10), (2, 10), (3, 10);
    INSERT INTO b (id, amount) VALUES (1, 4), (1, 6), (2, 10), (2, 5), (3, 10);)");
  launch(rule(table("a"), table("b", "key: id, expect: many, fields: {amount: amount}")));
  EXPECT_THAT(settled_breaks(), ElementsAre("2 mismatched"));
  db_.sql("DELETE FROM b WHERE line = 4; UPDATE b SET id = 3 WHERE line = 2;");
  EXPECT_THAT(settled_breaks(), ElementsAre("1 mismatched", "3 mismatched"));
}

TEST_F(Tables, CountOnlyTheRowsThatPassAndBreakWhereSeveralHaveAKey) {
  db_.sql(R"(CREATE TABLE a (id int PRIMARY KEY, amount numeric);
    CREATE TABLE b (line int PRIMARY KEY, doc json, state text, amount numeric);
    ALTER TABLE b REPLICA IDENTITY FULL; CREATE PUBLICATION recon FOR TABLE a, b;
    INSERT INTO a VALUES (1, 10), (2, 10), (3, 10);
    INSERT INTO b VALUES (1, '{"id":1}', 'paid', 10), (2, '{"id":1}', 'failed', 10),
      (3, '{"id":2}', 'paid', 10), (4, '{"id":2,"again":true}', 'paid', 10), (5, '{"id":3}', 'paid', 10);)");
  const Node& node = launch(
      rule(table("a"), table("b", "key: doc.id, where: {state: paid}, fields: {amount: amount}")));
  EXPECT_THAT(settled_breaks(), ElementsAre("2 conflict"));
  EXPECT_THAT(lines_of(alone({"match", "-c", node.rule_file(), "--format", "jsonl"}).out),
              ElementsAre(AllOf(HasSubstr(R"("key":"2")"), HasSubstr(R"("status":"conflict")"))));
  db_.sql(R"(UPDATE b SET amount = 0 WHERE line = 2; DELETE FROM b WHERE line = 2;
    UPDATE b SET state = 'refunded' WHERE line = 3;
    UPDATE b SET doc = '{"id":3,"note":1}' WHERE line = 5;
    BEGIN; INSERT INTO b VALUES (6, '{"id":3}', 'paid', 10); DELETE FROM b WHERE line = 5; COMMIT;)");
  EXPECT_THAT(settled_breaks(), IsEmpty());
  EXPECT_THAT(published_breaks(), ElementsAre("2 conflict"));
}

TEST_F(Tables, CountRowsThatNothingTellsApart) {
  create("id int, amount numeric");
  db_.sql(R"(ALTER TABLE a REPLICA IDENTITY FULL; ALTER TABLE b REPLICA IDENTITY FULL;
    INSERT INTO a VALUES (1, 15), (2, 5), (2, 5); INSERT INTO b VALUES (1, 5), (1, 5), (1, 5), (2, 5);)");
  launch(rule(table("a"), table("b", "key: id, expect: many, fields: {amount: amount}")));
  EXPECT_THAT(settled_breaks(), ElementsAre("2 conflict"));
  db_.sql(R"(DELETE FROM a WHERE ctid = (SELECT max(ctid) FROM a); UPDATE b SET amount = amount;
    INSERT INTO b VALUES (1, 5), (1, 5);)");
  EXPECT_THAT(settled_breaks(), ElementsAre("1 mismatched"));
  db_.sql("UPDATE a SET amount = 25 WHERE id = 1; VACUUM FULL b;");
  EXPECT_THAT(settled_breaks(), IsEmpty());
  db_.sql(R"(BEGIN; DELETE FROM b WHERE ctid IN (SELECT ctid FROM b WHERE id = 1 LIMIT 4);
    UPDATE a SET amount = 5; COMMIT;)");
  EXPECT_THAT(settled_breaks(), IsEmpty());
  EXPECT_THAT(published_breaks(), ElementsAre("1 mismatched", "2 conflict"));
}

TEST_F(Tables, AreMissedByTheKeysFromBeforeTheirVersion) {
  create();
  fill(3);
  db_.sql(R"(CREATE TABLE c (id int PRIMARY KEY); INSERT INTO c VALUES (1), (3);
    ALTER PUBLICATION recon ADD TABLE c;)");
  Node& node = launch(both());
  EXPECT_THAT(settled_breaks(), IsEmpty());
  const std::string added = "      third: {" + table("c", "key: id") + "}\n    compare:";
  node.set_rules(
      replaced(replaced(both(), "    compare:", added), "table: a", "table: a, slot: new") +
      "    version: 2\n");
  node.restart();
  EXPECT_TRUE(status_shows(R"({"version": 2, "complete": true})"));
  EXPECT_TRUE(eventually([&] { return settled_breaks() == Lines{"2 missing"}; }));
  EXPECT_THAT(published_breaks(), ElementsAre("2 missing"));
  EXPECT_EQ(db_.sql("SELECT count(*) FROM pg_replication_slots"), "3\n");
}

TEST_F(Tables, NeedNoRowForWhatAnotherSourceHasDeleted) {
  create_inputs();
  create();
  client_.publish("shop.orders", R"({"id": "9", "gone": true})");
  launch(
      rule("subject: shop.orders, key: id, expect: latest, deleted: {gone: true}, fields: {amount: "
           "total}",
           table("b")));
  EXPECT_TRUE(status_shows(R"({"keys": {"matched": 1}})"));
}

TEST_F(Tables, AskForALargeValueOnlyOnceItsCommitIsSeen) {
  create("id int PRIMARY KEY, amount numeric, note text");
  db_.sql(R"(ALTER TABLE a ALTER note SET STORAGE EXTERNAL;
    INSERT INTO a VALUES (1, 1, repeat('x', 3000)); INSERT INTO b SELECT 2, 1, note FROM a;)");
  const std::string fields = "key: id, fields: {note: note}";
  launch(rule(table("a", fields), table("b", fields), "note: text"));
  EXPECT_THAT(settled_breaks(), SizeIs(2));
  const auto set_standby = [this](const char* name) {
    db_.sql(fmt::format("ALTER SYSTEM SET synchronous_standby_names = '{}'", name));
    db_.sql("SELECT pg_reload_conf(), pg_sleep(0.2)");
  };
  set_standby("absent");
  const Process update(
      Lines{PostgresServer::program("psql"), db_.url(), "-c", "UPDATE a SET id = 2"});
  EXPECT_TRUE(eventually([&] {
    return db_.sql("SELECT count(*) FROM pg_stat_activity WHERE wait_event = 'SyncRep'") == "1\n";
  }));
  await_time(now() + 300 * kMillisecond);
  set_standby("");
  EXPECT_TRUE(eventually([&] { return settled_breaks().empty(); }));
}

TEST_F(Tables, KeepARowLongerThanRemember) {
  create();
  fill(2);
  launch(both() + "    remember: 100ms\n");
  EXPECT_THAT(settled_breaks(), IsEmpty());
  db_.sql("UPDATE a SET amount = amount WHERE id = 1; DELETE FROM b WHERE id = 2;");
  EXPECT_THAT(settled_breaks(), ElementsAre("2 missing"));
}

TEST_F(Tables, SayWhatTheyLackWithTheSqlThatMendsIt) {
  db_.sql(fmt::format(R"(CREATE TABLE a (id int PRIMARY KEY, amount numeric);
    CREATE TABLE b (id int, amount numeric); INSERT INTO a VALUES (1, 1);
    CREATE ROLE reader LOGIN PASSWORD '{}';)",
                      PostgresServer::kPassword));
  environment_["DB"] = db_.url("reader");
  const Node& node = launch(both());
  EXPECT_TRUE(has_problem("ALTER TABLE public.b REPLICA IDENTITY FULL;"));
  const RunResult lacking = alone({"check", "-c", node.rule_file()});
  EXPECT_EQ(lacking.status, 1);
  for (const char* mend :
       {"ALTER ROLE reader REPLICATION;", "GRANT SELECT ON public.a TO reader;",
        "GRANT SELECT ON public.b TO reader;", "CREATE PUBLICATION recon FOR TABLE public.a;",
        "ALTER TABLE public.b REPLICA IDENTITY FULL;"}) {
    EXPECT_THAT(lacking.err, HasSubstr(mend));
    db_.sql(mend);
  }
  EXPECT_TRUE(has_problem("ALTER PUBLICATION recon ADD TABLE public.b;"));
  EXPECT_TRUE(eventually([&] { return node.metrics().sum("recon_connector_problem") == 1; }));
  EXPECT_THAT(published_breaks(), IsEmpty());
  db_.sql("ALTER PUBLICATION recon ADD TABLE public.b;");
  EXPECT_THAT(settled_breaks(), ElementsAre("1 missing"));
  EXPECT_EQ(alone({"check", "-c", node.rule_file()}).status, 0);
  EXPECT_EQ(node.metrics().find("recon_connector_held_bytes").size(), 2);
  EXPECT_THAT(node.whole_log() + lacking.out + lacking.err + recon({"status", "--json"}).out,
              Not(HasSubstr(PostgresServer::kPassword)));

  EXPECT_EQ(recon({"remove", "shop", "--yes"}).status, 0);
  EXPECT_EQ(db_.sql("SELECT count(*) FROM pg_replication_slots"), "0\n");
}

TEST_F(Tables, RejectARowThatIsTooLargeAndAreReadAgainForARedrive) {
  create("id int PRIMARY KEY, amount numeric, note text, unread text");
  db_.sql(
      R"(INSERT INTO a VALUES (1, 1, repeat('x', 2000000), ''), (2, 2, '', repeat('x', 2000000)), (3, 3, '', '');
    INSERT INTO b VALUES (2, 2, '', ''), (3, 3, '', '');)");
  const std::string fields = "key: id, fields: {amount: amount, note: note}";
  launch(rule(table("a", fields), table("b", fields)));
  EXPECT_TRUE(status_shows(R"({"keys": {"matched": 2}, "sources": {"orders": {"rejected": 1}}})"));
  EXPECT_THAT(recon({"rejected", "shop", "--json"}).out, HasSubstr("a connector takes"));

  db_.sql("DELETE FROM a WHERE id = 1; UPDATE a SET note = repeat('x', 2000000) WHERE id = 3");
  EXPECT_THAT(settled_breaks(), ElementsAre("3 missing"));
  EXPECT_EQ(recon({"redrive", "shop"}).status, 0);
  EXPECT_TRUE(status_shows(R"({"sources": {"orders": {"rejected": 1}}})"));
  EXPECT_THAT(settled_breaks(), ElementsAre("3 missing"));
}

TEST_F(Tables, KeepEveryPartOfAPasswordOutOfAnError) {
  folder_.write("r.yaml", both());
  for (const char* password : {"first@second", "12ab/second"}) {
    environment_["DB"] = fmt::format("postgres://user:{}@127.0.0.1:{}/db", password, free_port());
    EXPECT_THAT(
        alone({"check", "-c", "r.yaml"}).err,
        AllOf(HasSubstr("percent escapes"), Not(HasSubstr("second")), Not(HasSubstr("12ab"))));
  }
}

TEST_F(Tables, AreComparedOnceUnderTheRuleThatInitProposes) {
  PostgresServer plain({"fsync=off"});
  const std::string rows =
      "CREATE TABLE invoices (id int PRIMARY KEY, customer text, amount numeric); INSERT INTO "
      "invoices SELECT i, 'c' || i % 7, i * 1.25 FROM generate_series(1, 200) i;";
  db_.sql(rows);
  plain.sql(rows +
            "DELETE FROM invoices WHERE id = 5; UPDATE invoices SET amount = 1 WHERE id = 9");
  const RunResult proposed = alone(
      {"init", "old=${DB}#invoices", "new=" + plain.url() + "#public.invoices", "-o", "r.yaml"});
  ASSERT_EQ(proposed.status, 0) << proposed.err;
  EXPECT_THAT(proposed.err, HasSubstr("Set NEW_URL to"));
  EXPECT_THAT(read_file(folder_ / "r.yaml") + proposed.err,
              Not(HasSubstr(PostgresServer::kPassword)));

  environment_["NEW_URL"] = plain.url();
  const RunResult matched = alone({"match", "-c", "r.yaml", "--summary"});
  EXPECT_EQ(matched.status, 1) << matched.err;
  const json keys = json::parse(matched.out)["reconciliations"]["main"]["keys"];
  EXPECT_EQ(fmt::format("{} {} {}", keys["matched"].dump(), keys["missing"].dump(),
                        keys["mismatched"].dump()),
            "198 1 1");
  EXPECT_THAT(alone({"check", "-c", "r.yaml"}).err,
              HasSubstr("ALTER SYSTEM SET wal_level = logical;"));
  plain.stop();
  EXPECT_EQ(alone({"match", "-c", "r.yaml"}).status, 2);
}

}  // namespace
}  // namespace recon::test
