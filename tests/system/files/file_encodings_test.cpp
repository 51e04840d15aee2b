// Bytes that do not fit a file's encoding, in each command that reads files.

#include <fmt/format.h>

#include <sstream>

#include "tests/system/shop.h"

namespace recon::test {
namespace {

// Windows-1252 has an è where Windows-1250 has this č.
constexpr const char* kCzech = "id,city,note\nA-1,Brno,\x9A\nA-2,Ji\xE8\xEDn,x\nA-3,Praha,y\n";
constexpr const char* kPlain = "id,city\nA-1,Brno\nA-2,Jičín\nA-3,Praha\n";

constexpr const char* kRule = R"(reconciliations:
  shop:
    within: 1h
    shards: 1
    sources:
      orders: {subject: shop.orders, key: id, fields: {city: city}}
      payments: {subject: shop.payments, format: csv, key: id, fields: {city: city}}
    compare: {city: text}
)";

class WithFiles {
 protected:
  WithFiles() {
    folder.write("a.csv", kCzech);
    folder.write("b.csv", kPlain);
    folder.write("r.yaml", kRule);
  }

  RunResult recon(const std::string& command) {
    Lines args = {recon_binary()};
    std::istringstream words(command);
    for (std::string word; words >> word;) args.push_back(word);
    return run(args, {.directory = folder.path()});
  }

  void expect_stop(const std::string& command, const std::string& setting) {
    const RunResult result = recon(command);
    EXPECT_EQ(result.status, 2) << command;
    EXPECT_EQ(result.out, "") << command;
    EXPECT_THAT(result.err, AllOf(HasSubstr("a.csv: line 3: "), HasSubstr("set " + setting)));
  }

  TempDir folder;
};

class FileEncoding : public testing::Test, protected WithFiles {};
class SentEncoding : public Shop, protected WithFiles {};

TEST_F(FileEncoding, IsAskedForWhereTheRuleNeedsIt) {
  expect_stop("match a.csv b.csv --key id --compare city", "--encoding");
  EXPECT_THAT(recon("match b.csv a.csv --key city").err, HasSubstr("--encoding FIRST="));
  expect_stop("match b.csv a.csv --key city", "--encoding");
  expect_stop("match -c r.yaml orders=a.csv payments=b.csv", "`encoding`");
  expect_stop("check -c r.yaml orders=a.csv", "`encoding`");
  expect_stop("init a.csv b.csv", "--encoding");

  EXPECT_EQ(recon("match a.csv b.csv --key id --compare city --encoding cp1250=").status, 0);
  ASSERT_EQ(recon("init a.csv b.csv --encoding cp1250= -o new.yaml").status, 0);
  EXPECT_THAT(read_file(folder / "new.yaml"), HasSubstr("city: {type: text}"));
  EXPECT_EQ(recon("match -c new.yaml a=a.csv b=b.csv").status, 0);
}

TEST_F(FileEncoding, DoesNotMatterElsewhere) {
  folder.write("a.csv",
               "\xCC\xE5\xE3\xE0\n\nid,city,\xE8\xEC\xFF\nA-1,Brno,\xCC\xE5\xE3\xE0\n"
               "A-2,Jičín,\x81\nA-3,Praha,y\n");
  for (const char* command :
       {"match a.csv b.csv --key id --compare city", "match -c r.yaml orders=a.csv payments=b.csv",
        "init a.csv b.csv -o new.yaml", "match -c new.yaml a=a.csv b=b.csv"}) {
    const RunResult result = recon(command);
    EXPECT_EQ(result.status, 0) << command << ": " << result.err;
  }
  EXPECT_THAT(recon("check -c r.yaml orders=a.csv").out, HasSubstr("3 events, 0 filtered, 0 rej"));
}

TEST_F(FileEncoding, IsAskedForAtTheFirstLineOnAnyThreads) {
  std::string rest;
  for (int i = 0; i < 20'000; ++i) rest += fmt::format("B-{},\xE8,x\n", i);
  folder.write("a.csv", kCzech + rest);
  folder.write("b.csv", "id,city,note\n" + rest);
  expect_stop("match -c r.yaml orders=a.csv payments=b.csv --threads 7", "`encoding`");
}

TEST_F(SentEncoding, IsAskedForBeforeAnythingIsStored) {
  create_inputs();
  serve(kRule);
  for (const char* source : {"orders", "payments"}) {
    const std::string command = fmt::format("send shop {} a.csv --nats {}", source, urls_);
    expect_stop(command, "--encoding");
    EXPECT_EQ(recon(command + " --encoding windows-1250").status, 0);
  }
  EXPECT_TRUE(status_shows(R"({"events":{"accepted":6,"duplicate":0},"keys":{"matched":3}})"));
  outcomes_.wait_for(3);
  EXPECT_EQ(outcomes_.of_key("A-2").at(0).body["sources"]["orders"]["fields"]["city"], "Jičín");
}

TEST_F(SentEncoding, OfAPostIsAskedForOrTakenFromItsCharset) {
  create_inputs();
  const Node& node = serve(kRule);
  const auto post = [&](const std::string& type) {
    return http_request(node.http_port(), "POST", "/api/v1/shop/sources/payments",
                        {"Content-Type: " + type}, kCzech);
  };
  const HttpReply refusal = post("text/csv");
  EXPECT_EQ(refusal.status, 400);
  EXPECT_THAT(refusal.body, AllOf(HasSubstr("line 3: "), HasSubstr("`encoding`")));
  EXPECT_EQ(post("text/csv; charset=klingon").status, 400);
  EXPECT_EQ(client_.info("PAYMENTS").messages, 0);

  EXPECT_EQ(post(R"(text/csv; Charset="Windows-1250"; header=present)").status, 200);
  ASSERT_EQ(recon("send shop orders b.csv --nats " + urls_).status, 0);
  EXPECT_TRUE(status_shows(R"({"keys":{"matched":3}})"));
}

}  // namespace
}  // namespace recon::test
