// Measures the passes: on files of invoices and of alike texts, and on input that is meant to
// stall.
#include <string>

#include "bench/pairing/cases.h"
#include "tests/system/harness/program.h"

namespace recon::bench {
namespace {

constexpr const char* kUsage = R"(usage: build/pairing [OPTIONS]

Measures rules with passes.

  --case NAME         invoices, alike or hostile (all three)
  --invoices N        of the larger run; the smaller has a tenth (1000000)
  --transfers N       made-up pairs with alike texts (20000)
  --transactions DIR  in their place: sent.csv and received.csv with id, date, amount and memo,
                      and the true pairs of their ids in pairs.csv
  --open N            records in one scope; a tenth as many have equal amounts (100000)
  --repeats N         times are the least of so many runs (3)

Exit status: 0 every count was right, 1 one was not, 2 could not run.
)";

int run(test::Flags& flags) {
  const std::string only = flags.text("--case", "");
  const std::uint64_t invoices = flags.number("--invoices", 1'000'000, 100, 9'000'000);
  const std::uint64_t transfers = flags.number("--transfers", 20'000, 100, 10'000'000);
  const std::string transactions = flags.text("--transactions", "");
  const std::uint64_t open = flags.number("--open", 100'000, 100, 10'000'000);
  const std::uint64_t repeats = flags.number("--repeats", 3, 1, 100);
  flags.refuse_the_rest();
  if (!only.empty() && only != "invoices" && only != "alike" && only != "hostile") {
    throw Error("--case takes invoices, alike or hostile");
  }
  // First, since it reads the peak memory of all children so far.
  if (only.empty() || only == "invoices") measure_invoices(invoices, repeats);
  if (only.empty() || only == "alike") measure_alike(transactions, transfers, repeats);
  if (only.empty() || only == "hostile") measure_hostile(open, repeats);
  return 0;
}

}  // namespace
}  // namespace recon::bench

int main(int argc, char** argv) {
  return recon::test::run_program("pairing", recon::bench::kUsage, argc, argv, recon::bench::run);
}
