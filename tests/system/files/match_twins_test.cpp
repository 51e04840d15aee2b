// `recon match` without a rule file, where a file has a key more than once.

#include <fmt/format.h>
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <array>
#include <map>
#include <nlohmann/json.hpp>
#include <random>
#include <set>
#include <sstream>

#include "tests/support/files.h"
#include "tests/support/process.h"

namespace recon::test {
namespace {

using nlohmann::json;
using testing::AllOf;
using testing::HasSubstr;

class MatchTwins : public testing::Test {
 protected:
  void write(const std::string& name, const std::string& rows) {
    folder.write(name + ".csv", "id,n,t\n" + rows);
  }

  RunResult match(const std::string& options) {
    std::vector<std::string> args = {recon_binary(), "match", "a.csv", "b.csv", "--key", "id"};
    std::istringstream words(options);
    for (std::string word; words >> word;) args.push_back(word);
    return run(args, {.directory = folder.path()});
  }

  TempDir folder;
};

constexpr const char* kBoth = " --compare n --compare t";

TEST_F(MatchTwins, WhatIsNoNumberAgreesWithNothingWhateverIsPrinted) {
  const std::string numbers = "a,1,x\nb,2,x\nc,3,x\n";
  const std::vector<std::array<std::string, 2>> cases = {
      {"k,n/a,x\n", " --tolerance n=0.01"},
      {"k,n/a,x\nk,n/a,x\n", " --tolerance n=0.01"},
      {"k," + std::string(1100, ' ') + "1,x\n", ""}};
  for (const auto& [rows, option] : cases) {
    write("a", numbers + rows);
    write("b", numbers + rows);
    for (const char* shown : {"", " --summary", " --all"})
      EXPECT_EQ(match(kBoth + option + shown).status, 1) << rows << shown;
  }
}

TEST_F(MatchTwins, AColumnMayShowItsTypeOnlyAtItsEnd) {
  std::string rows;
  for (int key = 0; key < 2000; ++key) rows += fmt::format("{0},{0},x\n", key);
  write("a", rows + "k,5.0,x\nw,none,x\n");
  write("b", rows + "k,5,x\nw,none,x\n");
  EXPECT_EQ(match(kBoth).status, 0);
  write("a", rows + "k,\"1,5\",x\n");
  write("b", rows + "k,1.5,x\n");
  EXPECT_EQ(match(kBoth).status, 0);
}

TEST_F(MatchTwins, AreComparedAsMultisets) {
  const std::vector<std::array<std::string, 3>> cases = {
      {"k,5,x\nk,5,x\n", "k,5,x\n", "rows: a 2, b 1; no partner for a line 3 (n 5, t x)\n"},
      {"k,5,x\nk,5,x\n", "k,5.00,x\nk,5,x\n", ""},
      {"k,1,x\nk,2,y\nk,,\n", "k,,\nk,2,y\nk,1,x\n", ""},
      {"k,10,x\nk,20,x\n", "k,30,x\n", "rows: a 2, b 1; n: a 10 / 20, b 30; no partner"},
      {"k,10,x\nk,20,x\n", "k,15,x\nk,15,x\n", "  n: a 10 / 20, b 15 / 15; no partner"},
      {"k,1,x\nk,2,y\n", "k,1,y\nk,2,x\n",
       "  t: a x / y, b y / x; no partner for a line 2 (n 1, t x), line 3 (n 2, t y); no partner "
       "for b line 2 (n 1, t y), line 3 (n 2, t x)\n"},
      {"k,1,x\nk,1,x\nk,2,x\n", "k,1,x\nk,2,x\nk,2,x\n", "  n: a 1, b 2; no partner for a line 3"},
      {"k,1,x\nk,2,x\n", "", "missing  not in b\n"},
  };
  for (const auto& [a, b, details] : cases) {
    write("a", a);
    write("b", b);
    const RunResult result = match(fmt::format("{} --format table", kBoth));
    EXPECT_EQ(result.status, details.empty() ? 0 : 1) << a << b << result.err;
    EXPECT_THAT(result.out, HasSubstr(details.empty() ? "1 key: 1 matched" : details));
  }
}

TEST_F(MatchTwins, AFilterThatLetsNothingThroughIsNoAllClear) {
  write("a", "k,5,x\n");
  folder.write("recon.yaml", R"(reconciliations:
  files:
    sources:
      a: {key: id, where: {t: misspelt}}
      b: {key: id, where: {t: misspelt}}
)");
  const RunResult result = run({recon_binary(), "match", "-c", "recon.yaml", "a=a.csv", "b=a.csv"},
                               {.directory = folder.path()});
  EXPECT_EQ(result.status, 1);
  EXPECT_THAT(result.err, HasSubstr("nothing was compared"));
}

TEST_F(MatchTwins, AreABreakInEveryOutput) {
  write("a", "k,5,x\nj,1,x\nk,5,x\n");
  write("b", "k,5,x\nj,1,x\n");
  const json outcome = json::parse(match(kBoth).out);
  EXPECT_EQ(outcome["status"], "mismatched");
  EXPECT_EQ(outcome["differences"],
            json::parse(R"([{"field":"rows","values":{"a":"2","b":"1"}}])"));
  EXPECT_EQ(outcome["sources"]["a"], json::parse(R"({
    "count": 2, "fields": {"n": ["5", "5"], "t": ["x", "x"]},
    "events": [{"file": "a.csv", "line": 2}, {"file": "a.csv", "line": 4}],
    "conflicts": [{"event": {"file": "a.csv", "line": 4}, "fields": {"n": "5", "t": "x"}}]})"));
  EXPECT_THAT(match("--compare n --format csv").out, HasSubstr("\nk,mismatched,,rows,5; 5,5,"));
  EXPECT_THAT(match("--summary --format csv").out, HasSubstr("\nfiles,5,0,0,0,0,1,1,0,0,0\n"));
  for (const char* selection : {"--all", "--history"}) {
    const RunResult result = match(fmt::format("{} --format table", selection));
    EXPECT_EQ(result.status, 1);
    EXPECT_THAT(result.out, AllOf(HasSubstr("j    matched"), HasSubstr("k    mismatched  rows")));
  }
}

TEST_F(MatchTwins, GetTheStatusOfTheirSortedRowsInAnyMemory) {
  std::mt19937 random(3);
  std::map<std::string, std::array<std::multiset<std::string>, 3>> keys;
  std::array<std::vector<std::string>, 3> files;
  for (int i = 0; i < 3000; ++i) {
    const std::string key = fmt::format("k{}", i);
    const auto add = [&](std::size_t file, const std::string& values) {
      keys[key][file].insert(values);
      files[file].push_back(fmt::format("{},{}\n", key, values));
    };
    for (auto rows = i == 0 ? 2000 : 1 + random() % 2; rows > 0; --rows) {
      const std::string values = fmt::format("{},{}", random() % 3, random() % 2 == 0 ? "x" : "");
      for (std::size_t file = 0; file < files.size(); ++file) {
        if (i == 0 || random() % 20 != 0) add(file, values);
        if (i != 0 && random() % 20 == 0) add(file, "1,x");
      }
    }
  }
  for (std::size_t file = 0; file < files.size(); ++file) {
    std::ranges::shuffle(files[file], random);
    write({static_cast<char>('a' + file)}, fmt::format("{}", fmt::join(files[file], "")));
  }
  std::map<std::string, std::string> expected;
  for (const auto& [key, rows] : keys) {
    expected[key] = rows[0] == rows[1] && rows[0] == rows[2] ? "matched" : "mismatched";
    if (rows[0].empty() || rows[1].empty() || rows[2].empty()) expected[key] = "missing";
  }

  std::map<std::string, std::string> actual;
  std::set<std::string> ids;
  std::istringstream lines(match(fmt::format("c.csv --all {}", kBoth)).out);
  for (std::string line; std::getline(lines, line);) {
    const json outcome = json::parse(line);
    actual[outcome["key"]] = outcome["status"];
    ids.insert(outcome["id"].get<std::string>());
    EXPECT_TRUE(outcome["status"] != "mismatched" || !outcome["differences"].empty()) << line;
  }
  EXPECT_TRUE(actual == expected);
  EXPECT_EQ(ids.size(), expected.size());
  for (const char* output : {"--history", "--all --format csv", "--format table"}) {
    const std::string options = fmt::format("c.csv {} {}", kBoth, output);
    EXPECT_TRUE(match(options).out == match(options + " --memory 64KiB --threads 3").out) << output;
  }
}

}  // namespace
}  // namespace recon::test
