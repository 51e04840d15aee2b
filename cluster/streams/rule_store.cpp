#include "cluster/streams/rule_store.h"

#include <algorithm>

#include "base/packing.h"
#include "engine/stored.h"
#include "formats/rules/file.h"
#include "proto/log.pb.h"

namespace recon {
namespace {

RulePtr in_generation(const Rule& rule, std::uint32_t generation) {
  const auto copy = std::make_shared<Rule>(rule);
  copy->generation = generation;
  return copy;
}

}  // namespace

Nanos RuleVersion::start() const {
  if (rule->start.kind == Start::Kind::kAll) return kDawn;
  return rule->start.kind == Start::Kind::kNew ? since : rule->start.time;
}

RulePtr RuleVersion::rule_of(std::uint32_t generation) const {
  if (rebuild && rebuild->rule->generation == generation) return rebuild->rule;
  return rule->generation == generation ? rule : nullptr;
}

RuleVersion RuleVersion::followed_by(const Rule& next) const {
  return {.rule = in_generation(next, rule->generation),
          .sequence = sequence,
          .since = since,
          .generations = generations};
}

RuleVersion RuleVersion::with_rebuild_begun(Rebuild begun) const {
  begun.rule = in_generation(*begun.rule, generations + 1);
  RuleVersion next = with_rebuild(std::move(begun));
  ++next.generations;
  return next;
}

RuleVersion RuleVersion::with_rebuild(std::optional<Rebuild> next) const {
  RuleVersion version = followed_by(*rule);
  version.defaults = defaults;
  version.rebuild = std::move(next);
  version.is_aside = true;
  return version;
}

RuleVersion RuleVersion::with_proposal(std::optional<Proposed> next) const {
  RuleVersion version = with_rebuild(rebuild);
  version.proposed = std::move(next);
  return version;
}

std::string packed_authorship(const Rule& rule) {
  return rule.edition < 2 || rule.authorship.by.name.empty() ? "" : pack_parts(rule.authorship);
}

RuleVersion parse_rule_version(const StoredMessage& message) {
  const auto stored = parse_stored<pb::StoredRule>(message.body, "the stored rule");
  const auto compile = [&stored](const auto& own) {
    const RulePtr rule =
        with_authorship(*in_edition(compile_definition(own.definition()), stored.format()),
                        unpack_parts<Authorship>(own.authorship()));
    return own.generation() > 1 ? in_generation(*rule, own.generation()) : rule;
  };
  RuleVersion version{compile(stored),
                      message.sequence,
                      message.time,
                      stored.removed(),
                      stored.since(),
                      std::max(stored.defaults(), 1U),
                      std::max(stored.generations(), 1U),
                      std::nullopt,
                      stored.is_aside(),
                      stored.handed_over()};
  if (const pb::ProposedRule& own = stored.proposed(); stored.has_proposed())
    version.proposed = {compile(own.change()), own.rebuilds(), own.change().from()};
  if (!stored.has_rebuild()) return version;
  const pb::Rebuild& rebuild = stored.rebuild();
  version.rebuild = {compile(rebuild),
                     rebuild.from(),
                     rebuild.carries_all(),
                     {rebuild.rejections().begin(), rebuild.rejections().end()},
                     rebuild.is_sealing()};
  return version;
}

Task<std::optional<RuleVersion>> latest_rule(Broker& broker, Names names) {
  try {
    const auto message = co_await broker.last_message(names.state_stream(), names.rule());
    if (message) co_return parse_rule_version(*message);
  } catch (const BrokerError& error) {
    if (error.kind() != BrokerError::Kind::kNoStream) throw;
  }
  co_return std::nullopt;
}

Task<std::optional<RuleVersion>> rule_from(Broker& broker, Names names, std::uint64_t sequence) {
  const auto message = co_await broker.next_message(names.state_stream(), names.rule(), sequence);
  if (!message) co_return std::nullopt;
  co_return parse_rule_version(*message);
}

Task<std::vector<RuleVersion>> all_rules(Broker& broker, Names names) {
  std::vector<RuleVersion> versions;
  for (auto version = co_await rule_from(broker, names, 1); version;) {
    versions.push_back(*version);
    version = co_await rule_from(broker, names, versions.back().sequence + 1);
  }
  co_return versions;
}

bool ends_generation(const RuleVersion& version, std::uint32_t generation) {
  const std::uint32_t running = version.rule->generation;
  return running > generation ||
         (running == generation && version.rebuild && version.rebuild->is_sealing);
}

Task<std::optional<RuleVersion>> next_change(Broker& broker, Names names, std::uint64_t sequence) {
  for (;;) {
    auto next = co_await rule_from(broker, names, sequence + 1);
    if (!next || next->removed || ends_generation(*next, names.generation) ||
        (!next->is_aside && next->rule->generation == names.generation)) {
      co_return next;
    }
    sequence = next->sequence;
  }
}

Task<> store_rule_after(Broker& broker, Names names, RuleVersion version) {
  pb::StoredRule stored;
  stamp(stored, version.rule->edition);
  stored.set_defaults(version.defaults);
  stored.set_definition(version.rule->definition);
  stored.set_removed(version.removed);
  stored.set_since(version.since);
  stored.set_is_aside(version.is_aside);
  stored.set_authorship(packed_authorship(*version.rule));
  if (const auto& own = version.proposed) {
    pb::Rebuild& change = *stored.mutable_proposed()->mutable_change();
    change.set_definition(own->rule->definition);
    change.set_authorship(packed_authorship(*own->rule));
    change.set_from(own->from);
    stored.mutable_proposed()->set_rebuilds(own->rebuilds);
  }
  if (version.generations > 1) {
    stored.set_generation(version.rule->generation);
    stored.set_generations(version.generations);
    stored.set_handed_over(version.handed_over);
  }
  if (const std::optional<Rebuild>& own = version.rebuild) {
    pb::Rebuild& rebuild = *stored.mutable_rebuild();
    rebuild.set_definition(own->rule->definition);
    rebuild.set_generation(own->rule->generation);
    rebuild.set_authorship(packed_authorship(*own->rule));
    rebuild.set_from(own->from);
    rebuild.set_carries_all(own->carries_all);
    rebuild.set_is_sealing(own->is_sealing);
    *rebuild.mutable_rejections() = {own->rejections.begin(), own->rejections.end()};
  }
  const Append message{names.rule(), "", stored.SerializeAsString(), version.sequence};
  co_await broker.append(message);
}

Task<> mark_removed(Broker& broker, Names names) {
  auto latest = co_await latest_rule(broker, names);
  if (!latest || latest->removed) co_return;
  latest->removed = true;
  co_await store_rule_after(broker, names, *latest);
}

}  // namespace recon
