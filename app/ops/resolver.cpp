#include "app/ops/resolver.h"

#include <absl/container/flat_hash_map.h>
#include <fmt/format.h>

#include <algorithm>
#include <deque>
#include <nlohmann/json.hpp>

#include "app/ops/acting.h"
#include "app/ops/json_value.h"
#include "engine/partition.h"
#include "engine/scope.h"
#include "formats/output/published.h"

namespace recon {
namespace {

using Json = nlohmann::ordered_json;
using Target = ResolveBatch::Key;

// Each round is applied before the next is submitted, so events never queue behind more than this.
constexpr std::size_t kRoundKeys = 10'000;
// For a shard to publish what it has decided.
constexpr Nanos kPublishingPause = 300 * kMillisecond;
constexpr Nanos kReadingPause = 10 * kMillisecond;

constexpr const char* kUnknown = "unknown";
constexpr const char* kSettled = "already settled";
constexpr const char* kChanged = "changed meanwhile";
constexpr const char* kUnseen = "not seen";
constexpr const char* kLeftFilter = "settled, or changed out of the filter";
constexpr const char* kPartOfLink = "linked with a key outside the filter";
constexpr const char* kNotSubmitted = "not submitted";

[[noreturn]] void fail_partial(Deed kind, const std::vector<std::uint32_t>& shards) {
  throw Error(
      fmt::format("nothing was {}, because {}: try again when recon status shows all shards served",
                  words_for(kind).past, unanswered_text(shards)));
}

void check_code(const Rule& rule, const std::string& code) {
  if (rule.codes.empty() ? code.empty() : std::ranges::count(rule.codes, code) > 0) return;
  throw BadRequest(rule.codes.empty() ? rule.name + " has no codes; list them in its rule, as codes"
                                      : fmt::format("a resolution needs a code, one of {}",
                                                    fmt::join(rule.codes, ", ")));
}

Errand errand_of(const ClusterClient& client, const Rule& rule, const ResolveRequest& request) {
  using enum Deed;
  const Deed kind = request.kind;
  if (kind != kResolve && rule.edition < 2)
    throw BadRequest(fmt::format("{} can do that once all its nodes run this release", rule.name),
                     409);
  if (kind == kApprove && !client.warrant) {
    throw BadRequest(
        "an approval needs a proved identity, and a typed name is nobody: use recon login, "
        "or a named token",
        403);
  }
  Errand errand{.by = acting_name(client, kind == kResolve ? "who resolves (by)" : "who acts (by)",
                                  request.by),
                .kind = kind,
                .code = std::string(trim(request.code)),
                .id = new_command_id(),
                .warrant = client.warrant};
  if (kind == kResolve || kind == kReopen || kind == kComment || !trim(request.reason).empty())
    errand.reason =
        required_text(kind == kComment ? "the text" : "the reason", request.reason, kMaxNoteBytes);
  if (kind == kResolve) check_code(rule, errand.code);
  if (kind == kAssign)
    errand.owner =
        person_meant(client, required_text("the owner (to)", request.owner, kMaxOperatorBytes));
  return errand;
}

class Resolver {
 public:
  Resolver(ClusterClient& client, RulePtr rule, ResolveRequest request)
      : client_(client),
        rule_(std::move(rule)),
        names_(names_of(*rule_)),
        request_(std::move(request)) {
    if (request_.filter) filter_ = request_.filter->parse(client_, *rule_);
    if (filter_ && answers_proposal(kind()) && !filter_->awaiting) filter_->awaiting = "";
    if (filter_ && kind() == Deed::kReopen)
      throw BadRequest("a filter finds only open keys; name those to reopen");
    if (!request_.dry_run) errand_ = errand_of(client_, *rule_, request_);
  }

  ResolveResult run() {
    result_.dry_run = request_.dry_run;
    result_.kind = kind();
    filter_ ? find_breaks() : find_keys();
    if (request_.confirm && !targets_.empty()) {
      request_.confirm(result_);
      client_.host().sleep(0);  // timeouts count from the loop's last turn
    }
    while (!request_.dry_run && !targets_.empty() && result_.pending == 0 &&
           !request_.is_given_up()) {
      if (request_.on_progress)
        request_.on_progress(result_.matched - targets_.size(), result_.matched);
      const auto end =
          targets_.begin() + std::min<std::ptrdiff_t>(kRoundKeys, std::ssize(targets_));
      round_.assign(std::make_move_iterator(targets_.begin()), std::make_move_iterator(end));
      targets_.erase(targets_.begin(), end);
      resolve_round();
    }
    result_.is_cut_short = !request_.dry_run && !targets_.empty();
    if (result_.is_cut_short) {
      for (const Target& target : targets_) skip(target.key, kNotSubmitted);
    }
    return std::move(result_);
  }

