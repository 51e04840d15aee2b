// Records that share no key, for someone who has no rule yet: `init`, `match --same` and `check`.

#include <random>

#include "tests/system/files/in_folder.h"

namespace recon::test {
namespace {

constexpr const char* kLaggingBank = R"(Posted;Text;Sum
04.06.2025;CARD 8812;-15,49
11.06.2025;CARD 1207;-62,30
19.06.2025;GIRO;1.204,00
03.07.2025;CARD 8812;-15,49
)";
constexpr const char* kEarlyBooks = R"(date,note,amount
2025-06-02,Music,-15.49
2025-06-10,Fuel,-62.3
2025-06-16,Workshop,1204.00
2025-07-02,Music,-15.49
)";

class FirstRule : public InFolder {
 protected:
  // Such as "8 matched, 1 missing".
  std::string verdicts(const std::string& arguments) {
    const RunResult match = run_match(arguments + " --summary");
    const json totals = json::parse(match.out)["reconciliations"].front();
    EXPECT_EQ(totals["events"]["rejected"], 0) << match.err << rule_;
    Lines counts;
    for (const char* status : {"matched", "mismatched", "missing", "conflict"}) {
      const int count = totals["keys"][status];
      if (count > 0) counts.push_back(fmt::format("{} {}", count, status));
    }
    return fmt::format("{}", fmt::join(counts, ", "));
  }

  void write(const std::string& bank, const std::string& books) {
    folder_.write("bank.csv", bank);
    folder_.write("books.csv", books);
  }

  std::string proposed_verdicts(const std::string& bank, const std::string& books) {
    write(bank, books);
    return verdicts(propose({"bank.csv", "books.csv"}));
  }

  void expect_no_rule(const std::string& bank, const std::string& books) {
    write(bank, books);
    const RunResult init = recon({"init", "bank.csv", "books.csv"});
    EXPECT_EQ(init.status, 2) << init.out;
    EXPECT_THAT(init.err, HasSubstr("nothing overlaps"));
  }

  static std::string money(int cents) { return fmt::format("{}.{:02}", cents / 100, cents % 100); }
};

TEST_F(FirstRule, MatchLinksEqualAmountsByTheNearestDate) {
  write(kLaggingBank, kEarlyBooks);
  const std::string match = " match bank.csv books.csv --same Sum=amount --near Posted=date=";
  EXPECT_EQ(verdicts(match + "3d"), "8 matched");
  EXPECT_EQ(verdicts(match + "40d"), "8 matched");
  EXPECT_EQ(verdicts(match + "2d"), "6 matched, 2 missing");
  EXPECT_EQ(verdicts(match + "3d --compare Text=note"), "8 mismatched");

  write(kLaggingBank + std::string("03.07.2025;CARD 8812;-15,49\n"), kEarlyBooks);
  const RunResult twice = run_match(match + "3d --format table");
  EXPECT_EQ(twice.status, 1);
  EXPECT_THAT(twice.out, AllOf(HasSubstr("2025-07-03"), HasSubstr("8 matched, 0 mismatched, 1 m")));
}

TEST_F(FirstRule, MatchComparesAColumnThatIsOnlyNear) {
  folder_.write("a.csv", "payee,fund,amount\nAnn,x,100.00\nBo,x,50.00\nCy,x,70.00\n");
  folder_.write("b.jsonl", R"({"payee": "Ann", "fund": "x", "amount": 99}
{"payee": "Bo", "fund": "x", "amount": 50}
{"payee": "Cy", "fund": "x", "amount": 68})");
  const std::string match = " match a.csv b.jsonl --same payee,fund --near amount=2%";
  EXPECT_EQ(verdicts(match), "4 matched, 2 missing");
  EXPECT_EQ(verdicts(match + " --compare amount"), "2 matched, 2 mismatched, 2 missing");
  EXPECT_EQ(verdicts(match + " --compare amount --tolerance 1"), "4 matched, 2 missing");
  EXPECT_EQ(verdicts(" match a.csv b.jsonl --same payee --compare-all"), "2 matched, 4 mismatched");
}

