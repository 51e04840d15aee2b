#include "app/init/trial.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <set>

#include "app/init/rule_text.h"
#include "base/memory_size.h"
#include "base/terminal.h"
#include "engine/pairing/pairing.h"
#include "formats/rules/file.h"
#include "match/run.h"

namespace recon::init {
namespace {

RulePtr compiled(const std::vector<Input>& inputs, const RuleProposal& proposal) {
  const RuleUse use = inputs.front().is_subject ? RuleUse::kServe : RuleUse::kFiles;
  return parse_rules(rule_text(inputs, proposal, {}), "the proposed rule", use).front();
}

// What the breaks of a rule with passes have in common.
class BreakTally {
 public:
  void take(const Outcome& outcome) {
    std::set<std::string> passes;
    for (const Suggestion& each : outcome.suggestions) passes.insert(each.pass);
    for (const std::string& pass : passes) ++suggested[pass];
    for (const Difference& each : outcome.differences) {
      if (each.field == "amount" && unequal_links_.insert(outcome.link.id).second) take(each);
    }
  }

  // Empty unless one is the usual.
  [[nodiscard]] std::string recurring_difference() const {
    constexpr std::size_t kLeastLinks = 3;
    const auto usual =
        std::ranges::max_element(shortfalls_, {}, [](const auto& each) { return each.second; });
    if (usual == shortfalls_.end() || usual->second < kLeastLinks ||
        5 * usual->second < unequal_links_.size()) {
      return {};
    }
    return fmt::format(
        "In {0} of {1} whose amounts differ, {2} is short by {3}. If that is agreed, give the "
        "comparison `allow: [{{name: agreed, source: {2}, short_by: {3}}}]`.",
        with_thousands(usual->second), counted(unequal_links_.size(), "link"), usual->first.first,
        usual->first.second);
  }

  std::map<std::string, std::uint64_t> suggested;  // records, by pass

 private:
  void take(const Difference& difference) {
    std::vector<std::pair<Quantity, std::string>> sizes;
    int scale = 2;
    for (const NamedValues& source : difference.by_source) {
      if (source.values.size() != 1) return;
      const auto number = Decimal::parse(source.values.front().value_or(""));
      const auto amount = number ? quantity_of(*number) : std::nullopt;
      if (!amount) return;
      sizes.emplace_back(magnitude(*amount), source.name);
      scale = std::max(scale, number->reduced().scale);
    }
    const auto [given, due] = std::ranges::minmax(sizes);
    const Quantity gap = due.first - given.first;
    if (gap == 0) return;
    const Quantity unit = unit_of_scale(scale);
    ++shortfalls_[{given.second, Decimal{gap / unit, scale}.text()}];
    const Quantity permille = (2000 * gap / due.first + 1) / 2;
    if (magnitude(due.first * permille / 1000 - gap) < unit)
      ++shortfalls_[{given.second, Decimal{permille, 1}.reduced().text() + "%"}];
  }

  std::set<std::uint64_t> unequal_links_;
  std::map<std::pair<std::string, std::string>, std::size_t> shortfalls_;  // by source and size
};

}  // namespace

void try_proposal(const std::vector<Input>& inputs, RuleProposal& proposal) {
  const RulePtr rule = compiled(inputs, proposal);
  for (std::size_t i = 0; i < inputs.size() && !inputs[i].is_subject; ++i) {
    const Input::Trial trial = inputs[i].try_source(rule->sources[i]);
    for (const auto& [name, value] : proposal.sources[i].settings) {
      if (name != "where") continue;
      proposal.remarks.push_back(
          fmt::format("Left out as no transactions: {} of {}, by `where: {}`.",
                      counted(trial.filtered, "record"), inputs[i].name, value));
    }
    if (trial.rejected == 0) continue;
    proposal.remarks.push_back(fmt::format("{} of {} will be rejected, the first on {}.",
                                           counted(trial.rejected, "record"), inputs[i].name,
                                           trial.first_rejection));
  }
}

std::uint64_t try_passes(const std::vector<Input>& inputs, RuleProposal& proposal) {
  MatchJob job{.rule = compiled(inputs, proposal)};
  std::vector<FileArgument> files;
  for (const Input& input : inputs) {
    for (const std::string& path : input.paths) files.push_back({input.name, path});
  }
  job.files = open_files(*job.rule, files);
  BreakTally tally;
  RowStyle style{.selection = Selection::kBreaks};
  style.render = [&tally](std::string& /*text*/, const Outcome& outcome) { tally.take(outcome); };
  Scratch scratch(MemoryPlan(default_memory(), 1), usual_temp_folder());
  const Totals totals = run_match(job, load_files(job, 0, scratch), style, scratch).totals;

  std::uint64_t links = 0;
  for (const Pass& pass : job.rule->passes) {
    links += totals.links.at(pass.name);
    std::vector<std::string> deeds;
    if (!pass.only_suggests)
      deeds.push_back("makes " + counted(totals.links.at(pass.name), "link"));
    if (const std::uint64_t count = tally.suggested[pass.name]; count > 0 || pass.only_suggests)
      deeds.push_back("suggests partners for " + counted(count, "record"));
    proposal.remarks.push_back(
        fmt::format("Pass {} {}, by {}.", pass.name, fmt::join(deeds, " and "),
                    fmt::join(pairing::grounds_of(*job.rule, pass), " and ")));
  }
  proposal.remarks.push_back(fmt::format("That leaves {} matched, {} mismatched and {} missing.",
                                         counted(totals.keys.of(Status::kMatched), "record"),
                                         with_thousands(totals.keys.of(Status::kMismatched)),
                                         with_thousands(totals.keys.of(Status::kMissing))));
  if (std::string remark = tally.recurring_difference(); !remark.empty())
    proposal.remarks.push_back(std::move(remark));
  return links;
}

}  // namespace recon::init
