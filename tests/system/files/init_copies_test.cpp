// `recon init` on two copies of a table, as before and after a migration.

#include <numeric>
#include <random>

#include "formats/csv/csv.h"
#include "tests/system/files/in_folder.h"

namespace recon::test {
namespace {

using InitCopies = InFolder;
using Grid = std::vector<Lines>;  // the header first

std::string csv_of(const Grid& grid, char separator = ',') {
  std::string text;
  for (const Lines& row : grid) {
    for (const std::string& cell : row) {
      if (&cell != row.data()) text += separator;
      append_csv_cell(text, cell, separator);
    }
    text += '\n';
  }
  return text;
}

TEST_F(InitCopies, FindsEachDamagedColumnHoweverOftenItIsWrong) {
  Grid before = {{"id", "zip", "email", "notes", "created", "price", "credit", "active", "city"}};
  Grid after = before;
  for (int i = 1; i <= 20; ++i) {
    const std::string id = std::to_string(i);
    before.push_back({id, fmt::format("0{}", 1000 + 7 * i), fmt::format("Ann{}@example.org", i),
                      fmt::format("Called on day {}", i),
                      fmt::format("2025-01-{:02} 10:{:02}:00", i, i), fmt::format("{}.25", i),
                      fmt::format("{}.50", 3 * i), "true", "Graz"});
    after.push_back({id, std::to_string(1000 + 7 * i), fmt::format("ann{}@example.org", i),
                     "Called on", fmt::format("2025-01-{:02} 11:{:02}:00", i, i),
                     fmt::format("{}25", i), fmt::format("-{}.50", 3 * i), i == 1 ? "true" : "",
                     "Graz"});
  }
  const Breaks breaks = breaks_between(csv_of(before), csv_of(after));
  EXPECT_EQ(breaks.at("2"), "price zip email notes created credit active") << rule_;
  EXPECT_THAT(told_, AllOf(HasSubstr("zip differs for 20 of 20 keys"),
                           HasSubstr("active differs for 19 of 20 keys"),
                           HasSubstr("With `ignore_case: true`, 20 of those would agree"),
                           HasSubstr("`tolerance: 1h`"), HasSubstr("minor_units: 2")));
}

TEST_F(InitCopies, FindsDamageUnderOtherNames) {
  const Breaks breaks =
      breaks_between("cust,plz,mail\nC1,01067,Ann@x.org\nC2,04109,Bo@x.org\nC3,80331,Cy@x.org\n",
                     "id,area,login\nC1,1067,ANN@X.ORG\nC2,4109,BO@X.ORG\nC3,80331,CY@X.ORG\n");
  EXPECT_EQ(breaks, (Breaks{{"C1", "plz mail"}, {"C2", "plz mail"}, {"C3", "mail"}})) << rule_;
}

TEST_F(InitCopies, TrimsAPaddedColumnButNotAPaddedValue) {
  const std::string plain = "ref,city\nC-1,Turku\nC-2,Brno\nC-3,Porto\nC-4,Cork\n";
  EXPECT_EQ(breaks_between("ref,city\nC-1,Turku \nC-2,Graz  \nC-3,Porto \nC-4,Cork  \n", plain),
            (Breaks{{"C-2", "city"}}));
  EXPECT_EQ(breaks_between("ref,city\nC-1,Turku\nC-2,Brno \nC-3,Porto\nC-4,Cork\n", plain),
            (Breaks{{"C-2", "city"}}));
  EXPECT_THAT(told_, HasSubstr("`trim: true` on both sides, 1 of those would agree"));
}

TEST_F(InitCopies, TakesEachFormatsNullForTheOthers) {
  EXPECT_EQ(breaks_between("id,fee,note\n1,\\N,\\N\n2,2.50,b\n3,3.50,c\n4,\\N,d\n",
                           "id,fee,note\n1,,\n2,2.5,b\n3,3.5,NULL\n4,0,d\n"),
            (Breaks{{"3", "note"}, {"4", "fee"}}))
      << rule_;
  folder_.write("c.jsonl", R"({"id": 1, "fee": null, "note": null}
{"id": 2, "fee": 2.5, "note": "b"})");
  EXPECT_EQ(propose_and_match({"b.csv", "c.jsonl"})["matched"], 2) << rule_;
}

TEST_F(InitCopies, FindsTheLinesOfAnOrderAndARowThatIsThereTwice) {
  const std::string lines = "order_id,line,sku,qty\n7,1,A,2\n7,2,B,1\n8,1,A,2\n8,2,A,3\n9,1,C,0\n";
  EXPECT_EQ(breaks_between(lines, lines + "9,1,C,0\n"), (Breaks{{R"(["9","1"])", "records"}}))
      << rule_;
}

TEST_F(InitCopies, ComparesArraysAndWhatIsNested) {
  const std::string first = R"({"id": "a", "tags": ["x"], "to": {"city": "Graz"}, "ok": true})"
                            "\n";
  folder_.write("a.jsonl", first + R"({"id": "b", "tags": ["x", "y"], "ok": false})");
  folder_.write("b.jsonl", first + R"({"id": "b", "tags": ["x", "z"], "ok": false})");
  const json keys = propose_and_match({"a.jsonl", "b.jsonl"});
  EXPECT_EQ(keys["matched"], 1) << rule_;
  EXPECT_EQ(keys["mismatched"], 1) << rule_;
}

TEST_F(InitCopies, ComparesMoreColumnsThanARuleHasFieldsByALateKey) {
  constexpr int kColumns = 600;
  Grid grid(13);
  for (int column = 0; column < kColumns; ++column) {
    grid[0].push_back(fmt::format("c{}", column));
    for (int row = 1; row < 13; ++row) grid[row].push_back(std::to_string((row + column) % 3));
  }
  for (int row = 0; row < 13; ++row) grid[row].push_back(row == 0 ? "k" : fmt::format("K{}", row));
  Grid damaged = grid;
  damaged[3][580] = "7";
  EXPECT_EQ(breaks_between(csv_of(grid), csv_of(damaged)), (Breaks{{"K3", "c580"}}));

  damaged[9][590] = "7";
  folder_.write("b.csv", csv_of(damaged));
  EXPECT_THAT(run_match(" match -c rule.yaml a=a.csv b=b.csv").out, HasSubstr("K9"));
}

TEST_F(InitCopies, SeesWhatIsRareInAFileTooLongToHold) {
  Grid grid = {{"id", "day", "amount", "area"}};
  for (int i = 0; i < 30'000; ++i) {
    grid.push_back({fmt::format("K{}", i), fmt::format("2025-01-{:02}", 1 + i % 28),
                    fmt::format("{}.50", i), std::to_string(1000 + i % 900)});
  }
  for (int i = 0; i < 4; ++i) {
    grid[21'000 + i][2] = Lines{"NULL", "\\N", "NaN", ""}[i];
    grid[26'001 + i][0] = grid[100 + i][0];
  }
  grid[25'000][3] = "0999";
  Grid damaged = grid;
  damaged[25'000][3] = "999";
  const Breaks breaks = breaks_between(csv_of(grid), csv_of(damaged));
  EXPECT_THAT(breaks, testing::ElementsAre(testing::Pair(HasSubstr("K24999"), "area"))) << rule_;
}

// Columns of the kinds that exports have, with what people and databases leave in them.
class TableMaker {
 public:
  explicit TableMaker(unsigned seed) : dice_(seed), is_german_(below(3) == 0) {
    const std::size_t rows = 3 + below(25);
    grid.resize(rows + 1);
    std::vector<std::size_t> kinds(kNames.size());
    std::iota(kinds.begin(), kinds.end(), 0);
    for (std::size_t i = kinds.size(); i > 1; --i) std::swap(kinds[i - 1], kinds[below(i)]);
    kinds.resize(2 + below(6));
    for (const std::size_t kind : kinds) add_column(kind);
    for (std::size_t twins = below(3); twins > 1; --twins) grid.push_back(grid[1 + below(rows)]);
  }

  [[nodiscard]] std::string csv() const { return csv_of(grid, is_german_ ? ';' : ','); }
  std::size_t below(std::size_t count) { return dice_() % count; }

  // To a value that means something else.
  void alter(std::size_t column) {
    std::string& cell = grid[1 + below(grid.size() - 1)][column];
    const std::size_t digit = cell.find_last_of("0123456789");
    if (digit != std::string::npos && below(4) > 0) {
      cell[digit] = cell[digit] == '1' ? '2' : '1';
    } else {
      cell = cell.empty() ? "7" : "x" + cell;
    }
  }

  Grid grid;

 private:
  static constexpr auto kNames = std::to_array<const char*>(
      {"id", "ref", "date", "posted", "created_at", "amount", "debit", "credit", "qty", "zip",
       "payee", "description", "status", "dc", "value"});

  void add_column(std::size_t kind) {
    const std::string name = kNames[kind];
    const Lines gaps =
        std::vector<Lines>{{}, {}, {""}, {"NULL", "\\N", "NaN"}, {"pending"}}[below(5)];
    const bool is_padded = below(5) == 0;
    grid[0].push_back(name);
    for (std::size_t row = 1; row < grid.size(); ++row) {
      // A row with nothing in it is no record.
      const bool is_gap = !gaps.empty() && grid[0].size() > 1 && below(5) == 0;
      const std::string cell = is_gap ? gaps[below(gaps.size())] : value(name, row);
      grid[row].push_back(is_padded ? fmt::format("{:<22}", cell) : cell);
    }
  }

  std::string value(const std::string& name, std::size_t row) {
    const auto one_of = [this](const Lines& words) { return words[below(words.size())]; };
    const std::size_t small = 1 + below(12);
    const std::size_t large = below(900);
    if (name == "id") return std::to_string(row);
    if (name == "ref") return fmt::format("INV-{}", 500 + below(grid.size() * 2));
    if (name == "date") return fmt::format("2025-03-{:02}", 2 * small);
    if (name == "posted")
      return fmt::format(fmt::runtime(is_german_ ? "{:02}.03.2025" : "03/{:02}/2025"),
                         small + large % 3);
    if (name == "created_at") return fmt::format("2025-03-{:02}T10:{:02}:00Z", small, large % 60);
    if (name == "qty") return std::to_string(small);
    if (name == "zip") return fmt::format("{:05}", large * 13);
    if (name == "payee")
      return one_of({"Harbour Ferry", "Linden Bakery", "Oakfield Rent", "Café Süd"});
    if (name == "description")
      return fmt::format("{} {}", one_of({"Card", "card", "Giro, in"}), large);
    if (name == "status") return one_of({"paid", "failed", "open"});
    if (name == "dc") return one_of({"D", "C"});
    const std::string size = fmt::format("{}{}{:02}", large, is_german_ ? ',' : '.', small);
    if (name == "value") return size + one_of({" DR", " CR"});
    return (name == "amount" && below(2) == 0 ? "-" : "") + size;
  }

  std::mt19937 dice_;
  bool is_german_;
};

class InitProperty : public InFolder, public testing::WithParamInterface<unsigned> {};

TEST_P(InitProperty, ACopyHasNoBreakAndOneAlteredCellIsFound) {
  constexpr unsigned kTables = 8;
  for (unsigned seed = GetParam() * kTables; seed < (GetParam() + 1) * kTables; ++seed) {
    TableMaker table(seed);
    const Grid original = table.grid;
    SCOPED_TRACE(fmt::format("seed {}\n{}", seed, table.csv()));
    folder_.write("a.csv", table.csv());
    folder_.write("b.csv", table.csv());
    const std::string command = propose({"a.csv", "b.csv"});
    const std::string rule_of_copy = rule_;
    const RunResult copy = run_match(command);
    ASSERT_EQ(copy.status, 0) << copy.out << copy.err << rule_;

    for (std::size_t column = 0; column < original[0].size(); ++column) {
      table.grid = original;
      table.alter(column);
      SCOPED_TRACE("altered:\n" + table.csv());
      folder_.write("b.csv", table.csv());
      folder_.write("rule.yaml", rule_ = rule_of_copy);
      ASSERT_EQ(run_match(command).status, 1) << rule_;
      ASSERT_EQ(run_match(propose({"a.csv", "b.csv"})).status, 1) << rule_;
    }
  }
}

INSTANTIATE_TEST_SUITE_P(Seeds, InitProperty, testing::Range(0U, 6U));

}  // namespace
}  // namespace recon::test
