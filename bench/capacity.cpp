// Measures what a waiting key costs, and what becomes of a node that holds tens of millions.
#include <fmt/core.h>

#include <algorithm>
#include <vector>

#include "base/error.h"
#include "bench/capacity/cases.h"
#include "tests/system/harness/program.h"

namespace recon::bench {
namespace {

constexpr const char* kUsage = R"(usage: build/capacity [OPTIONS]

  --case NAME    size, expiry, settled or node (default: all)
  --keys N       that are held (20,000,000, for which the temporary folder needs 10 GB)
  --memory MIB   for the node, which must stay under it (1,024; at least 128)
  --fresh N      keys of three events in each backlog (300,000)
  --expiring N   keys whose deadlines pass in the node (a twentieth)
  --within TIME  two thirds of it must outlast the load (90s, and 1s for 100,000 keys)

Exit status: 0 all held, 1 something did not, 2 could not run.
)";

struct Case {
  std::string name;
  bool (*measure)(const Settings&);
};

Settings read_settings(test::Flags& flags) {
  const auto count = [&flags](const char* name, std::uint32_t otherwise, std::uint32_t least,
                              std::uint32_t most) {
    return static_cast<std::uint32_t>(flags.number(name, otherwise, least, most));
  };
  Settings settings;
  settings.keys = count("--keys", 20'000'000, 10'000, 1'000'000'000);
  settings.expiring = count("--expiring", settings.keys / 20, 1, settings.keys);
  settings.sampled = std::min(settings.keys / 100, 20'000U);
  settings.fresh = count("--fresh", 300'000, 1000, 10'000'000);
  settings.memory_bytes = flags.number("--memory", 1024, 128, 1 << 20) << 20;
  settings.within = flags.duration("--within", (90 + Nanos{settings.keys} / 100'000) * kSecond);
  return settings;
}

int run_cases(test::Flags& flags) {
  std::vector<Case> cases = {{"size", measure_key_size},
                             {"expiry", measure_expiry},
                             {"settled", measure_settled},
                             {"node", measure_node}};
  const std::string only = flags.text("--case", "all");
  std::erase_if(cases, [&only](const Case& each) { return only != "all" && each.name != only; });
  if (cases.empty()) throw Error("there is no case " + only + "; see --help");
  const Settings settings = read_settings(flags);
  flags.refuse_the_rest();

  int status = 0;
  for (const Case& each : cases) {
    try {
      if (!each.measure(settings)) status = 1;
    } catch (const std::exception& error) {
      fmt::print("  FAILED: {}\n", error.what());
      status = 1;
    }
  }
  return status;
}

}  // namespace
}  // namespace recon::bench

int main(int argc, char** argv) {
  return recon::test::run_program("capacity", recon::bench::kUsage, argc, argv,
                                  recon::bench::run_cases);
}
