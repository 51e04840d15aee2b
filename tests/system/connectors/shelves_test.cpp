#include <fstream>

#include "tests/support/s3_server.h"
#include "tests/system/connectors/connected.h"
#include "tests/system/harness/packed.h"

namespace recon::test {
namespace {

std::string shelf(const std::string& pattern, const std::string& more = "") {
  return fmt::format(R"(files: "{}", key: id, fields: {{amount: amount}}{})", pattern, more);
}

template <typename Base>
class WithShelves : public Connected<Base> {
 protected:
  using Put = std::function<void(const std::string& name, const std::string& text)>;

  WithShelves() {
    for (const char* name : {"a", "b"}) std::filesystem::create_directory(this->folder_ / name);
  }

  std::string folders(const std::string& more = "") {
    return this->rule(shelf(this->folder_ / "a/*"), shelf(this->folder_ / "b/*", more));
  }

  // `outage` makes the files unreadable, or readable again.
  void storm(const std::string& root, const Put& put, const std::function<void(bool)>& outage,
             const std::string& problem) {
    constexpr Nanos kWithin = 4 * kSecond;
    int round = 0;
    Lines expected;
    const auto drop = [&] {
      std::string rows = "id,amount\n";
      for (int i = 0; i < 2000; ++i) rows += fmt::format("{}-{},{}.50\n", round, i, i);
      const std::string first = rows + fmt::format("lone-{0},1\nodd-{0},1\n", round);
      put(fmt::format("a/{}.csv", round), first);
      put(fmt::format("b/{} é+.csv.gz", round), gzip(rows + fmt::format("odd-{},2\n", round)));
      put(fmt::format("a/{}-again.csv", round), first);
      expected.push_back(fmt::format("lone-{} missing", round));
      expected.push_back(fmt::format("odd-{} mismatched", round++));
    };
    drop();
    for (int count = 0; count < 3; ++count) {
      this->launch(
          this->rule(shelf(root + "/a/*"), shelf(root + "/b/*"), "amount: decimal", kWithin));
    }
    this->shake_routers(drop);
    drop();
    outage(true);
    EXPECT_TRUE(this->has_problem(problem));
    this->await_time(this->now() + kWithin);
    outage(false);
    for (Node& node : this->nodes_) node.kill();
    drop();
    for (Node& node : this->nodes_) node.start();

    std::ranges::sort(expected);
    EXPECT_TRUE(same_lines(this->settled_breaks(kWithin), expected));
    EXPECT_TRUE(same_lines(this->published_breaks(), expected));
    EXPECT_THAT(this->notices(), IsEmpty());
    EXPECT_TRUE(this->status_shows(fmt::format(
        R"({{"events": {{"accepted": {}, "duplicate": 0}}, "keys": {{"matched": {}}}}})",
        4003 * round, 2000 * round)));
  }
};

using Shelves = WithShelves<Shop>;
using ReplicatedShelves = WithShelves<ReplicatedShop>;

TEST_F(ReplicatedShelves, InFoldersBreakExactlyWhereTheyDifferThroughEveryFault) {
  storm(
      folder_.path(),
      [this](const std::string& name, const std::string& text) { folder_.write(name, text); },
      [this](bool is_out) {
        std::filesystem::rename(folder_ / (is_out ? "b" : "away"),
                                folder_ / (is_out ? "away" : "b"));
      },
      "cannot read the folder");
}

TEST_F(ReplicatedShelves, InABucketBreakExactlyWhereTheyDifferThroughEveryFault) {
  if (!S3Server::is_installed()) GTEST_SKIP() << "run scripts/fetch-sources";
  S3Server s3;
  environment_ = s3.environment();
  storm(
      "s3://drop", [&](const std::string& name, const std::string& text) { s3.put(name, text); },
      [&](bool is_out) { s3.signal(is_out ? SIGSTOP : SIGCONT); }, "has not answered");

  ASSERT_EQ(alone({"init", "s3://drop/a/1*.csv", "b=s3://drop/b/1*", "-o", "r.yaml"}).status, 0);
  EXPECT_THAT(lines_of(alone({"match", "-c", "r.yaml", "--format", "jsonl"}).out),
              testing::UnorderedElementsAre(HasSubstr("lone-1"), HasSubstr("odd-1")));
  environment_["AWS_SECRET_ACCESS_KEY"] = "another";
  EXPECT_THAT(alone({"match", "-c", "r.yaml"}).err, HasSubstr("SignatureDoesNotMatch"));
}

TEST_F(Shelves, WaitForAFileThatIsStillBeingWritten) {
  folder_.write("a/1.csv", "id,amount\nx,10\ny,20\n");
  std::ofstream slow(folder_ / "b/1.csv");
  slow << "id,amount\nx,1" << std::flush;
  launch(folders());
  EXPECT_TRUE(has_problem("1.csv is still being written"));
  slow << "0\ny,20\n";
  slow.close();
  EXPECT_THAT(settled_breaks(), IsEmpty());
  EXPECT_THAT(published_breaks(), IsEmpty());
  EXPECT_THAT(recon({"explain", "shop", "y"}).out, HasSubstr("b/1.csv, line 3)"));

  std::ofstream(folder_ / "b/1.csv", std::ios::app) << "z,5\n";
  EXPECT_THAT(settled_breaks(), ElementsAre("z missing"));
  EXPECT_TRUE(status_shows(R"({"sources": {"payments": {"accepted": 3, "duplicate": 0}}})"));
}

TEST_F(Shelves, ListAFileThatCannotBeReadAndRedriveIt) {
  folder_.write("a/1.csv", "id,amount\nx,10\n");
  folder_.write("b/1.csv", "ref,amount\nx,10\n");
  Node& node = launch(folders());
  EXPECT_THAT(settled_breaks(), ElementsAre("x missing"));
  EXPECT_THAT(lines_of(recon({"rejected", "shop", "--json"}).out),
              ElementsAre(HasSubstr("b/1.csv")));

  node.set_rules(replaced(folders(), "b/*\", key: id", "b/*\", key: ref") + "    version: 2\n");
  node.restart();
  EXPECT_TRUE(status_shows(R"({"version": 2, "complete": true})"));
  const RunResult redriven = recon({"redrive", "shop"});
  EXPECT_EQ(redriven.status, 0) << redriven.out << redriven.err;
  EXPECT_TRUE(status_shows(
      R"({"keys": {"matched": 1}, "sources": {"payments": {"accepted": 1, "rejected": 0}}})"));
}

TEST_F(Shelves, KeepTheRejectionOfAFileThatIsGone) {
  folder_.write("b/1.csv", "ref,amount\nx,10\n");
  launch(folders());
  EXPECT_TRUE(status_shows(R"({"sources": {"payments": {"rejected": 1}}})"));
  std::filesystem::remove(folder_ / "b/1.csv");
  recon({"redrive", "shop"});
  EXPECT_TRUE(eventually([&] {
    return recon({"rejected", "shop"}).out.find("1.csv is gone") != std::string::npos;
  }));
}

TEST_F(Shelves, WaitForAFolderAndTakeEachRecordOfAGrowingFileOnce) {
  folder_.write("a/1.csv", "id,amount\nx,10\ny,20\n");
  launch(rule(shelf(folder_ / "a"), shelf(folder_ / "later", ", expect: many")));
  EXPECT_TRUE(has_problem("cannot read the folder"));
  std::filesystem::create_directory(folder_ / "later");
  folder_.write("later/1.csv", "id,amount\nx,10");
  EXPECT_THAT(settled_breaks(), ElementsAre("y missing"));
  std::ofstream(folder_ / "later/1.csv", std::ios::app) << "\ny,20\n";
  EXPECT_THAT(settled_breaks(), IsEmpty());
  EXPECT_THAT(published_breaks(), ElementsAre("y missing"));
}

TEST_F(Shelves, TakeTheOldestFileFirst) {
  folder_.write("a/1.csv", "id,amount\nx,20\n");
  const auto earlier = folder_.write("b/9.csv", "id,amount\nx,20\n");
  folder_.write("b/10.csv", "id,amount\nx,25\n");
  std::filesystem::last_write_time(
      earlier, std::filesystem::last_write_time(earlier) - std::chrono::hours(1));
  launch(folders(", expect: latest"));
  EXPECT_THAT(settled_breaks(), ElementsAre("x mismatched"));
}

TEST_F(Shelves, TakeADocumentThatIsLargerThanAMessage) {
  std::string rows = "id,amount\n";
  json items;
  for (int i = 0; i < 5000; ++i) {
    rows += fmt::format("{},1\n", i);
    items.push_back({{"id", i}, {"amount", 1}, {"memo", std::string(300, 'x')}});
  }
  folder_.write("a/1.csv", rows);
  folder_.write("b/1.json", json{{"items", items}}.dump());
  launch(folders(", each: 'items[*]'"));
  EXPECT_TRUE(status_shows(R"({"keys": {"matched": 5000}})"));
}

TEST_F(Shelves, ReadAColumnNamedLikeATopicsKey) {
  folder_.write("a/1.csv", "$key,amount\nx,10\n");
  folder_.write("b/1.jsonl", R"({"$key": "x", "amount": 11})");
  folder_.write("r.yaml",
                replaced(replaced(folders(), "key: id", "key: $key"), "key: id", "key: $key"));
  EXPECT_THAT(lines_of(alone({"match", "-c", "r.yaml", "--format", "jsonl"}).out),
              ElementsAre(AllOf(HasSubstr(R"("key":"x")"), HasSubstr("mismatched"))));
}

TEST_F(Shelves, GiveOneNoticeOfAFileThatIsOverdue) {
  launch(folders(", due: 300ms"));
  EXPECT_THAT(settled_breaks(), IsEmpty());
  EXPECT_THAT(settled_breaks(), IsEmpty());
  EXPECT_THAT(notices(), ElementsAre(HasSubstr("overdue: a file was due by")));
  folder_.write("b/1.csv", "id,amount\nx,10\n");
  EXPECT_TRUE(eventually([&] { return notices().size() == 2; }));
}

}  // namespace
}  // namespace recon::test