 private:
  [[nodiscard]] Deed kind() const { return request_.kind; }

  // Null if there is none.
  [[nodiscard]] const char* obstacle_in(const Break& one) const {
    if (kind() == Deed::kComment) return nullptr;
    if (kind() == Deed::kReopen) return one.status == Status::kResolved ? nullptr : "not resolved";
    // Only a request that names the key takes the place of another.
    if (kind() == Deed::kResolve && filter_ && one.proposal) return "already waiting for approval";
    if (!answers_proposal(kind())) return is_settled(one.status) ? kSettled : nullptr;
    if (!one.proposal) return "not waiting for approval";
    if (!request_.proposal.empty() && request_.proposal != fmt::format("{:x}", one.proposal->id))
      return kChanged;
    const Author& proposer = one.proposal->by;
    const bool is_own =
        client_.warrant && proposer.is_proved && proposer.is_same_person(client_.author());
    return kind() == Deed::kApprove && is_own ? "proposed by you, so for another to approve"
                                              : nullptr;
  }

  void find_breaks() {
    BreakWalk walk(client_.loop(), client_.broker(), rule_,
                   {.filter = *filter_, .wants_totals = false});
    // A link is resolved as a whole, so all of it must meet the filter.
    std::map<std::uint64_t, std::vector<Break>> partial_links;
    for (auto some = client_.host().run(walk.next()); !some.empty();
         some = client_.host().run(walk.next())) {
      if (request_.is_given_up()) throw Error("nothing was changed, because it was interrupted");
      for (const Break& one : some) {
        std::vector<Break>& together = partial_links[one.link_id];
        together.push_back(one);
        if (together.size() >= one.link_size || kind() != Deed::kResolve) {
          for (const Break& member : together) aim_at(member);
          partial_links.erase(one.link_id);
        }
        // Its shard may be ahead of the walk's clock, which is the earliest.
        const Nanos old_enough = later(one.first_seen, filter_->older_than.value_or(0));
        result_.clock = std::max({result_.clock, one.decided, old_enough});
      }
    }
    if (!walk.unanswered().empty()) fail_partial(kind(), walk.unanswered());
    for (const auto& [id, members] : partial_links) {
      for (const Break& member : members) {
        if (is_as_seen(member)) skip(member.key, kPartOfLink);
      }
    }
    if (request_.seen && request_.seen->size() > found_again_) {
      result_.skipped[kLeftFilter] = request_.seen->size() - found_again_;
    }
    result_.clock =
        std::min(std::max(result_.clock, walk.clock()), filter_->decided_by.value_or(kNever));
  }

  void find_keys() {
    std::vector<std::string> keys;
    for (const std::string& typed : request_.keys) {
      std::string key = held_key(client_, rule_, typed);
      if (asked_.insert(key).second) keys.push_back(std::move(key));
    }
    keys = look_up(std::move(keys));
    // The rest of their links is resolved with them, and may hold what is at risk.
    request_.seen.reset();
    while (!keys.empty()) keys = look_up(std::move(keys));
  }

  // Gives the keys, not asked for yet, that are linked with those it has taken.
  std::vector<std::string> look_up(std::vector<std::string> keys) {
    KeyQuery query;
    query.keys = std::move(keys);
    query.wants_json = !rule_->passes.empty() && kind() == Deed::kResolve;
    const std::vector<KeyAnswer> answers = ask(query);
    std::set<std::uint32_t> silent;
    std::vector<std::string> linked;
    for (std::size_t index = 0; index < answers.size(); ++index) {
      const std::optional<Break>& held = answers[index].held;
      result_.clock = std::max(result_.clock, answers[index].clock);
      if (!answers[index].answered) {
        silent.insert(shard_of_key(*rule_, query.keys[index]));
      } else if (!held || obstacle_in(*held) != nullptr) {
        skip(query.keys[index], held ? obstacle_in(*held) : kUnknown);
      } else if (aim_at(*held) && held->link_size > 0 && query.wants_json) {
        const auto state = read_published_as<PublishedOutcome>(answers[index].json);
        for (std::string name : state.value().link.keys) {
          name += split_key(*rule_, held->key).scope;
          if (asked_.insert(name).second) linked.push_back(std::move(name));
        }
      }
    }
    if (!silent.empty()) fail_partial(kind(), {silent.begin(), silent.end()});
    return linked;
  }

