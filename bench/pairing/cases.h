#pragma once

#include <cstdint>
#include <filesystem>

// Each prints a Markdown table, and throws test::WrongCount for a wrong answer.
namespace recon::bench {

void measure_invoices(std::uint64_t invoices, std::uint64_t repeats);
// With an empty `folder` it makes up `transfers` pairs.
void measure_alike(const std::filesystem::path& folder, std::uint64_t transfers,
                   std::uint64_t repeats);
void measure_hostile(std::uint64_t open, std::uint64_t repeats);

}  // namespace recon::bench
