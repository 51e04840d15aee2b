// `recon init` on the layouts of banks and payment providers.

#include "tests/system/files/in_folder.h"

namespace recon::test {
namespace {

// Against each layout below, R-4 has two digits swapped.
constexpr const char* kExportBooks = R"(ref,day,amount
R-1,2025-03-03,-42.10
R-2,2025-03-05,1250.00
R-3,2025-03-07,-18.75
R-4,2025-03-10,-306.40
R-5,2025-03-11,88.00
R-6,2025-03-12,-9.99
)";

class InitExports : public InFolder {
 protected:
  // `row` has the places {ref}, {day}, {amount}, {opposite}, {size}, {cents}, {out}, {in},
  // {balance} and {word}.
  static std::string statement(std::string text, const std::string& row, const char* debit = "",
                               const char* credit = "") {
    const auto money = [](int cents) {
      return fmt::format("{}{}.{:02}", cents < 0 ? "-" : "", std::abs(cents) / 100,
                         std::abs(cents) % 100);
    };
    int balance = 500'000;
    int number = 0;
    for (const auto& [day, cents] :
         {std::pair(3, -4210), {5, 125'000}, {7, -1875}, {10, -36'040}, {11, 8800}, {12, -999}}) {
      const std::string size = money(std::abs(cents));
      text += fmt::format(fmt::runtime(row + "\n"), fmt::arg("ref", fmt::format("R-{}", ++number)),
                          fmt::arg("day", day), fmt::arg("amount", money(cents)),
                          fmt::arg("size", size), fmt::arg("opposite", money(-cents)),
                          fmt::arg("cents", cents), fmt::arg("out", cents < 0 ? size : ""),
                          fmt::arg("in", cents < 0 ? "" : size),
                          fmt::arg("balance", money(balance += cents)),
                          fmt::arg("word", cents < 0 ? debit : credit));
    }
    return text;
  }

