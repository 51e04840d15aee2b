#include "app/init/rule_text.h"

#include <fmt/format.h>

#include <algorithm>

#include "app/init/term.h"
#include "base/terminal.h"
#include "base/text.h"

namespace recon::init {

std::string UniqueNames::take(const std::string& wanted) {
  constexpr std::size_t kMaxNameBytes = 56;
  const std::string_view stem = utf8_prefix(wanted, kMaxNameBytes);
  std::string name(stem);
  for (int number = 2; !taken_.insert(name).second; ++number) {
    name = fmt::format("{}_{}", stem, number);
  }
  return name;
}

std::string rule_text(const std::vector<Input>& inputs, const RuleProposal& proposal,
                      const std::vector<std::string>& comments) {
  std::string out;
  const auto line = [&out](std::size_t depth, std::string_view text, std::string_view remark = {}) {
    out.append(2 * depth, ' ').append(text);
    if (!remark.empty()) out.append(text.empty() ? "# " : "  # ").append(printable(remark));
    out += '\n';
  };
  const auto lines = [&line](std::size_t depth, const YamlSettings& settings) {
    for (const auto& [name, value] : settings) line(depth, fmt::format("{}: {}", name, value));
  };
  for (const std::string& comment : comments) line(0, {}, comment);
  line(0, "reconciliations:");
  line(1, "main:");
  if (inputs.front().is_subject) {
    const Nanos delay = proposal.usual_delay / kMillisecond * kMillisecond;
    line(2, "within: " + format_duration((2 * delay / kMinute + 1) * kMinute),
         "99% of the shared keys reached all their subjects within " + format_duration(delay));
  } else if (std::ranges::count(inputs, Inlet::kSubjects, &Input::inlet) == 0) {
    line(2, "within: 5m", "how long the sources may disagree, once the rule is served");
  } else {
    line(2, {},
         "To serve this rule, add a deadline such as `within: 5m`, and each source's `subject`.");
  }
  line(2, "sources:");
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    const RuleProposal::Source& source = proposal.sources[i];
    line(3, yaml_text(inputs[i].name) + ":", source.about);
    if (inputs[i].is_subject) line(4, "subject: " + yaml_text(inputs[i].origin));
    if (!inputs[i].inlet_setting.empty()) line(4, inputs[i].inlet_setting);
    lines(4, source.settings);
    if (!source.fields.empty()) line(4, "fields:");
    lines(5, source.fields);
  }
  if (!proposal.comparisons.empty()) line(2, "compare:");
  lines(3, proposal.comparisons);
  if (!proposal.passes.empty()) line(2, "pair:");
  for (const std::string& pass : proposal.passes) line(3, "- " + pass);
  return out;
}

}  // namespace recon::init
