#include "tests/chaos/parts/tables.h"

#include <gmock/gmock.h>

namespace recon::chaos {
namespace {

StoredMessage published(const std::string& key, const std::string& status) {
  StoredMessage message;
  message.body = R"({"key": ")" + key + R"(", "status": ")" + status + R"("})";
  return message;
}

TEST(JudgeOfTables, FindsOutcomesThatAreWrongRepeatedLostOrOfNoRow) {
  EXPECT_THAT(Tables::judge({published("1", "mismatched"), published("2", "matched")}, 2),
              testing::IsEmpty());
  EXPECT_THAT(
      Tables::judge({published("1", "matched"), published("2", "matched"),
                     published("2", "matched"), published("4", "matched")},
                    3),
      testing::ElementsAre("1: [matched], not [mismatched]", "2: [matched matched], not [matched]",
                           "3: [], not [matched]", "4: [matched], not []"));
}

}  // namespace
}  // namespace recon::chaos
