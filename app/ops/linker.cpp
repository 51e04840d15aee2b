#include "app/ops/linker.h"

#include <fmt/format.h>

#include <algorithm>

#include "app/ops/acting.h"
#include "app/ops/break_filter.h"
#include "base/text.h"
#include "cluster/streams/trail_reader.h"
#include "engine/partition.h"
#include "formats/output/published.h"

namespace recon {
namespace {

constexpr int kNotFound = 404;
constexpr int kAtOdds = 409;
constexpr std::size_t kMaxShownKeyBytes = 200;

// A named key as it was found.
struct HandKey {
  Break held;
  PublishedOutcome state;

  [[nodiscard]] bool is_linked() const { return held.link_size > 0; }
  [[nodiscard]] SourceSet sources() const {
    SourceSet reported = 0;
    for (std::size_t source = 0; source < state.sources.size(); ++source) {
      if (is_linked() || state.sources[source].count > 0) reported |= source_bit(source);
    }
    return reported;
  }
};

[[noreturn]] void leave_alone(std::string_view key, std::string_view why, int status = kAtOdds) {
  throw BadRequest(
      fmt::format("nothing was changed, because {} {}", utf8_prefix(key, kMaxShownKeyBytes), why),
      status);
}

class Linker {
 public:
  Linker(ClusterClient& client, RulePtr rule, const LinkRequest& request)
      : client_(client), rule_(std::move(rule)), request_(request) {
    require_passes(*rule_);
    linking_.by = acting_name(client, "who does it (by)", request.by);
    linking_.id = new_command_id();
    if (!trim(request.reason).empty()) {
      linking_.reason = required_text("the reason", request.reason, kMaxNoteBytes);
    }
    look_up();
  }

  LinkResult link() {
    if (keys_.size() < 2) throw BadRequest("a link needs two different keys or more");
    if (share_one_link()) leave_alone(keys_[0].held.key, "is linked with the others already");
    require_partners();
    return carry_out(Activity::Kind::kLinked, "linked by hand");
  }

  LinkResult unlink() {
    linking_.parts = true;
    if (share_one_link()) {
      keys_.resize(1);
      return carry_out(Activity::Kind::kUnlinked, "unlinked by hand");
    }
    if (keys_.size() == 1) {
      leave_alone(keys_[0].held.key, "is in no link; to dismiss a suggestion, name all its keys");
    }
    for (const HandKey& key : keys_) {
      if (key.is_linked()) leave_alone(key.held.key, "is in another link; unlink it alone");
    }
    require_partners();
    return carry_out(Activity::Kind::kDismissed, "suggestion dismissed");
  }

 private:
  std::vector<KeyAnswer> ask(const KeyQuery& query) {
    return client_.host().run(ask_keys(client_.loop(), client_.broker(), rule_, query));
  }

  void look_up() {
    if (request_.keys.empty() || request_.keys.size() > kMaxKeysByHand) {
      throw BadRequest(fmt::format("name from 1 to {} keys", kMaxKeysByHand));
    }
    KeyQuery query{.wants_json = true};
    for (const std::string& typed : request_.keys) {
      std::string key = held_key(client_, rule_, typed);
      if (std::ranges::count(query.keys, key) == 0) query.keys.push_back(std::move(key));
    }
    const std::vector<KeyAnswer> answers = ask(query);
    for (std::size_t index = 0; index < answers.size(); ++index) {
      keys_.push_back(found(query.keys[index], answers[index]));
      if (scope_of(keys_.back()) == scope_of(keys_.front())) continue;
      leave_alone(query.keys[index],
                  fmt::format("is in another scope than {}, and no link crosses {}", query.keys[0],
                              fmt::join(rule_->scope, " or ")));
    }
  }

  [[nodiscard]] HandKey found(const std::string& key, const KeyAnswer& answer) const {
    if (!answer.answered) {
      throw Error(fmt::format("nothing was changed, because {}: see recon status",
                              unanswered_text({shard_of_key(*rule_, key)})));
    }
    if (!answer.held) leave_alone(key, "is unknown: it was never seen, or is forgotten", kNotFound);
    if (request_.seen && request_.seen->standing_of(*answer.held) == Seen::Standing::kChanged) {
      leave_alone(key, "has changed meanwhile; look at it again");
    }
    auto state = read_published_as<PublishedOutcome>(answer.json);
    if (!state) throw Error("nothing was changed, because a key's state cannot be read");
    return {*answer.held, std::move(*state)};
  }

  [[nodiscard]] std::string_view scope_of(const HandKey& key) const {
    return split_key(*rule_, key.held.key).scope;
  }

  [[nodiscard]] bool share_one_link() const {
    return std::ranges::all_of(keys_, [this](const HandKey& key) {
      return key.is_linked() && key.held.link_id == keys_[0].held.link_id;
    });
  }

