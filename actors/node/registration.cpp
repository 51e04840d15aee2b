#include "actors/node/registration.h"

#include <absl/cleanup/cleanup.h>
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <array>

#include "cluster/streams/log_writer.h"
#include "formats/rules/change.h"

namespace recon {
namespace {

constexpr Nanos kCheckPeriod = 2 * kSecond;
constexpr Nanos kRebuildCheckPeriod = 250 * kMillisecond;
// Looking a rule's streams over takes many requests, so a node does that for one in this time.
constexpr Nanos kInspectionPause = 100 * kMillisecond;
constexpr Nanos kConnectionPause = 20 * kMillisecond;

class RuleRefused : public Error {
 public:
  using Error::Error;
};

}  // namespace

Registration::Registration(Context& context, const NodeSettings& settings, RulePtr own,
                           Signal changed)
    : context_(context),
      settings_(settings),
      own_(std::move(own)),
      names_{own_->name},
      changed_(std::move(changed)),
      job_(context.loop.start(run())) {}

Task<> Registration::run() {
  while (!removed_ && fatal_.empty()) {
    while (!context_.broker.connection().up) co_await context_.loop.sleep(kConnectionPause);
    Nanos pause = kRetryPause;
    try {
      co_await check();
      obstacle_.clear();
      pause = next_rule() ? kRebuildCheckPeriod : kCheckPeriod;
    } catch (const BrokerError& error) {
      // An election is no reason to call a working node unready.
      if (!obstacle_.empty() || error.kind() == BrokerError::Kind::kRefused)
        obstacle_ = error.what();
    } catch (const InputUnusable& error) {
      // Later on, one reconciliation's trouble must not end the others.
      (is_first_look_ && !error.is_absent() ? fatal_ : obstacle_) = error.what();
      is_first_look_ = false;
    } catch (const RuleRefused& error) {
      fatal_ = error.what();
    } catch (const NewerFormat& error) {
      fatal_ = error.what();
    } catch (const Error& error) {
      obstacle_ = error.what();
    }
    if (pause == kRetryPause) inspect_at_ = kDawn;
    changed_.raise();
    co_await context_.loop.wait(wake_, pause);
  }
}

Task<> Registration::check() {
  if (context_.loop.now() < inspect_at_) {
    const auto last = co_await context_.broker.last_message(names_.state_stream(), names_.rule());
    if (last && last->sequence == current_->sequence && last->time == current_->time) co_return;
  }
  inspect_at_ = kDawn;
  has_expiring_holds_ = false;
  co_await follow_newest();
  if (removed_) co_return;
  if (can_upgrade()) co_await upgrade();
  if (!is_offered_ || !is_stored_) co_await offer_own();
  co_await find_inputs(current_->rule);
  is_first_look_ = false;
  if (is_offered_ && !next_rule() && !has_expiring_holds_ && !can_upgrade())
    inspect_at_ = context_.loop.now() + kInspectionPause * std::ssize(settings_.rules);
}

Task<> Registration::follow_newest() {
  auto newest = co_await latest_rule(context_.broker, names_);
  is_stored_ = newest.has_value();
  if (newest && newest->removed) {
    if (!current_) throw Error("it is being removed: let `recon remove` finish, or run it again");
    removed_ = true;
    context_.runtime.probe().log(Severity::kWarning,
                                 "the reconciliation was removed; take it out of the rule file, or "
                                 "the next start creates it again",
                                 {{"reconciliation", names_.name}});
    co_return;
  }
  const RulePtr rule = newest ? newest->rule : own_;
  const RulePtr next = newest && newest->rebuild ? newest->rebuild->rule : nullptr;
  // A deposed leader's answer must not bring back the streams of a generation that has ended.
  const bool is_old = newest && current_ && newest->time < current_->time;
  if (!is_old) co_await ensure_streams(rule, next);
  if (!newest || (current_ && newest->time <= current_->time)) co_return;

  const RulePtr known = current_ ? current_->rule_of(rule->generation) : nullptr;
  const bool is_anew =
      !current_ || newest->sequence <= current_->sequence ||
      newest->generations < current_->generations ||
      (known && (rule->shards != known->shards || rule->partitions != known->partitions));
  std::map<std::string, std::uint64_t> frames;
  if (!is_anew) frames = first_frames_;
  const std::array rules = {rule, next};
  for (const RulePtr& each : rules) {
    for (std::uint32_t partition = 0; each && partition < each->partitions; ++partition) {
      const Names names = names_of(*each, partition);
      if (frames.contains(names.log_stream())) continue;
      const LoggedFrame last = co_await last_frame(context_.broker, names);
      frames[names.log_stream()] = last.frame.number();
    }
  }
  first_frames_ = std::move(frames);
  if (is_anew) ++incarnation_;
  const bool is_new_version = !current_ || current_->rule->version != rule->version;
  current_ = std::move(newest);
  if (is_new_version && rule->version > own_->version) {
    context_.runtime.probe().log(Severity::kWarning,
                                 "the cluster has a higher version of the rule than this node's "
                                 "file, and the node follows the cluster",
                                 {{"reconciliation", names_.name},
                                  {"cluster_version", std::to_string(rule->version)},
                                  {"file_version", std::to_string(own_->version)}});
  }
}

// A version is stored only once its inputs are found, so that a mistyped subject can be mended
// without raising it, and cannot stop a running cluster's clock.
Task<> Registration::offer_own() {
  // A file that came with the rebuild must not be offered as a version if that is cancelled.
  while (!is_stored_ || (next_rule() ? own_->version > newest_version() : own_is_newer())) {
    if (is_stored_ && next_rule()) co_return;
    if (is_stored_ && current_->rule->edition < kEdition) co_return;
    co_await find_inputs(own_);
    const RulePtr offered = with_authorship(*own_, {{"the rule file of node " + settings_.name}});
    if (is_stored_ && needs_second_person(*current_->rule, *own_)) {
      const RuleVersion proposing = current_->with_proposal(RuleVersion::Proposed{offered});
      if (!current_->proposed) co_await store(proposing);
      break;
    }
    RuleVersion version = is_stored_ ? current_->followed_by(*offered) : RuleVersion{offered};
    version.since = since_.value();
    co_await store(version);
  }
  is_offered_ = true;
}

void Registration::note_outdated(std::vector<std::string> nodes) {
  const bool could_upgrade = can_upgrade();
  outdated_ = std::move(nodes);
  if (could_upgrade || !can_upgrade()) return;
  inspect_at_ = kDawn;
  check_soon();
}

bool Registration::can_upgrade() const {
  if (!rule() || next_rule() || !is_stored_ || !outdated_ || !outdated_->empty()) return false;
  return rule()->edition < kEdition ||
         (current_->defaults < kEdition && own_->version == rule()->version);
}

// The same version is stored again, so that every shard meets the change at one place in the log.
// Only a file of that version can tell which settings were left to their defaults.
Task<> Registration::upgrade() {
  const absl::Cleanup tried = [this] { has_tried_upgrade_ = true; };
  RuleVersion version = current_->followed_by(*current_->rule);
  version.defaults = current_->defaults;
  if (!own_is_newer() && own_->version == version.rule->version) {
    version.rule = with_later_defaults(version.rule, version.defaults, *own_);
    version.defaults = kEdition;
  }
  version.rule = in_edition(version.rule, kEdition);
  co_await store(version);
  context_.runtime.probe().log(
      Severity::kInfo, "the reconciliation is upgraded, and earlier releases can no longer read it",
      {{"reconciliation", names_.name}});
}

Task<> Registration::store(RuleVersion version) {
  try {
    co_await store_rule_after(context_.broker, names_, version);
  } catch (const BrokerError& error) {
    if (error.kind() != BrokerError::Kind::kConflict) throw;
  }
  co_await follow_newest();
  if (!is_stored_ || current_->sequence == version.sequence) {
    throw try_again("the stored rule cannot be read back yet");
  }
}

std::string Registration::delay() const {
  if (next_rule() && own_->version > newest_version())
    return fmt::format("version {} of the rule waits until the rebuild has ended", own_->version);
  if (!rule() || own_->version <= rule()->version || !outdated_ || outdated_->empty()) return {};
  return fmt::format("version {} of the rule waits until these nodes are upgraded: {}",
                     own_->version, fmt::join(*outdated_, ", "));
}

bool Registration::own_is_newer() const {
  const Rule& running = *current_->rule;
  if (own_->version < running.version) return false;
  const bool is_same = own_->version == running.version;
  const auto reasons =
      is_same
          ? rule_differences(*with_later_defaults(current_->rule, current_->defaults, *own_), *own_)
          : forbidden_changes(running, *own_);
  if (reasons.empty()) return !is_same;
  if (is_same) {
    throw RuleRefused(
        fmt::format("version {} of the rule is already running with other content ({}): set "
                    "`version: {}` to change it",
                    running.version, fmt::join(reasons, "; "), running.version + 1));
  }
  throw RuleRefused(
      fmt::format("version {} of the rule cannot follow version {} ({}): start with the running "
                  "version, and bring this one with `recon apply --rebuild`",
                  own_->version, running.version, fmt::join(reasons, "; ")));
}

Task<> Registration::find_inputs(RulePtr rule) {
  bool needs_holds = false;
  for (std::uint32_t partition = 0; partition < rule->partitions; ++partition) {
    const std::vector<InputPlan> plans = co_await find_inputs(rule, partition);
    needs_holds = needs_holds || std::ranges::any_of(plans, &InputPlan::needs_hold);
    // By every node, so that a hold does not depend on the router's getting to work.
    for (const InputPlan& plan : plans) {
      const std::string holder = names_of(*rule, partition).holder();
      has_expiring_holds_ |= plan.hold_expires;
      if (plan.hold_expires) co_await context_.broker.renew_hold(plan.stream, holder);
    }
  }
  needs_holds_ = needs_holds;
}

Task<std::vector<InputPlan>> Registration::find_inputs(RulePtr rule, std::uint32_t partition) {
  std::vector<InputPlan> plans;
  try {
    plans = co_await plan_inputs(context_.broker, rule, partition);
  } catch (const InputUnusable& error) {
    if (!error.is_absent() || !settings_.create_streams) throw;
  }
  if (plans.empty()) {
    co_await create_missing_inputs(context_.broker, rule, partition, settings_.rules);
    plans = co_await plan_inputs(context_.broker, rule, partition);
  }
  co_return plans;
}

Task<> Registration::ensure_streams(RulePtr rule, RulePtr next) {
  const StreamSpec state{
      names_.state_stream(),
      {names_.rule(), names_.snapshots(), names_.delivery(">"), names_.note(">")},
      0,
      rule->replicas};
  // The trimmer ages it. Nodes of the first edition would set their max_age again and again.
  const Nanos outcome_age = rule->edition > 1 ? 0 : rule->history;
  const StreamSpec outcomes{
      names_.outcome_stream(), {names_.outcomes()}, outcome_age, rule->replicas};
  const StreamSpec history{
      names_.history_stream(), {names_.history(">")}, rule->history, rule->replicas};
  const StreamInfo info = co_await ensure_stream(state);
  if (!since_) since_ = info.now;
  const std::array rules = {rule, next};
  for (const RulePtr& each : rules) {
    for (std::uint32_t partition = 0; each && partition < each->partitions; ++partition) {
      const Names names = names_of(*each, partition);
      const StreamSpec log{names.log_stream(), {names.log()}, 0, each->replicas};
      co_await ensure_stream(log);
    }
  }
  for (const Source& source : rule->sources) {
    const StreamSpec copy{
        names_.copy_stream(source.name), {names_.copy(source.name)}, 0, rule->replicas};
    if (source.is_copied()) co_await ensure_stream(copy);
  }
  co_await ensure_stream(history);
  co_await ensure_stream(outcomes);
}

Task<StreamInfo> Registration::ensure_stream(StreamSpec spec) {
  // The server would pack a block again for each snapshot's chunk that is deleted from it. It heeds
  // an update of this only from its next start.
  spec.is_compressed = spec.name != names_.state_stream();
  std::optional<StreamInfo> info = co_await context_.broker.info_if_any(spec.name);
  if (!info) {
    co_await context_.broker.create_stream(spec);
    info = co_await context_.broker.stream_info(spec.name);
  }
  // Its owner may have made it, as an account that demands max_bytes requires.
  std::string unfit = info->unfit_setting;
  if (info->denies_purge && spec.name != names_.history_stream()) unfit = "deny_purge";
  if (info->denies_delete && spec.name == names_.state_stream()) unfit = "deny_delete";
  if (!unfit.empty()) {
    throw Error(fmt::format(
        "stream {} has `{}`, with which recon cannot keep and trim its data, and NATS lets nobody "
        "change that: create the stream again without it",
        spec.name, unfit));
  }
  spec.keeps_all = true;

  // A stream that an earlier build made may lack a subject.
  const auto is_taken = [&info](const std::string& subject) {
    return std::ranges::count(info->spec.subjects, subject) > 0;
  };
  if (!info->spec.keeps_all || info->spec.max_age != spec.max_age ||
      (spec.is_compressed && !info->spec.is_compressed) ||
      !std::ranges::all_of(spec.subjects, is_taken) ||
      (spec.replicas != 0 && info->spec.replicas != spec.replicas)) {
    co_await context_.broker.update_stream(spec);
  }
  co_return *info;
}

}  // namespace recon
