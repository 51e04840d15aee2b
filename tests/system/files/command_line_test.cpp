#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "tests/support/files.h"
#include "tests/support/process.h"

namespace recon::test {
namespace {

using testing::ContainsRegex;
using testing::HasSubstr;
using testing::StartsWith;

class CommandLine : public testing::Test {
 protected:
  RunResult shell(const std::string& line) {
    return run(
        {"bash", "-o", "pipefail", "-c", "recon() { \"$0\" \"$@\"; }; " + line, recon_binary()},
        {.directory = folder.path()});
  }

  void expect_one_message(const std::string& line, const std::string& message) {
    const RunResult result = shell(line);
    EXPECT_EQ(result.status, 2) << line;
    EXPECT_EQ(result.out, "");
    EXPECT_THAT(result.err, testing::AllOf(StartsWith("recon: "), HasSubstr(message)));
    EXPECT_EQ(std::ranges::count(result.err, '\n'), 1) << result.err;
  }

  TempDir folder;
};

TEST_F(CommandLine, HelpLeadsWithExamples) {
  for (const char* line : {"recon --help", "recon match -h", "recon help check"}) {
    const RunResult result = shell(line);
    EXPECT_EQ(result.status, 0) << line;
    EXPECT_THAT(result.out, ContainsRegex("Examples:\n  recon .*Usage: recon")) << line;
  }
  EXPECT_THAT(shell("recon --version").out, ContainsRegex("^recon [0-9]+\\.[0-9]+\\.[0-9]+\n$"));
}

TEST_F(CommandLine, EachMistakeIsOneMessage) {
  expect_one_message("recon mtach", R"(did you mean "match"?)");
  expect_one_message("recon check --confg a.yaml", "did you mean --config?");
  expect_one_message("recon check", "--config is required");
  expect_one_message("recon check -c a -c b", "more than once");
  expect_one_message("recon match --key", "--key");
  expect_one_message(R"(recon check -c $'a\n\e[2J')", R"(a\n\x1b[2J: No such file)");
  expect_one_message("recon --version >/dev/full", "cannot write to standard output");
  expect_one_message("recon --version >&-", "cannot write to standard output");
}

TEST_F(CommandLine, NoUnknownCommandIsCorrectedToRemove) {
  for (const std::string typed : {"remov", "move", "revoke", "renew", "help remote"}) {
    const RunResult result = shell("recon " + typed);
    EXPECT_EQ(result.status, 2);
    EXPECT_THAT(result.err, HasSubstr("unknown command"));
    EXPECT_THAT(result.err, testing::Not(HasSubstr("remove")));
  }
}

TEST_F(CommandLine, ArgumentsArriveWholeAndOptionsTakeOneEach) {
  folder.write("[a,b]", "id,x\n1,2\n");
  folder.write("b.csv", "id,x\n1,2\n");
  const RunResult result = shell("recon match --all --compare x --key id '[a,b]' b.csv");
  EXPECT_EQ(result.status, 0) << result.err;
  EXPECT_THAT(result.out, HasSubstr(R"("file":"[a,b]")"));
}

TEST_F(CommandLine, EndsQuietlyWhenTheReaderLeaves) {
  const RunResult result = shell(
      "(echo id; seq 5000) >a.csv; cp a.csv b.csv; recon match a.csv b.csv --key id --all | head "
      "-1");
  EXPECT_EQ(result.status, 141);
  EXPECT_EQ(result.err, "");
}

}  // namespace
}  // namespace recon::test