  std::vector<KeyAnswer> ask(const KeyQuery& query) {
    return client_.host().run(ask_keys(client_.loop(), client_.broker(), rule_, query));
  }

  bool is_as_seen(const Break& one) {
    if (!request_.seen) return true;
    const Seen::Standing standing = request_.seen->standing_of(one);
    if (standing != Seen::Standing::kUnseen) ++found_again_;
    if (standing == Seen::Standing::kSame) return true;
    skip(one.key, standing == Seen::Standing::kUnseen ? kUnseen : kChanged);
    return false;
  }

  bool aim_at(const Break& one) {
    if (!is_as_seen(one)) return false;
    if (const char* const obstacle = obstacle_in(one)) {
      skip(one.key, obstacle);
      return false;
    }
    ++result_.matched;
    Break shown = one;
    // One key answers for its whole request.
    if (one.proposal && answers_proposal(kind()))
      shown.at_risk = proposals_.insert({one.proposal->id, one.proposal->keys.at(0)}).second
                          ? one.proposal->at_risk
                          : std::nullopt;
    result_.totals.add(shown);
    if (result_.first_matched.size() < kMaxListed)
      result_.first_matched.push_back(std::move(shown));
    if (request_.dry_run) {
      result_.seen += seen_mark(one);
    } else {
      targets_.push_back({one.key, one.first_seen, one.revision, one.held_digest,
                          one.proposal ? one.proposal->id : 0});
    }
    return true;
  }

  void skip(const std::string& key, const char* why) {
    ++result_.skipped[why];
    if (result_.first_skipped.size() < kMaxListed) result_.first_skipped.push_back({key, why});
  }

  void resolve_round() {
    open_.clear();
    std::set<std::uint32_t> shards;
    for (const Target& target : round_) {
      open_.emplace(target.key, &target);
      shards.insert(shard_of_key(*rule_, target.key));
    }
    try {
      if (next_outcome_ == 0) {
        next_outcome_ = client_.stream_info(names_.outcome_stream()).last_sequence + 1;
      }
      const bool is_applied = submit_round().await_applied(client_, rule_, shards);
      if (kind() == Deed::kResolve) count_while_published();
      if (is_applied) explain_the_rest();
    } catch (const BrokerError& error) {
      // Once anything may have changed, the caller must get the figures.
      if (error.kind() != BrokerError::Kind::kUnavailable && !has_submitted_) throw;
    }
    result_.pending += open_.size();
  }

  Receipts submit_round() {
    Broker& broker = client_.broker();
    Receipts receipts;
    const auto submit = [&](ResolveBatch& batch) {
      receipts.add(client_.persist([&] { return batch.submit(broker); }));
      has_submitted_ = true;
      batch.clear();
    };
    std::vector<ResolveBatch> batches;
    for (std::uint32_t partition = 0; partition < rule_->partitions; ++partition) {
      batches.emplace_back(broker, rule_, partition, errand_);
    }
    for (const Target& target : round_) {
      ResolveBatch& batch = batches[shard_of_key(*rule_, target.key) % rule_->partitions];
      while (!batch.add(target)) submit(batch);
    }
    for (ResolveBatch& batch : batches) {
      if (!batch.empty()) submit(batch);
    }
    return receipts;
  }

  // The outcomes tell best, since a key may move on or be forgotten right after it is resolved.
  void count_published() {
    const std::string filter = fmt::format("recon.{}.settled.resolved.*", rule_->name);
    next_outcome_ = read_through(client_, names_.outcome_stream(), filter, next_outcome_,
                                 [this](const MessageBatch::Message& message) {
                                   count_if_ours(message.body);
                                   return !open_.empty();
                                 });
  }

  // The shards publish a while after they decide. Waiting for that is cheaper than asking them.
  void count_while_published() {
    for (;; client_.host().sleep(kReadingPause)) {
      const std::size_t before = open_.size();
      count_published();
      if (open_.empty() || open_.size() == before) return;
    }
  }

  // `body` is an outcome or a key's state.
  void count_if_ours(std::string_view body) {
    const auto outcome = read_published_as<PublishedOutcome>(body);
    const auto found = outcome ? open_.find(outcome->key) : open_.end();
    if (found == open_.end() || kind() != Deed::kResolve ||
        outcome->heading.status != Status::kResolved ||
        outcome->heading.revision != found->second->revision + 1 || outcome->by != errand_.by ||
        outcome->reason != errand_.reason) {
      return;
    }
    open_.erase(found);
    ++result_.resolved;
  }