TEST_F(FirstRule, MatchNamesEachMistake) {
  folder_.write("a.csv", kEarlyBooks);
  folder_.write("a.jsonl", R"({"amount": 5})");
  for (const auto& [options, message] : std::vector<std::pair<Lines, std::string>>{
           {{}, "with --key; if none does, link them as in --same amount --near date=3d"},
           {{"--same", "amount", "--key", "note"}, "leave out either them or --key"},
           {{"a.csv", "--same", "amount"}, "need two files"},
           {{"--same", "amount", "--near", "date"}, "give a column and a span"},
           {{"--same", "amount", "--near", "date=soon"}, "--near is 'date=soon'"},
           {{"--same", "amount", "--near", "date=3"}, "--near date=3 is for numbers"},
           {{"--near", "amount=1e30"}, "too large"},
           {{"--same", "amount", "--tolerance", "1"}, "applies to nothing"},
           {{"--same", "total"}, "the columns are 'date', 'note', 'amount'"}}) {
    Lines words = {"match", "a.csv", "a.csv"};
    words.insert(words.end(), options.begin(), options.end());
    const RunResult result = recon(words);
    EXPECT_EQ(result.status, 2) << message;
    EXPECT_THAT(result.err, HasSubstr(message));
  }
  EXPECT_THAT(recon({"match", "a.jsonl", "a.jsonl", "--same", "amont"}).err,
              HasSubstr("'amont'; check the name after --same"));
}

TEST_F(FirstRule, InitLinksEqualAmountsNearADate) {
  EXPECT_EQ(proposed_verdicts(kLaggingBank, kEarlyBooks), "8 matched") << rule_;
  EXPECT_THAT(told_,
              HasSubstr("Pass by-amount makes 4 links, by the same amount and date within 3d"));

  // The books lack July's music, and the bank June's: a month apart, they are two breaks.
  EXPECT_EQ(proposed_verdicts("Posted,Sum\n2025-06-11,62.30\n2025-06-19,-1204.00\n"
                              "2025-06-25,8.10\n2025-07-03,15.49\n",
                              "date,amount\n2025-06-02,-15.49\n2025-06-10,-62.30\n"
                              "2025-06-16,1204.00\n2025-06-24,-8.10\n"),
            "6 matched, 2 missing")
      << rule_;
  EXPECT_THAT(rule_, HasSubstr("{product: [amount, -1]}"));
}

TEST_F(FirstRule, InitLinksNoMonthWithTheNext) {
  std::string may = "date,payee,amount\n";
  std::string june = "day,name,total\n";
  for (int i = 1; i <= 12; ++i) {
    may += fmt::format("2025-05-{:02},Shop {},{}\n", 2 * i, i % 4, money(1234 * i));
    june += fmt::format("2025-06-{:02},Shop {},{}\n", 2 * i, i % 4, money(1234 * i));
  }
  EXPECT_EQ(proposed_verdicts(may, june), "12 mismatched") << rule_;
  expect_no_rule("date,amount\n2025-05-02,5.10\n2025-05-09,7.20\n2025-05-30,9.30\n",
                 "date,amount\n2025-06-02,5.10\n2025-06-09,7.20\n2025-06-30,9.30\n");
}

TEST_F(FirstRule, InitLinksNoEqualAmountsOfOtherCurrencies) {
  EXPECT_EQ(proposed_verdicts("date,amount,currency\n2025-06-02,5.10,EUR\n2025-06-06,7.20,EUR\n"
                              "2025-06-12,9.30,EUR\n",
                              "day,total,ccy\n2025-06-01,5.10,eur\n2025-06-05,7.20,eur\n"
                              "2025-06-11,9.30,usd\n"),
            "4 matched, 2 missing")
      << rule_;
  expect_no_rule("date,amount\n2025-06-02,$5.10\n2025-06-06,$7.20\n",
                 "day,total\n2025-06-01,€5.10\n2025-06-05,€7.20\n");
}

TEST_F(FirstRule, InitKeepsAKeyUnlessPassesLinkFarMore) {
  const auto bank_with_late = [](int late) {
    std::string bank = "day,name,total\n";
    for (int i = 1; i <= 12; ++i)
      bank += fmt::format("2025-05-{:02},Shop {},{}\n", 2 * i + (i <= late), i % 4, money(731 * i));
    return bank;
  };
  const std::string books = "date,payee,amount" + bank_with_late(0).substr(14);
  EXPECT_EQ(proposed_verdicts(bank_with_late(1), books), "11 matched, 2 missing") << rule_;
  EXPECT_EQ(proposed_verdicts(bank_with_late(5), books), "24 matched") << rule_;
  EXPECT_THAT(told_, HasSubstr("would pair too few records"));
  EXPECT_EQ(proposed_verdicts(bank_with_late(12), books), "24 matched") << rule_;
}