  // The engine asks the same, and says nothing if it is not so.
  void require_partners() const {
    constexpr SourceSet kBoth = 3;
    SourceSet sources = 0;
    for (const HandKey& key : keys_) {
      const std::string& name = key.held.key;
      if (key.held.status == Status::kResolved) leave_alone(name, "is resolved");
      if (key.held.status == Status::kConflict) leave_alone(name, "is in conflict");
      if (std::ranges::any_of(key.state.sources, &SourceReport::deleted)) {
        leave_alone(name, "has been deleted by its source");
      }
      if (!key.is_linked() && key.sources() == kBoth) {
        leave_alone(name, "has both sources under its own key");
      }
      sources |= key.sources();
    }
    if (sources == kBoth) return;
    const std::size_t only = sources == source_bit(0) ? 0 : 1;
    leave_alone("these keys",
                fmt::format("are of one source only, {}: name one of {} too",
                            rule_->sources[only].name, rule_->sources[1 - only].name));
  }

  LinkResult carry_out(Activity::Kind deed, const char* usual_reason) {
    if (linking_.reason.empty()) linking_.reason = usual_reason;
    for (const HandKey& key : keys_) {
      const Break& held = key.held;
      linking_.keys.push_back({.key = held.key,
                               .first_seen = held.first_seen,
                               .revision = held.revision,
                               .held_digest = held.held_digest});
    }
    const Nanos before = client_.stream_info(names_of(*rule_).history_stream()).last_time;
    const Receipt receipt = client_.persist(
        [this] { return submit_linking(client_.broker(), rule_, linking_, client_.warrant); });
    LinkResult result{.deed = deed, .is_pending = true, .size = keys_.size()};
    try {
      confirm(receipt, before, result);
    } catch (const BrokerError&) {
      return result;  // it is stored, which the caller must learn
    }
    return result;
  }

  // Only the timeline tells for sure: a dismissal changes no verdict, and a pass may undo a link.
  void confirm(const Receipt& receipt, Nanos stored_after, LinkResult& result) {
    const auto frame = client_.host().run(
        await_logged(client_.loop(), client_.broker(), rule_, receipt, Receipts::kPatience));
    if (!frame) return;
    const std::string& first = keys_[0].held.key;
    KeyQuery query{.keys = {first},
                   .wants_trail = true,
                   .frames = {{receipt.partition, *frame}},
                   .patience = Receipts::kPatience};
    const KeyAnswer owner = ask(query).front();
    if (!owner.answered) return;
    const Timeline timeline = client_.persist([&] {
      return read_timeline(client_.broker(), names_of(*rule_), shard_of_key(*rule_, first), first,
                           owner.trail);
    });
    const auto own = std::ranges::find_if(timeline.entries, [&](const TrailEntry& entry) {
      const bool is_linking = is_casework(entry.kind)
                                  ? entry.kind == Activity::Kind::kProposed && entry.is_of_link
                                  : is_by_hand(entry.kind);
      return is_linking && entry.asked > stored_after && linking_.by.starts_with(entry.by) &&
             linking_.reason.starts_with(entry.reason);
    });
    if (own == timeline.entries.end()) {
      if (timeline.has_holes || owner.trail_has_holes) return;
      leave_alone("a key",
                  "has changed meanwhile, or is in a link with one that is forgotten, deleted or "
                  "in conflict; look at them again");
    }
    result = {.deed = own->kind, .size = own->size};
    query.keys = keys_to_show();
    query.wants_trail = false;
    query.wants_json = true;
    for (KeyAnswer& answer : ask(query)) {
      if (answer.held) result.states.push_back(std::move(answer.json));
    }
  }

  // The named ones, and then those that were linked to them.
  [[nodiscard]] std::vector<std::string> keys_to_show() const {
    std::vector<std::string> shown;
    const auto add = [&shown](const std::string& key) {
      if (shown.size() < kMaxListed && std::ranges::count(shown, key) == 0) shown.push_back(key);
    };
    for (const HandKey& key : keys_) add(key.held.key);
    for (const HandKey& key : keys_) {
      for (std::string other : key.state.link.keys) add(other.append(scope_of(key)));
    }
    return shown;
  }

  ClusterClient& client_;
  RulePtr rule_;
  const LinkRequest& request_;
  std::vector<HandKey> keys_;
  Linking linking_;
};

}  // namespace

std::vector<Option> LinkRequest::options() {
  return {{"--by", &by, "Who does it (the login name)", "WHO", "USER"},
          {"--reason", &reason, "Why", "TEXT"}};
}

std::string LinkResult::json() const {
  return fmt::format(R"({{"done":"{}","pending":{},"size":{},"states":[{}]}})", name_of(deed),
                     is_pending, size, fmt::join(states, ","));
}

LinkResult link_keys(ClusterClient& client, const RulePtr& rule, const LinkRequest& request) {
  return Linker(client, rule, request).link();
}

LinkResult unlink_keys(ClusterClient& client, const RulePtr& rule, const LinkRequest& request) {
  return Linker(client, rule, request).unlink();
}

void require_passes(const Rule& rule) {
  if (!rule.passes.empty()) return;
  throw BadRequest(rule.name +
                   " has no passes, so its keys cannot be linked; give its rule `pair`");
}

}  // namespace recon
