#include "engine/columns.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <random>

#include "base/error.h"
#include "base/zstd_block.h"

namespace recon {
namespace {

TEST(PackedColumns, GiveBackAnyRecordsWhereverTheyAreCut) {
  for (std::uint64_t seed = 1; seed <= 300; ++seed) {
    std::mt19937_64 random(seed);
    std::vector<std::string> records(1 + random() % 20);
    Columns columns;
    std::string all;
    std::vector<std::size_t> all_ends;
    for (std::string& record : records) {
      record.resize(random() % 60);
      for (char& byte : record) byte = static_cast<char>(random() % (seed % 256 + 1));
      std::vector<const char*> cuts(random() % 6);
      for (const char*& cut : cuts) cut = record.data() + random() % (record.size() + 1);
      std::ranges::sort(cuts);
      columns.add(record, cuts);
      all_ends.push_back((all += record).size());
    }
    std::vector<std::size_t> ends;
    ASSERT_EQ(Columns::unpack(columns.pack(), ends), all) << seed;
    ASSERT_EQ(ends, all_ends) << seed;
  }
}

TEST(PackedColumns, ThatDoNotAddUpAreDamage) {
  std::vector<std::size_t> ends;
  EXPECT_EQ(Columns::unpack(packed_by_zstd("\2\1\2\1xzy"), ends), "xyz");
  for (const char* plain :
       {"", "\2\1\2\1xz", "\2\1\2\1xzyy", "\2\177\2\1xzy", "\377\377\377\1\1"}) {
    EXPECT_THROW(Columns::unpack(packed_by_zstd(plain), ends), Damaged) << plain;
  }
}

}  // namespace
}  // namespace recon
