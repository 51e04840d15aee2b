// `recon init`, whose rules are tried at once, and `recon match` on columns in other notations.

#include <fmt/format.h>

#include "tests/system/files/in_folder.h"

namespace recon::test {
namespace {

using InitFiles = InFolder;
using MatchNotations = InFolder;

TEST_F(InitFiles, FindsThePaymentsExample) {
  const auto example = source_dir() / "examples/payments";
  const json keys = propose_and_match({example / "orders.csv", example / "payments.jsonl"});
  EXPECT_THAT(rule_, AllOf(HasSubstr("key: order_id\n"), HasSubstr("key: order.id\n"),
                           HasSubstr("id: payment_id"), HasSubstr("time: ts"),
                           HasSubstr("total: amount\n"), HasSubstr("ignore_case: true"),
                           HasSubstr("tolerance: 0.01"), HasSubstr("not: [failed]")));
  EXPECT_EQ(keys["matched"], 3);
  EXPECT_EQ(keys["mismatched"], 2);
  EXPECT_EQ(keys["missing"], 2);
}

TEST_F(InitFiles, FindsOlistsOwnRule) {
  if (!shared_dir()) GTEST_SKIP() << "the public data is not beside the checkout";
  const auto data = *shared_dir() / "data/olist";
  const json keys = propose_and_match(
      {data / "orders.csv", data / "order_items.csv", data / "order_payments.csv"});
  EXPECT_THAT(rule_, HasSubstr("{sum: [price, freight_value]}"));
  EXPECT_EQ(keys["matched"], 9830);
  EXPECT_EQ(keys["mismatched"], 59);
  EXPECT_EQ(keys["missing"], 111);
}

TEST_F(InitFiles, SeesThroughOrderNotationMinorUnitsAndRowNumbers) {
  constexpr int kCount = 24'000;  // more than a sample holds
  std::string bank = "Nr;Referenz;Betrag;Tag\n";
  std::string shop;
  for (int i = 0; i < kCount; ++i) {
    const int other = kCount - 1 - i;
    bank += fmt::format("{};R{};1.{:03},{:02} €;{}.01.2024\n", i, i, i / 100, i % 100, 1 + i % 28);
    shop += fmt::format(R"({{"id": {}, "a": {{"b": "R{}", "cents": {}}}, "day": "2024-01-{:02}"}})"
                        "\n",
                        i, other, 100'000 + other, 1 + other % 28);
  }
  const json keys =
      propose_and_match({folder_.write("bank.csv", bank), folder_.write("shop.jsonl", shop)});
  EXPECT_THAT(rule_, AllOf(HasSubstr("key: a.b\n"), HasSubstr("{path: a.cents, minor_units: 2}"),
                           HasSubstr("decimal_mark: \",\""), HasSubstr("time_format: day_first"),
                           HasSubstr("tag: {type: time}"), HasSubstr("of a sample")));
  EXPECT_EQ(keys["matched"], kCount);
}

TEST_F(InitFiles, TakesTheLatestWhereSumsDoNotAgree) {
  folder_.write("a.csv", "sku,stock\nA,5\nB,7\nC,9\n");
  folder_.write("b.csv", "item,left\nA,8\nB,7\nA,5\nC,3\nC,9\n");
  EXPECT_EQ(propose_and_match({"a.csv", "b.csv"})["matched"], 3);
  EXPECT_THAT(rule_, HasSubstr("expect: latest"));
}

TEST_F(InitFiles, TakesTheLatestByItsVersion) {
  folder_.write("a.csv", "id,price\nA,5.10\nB,7.20\nC,9.30\n");
  folder_.write("b.csv", "id,price,version\nA,5.10,2\nA,8.00,1\nB,7.20,1\nC,3.00,1\nC,9.30,2\n");
  EXPECT_EQ(propose_and_match({"a.csv", "b.csv"})["matched"], 3) << rule_;
  EXPECT_THAT(rule_, AllOf(HasSubstr("expect: latest\n"), HasSubstr("order_by: version\n")));
}

TEST_F(InitFiles, TakesNoSecondPaymentForAnUpdate) {
  folder_.write("a.csv", "order,total\nA,5\nB,7\nC,9\n");
  folder_.write("b.csv", "charge_id,order,amount\nc1,A,5\nc2,B,7\nc3,C,9\nc4,B,7\n");
  const json keys = propose_and_match({"a.csv", "b.csv"});
  EXPECT_EQ(keys["matched"], 2) << rule_;
  EXPECT_EQ(keys["mismatched"], 1) << rule_;
}

TEST_F(InitFiles, WritesDownTheLayoutThatItIsGiven) {
  folder_.write("a.csv", "From;To\nid;value\nA;2,50\nB;3,00\nEnd of list;\n");
  folder_.write("b.csv", "id,value\nA,2.5\nB,3\n");
  const json keys =
      propose_and_match({"a.csv", "b.csv", "--header-line", "2=", "--footer-lines", "1="});
  EXPECT_EQ(keys["matched"], 2);
  EXPECT_EQ(keys["missing"], 0);
  EXPECT_THAT(rule_, AllOf(HasSubstr("header_line: 2"), HasSubstr("value: {type: decimal}")));
}

TEST_F(InitFiles, ReadsAnAvroContainer) {
  const auto example = source_dir() / "examples/avro";
  EXPECT_EQ(propose_and_match({example / "invoices.csv", example / "payments.avro"})["matched"], 2);
  EXPECT_THAT(rule_, AllOf(HasSubstr("key: reference\n"), HasSubstr("total: amount\n")));
}

TEST_F(InitFiles, KeepsNamesAsText) {
  folder_.write("null: #'x.csv",
                "\"${HOME}: [#\",\"a\nb: \x1b[2J\u202e\\\",007\nk1,1.5,x\nk2,2.5,y\n");
  folder_.write("b.jsonl", R"({"null": "k1", "*v": 1.5, "No.": "x"}
{"null": "k2", "*v": 2.5, "No.": "z"})");
  const json keys = propose_and_match({"null: #'x.csv", "b.jsonl"});
  EXPECT_THAT(rule_, AllOf(Not(HasSubstr("\x1b")), Not(HasSubstr("\u202e")), HasSubstr("\"*v\"")));
  EXPECT_EQ(keys["matched"], 1);
  EXPECT_EQ(keys["mismatched"], 1);
}

TEST_F(InitFiles, SaysWhenNothingOverlapsAndNeverOverwrites) {
  folder_.write("a.csv", "id,amount,currency\nA,1.50,EUR\nB,2.50,EUR\n");
  folder_.write("b.csv", "id,amount,currency\nC,1.50,EUR\nD,2.50,EUR\n");
  const RunResult apart = recon({"init", "a.csv", "b.csv", "-o", "rule.yaml"});
  EXPECT_EQ(apart.status, 2);
  EXPECT_THAT(apart.err, HasSubstr("nothing overlaps"));
  EXPECT_FALSE(std::filesystem::exists(folder_ / "rule.yaml"));

  folder_.write("rule.yaml", "mine");
  EXPECT_THAT(recon({"init", "a.csv", "a.csv", "-o", "rule.yaml"}).err,
              HasSubstr("exists already"));
  EXPECT_EQ(read_file(folder_ / "rule.yaml"), "mine");
}

TEST_F(MatchNotations, AGermanExportAgreesWithAPlainOne) {
  folder_.write("a.csv", "k,v,t,code\n1,1234.50,2024-01-31,007\n2,-3,2024-02-01,12\n3,n/a,,007\n");
  folder_.write("b.csv",
                "k;v;t;code\n1;1.234,50 €;31.01.2024;007\n2;3,00-;01.02.2024;12\n3;n/a;;7\n");
  const RunResult result = recon({"match", "a.csv", "b.csv", "--key", "k", "--compare", "v",
                                  "--compare", "t", "--compare", "code"});
  const json only = json::parse(result.out);
  EXPECT_EQ(only["key"], "3");
  EXPECT_EQ(only["differences"],
            json::parse(R"([{"field": "code", "values": {"a": "007", "b": "7"}}])"));
}

TEST_F(MatchNotations, AsksWhereThereIsDoubt) {
  const auto match = [this](const std::string& a, const std::string& b, Lines options = {}) {
    folder_.write("a.csv", "k,v\n1," + a + "\n");
    folder_.write("b.csv", "k,v\n1," + b + "\n");
    options.insert(options.begin(), {"match", "a.csv", "b.csv", "--key", "k", "--compare", "v"});
    return recon(options);
  };
  EXPECT_THAT(match("1234", "\"1,234\"").err, HasSubstr("may be 1234 or 1.234"));
  EXPECT_EQ(match("1234", "\"1,234\"", {"--decimal-mark", "."}).status, 0);
  EXPECT_EQ(match("1.234", "\"1,234\"", {"--decimal-mark", ".=,"}).status, 0);
  EXPECT_THAT(match("$5", "€5").err, HasSubstr("USD"));
  EXPECT_THAT(match("2024-01-01", "45292").err, HasSubstr("spreadsheet"));
  EXPECT_EQ(match("2024-01-01", "45292", {"--time-format", "=spreadsheet"}).status, 0);
  EXPECT_EQ(match("2024-01-01", "1704067200").status, 0);
  EXPECT_EQ(match("INV12", "ORD12").status, 1);
}

TEST_F(MatchNotations, IdenticalTextAgrees) {
  for (const auto& [both, more] : std::vector<std::pair<Lines, Lines>>{
           {{"$5.00"}, {"€6.00"}},
           {{"192.168.100.200", "10.100.100.100", "10.0.0.1"}, {"10.0.0.2", "10.0.0.3"}},
           {{"01/02/2024", "03/02/2024"}, {}},
           {{"01/02/2024"}, {"13/02/2024"}},
           {{"1.10", "1.2.3", "1,5", "2.0"}, {}},
           {{"1,5"}, {"2.5", "3.5"}}}) {
    Lines longer = both;
    longer.insert(longer.end(), more.begin(), more.end());
    const RunResult result = match_values(both, longer);
    EXPECT_EQ(result.status, more.empty() ? 0 : 1) << result.err;
    EXPECT_THAT(result.out, Not(HasSubstr("mismatched")));
  }
  folder_.write("a.csv", "k,d,v\n1,31/01/2024,$5.00\n");
  folder_.write("b.jsonl", R"({"k": 1, "d": "31/01/2024", "v": "$5.00"})");
  EXPECT_EQ(
      recon({"match", "a.csv", "b.jsonl", "--key", "k", "--compare", "d", "--compare", "v"}).status,
      0);
}

TEST_F(MatchNotations, ReadsShortDates) {
  const Lines iso = {"2024-01-31", "2024-02-01"};
  EXPECT_EQ(match_values(iso, {"1/31/2024", "2/1/2024"}).status, 0);
  EXPECT_EQ(match_values(iso, {"31.1.2024", "1.2.2024"}).status, 0);
}

TEST_F(MatchNotations, CodesAreNoAmounts) {
  for (const auto& [a, b] :
       std::vector<std::pair<std::string, std::string>>{{"TOP-100", "TOP-0100"},
                                                        {"TOP 007", "TOP 7"},
                                                        {"ALL100", "100"},
                                                        {"ALL200", "200ALL"},
                                                        {"18+", "18"},
                                                        {"TOP-100", "PEN-100"}}) {
    EXPECT_THAT(match_values({a}, {b}).out, HasSubstr("mismatched")) << a;
  }
  EXPECT_EQ(match_values({"CHF 12", "12.50CHF", "3.00+"}, {"12", "12.5", "3"}).status, 0);
}

TEST_F(MatchNotations, NamesASourceWithoutItsPacking) {
  folder_.write("a.csv", "k\n1\n");
  folder_.write("b2.csv", "k\n2\n");
  ASSERT_EQ(run({"gzip", folder_ / "b2.csv"}).status, 0);
  EXPECT_THAT(recon({"match", "a.csv", "b2.csv.gz", "--key", "k"}).out, HasSubstr(R"(["b2"])"));
}

TEST_F(InitFiles, NeitherItNorARuleTakesDollarsForEuros) {
  folder_.write("a.csv", "id,v\nA,$5.00\nB,$6.00\n");
  folder_.write("b.csv", "id,v\nA,€5.00\nB,€6.00\n");
  EXPECT_THAT(
      recon({"init", "a.csv", "b.csv"}).out,
      AllOf(HasSubstr("is in EUR"), HasSubstr("v: {type: text}"), Not(HasSubstr("as: decimal"))));
  EXPECT_EQ(propose_and_match({"a.csv", "a.csv"})["matched"], 2);
  EXPECT_THAT(rule_, AllOf(HasSubstr("type: decimal"), Not(HasSubstr("decimal_mark"))));
  const auto match = [this](const std::string& setting) {
    folder_.write("r.yaml", "reconciliations: {r: {compare: {v: decimal}, sources: {a: &a {" +
                                setting + "key: id, fields: {v: v}}, b: *a}}}");
    return recon({"match", "-c", "r.yaml", "a=a.csv", "b=b.csv"});
  };
  EXPECT_THAT(match("").err, HasSubstr("is in EUR, but in a it is in USD"));
  EXPECT_EQ(match("decimal_mark: '.', ").status, 0);
}

TEST_F(InitFiles, WritesNoSettingThatAnotherColumnDoesNotFit) {
  std::string a = "ref;ts;day;amt;rate\n";
  std::string b = "ref,day,amt,rate\n";
  for (int i = 0; i < 60; ++i) {
    a += fmt::format("1.{0:03};{1};{2:02}.01.2024;1.4{0:02},91;{0}.5\n", i, 1'704'153'600 + i,
                     1 + i % 28);
    b += fmt::format("1.{0:03},2024-01-{1:02},14{0:02}.91,{0}.5\n", i, 1 + i % 28);
  }
  EXPECT_EQ(propose_and_match({folder_.write("a.csv", a), folder_.write("b.csv", b)})["matched"],
            60);
  EXPECT_THAT(rule_, AllOf(HasSubstr("key: ref\n"), HasSubstr("time: ts"),
                           HasSubstr("rate: {type: decimal}"), HasSubstr("amt: {type: decimal}"),
                           HasSubstr("day: {type: time}")));
}

class InitSubjects : public InFolder {
 protected:
  NatsServer nats_;
  Client client_{nats_.url()};
};

TEST_F(InitSubjects, ProposesARuleAndLeavesTheStreamsAsTheyWere) {
  client_.create_stream("ORDERS", {"orders.>"});
  client_.create_stream("PAYMENTS", {"payments.>"}, R"({"retention": "workqueue"})");
  Events events = {{"orders.created", "not JSON"}};
  for (int i = 0; i < 40; ++i) {
    events.push_back({"orders.created", fmt::format(R"({{"id": "A{}", "total": "{},50"}})", i, i)});
    events.push_back(
        {"payments.card", fmt::format(R"({{"order": {{"ref": "A{}"}}, "sum": {}.5}})", i, i)});
  }
  client_.publish(events);
  const RunResult init = recon({"init", "--nats", nats_.url(), "orders.created", "payments.>"});
  EXPECT_THAT(init.out, AllOf(HasSubstr("subject: \"payments.>\""), HasSubstr("key: order.ref\n"),
                              HasSubstr("total: sum\n"), HasSubstr("decimal_mark: \",\""),
                              HasSubstr("within: "), HasSubstr("40 records, 1 unreadable")))
      << init.err;
  EXPECT_THAT(init.err, HasSubstr("recon serve -c recon.yaml"));
  EXPECT_THAT(init.err, HasSubstr("Left out as unreadable: 1 message of orders."));
  EXPECT_EQ(client_.info("ORDERS").messages, 41);
  EXPECT_EQ(client_.info("PAYMENTS").messages, 40);
  EXPECT_THAT(recon({"init", "--nats", nats_.url(), "orders.>", "refunds.>"}).err,
              HasSubstr("no stream holds the subject refunds.>"));
}

TEST_F(InitSubjects, SamplesTheSameStretchOfABusyAndAQuietSubject) {
  client_.create_stream("BUSY", {"busy"}, R"({"retention": "workqueue"})");
  client_.create_stream("QUIET", {"quiet"});
  const auto publish = [this](const std::string& subject, int from, int to) {
    Events events;
    for (int i = from; i < to; ++i)
      events.push_back({subject, fmt::format(R"({{"id": "K{}"}})", i)});
    client_.publish(events);
  };
  publish("quiet", 0, 70);
  publish("busy", 0, 5100);
  publish("quiet", 5040, 5100);
  EXPECT_THAT(recon({"init", "--nats", nats_.url(), "busy", "quiet"}).out,
              AllOf(HasSubstr("5,000 records (a part)"), HasSubstr("60 records (a part)")));
}

}  // namespace
}  // namespace recon::test
