#include "engine/pairing/pairing.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "engine/pairing/search.h"

namespace recon::pairing {
namespace {

void run_pass(Search& search) {
  if (search.pass.mentions) return link_mentioned(search);
  if (!search.pass.adds_up.empty()) return link_sums(search);
  return search.pass.similar.empty() ? link_nearest(search) : link_similar(search);
}

}  // namespace

Result find_links(const Rule& rule, std::span<const Record> records, Nanos now) {
  Result result;
  std::vector<Standing> standings(records.size());
  for (std::uint32_t pass = 0; pass < rule.passes.size(); ++pass) {
    Search search(rule, pass, records, now, standings, result);
    run_pass(search);
  }
  const auto first_key = [&](const Group& group) {
    return records[result.members[group.first]].key;
  };
  std::ranges::sort(result.links, {}, first_key);
  std::erase_if(result.suggestions, [&](const Group& group) {
    return std::ranges::any_of(result.of(group), [&](std::uint32_t record) {
      return standings[record] == Standing::kLinked;
    });
  });
  return result;
}

std::vector<std::string> grounds_of(const Rule& rule, const Pass& pass) {
  std::vector<std::string> grounds;
  if (!pass.same.empty()) grounds.push_back(fmt::format("the same {}", fmt::join(pass.same, ", ")));
  for (const Pass::Near& near : pass.near) {
    grounds.push_back(fmt::format("{} within {}", near.field, near.text));
  }
  if (const auto& mention = pass.mentions) {
    grounds.push_back(fmt::format("a mention of {}.{} in {}.{}",
                                  rule.sources[1 - mention->source].name, mention->value,
                                  rule.sources[mention->source].name, mention->text));
  }
  if (!pass.adds_up.empty()) grounds.push_back("an equal sum of " + pass.adds_up);
  if (!pass.similar.empty())
    grounds.push_back(fmt::format("alike {}", fmt::join(pass.similar, ", ")));
  return grounds;
}

std::string_view words_for(Doubt doubt) {
  constexpr std::array<std::string_view, 5> kWords = {
      "", "this pass only suggests", "but another record fits as well",
      "but so many sums are near it that this may be chance", "but not surely enough"};
  return kWords[static_cast<std::size_t>(doubt)];
}

}  // namespace recon::pairing
