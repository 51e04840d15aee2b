#include <fmt/format.h>

#include <algorithm>
#include <limits>
#include <sstream>

#include "tests/chaos/parts/run.h"
#include "tests/system/harness/program.h"

namespace recon::chaos {
namespace {

constexpr const char* kUsage = R"(usage: scripts/chaos [OPTIONS]

Runs three nodes on three NATS servers under load and faults, and judges what they publish.

  --seed N              of the first run (default: random)
  --runs N              with seeds counting up (1)
  --duration TIME       the least time of faults; every fault comes once in any case (60s)
  --rate N              events a second (300)
  --faults A,B          {}
  --partitions N        of the rule; it must divide 36 (by the seed: 1 to 4)
  --by keys|passes      how records meet; passes need one partition (by the seed)
  --connector yes|no    whether a second rule follows two PostgreSQL tables (yes)
  --memory SIZE         of each node, so little that keys go to disk, or `default` (by the seed)
  --sync-interval TIME  for NATS, or `always` (its own default)
  --clock-allowance T   for the nodes (their default)
  --logs FOLDER         where a failed run leaves its logs (the temporary folder)

Exit status: 0 no findings, 1 findings, 2 could not run.
)";

std::string fault_names() {
  std::vector<std::string_view> names;
  names.reserve(kFaults.size());
  for (const Fault& fault : kFaults) names.push_back(fault.name);
  return fmt::to_string(fmt::join(names, ","));
}

std::string usage() { return fmt::format(kUsage, fault_names()); }

std::vector<Fault> parse_faults(const std::string& list) {
  std::vector<Fault> faults;
  std::istringstream names(list + ",");
  for (std::string name; std::getline(names, name, ',');) {
    const auto fault = std::ranges::find(kFaults, name, &Fault::name);
    if (fault == kFaults.end()) {
      throw Error(fmt::format("there is no fault \"{}\"; choose from {}", name, fault_names()));
    }
    faults.push_back(*fault);
  }
  return faults;
}

int run_all(test::Flags& flags) {
  RunSettings settings;
  settings.seed =
      flags.number("--seed", std::random_device()(), 0, std::numeric_limits<std::uint64_t>::max());
  settings.duration = flags.duration("--duration", settings.duration);
  settings.rate = static_cast<int>(flags.number("--rate", 300, 1, 100'000));
  settings.faults = parse_faults(flags.text("--faults", fault_names()));
  const std::string connector = flags.text("--connector", "yes");
  if (connector != "yes" && connector != "no") throw Error("--connector takes yes or no");
  settings.has_connector = connector == "yes";
  settings.sync_interval = flags.text("--sync-interval", "");
  settings.clock_allowance = flags.duration("--clock-allowance", settings.clock_allowance);
  if (const std::uint64_t partitions = flags.number("--partitions", 0, 0, kShards);
      partitions > 0) {
    if (kShards % partitions != 0) throw Error(fmt::format("--partitions must divide {}", kShards));
    settings.partitions = static_cast<std::uint32_t>(partitions);
  }
  if (const std::string by = flags.text("--by", ""); !by.empty()) {
    if (by != "keys" && by != "passes") throw Error("--by takes keys or passes");
    settings.has_passes = by == "passes";
    if (by == "passes" && settings.partitions > 1U) throw Error("passes need one partition");
  }
  if (const std::string memory = flags.text("--memory", ""); !memory.empty()) {
    settings.memory = memory == "default" ? "" : memory;
  }
  settings.logs = flags.text("--logs", settings.logs);
  const std::uint64_t runs = flags.number("--runs", 1, 1, 100'000);
  flags.refuse_the_rest();

  std::vector<std::uint64_t> failed;
  for (std::uint64_t run = 0; run < runs; ++run, ++settings.seed) {
    if (!run_chaos(settings)) failed.push_back(settings.seed);
  }
  fmt::print("{} of {} runs passed\n", runs - failed.size(), runs);
  if (failed.empty()) return 0;
  fmt::print("failed seeds: {}\n", fmt::join(failed, " "));
  return 1;
}

}  // namespace
}  // namespace recon::chaos

int main(int argc, char** argv) {
  return recon::test::run_program("chaos", recon::chaos::usage(), argc, argv,
                                  recon::chaos::run_all);
}
