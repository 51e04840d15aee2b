#include "actors/router/connectors.h"

#include <algorithm>

#include "cluster/copies/copy_stream.h"

namespace recon {

void Connectors::follow(Context& context, const ConnectorSettings& settings,
                        const pb::Frame& frame) {
  const Rule& rule = *settings.rule;
  if (std::exchange(definition_, rule.definition) == rule.definition) return;
  by_source_.clear();
  for (ConnectorSettings own = settings; own.source < rule.sources.size(); ++own.source) {
    if (!rule.sources[own.source].is_copied()) continue;
    own.read = {};
    for (const pb::Cursor& cursor : frame.cursors()) {
      if (cursor.stream() == names_of(rule).copy_stream(rule.sources[own.source].name))
        own.read = {cursor.anchor(), cursor.sequence() / kCopySpan};
    }
    One& one = by_source_[own.source];
    Supervised<ConnectorAddress, ConnectorStatus>::Plan plan{
        "connector", rule.name + "/connector/" + rule.sources[own.source].name,
        std::bind_front(run_connector, own)};
    plan.on_report = [&one](ConnectorStatus status) {
      if (status.mark.time != one.status.mark.time) one.changed.raise();
      one.status = std::move(status);
    };
    one.actor.emplace(context, plan);
  }
}

void Connectors::borrow(const Rule& rule, const pb::Frame& before, Nanos clock) {
  for (std::uint32_t source = 0; source < rule.sources.size(); ++source) {
    if (!rule.sources[source].is_copied()) continue;
    One& one = by_source_[source];
    for (const pb::Cursor& cursor : before.cursors()) {
      if (cursor.stream() != names_of(rule).copy_stream(rule.sources[source].name)) continue;
      one.status.mark = {0, cursor.sequence() / kCopySpan, later(clock, 1)};
      one.changed.raise();
    }
  }
}

Connectors::One* Connectors::of(std::uint32_t source) {
  const auto found = by_source_.find(source);
  return found == by_source_.end() ? nullptr : &found->second;
}

bool Connectors::have_problem() const {
  return std::ranges::any_of(
      by_source_, [](const auto& each) { return !each.second.status.report.problem().empty(); });
}

}  // namespace recon