  // A key remembers the ids of the latest deeds that are no resolution.
  void count_if_noted(const Break& held) {
    const bool waits = held.proposal && held.proposal->id == errand_.id;
    if (!waits && (kind() == Deed::kResolve || std::ranges::count(held.deeds, errand_.id) == 0))
      return;
    if (open_.erase(held.key) > 0) ++(waits ? result_.awaiting_approval : result_.resolved);
  }

  void explain_the_rest() {
    KeyQuery query;
    query.wants_json = kind() == Deed::kResolve;
    for (const Target& target : round_) {
      if (open_.contains(target.key)) query.keys.push_back(target.key);
    }
    if (query.keys.empty()) return;
    const std::vector<KeyAnswer> answers = ask(query);
    for (const KeyAnswer& answer : answers) {
      if (answer.held) count_if_noted(*answer.held);
      count_if_ours(answer.json);
    }
    if (open_.empty()) return;
    client_.host().sleep(kPublishingPause);
    count_published();
    for (std::size_t index = 0; index < answers.size(); ++index) {
      const KeyAnswer& answer = answers[index];
      const auto found = open_.find(query.keys[index]);
      if (found == open_.end() || !answer.answered) continue;
      // Still as we saw it: an owner that is behind has answered, or the router has passed it over.
      if (answer.held && obstacle_in(*answer.held) == nullptr &&
          (answer.held->proposal ? answer.held->proposal->id : 0) == found->second->proposal &&
          std::ranges::count(answer.held->deeds, errand_.id) == 0 &&
          answer.held->revision == found->second->revision &&
          answer.held->held_digest == found->second->held_digest &&
          answer.held->first_seen == found->second->first_seen) {
        continue;
      }
      skip(query.keys[index], answer.held && is_settled(answer.held->status) ? kSettled : kChanged);
      open_.erase(found);
    }
  }

  ClusterClient& client_;
  RulePtr rule_;
  Names names_;
  ResolveRequest request_;
  std::optional<BreakFilter> filter_;
  Errand errand_;
  ResolveResult result_;
  std::set<std::string> asked_;
  std::set<std::pair<std::uint64_t, std::string>> proposals_;  // by id and first key
  std::deque<Target> targets_;
  std::vector<Target> round_;
  absl::flat_hash_map<std::string, const Target*> open_;  // of the round, and not accounted for
  std::uint64_t next_outcome_ = 0;
  std::size_t found_again_ = 0;  // of the keys that were seen
  bool has_submitted_ = false;
};

}  // namespace

std::vector<Option> ResolveRequest::options() {
  std::vector<Option> all = {{"--by", &by, "Who does it, unless a node has proved that", "WHO"}};
  if (kind == Deed::kAssign) {
    all.push_back({"--to", &owner, "A name, me or nobody", "WHO"});
  } else if (kind == Deed::kComment) {
    all.push_back({"--text", &reason, "What to say", "TEXT"});
  } else {
    all.push_back({"--reason", &reason, "Why", "TEXT"});
  }
  if (kind == Deed::kResolve) all.push_back({"--code", &code, "One of the rule's codes", "CODE"});
  if (answers_proposal(kind))
    all.push_back(narrowing({"--proposal", &proposal, "Only the request with this id", "ID"}));
  all.push_back({"--dry-run", &dry_run, "Only show the keys"});
  return all;
}

std::string ResolveResult::json(const Rule& rule) const {
  const Nanos time = std::max<Nanos>(clock, 0);
  std::string exact_clock = format_time(time);
  exact_clock.insert(exact_clock.size() - 1, fmt::format("{:06}", time % kMillisecond));
  Json out = {{"matched", matched},        {kind == Deed::kResolve ? "resolved" : "done", resolved},
              {"dry_run", dry_run},        {"at_risk", at_risk_json(totals)},
              {"keys", Json::array()},     {"skipped", Json::array()},
              {"skipped_counts", skipped}, {"pending", pending},
              {"clock", exact_clock}};
  out["awaiting_approval"] = awaiting_approval;
  if (dry_run) out["seen"] = seen;
  // A caller may send these back, so they keep their scope.
  for (const Break& one : first_matched) {
    out["keys"].push_back(rule.scope.empty() ? key_json(rule, one.key) : Json(one.key));
  }
  for (const Skipped& one : first_skipped) {
    out["skipped"].push_back(with_key(rule, one.key, {{"why", one.why}}));
  }
  return dumped(out);
}

ResolveResult resolve_keys(ClusterClient& client, const RulePtr& rule, ResolveRequest request) {
  return Resolver(client, rule, std::move(request)).run();
}

}  // namespace recon