TEST_F(FirstRule, InitTakesNeitherRowNumbersNorAReferenceThatManyLackForAKey) {
  std::string numbered = "no,posted,sum\n";
  std::string sparse = "ref,posted,sum\n";
  std::string books = "line,ref,date,amount\n";
  for (int i = 1; i <= 12; ++i) {
    const std::string reference = fmt::format("PO-{}", 7000 + i);
    numbered += fmt::format("{},2025-05-{:02},{}\n", i, 27 - 2 * i, money(731 * (13 - i)));
    sparse += fmt::format("{},2025-05-{:02},{}\n", i % 3 == 0 ? "" : reference, 2 * i + 1,
                          money(731 * i));
    books += fmt::format("{},{},2025-05-{:02},{}\n", i, reference, 2 * i, money(731 * i));
  }
  EXPECT_EQ(proposed_verdicts(numbered, books), "24 matched") << rule_;
  EXPECT_THAT(rule_, Not(HasSubstr("id: line")));
  EXPECT_EQ(proposed_verdicts(sparse, books), "24 matched") << rule_;
  EXPECT_THAT(told_, AllOf(HasSubstr("by-reference makes 8"), HasSubstr("by-amount makes 4")));
}

TEST_F(FirstRule, InitLetsNoEqualAmountHideAWrongReferencePayeeOrCurrency) {
  std::string books = "date,ref,amount\n";
  std::string bank = "Booked,Reference,Value\n";
  std::array<std::string, 2> copies = {"date,payee,amount\n", "date,payee,amount\n"};
  std::string mixed = "date,amount,currency\n";
  std::string bare = "Booked,Value\n";
  for (int i = 1; i <= 24; ++i) {
    const std::string day = fmt::format("2025-05-{:02}", i);
    const std::string amount = money(731 * i);
    const std::string reference = fmt::format("PO-{}", 7000 + i);
    books += fmt::format("{},{},{}\n", day, reference, amount);
    bank +=
        fmt::format("{},{},{}\n", day, i == 5 ? "PO-9999" : (i % 4 == 0 ? "" : reference), amount);
    copies[0] += fmt::format("{},Shop {},{}\n", day, i % 5, amount);
    copies[1] += fmt::format("2025-05-{:02},Shop {},{}\n", i + (i % 4 == 0 ? 1 : 0),
                             i % 4 == 0 ? 9 : i % 5, amount);
    mixed += fmt::format("{},{},{}\n", day, amount, i % 2 == 0 ? "EUR" : "USD");
    bare += fmt::format("2025-05-{:02},{}\n", i + 1, amount);
  }
  write(bank, books);
  EXPECT_THAT(run_match(propose({"bank.csv", "books.csv"})).out, HasSubstr("PO-9999")) << rule_;
  EXPECT_THAT(proposed_verdicts(copies[1], copies[0]), HasSubstr("mis")) << rule_;
  write(bare, mixed);
  EXPECT_THAT(recon({"init", "bank.csv", "books.csv"}).out, Not(HasSubstr("pair:")));
}

