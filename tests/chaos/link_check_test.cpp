#include "tests/support/link_check.h"

#include <fmt/core.h>
#include <gmock/gmock.h>

namespace recon::test {
namespace {

using ::testing::Contains;
using ::testing::ElementsAre;
using ::testing::IsEmpty;
using ::testing::Pair;
using ::testing::StartsWith;

// One order and its payment, both stored in the first three seconds of time.
class LinkCheckTest : public ::testing::Test {
 protected:
  struct Said {
    std::size_t own = 0;
    std::string status = "matched";
    std::string pass = "by-amount";  // empty for no link
    std::string link = "a1";
    std::string scope = "t0";
    int revision = 1;
    Nanos decided = 0;  // after the last message
  };

  LinkCheckTest() {
    for (std::uint64_t number = 0; affair.kind != "unnamed";) affair = workload.affair(number++);
  }

  [[nodiscard]] std::string body(const Said& said) const {
    const Nanos complete = std::max(affair.postings[0].offset, affair.postings[1].offset);
    const std::string link =
        fmt::format(R"(,"link":{{"id":"{}","pass":"{}","size":2,"keys":["{}"]}})", said.link,
                    said.pass, affair.postings[1 - said.own].key());
    return fmt::format(
        R"({{"key":"{}","scope":["{}"],"status":"{}","revision":{},"first_seen":"{}",)"
        R"("deadline":"{}","decided":"{}"{}}})",
        affair.postings[said.own].key(), said.scope, said.status, said.revision,
        format_time(affair.postings[said.own].offset), format_time(kMinute),
        format_time(complete + said.decided), said.pass.empty() ? "" : link);
  }

  LinkCheck::Result judge(const std::vector<Said>& outcomes) {
    LinkCheck check(workload);
    for (const Posting& posting : affair.postings) check.take_input(posting.json(), posting.offset);
    for (const Said& said : outcomes) check.take_outcome(body(said));
    return check.finish();
  }

  Receivables workload;
  Affair affair;
};

TEST_F(LinkCheckTest, PassesARightLink) {
  const LinkCheck::Result result = judge({{0}, {1}});
  EXPECT_THAT(result.findings, IsEmpty());
  EXPECT_THAT(result.affairs, ElementsAre(Pair("unnamed", 1)));
  EXPECT_THAT(result.keys, ElementsAre(Pair("matched", 2)));
  EXPECT_THAT(result.links, ElementsAre(Pair("by-amount", 1)));
}

TEST_F(LinkCheckTest, FindsEachFlaw) {
  const std::vector<std::pair<const char*, std::vector<Said>>> cases = {
      {"a record without an outcome", {{0}}},
      {"a revision that is not the next", {{0}, {1}, {1}}},
      {"a link that its keys do not agree on", {{0}, {.own = 1, .link = "b1"}}},
      {"a link across scopes", {{0}, {.own = 1, .scope = "t1"}}},
      {"a link with several statuses", {{0}, {1, "mismatched"}}},
      {"a match without a link", {{0, "matched", ""}, {1, "matched", ""}}},
      {"not the end of its affair", {{0, "missing", ""}, {1, "missing", ""}}},
      {"not the end of its affair", {{0, "matched", "by-sum"}, {1, "matched", "by-sum"}}},
      {"a link before its pass", {{0, "matched", "any-account"}, {1, "matched", "any-account"}}},
      {"a false break", {{0, "missing", ""}, {.revision = 2}, {1}}},
      {"a slow link", {{0}, {.own = 1, .decided = 2 * kSecond}}}};
  for (const auto& [finding, outcomes] : cases) {
    EXPECT_THAT(judge(outcomes).findings, Contains(StartsWith(finding)));
  }
}

}  // namespace
}  // namespace recon::test