  void expect_only_the_fault(const std::string& bank, const std::string& setting) {
    const Breaks breaks = breaks_between(bank, kExportBooks);
    ASSERT_EQ(breaks.size(), 1) << bank << rule_;
    EXPECT_EQ(breaks.begin()->first, "R-4") << rule_;
    EXPECT_NE(breaks.begin()->second, "missing") << rule_;
    EXPECT_THAT(rule_.substr(rule_.find("\nreconciliations:")), HasSubstr(setting));
    EXPECT_THAT(told_, HasSubstr("differs for 1 of 6 keys"));
  }
};

TEST_F(InitExports, FindsDebitAndCreditColumns) {
  expect_only_the_fault(statement("ref,paid_out,paid_in\n", "{ref},{out},{in}"),
                        "{debit: paid_out, credit: paid_in}");
  expect_only_the_fault(statement("ref,Wpływy,Wydatki,Stan\n", "{ref},{in},{out},{balance}"),
                        "debit: Wydatki");
  // A ledger's cash account, in which money that comes in is a debit.
  expect_only_the_fault(statement("ref,Debit,Credit\n", "{ref},{in},{out}"),
                        "{debit: Credit, credit: Debit}");
}

TEST_F(InitExports, NetsDebitsOnEachSide) {
  const Breaks breaks =
      breaks_between(statement("ref,Debit,Credit\n", "{ref},{out},{in}"),
                     statement("ref,debit,credit\n", "{ref},{in},{out}") + "R-7,5.00,\n");
  EXPECT_EQ(breaks, (Breaks{{"R-7", "missing"}})) << rule_;
}

TEST_F(InitExports, ReadsDebitsOfTheRarerSignAsReversals) {
  for (const char* bank :
       {"ref,out,in\nA1,1.10,\nA2,2.20,\nA3,-3.30,\nA4,,4.40\nA5,5.50,\nA6,-6.60,\n",
        "ref,out,in\nA1,-1.10,\nA2,-2.20,\nA3,3.30,\nA4,,4.40\nA5,-5.50,\nA6,6.60,\n"}) {
    // The books have the second reversal as one more payment.
    for (const char* books :
         {"id,amount\nA1,-1.10\nA2,-2.20\nA3,3.30\nA4,4.40\nA5,-5.50\nA6,-6.60\n",
          "id,amount\nA1,1.10\nA2,2.20\nA3,-3.30\nA4,-4.40\nA5,5.50\nA6,6.60\n"}) {
      EXPECT_EQ(breaks_between(bank, books), (Breaks{{"A6", "amount"}})) << rule_;
    }
  }
}

TEST_F(InitExports, ComparesTheAmountBesideAFee) {
  EXPECT_EQ(breaks_between("id,fee,gross\nA1,0.50,10.50\nA2,0.60,20.50\n",
                           "ref,fee,amount\nA1,0.50,11.20\nA2,0.60,21.10\n"),
            (Breaks{{"A1", "gross"}, {"A2", "gross"}}))
      << rule_;
}

TEST_F(InitExports, ComparesACurrencyThatARowLacks) {
  EXPECT_EQ(breaks_between("id,amount,currency\nA1,1.10,EUR\nA2,2.20,EUR\nA3,3.30,\n",
                           "ref,total,ccy\nA1,1.10,USD\nA2,2.20,USD\nA3,3.30,USD\n"),
            (Breaks{{"A1", "currency"}, {"A2", "currency"}, {"A3", "currency"}}))
      << rule_;
}

TEST_F(InitExports, KeepsARecordThatVoidsAnother) {
  EXPECT_EQ(
      breaks_between("id,amount,type\nA1,1.10,sale\nA2,2.20,sale\nA2,-2.20,void\nA3,3.30,sale\n",
                     "ref,total\nA1,1.10\nA2,2.20\nA3,3.30\n"),
      (Breaks{{"A2", "amount"}}))
      << rule_;
}

TEST_F(InitExports, TakesNoFailedPaymentForAPaidOne) {
  for (const auto& [column, word] : {std::pair("status", "Declined"),
                                     {"type", "failed"},
                                     {"event", "charge.failed"},
                                     {"outcome", "payment_failure"}}) {
    const std::string payments =
        fmt::format("id,amount,{}\nA1,1.10,ok\nA2,2.20,{}\nA3,3.30,ok\n", column, word);
    EXPECT_EQ(breaks_between(payments, "ref,total\nA1,1.10\nA2,2.20\nA3,3.30\n"),
              (Breaks{{"A2", "missing"}}))
        << rule_;
  }
}

TEST_F(InitExports, WritesARuleThatFindsTheFaultsOfTheNextExport) {
  const std::string rows =
      statement("Date,Ref,Payee,Amount,Status\n", "2025-03-{day:02},{ref},Shop,{amount},Completed");
  const std::string bank = rows + ",,Closing balance,960.76,\n";
  const std::string books = statement("id,total\n", "{ref},{amount}");
  ASSERT_EQ(breaks_between(bank, books), Breaks()) << rule_;
  const std::string paid = "2025-03-13,R-7,Shop,-5.00,";
  for (const auto& [in_bank, in_books] :
       {std::pair<std::string, std::string>("2025-03-12,R-6,Shop,-9.99,Completed\n", ""),
        {"", "R-6,-9.99\n"},
        {"2025-03-13,FEE-1,,-5.00,Completed\n", ""},
        {",R-7,Shop,-5.00,Completed\n", ""},
        {paid + "Denied\n", "R-7,-5.00\n"},
        {paid + "Pending\n", "R-7,-5.00\n"}}) {
    folder_.write("a.csv", rows + in_bank);
    folder_.write("b.csv", books + in_books);
    EXPECT_EQ(run_match(" match -c rule.yaml a=a.csv b=b.csv").status, 1)
        << in_bank << in_books << rule_;
  }
}

TEST_F(InitExports, KeepsEveryRowThatMovesTheBalance) {
  const std::string bank =
      statement("Date,Type,Ref,Amount,Balance\n", "2025-03-{day:02},Card,{ref},{amount},{balance}");
  const std::string books = statement("id,total\n", "{ref},{amount}");
  for (const std::string type : {"Direct Debit Rejected", "Balance carried to savings"}) {
    folder_.write("a.csv", bank + "2025-03-13," + type + ",,-450.00,5456.76\n");
    folder_.write("b.csv", books);
    EXPECT_EQ(run_match(propose({"a.csv", "b.csv"})).status, 1) << rule_;
  }
}

TEST_F(InitExports, FindsARefundThatWasBookedAsIncome) {
  const std::string sales =
      "id,amount,type\nA1,1.10,Sale\nA2,2.20,Sale\nA3,3.30,Sale\nA4,4.40,Sale\n";
  const std::string books = "ref,total\nA1,1.10\nA2,2.20\nA3,3.30\nA4,4.40\nA5,5.50\n";
  EXPECT_EQ(breaks_between(sales + "A5,5.50,Refund\n", books), (Breaks{{"A5", "amount"}})) << rule_;
  EXPECT_EQ(breaks_between(sales + "A5,5.50,Chargeback\nA6,6.60,Refund\n", books + "A6,-6.60\n"),
            (Breaks{{"A5", "amount"}}))
      << rule_;
}

TEST_F(InitExports, FindsAColumnThatWasLostAmongRenamedOnes) {
  const std::string before =
      statement("id,day,total,cents,way,status\n",
                "{ref},2025-03-{day:02},{amount},{cents},{word},s{day}", "x", "y");
  const std::string after =
      statement("no,on,sum,units,side,status\n",
                "{ref},2025-03-{day:02},{amount},{cents},{word},unknown", "x", "y");
  EXPECT_EQ(breaks_between(before, after).size(), 6) << rule_;
}

TEST_F(InitExports, KeepsAPaymentWhoseTextBeginsLikeABalance) {
  const std::string bank =
      statement("Posted,Id,Text,Sum\n", "2025-03-{day:02},{ref},Shop,{amount}");
  EXPECT_EQ(breaks_between(bank + "2025-03-13,R-7,Final balance invoice 77,500.00\n", kExportBooks),
            (Breaks{{"R-4", "sum"}, {"R-7", "missing"}}))
      << rule_;
}

TEST_F(InitExports, ReversesNoSignInTheKeyOfACopy) {
  const Breaks breaks = breaks_between(
      "date,amount\n2025-03-01,1.10\n2025-03-01,2.20\n2025-03-03,3.30\n2025-03-03,4.30\n",
      "date,amount\n2025-03-01,-1.10\n2025-03-01,-2.20\n2025-03-03,-3.30\n2025-03-03,-4.30\n");
  EXPECT_THAT(breaks, Not(testing::IsEmpty())) << rule_;
  EXPECT_THAT(rule_.substr(rule_.find("\nreconciliations:")), Not(HasSubstr("product")));
}

TEST_F(InitExports, ComparesWhatTheKeyOfACopyOverlooks) {
  const auto each_differs_in = [](const char* field) {
    return AllOf(testing::SizeIs(4), testing::Each(testing::Pair(testing::_, field)));
  };
  EXPECT_THAT(breaks_between("at,who,v\n2025-03-01 10:00:00,Ann,1.10\n2025-03-01 11:00:00,Bo,2.20\n"
                             "2025-03-03 12:00:00,Ann,3.30\n2025-03-03 13:00:00,Bo,4.30\n",
                             "at,who,v\n2025-03-01,Ann,1.10\n2025-03-01,Bo,2.20\n"
                             "2025-03-03,Ann,3.30\n2025-03-03,Bo,4.30\n"),
              each_differs_in("at"))
      << rule_;
  EXPECT_THAT(
      breaks_between(
          "date,amount\n2025-03-01,1.10\n2025-03-01,2.20\n2025-03-03,3.30\n2025-03-03,4.30\n",
          "date,amount\n2025-03-01,110\n2025-03-01,220\n2025-03-03,330\n2025-03-03,430\n"),
      each_differs_in("amount"))
      << rule_;
}

TEST_F(InitExports, SaysThatNoPathNamesAMember) {
  folder_.write("a.jsonl", R"({"id": "A1", "meta": {"rate.net": 1}})");
  propose({"a.jsonl", "a.jsonl"});
  EXPECT_THAT(told_, HasSubstr("Not compared: members of a.jsonl"));
}

TEST_F(InitExports, TakesTheOnlyIdentifierOfASideForAKey) {
  folder_.write("a.jsonl", "{\"id\": \"old\"}\n{\"id\": \"new\"}\n");
  folder_.write("b.jsonl", "{\"id\": \"old\"}\n{\"no\": \"key\"}\n");
  propose({"a.jsonl", "b.jsonl"});
  EXPECT_THAT(rule_, HasSubstr("key: id\n"));
}

TEST_F(InitExports, ComparesTheNotesOfACopyThoughAllAreGarbled) {
  EXPECT_EQ(breaks_between("id,name,notes\n1,Ann,東京\n2,Bo,大阪府\n3,Cy,北海道庁\n",
                           "id,name,notes\n1,Ann,??\n2,Bo,???\n3,Cy,????\n"),
            (Breaks{{"1", "notes"}, {"2", "notes"}, {"3", "notes"}}))
      << rule_;
}

TEST_F(InitExports, FindsAColumnOrAMarkForTheSign) {
  expect_only_the_fault(statement("ref;Betrag;S/H\n", "{ref};{size};{word}", "S", "H"),
                        R"(sign: "S/H", negative: [S], positive: [H])");
  expect_only_the_fault(statement("ref,type,amount\n", "{ref},{word},{size}", "Refund", "Sale"),
                        "sign: type, negative: [refund], positive: [sale]");
  expect_only_the_fault(statement("ref,amount\n", "{ref},{size} {word}", "DR", "CR"),
                        "negative: [DR], positive: [CR]");
  expect_only_the_fault(statement("ref,value\n", "{ref},{size}{word}", "", "CR"),
                        R"(negative: [DR, ""])");
}

TEST_F(InitExports, BelievesASignColumnAgainstTheBooks) {
  const Breaks breaks =
      breaks_between("ref,amount,dc\nA1,1.10,C\nA2,2.20,C\nA3,3.30,D\nA4,4.40,C\nA5,5.50,C\n",
                     "ref,amount\nA1,1.10\nA2,2.20\nA3,3.30\nA4,4.40\nA5,5.50\n");
  EXPECT_EQ(breaks, (Breaks{{"A3", "amount"}})) << rule_;
}

TEST_F(InitExports, FindsOppositeSignsMinorUnitsAndOtherDates) {
  expect_only_the_fault(statement("Reference,Charge\n", "{ref},{opposite}"),
                        "{product: [amount, -1]}");
  expect_only_the_fault(statement("id,net\n", "{ref},{cents}"), "minor_units: 2");
  // No day is past the twelfth.
  expect_only_the_fault(statement("No,Posted,Sum\n", "{ref},03/{day:02}/2025,{amount}"),
                        "time_format: month_first");
  expect_only_the_fault(statement("No,Posted,Sum\n", "{ref},{day:02}.03.25,{amount}"),
                        "time_format: day_first");
  expect_only_the_fault(statement("No,Posted,Sum\n", "{ref},202503{day:02},{amount}"), "%Y%m%d");
  expect_only_the_fault(statement("No,Posted,Sum\n", "{ref},2025-03-{day:02} 14:05:00,{amount}"),
                        "as: date");
}

TEST_F(InitExports, LeavesOutRowsThatAreNoTransactions) {
  const std::string header = "Account;DE00 1234\nPeriod;March\n\nDate;Ref;Text;Amount;Balance\n";
  const std::string row = "{day}.3.2025;{ref};Card;{amount};{balance}";
  expect_only_the_fault(statement(header + "1.3.2025;;Opening balance;;5000.00\n", row) +
                            "13.3.2025;;Closing balance;;5906.76\n",
                        R"(Text: {not: ["Opening balance", "Closing balance"]})");
  EXPECT_THAT(told_, HasSubstr("no transactions: 2 records of a"));
  expect_only_the_fault(
      statement(header + "1.3.2025;;Balance brought forward 28.2.;5000.00;\n", row),
      "prefix: \"Balance brought forward\"");
  expect_only_the_fault(statement(header, row + "\n;;more of the text") + "Total;;;906.76;\n",
                        "footer_lines: 0");
  EXPECT_THAT(told_, HasSubstr("no transactions: 7 records of a"));
  expect_only_the_fault(statement("id,amount,status\nR-0,5.00,Declined\n", "{ref},{amount},Paid"),
                        "where: {status: {not: [Declined, Denied, Failed, Reversed]}}");
}

TEST_F(InitExports, LeavesOutATotalButNoPayeeOfThatName) {
  EXPECT_EQ(breaks_between("ref,amount\nT1,1.50\nT2,2.50\nTotal,4.00\n",
                           "ref,amount\nT1,1.50\nT2,2.50\n"),
            Breaks{})
      << rule_;
  EXPECT_EQ(breaks_between("Name,Sum\nAnn,1.50\nBo,2.50\nGrand Hotel,4.00\n",
                           "who,amount\nAnn,1.50\nBo,2.50\n"),
            (Breaks{{"Grand Hotel", "missing"}}))
      << rule_;
}

TEST_F(InitExports, KeepsTransactionsThatLackSomething) {
  const std::string bank =
      statement("date,ref,payee,amount\n", "2025-03-{day:02},{ref},Shop,{amount}");
  const Breaks breaks =
      breaks_between(bank + "2025-03-13,R-7,TOTAL,-60.00\n2025-03-14,R-8,Shop,\n", kExportBooks);
  EXPECT_EQ(breaks, (Breaks{{"R-4", "amount"}, {"R-7", "missing"}, {"R-8", "missing"}})) << rule_;

  folder_.write("a.csv", bank + "2025-03-31,,Account fee,-4.00\n");
  EXPECT_THAT(run_match(propose({"a.csv", "b.csv"})).err, HasSubstr("a.csv:8: rejected"));
  EXPECT_THAT(told_, HasSubstr("1 record of a will be rejected, the first on line 8"));
}

TEST_F(InitExports, TakesAFirstLineThatIsARecordForOne) {
  const Breaks breaks = breaks_between(
      statement("R-0,2025-03-01,-5.00\n", "{ref},2025-03-{day:02},{amount}"), kExportBooks);
  EXPECT_EQ(breaks, (Breaks{{"R-0", "missing"}, {"R-4", "amount"}})) << rule_;
  EXPECT_THAT(told_, HasSubstr("a.csv has no header"));

  breaks_between("country,2023,2024\nAT,1.5,2.5\nBE,3.5,4.5\n",
                 "country,2023,2024\nAT,1.5,2.5\nBE,3.5,4.5\n");
  EXPECT_THAT(rule_, HasSubstr("key: country"));

  EXPECT_EQ(breaks_between("ann,Graz\nbo,Cork\ncy,Graz\n", "name,city\nbo,Cork\ncy,Graz\n"),
            (Breaks{{"ann", "missing"}}))
      << rule_;
}

TEST_F(InitExports, KeysOnDateAndPayeeOrAmountWithoutAReference) {
  const std::string books =
      "date,payee,amount\n2025-03-14,Harbour Ferry,-4.60\n2025-03-14,Linden Bakery,-7.25\n"
      "2025-03-17,Harbour Ferry,-4.60\n2025-03-17,Oakfield "
      "Rent,-1910.00\n2025-03-21,Workshop,350.00\n";
  EXPECT_EQ(breaks_between(
                "Tag;Name;Betrag\n14.03.2025;Harbour Ferry;-4,60\n14.03.2025;Harbour Ferry;-4,60\n"
                "14.03.2025;Linden Bakery;-7,25\n17.03.2025;Harbour Ferry;-4,60\n"
                "17.03.2025;Oakfield Rent;-1.190,00\n21.03.2025;Workshop;350,00\n",
                books),
            (Breaks{{R"(["2025-03-14","Harbour Ferry"])", "betrag"},
                    {R"(["2025-03-17","Oakfield Rent"])", "betrag"}}))
      << rule_;

  // Its own words, opposite signs, and a fare that was taken twice.
  EXPECT_EQ(breaks_between("Date,Description,Charge\n03/14/2025,POS 8812,4.60\n03/14/2025,POS "
                           "7731,7.25\n03/17/2025,POS 8812,4.60\n"
                           "03/17/2025,POS 8812,4.60\n03/17/2025,STANDING "
                           "ORDER,\"1,910.00\"\n03/21/2025,GIRO,-350.00\n",
                           books),
            (Breaks{{R"(["2025-03-17","4.6"])", "records"}}))
      << rule_;
}

TEST_F(InitExports, LeavesEachSideItsOwnWords) {
  EXPECT_EQ(breaks_between("date;text;amount\n14.03.2025;KARTE FAEHRE;-4,60\n15.03.2025;KARTE "
                           "LINDE;-7,25\n17.03.2025;MIETE;-1.910,00\n",
                           "date,text,amount\n2025-03-14,Ferry,-4.60\n2025-03-15,Bread,-7.25\n2025-"
                           "03-17,Rent,-1910.00\n"),
            Breaks{})
      << rule_;
  EXPECT_THAT(told_, HasSubstr("Not compared: text of a and text of b agree for 0 of 3 keys"));
}

TEST_F(InitExports, ComparesARunningBalanceUnlessABreakExplainsIt) {
  const std::string bank =
      "ref,amount,balance\nA1,1.00,11.00\nA2,2.00,13.00\nA3,3.00,16.00\nA4,4.00,20.00\n";
  EXPECT_EQ(
      breaks_between(bank, "ref,amount,balance\nA1,1.00,11.00\nA3,3.00,14.00\nA4,4.00,18.00\n"),
      (Breaks{{"A2", "missing"}}))
      << rule_;
  EXPECT_THAT(told_, HasSubstr("running balance"));
  EXPECT_EQ(
      breaks_between(
          bank, "ref,amount,balance\nA1,1.00,1.00\nA2,2.00,3.00\nA3,3.00,6.00\nA4,4.00,10.00\n")
          .size(),
      4);
}

TEST_F(InitExports, ADoublePaymentIsABreak) {
  for (const char* again : {"2025-03-29,R-2,1250.00\n", "2025-03-05,R-2,1250.00\n"}) {
    const Breaks breaks = breaks_between(
        statement("paid,ref,amount\n", "2025-03-{day:02},{ref},{amount}") + again, kExportBooks);
    EXPECT_THAT(breaks, testing::ElementsAre(testing::Key("R-2"), testing::Key("R-4"))) << rule_;
    EXPECT_THAT(told_, HasSubstr("a has several records for 1 key"));
  }
}

TEST_F(InitExports, ComparesAmountsThatNeverAgreeOrSaysThatItComparesNone) {
  EXPECT_EQ(
      breaks_between("id,gross\nA1,10.50\nA2,20.50\n", "ref,amount\nA1,10.20\nA2,20.10\n").size(),
      2);
  EXPECT_EQ(breaks_between("id,gross\nA1,10.50\nA2,20.50\n", "ref,city\nA1,Graz\nA2,Cork\n"),
            Breaks{});
  EXPECT_THAT(told_, AllOf(HasSubstr("No amount is compared"), HasSubstr("1 column of a: gross")));
}

TEST_F(InitExports, WholeAmountsAreNoKey) {
  for (const std::string header : {"ref,amount\n", "a,b\n"}) {
    folder_.write("a.csv", header + "MAY-1,1200\nMAY-2,3480\nMAY-3,560\nMAY-4,12800\n");
    folder_.write("b.csv", header + "JUN-1,1200\nJUN-2,3480\nJUN-3,560\nJUN-4,12800\n");
    const RunResult init = recon({"init", "a.csv", "b.csv"});
    EXPECT_EQ(init.status, 2) << init.out;
    EXPECT_THAT(init.err, HasSubstr("nothing overlaps"));
  }
}

TEST_F(InitExports, ReadsAPipe) {
  folder_.write("b.csv", kExportBooks);
  const RunResult init =
      run({"sh", "-c", "tail -n +2 b.csv | \"$0\" init - b.csv", recon_binary().string()},
          {.directory = folder_.path()});
  EXPECT_THAT(init.out, AllOf(HasSubstr("key: column_1\n"), HasSubstr("6 records"))) << init.err;
}

}  // namespace
}  // namespace recon::test