TEST_F(FirstRule, InitLinksInvoicesWithOverlappingDownloadsAndAllowsNoDiscount) {
  std::string invoices = "invoice,iban,amount\n";
  std::array<std::string, 2> downloads;
  downloads.fill("Date,Account,Purpose,Paid\n");
  const auto cents_of = [](int i) { return 10'000 + 50 * i * i + 1700 * i; };
  for (int i = 0; i < 40; ++i) {
    const std::string account = fmt::format("NL{:08}", i % 8);
    invoices += fmt::format("B-{},{},{}\n", 50'100 + i, account, money(cents_of(i)));
    std::string text = fmt::format(fmt::runtime(i % 5 == 0 ? "bill {}" : "Thanks b{}"), 50'100 + i);
    int cents = cents_of(i);
    if (i == 1 || i == 2) text = "Transfer";
    if (i == 2) cents += cents_of(10);
    if (i == 3) text = "B-50139";  // another customer's, which is unpaid
    if (i >= 20 && i < 24) cents = cents * 98 / 100;
    if (i == 10 || i == 39) continue;
    const std::string row =
        fmt::format("2025-05-{:02},{},{},{}\n", 1 + i / 2, account, text, money(cents));
    if (i < 25) downloads[0] += row;
    if (i >= 15) downloads[1] += row;
  }
  folder_.write("invoices.csv", invoices);
  folder_.write("bank-1.csv", downloads[0]);
  folder_.write("bank-2.csv", downloads[1]);
  const std::string command = propose({"invoices.csv", "bank-*.csv"});
  EXPECT_EQ(verdicts(command), "69 matched, 8 mismatched, 1 missing") << rule_;
  EXPECT_THAT(run_match(command).out, HasSubstr("invoices:B-50139"));
  EXPECT_THAT(told_,
              AllOf(HasSubstr("by-reference makes 35 links"), HasSubstr("by-amount makes 2 links"),
                    HasSubstr("by-sum makes 1 link"), HasSubstr("downloaded again: 10 records"),
                    HasSubstr("In 4 of 4 links whose amounts differ, bank is short by 2%")));
}

TEST_F(FirstRule, InitLinksAlikeTextsAndShowsTheirDifferences) {
  constexpr int kPairs = 600;
  std::mt19937 dice(1);
  std::string sent = "date,memo,amount\n";
  std::string received = "id,day,text,total\n";
  for (int i = 0; i < kPairs; ++i) {
    std::string name;
    while (name.size() < 9) name += static_cast<char>('a' + dice() % 26);
    const int cents = 5000 + 311 * i;
    sent += fmt::format("2025-05-{:02},to {} gift,{}\n", 1 + i % 25, name, money(cents));
    received += fmt::format("R{},2025-05-{:02},{} GIRO,{}\n", i, 2 + i % 25, name,
                            money(cents - i % 2 * 30));
  }
  EXPECT_THAT(proposed_verdicts(sent, received), testing::StartsWith("600 matched, ")) << rule_;
  // Over 200 of the 300 with a fee are linked, and none of them with a stranger.
  EXPECT_THAT(told_, testing::ContainsRegex("by-text makes (2..|300) links"));
  EXPECT_THAT(told_, AllOf(HasSubstr("[0d, 3d]"), HasSubstr("books is short by 0.30")));
  for (const json& outcome : json_lines(run_match(propose({"bank.csv", "books.csv"})).out)) {
    if (!outcome.contains("link")) continue;
    const json& amounts = outcome["differences"][0]["values"];
    const auto cents = [&](const char* source) {
      std::string text = amounts[source];
      std::erase(text, '.');
      return std::stoi(text);
    };
    EXPECT_EQ(cents("bank") - cents("books"), 30) << outcome;
  }
}

TEST_F(FirstRule, InitSetsOverlapForAKeyedSource) {
  const std::string twins = "2025-05-30,Tram,-2.90\n2025-05-30,Tram,-2.90\n";
  const std::string header = "date,payee,amount\n";
  const std::string early = "2025-05-12,Florist,-18.00\n";
  const std::string late = "2025-06-02,Landlord,-740.00\n";
  folder_.write("may.csv", header + early + twins);
  folder_.write("june.csv", header + twins + late);
  folder_.write("books.csv", header + early + twins + late);
  const std::string command = propose({"bank=may.csv", "bank=june.csv", "books.csv"});
  EXPECT_THAT(rule_, HasSubstr("overlap: true"));
  EXPECT_EQ(verdicts(command), "3 matched") << rule_;
  folder_.write("books.csv", header + early + twins.substr(twins.size() / 2) + late);
  EXPECT_EQ(verdicts(command), "2 matched, 1 mismatched") << rule_;

  folder_.write("june.csv", "date,amount,payee\n2025-06-02,-740.00,Landlord\n");
  EXPECT_THAT(recon({"init", "bank=may.csv", "bank=june.csv", "books.csv"}).err,
              HasSubstr("june.csv has other columns than may.csv"));
}

TEST_F(FirstRule, CheckNamesRecordsAsMatchDoes) {
  write(kLaggingBank + std::string("03.07.2025;CARD 8812;-15,49\n"), kEarlyBooks);
  const RunResult match = run_match(propose({"bank.csv", "books.csv"}) + " --all");
  Lines keys;
  for (const json& outcome : json_lines(match.out)) {
    if (outcome["key"].get<std::string>().starts_with("bank:")) keys.push_back(outcome["key"]);
  }
  const RunResult check = recon({"check", "-c", "rule.yaml", "bank=bank.csv", "--json"});
  const json preview = json::parse(check.out)["files"][0];
  Lines shown;
  for (const json& record : preview["records"]) shown.push_back(record["key"]);
  EXPECT_EQ(keys.size(), 5);
  EXPECT_THAT(shown, testing::UnorderedElementsAreArray(keys));
}

TEST_F(FirstRule, InitLinksOnePaymentWithTheInvoicesThatItNames) {
  const std::string bank = "text,amount\nFor RE-811,40.00\nRE-812 re813 and RE 814,171.25\nRE-815,";
  const std::string books =
      "ref,amount\nRE-811,40.00\nRE-812,90.00\nRE-813,11.25\nRE-814,70.00\nRE-815,23.00\n";
  EXPECT_EQ(proposed_verdicts(bank + "23.00\n", books), "8 matched") << rule_;
  folder_.write("bank.csv", bank + "32.00\n");
  EXPECT_EQ(verdicts(" match -c rule.yaml bank=bank.csv books=books.csv"),
            "6 matched, 2 mismatched");
}

}  // namespace
}  // namespace recon::test
