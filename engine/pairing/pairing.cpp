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

// The first source's keys tend to lie in their order, which spares the cache.
void put_links_in_order(std::span<const Record> records, Result& result) {
  std::vector<std::uint32_t> link_of(records.size(), UINT32_MAX);
  for (std::uint32_t link = 0; link < result.links.size(); ++link) {
    const auto members = result.of(result.links[link]);
    link_of[*std::ranges::min_element(members, {},
                                      [&](auto record) { return records[record].side; })] = link;
  }
  std::vector<std::pair<std::string_view, Group>> named;
  named.reserve(result.links.size());
  for (std::size_t record = 0; record < records.size(); ++record) {
    if (link_of[record] != UINT32_MAX)
      named.emplace_back(records[record].key, result.links[link_of[record]]);
  }
  std::ranges::sort(named, {}, [](const auto& link) { return link.first; });
  std::ranges::transform(named, result.links.begin(), [](const auto& link) { return link.second; });
}

}  // namespace

Result find_links(const Rule& rule, std::span<const Record> records, Nanos now) {
  Result result;
  std::vector<Standing> standings(records.size());
  for (std::uint32_t pass = 0; pass < rule.passes.size(); ++pass) {
    Search search(rule, pass, records, now, standings, result);
    run_pass(search);
  }
  put_links_in_order(records, result);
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
  constexpr std::array<std::string_view, 7> kWords = {
      "",
      "this pass only suggests",
      "but another record fits as well",
      "but so many sums are near it that this may be chance",
      "but the search for others ran out",
      "but not surely enough",
      "but a person has parted two of them"};
  return kWords[static_cast<std::size_t>(doubt)];
}

}  // namespace recon::pairing
