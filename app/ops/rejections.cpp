#include "app/ops/rejections.h"

#include <fmt/format.h>

#include <algorithm>
#include <deque>
#include <map>
#include <nlohmann/json.hpp>
#include <random>

#include "app/ops/acting.h"
#include "app/ops/json_value.h"
#include "app/serve/real_endpoints.h"
#include "base/text.h"
#include "cluster/copies/copy_stream.h"
#include "cluster/copies/lookups.h"
#include "cluster/inputs/peek.h"
#include "cluster/streams/generations.h"
#include "cluster/streams/log_writer.h"
#include "engine/crowded_key.h"
#include "engine/stored.h"
#include "formats/extract/batch.h"
#include "formats/extract/copied.h"
#include "formats/extract/subject.h"
#include "runtime/together.h"

namespace recon {
namespace {

// So many are fetched at once, and then stored at once.
constexpr std::size_t kGroup = 32;
constexpr std::size_t kMaxKeptBytes = std::size_t{16} << 20;  // beyond, payloads are read again
constexpr Nanos kNewRulePatience = 5 * kSecond;
// Fewer redriven ones in a row are read sooner than a reader is opened beyond them.
constexpr std::uint64_t kShortestRun = 1000;
constexpr std::uint64_t kReadsPerCheck = 256;
constexpr const char* kInterrupted = "it was interrupted";

// Empty for a body that is not ours.
std::optional<Rejection> parse_rejection(std::uint64_t position, std::string_view body) {
  auto one = read_published_as<PublishedRejection>(body);
  const auto report = one ? rejection_number_in(one->id, '-') : std::nullopt;
  if (!report) return std::nullopt;
  const bool lacks_array = one->reason.starts_with(kNoArrayReason);
  return Rejection{std::move(*one), position, report->first, report->second, lacks_array};
}

Option source_option(std::string& source) {
  return narrowing({"--source", &source, "Only this source's", "SOURCE"});
}

std::string rejected_filter(ClusterClient& client, const Rule& rule, const std::string& source) {
  std::string filter =
      fmt::format("recon.{}.rejected.{}.*", rule.name, source.empty() ? "*" : source);
  if (source.empty() || index_of(rule.sources, source)) return filter;
  // An earlier version may have had it.
  const auto look = [&] {
    return client.broker().last_message(names_of(rule).outcome_stream(), filter);
  };
  if (could_be_name(source) && client.persist(look)) return filter;
  throw BadRequest(fmt::format("{} has no source \"{}\"; it has {}", rule.name, echoed(source),
                               fmt::join(name_list(rule.sources), ", ")));
}

// A rebuild has read these again, and published anew those that its own rule rejects.
class OutdatedRejections {
 public:
  OutdatedRejections(ClusterClient& client, const Rule& rule) : client_(client) {
    if (rule.generation == 1) return;
    rebuilt_ =
        generations_in(client.persist([&] { return all_rules(client.broker(), names_of(rule)); }));
    std::erase_if(rebuilt_, [](const Generation& each) { return each.handed_over == kDawn; });
  }

  bool contain(const Rejection& one) {
    return std::ranges::any_of(rebuilt_, [&](const Generation& each) {
      // A rejection's time ends at the millisecond.
      if (later(one.time, kMillisecond) <= each.from) return false;
      const Names names = names_of(*each.rule);
      const auto [last, is_new] = last_numbers_.try_emplace(names.slot(one.shard));
      if (is_new) {
        last->second =
            client_.persist([&] { return inherited_head(client_.broker(), names, one.shard); })
                .number;
      }
      return one.number <= last->second;
    });
  }

 private:
  ClusterClient& client_;
  std::vector<Generation> rebuilt_;
  std::map<std::uint32_t, std::uint64_t> last_numbers_;  // before each, by Names::slot
};

class Redriver {
 public:
  Redriver(ClusterClient& client, RulePtr rule, RedriveRequest request)
      : client_(client), rule_(std::move(rule)), request_(std::move(request)) {}

  RedriveResult run() {
    result_.dry_run = request_.dry_run;
    last_ = client_.stream_info(names_of(*rule_).outcome_stream()).last_sequence;
    try {
      redrive_pass(gather());
      while (after_ < last_) redrive_pass(gather());
      result_.unknown.assign(wanted_.begin(), wanted_.end());
      if (result_.redriven > 0 && !request_.dry_run) {
        result_.is_pending = !receipts_.await_applied(client_, rule_);
      }
    } catch (const Error& error) {
      // Once anything may have changed, the caller must get the figures.
      if (!has_tried_) throw;
      result_.failure = error.what();
      result_.is_pending = !request_.dry_run;
    }
    return std::move(result_);
  }

 private:
  struct Item {
    const Rejection* rejection = nullptr;
    RulePtr rule;
    std::optional<StoredMessage> original = {};
    Redrive redrive = {};
    std::optional<std::string> obstacle = {};
    std::optional<Receipt> receipt = {};
    bool is_completed = false;  // it was rejected as it is stored, and is now whole
  };

  // The next pass. Shards publish in any order, but a later event may correct an earlier one.
  std::deque<Rejection> gather() {
    std::deque<Rejection> all;
    std::size_t kept_bytes = 0;
    const RejectedRequest walk{request_.source, std::exchange(after_, last_), request_.is_given_up};
    for_each_rejection(client_, rule_, walk, indexes_, [&](Rejection&& one, std::string_view) {
      if (one.position > last_) return false;
      if (all.size() == request_.pass_size) {
        after_ = all.back().position;
        return false;
      }
      if (!request_.ids.empty() && wanted_.erase(one.id) == 0) return true;
      std::string().swap(one.reason);
      if ((kept_bytes += one.payload.size()) > kMaxKeptBytes) std::string().swap(one.payload);
      all.push_back(std::move(one));
      return request_.ids.empty() || !wanted_.empty();
    });
    std::ranges::sort(all, [](const Rejection& left, const Rejection& right) {
      return std::tie(left.time, left.stream, left.sequence, left.record, left.number) <
             std::tie(right.time, right.stream, right.sequence, right.record, right.number);
    });
    return all;
  }

  void redrive_pass(const std::deque<Rejection>& all) {
    for (std::size_t done = 0; (result_.untried = all.size() - done) > 0;) {
      if (request_.is_given_up()) throw Error(kInterrupted);
      std::vector<Item> group;
      for (std::size_t at = done; at < std::min(all.size(), done + kGroup); ++at) {
        group.push_back({&all[at], rule_in_force(all[at].shard % rule_->partitions)});
      }
      redrive_group(group);
      has_tried_ = true;
      done += group.size();
    }
  }

  // A version that has just been stored gets a moment to reach the log.
  RulePtr rule_in_force(std::uint32_t partition) {
    RulePtr& known = in_force_[partition];
    Broker& broker = client_.broker();
    const Names names = names_of(*rule_, partition);
    for (const Nanos deadline = BlockingLoop::now() + kNewRulePatience; !known;) {
      const LoggedFrame last = client_.persist([&] { return last_frame(broker, names); });
      const std::uint64_t sequence = std::max<std::uint64_t>(last.frame.rule_sequence(), 1);
      const auto running = client_.persist([&] { return rule_from(broker, names, sequence); });
      const RulePtr rule = running ? running->rule_of(rule_->generation) : nullptr;
      if (!rule) throw Error(fmt::format("{} is being removed", rule_->name));
      if (rule->version >= rule_->version || !client_.pause_before(deadline)) known = rule;
    }
    return known;
  }

  void for_all(std::vector<Item>& group, Task<> (Redriver::*step)(Item&)) {
    client_.persist([&] {
      std::vector<Task<>> tasks;
      for (Item& item : group) {
        if (!item.obstacle && !item.receipt) tasks.push_back((this->*step)(item));
      }
      return run_together(client_.loop(), std::move(tasks));
    });
  }

  void redrive_group(std::vector<Item>& group) {
    for (Item& item : group) {
      item.original = client_.persist([&] { return original_of(*item.rejection); });
      if (!item.original) continue;
      try {
        client_.persist([&] { return complete(item); });
      } catch (const LookupAway& away) {
        item.obstacle = away.what();
      }
    }
    for_all(group, &Redriver::prepare);
    if (!request_.dry_run) for_all(group, &Redriver::submit);
    for (const Item& item : group) {
      if (item.obstacle) {
        if (++result_.still_rejected > kMaxListed) continue;
        result_.first_refusals.push_back({item.rejection->id, *item.obstacle});
      } else {
        ++(item.receipt || request_.dry_run ? result_.redriven : result_.by_others);
        if (item.receipt) receipts_.add(*item.receipt);
      }
    }
  }

  // They come in each stream's order, so one reader serves many.
  Task<std::optional<StoredMessage>> original_of(const Rejection& one) {
    if (!is_valid_stream_name(one.stream)) co_return std::nullopt;
    Peeker& peeker = peekers_.try_emplace(one.stream, client_.broker(), one.stream).first->second;
    try {
      auto message = co_await peeker.next(one.sequence);
      if (message && message->sequence == one.sequence) co_return message;
    } catch (const BrokerError& error) {
      if (error.kind() != BrokerError::Kind::kNoStream) throw;
    }
    co_return std::nullopt;
  }

  // Its object or its schema may be there by now, or the rule may only now say where.
  Task<> complete(Item& item) {
    const auto source = index_of(item.rule->sources, item.rejection->source);
    if (!source || !item.rule->sources[*source].lookups) co_return;
    const auto [known, is_new] = lookups_.try_emplace(*source, client_.broker(), endpoints_, false);
    if (is_new) known->second.add(item.rule, {static_cast<std::uint32_t>(*source), {">"}});
    StoredMessage& original = item.original.value();
    MessageBatch stored;
    stored.add(
        {original.sequence, original.time, original.subject, original.headers, original.body});
    std::size_t next = 0;
    const MessageBatch whole = co_await known->second.complete(stored, next);
    item.is_completed = whole[0].body != original.body && item.rejection->record == 0 &&
                        original.body.starts_with(item.rejection->payload);
    original.headers = whole[0].headers;
    original.body = whole[0].body;
  }

  Task<> prepare(Item& item) {
    Rejection one = *item.rejection;
    if (one.payload.empty()) {
      const Names names = names_of(*rule_);
      const auto report =
          co_await client_.broker().next_message(names.outcome_stream(), "", one.position);
      const bool is_there = report && report->sequence == one.position;
      auto again = is_there ? parse_rejection(one.position, report->body) : std::nullopt;
      if (!again) {
        item.obstacle = "its report has just aged out";
        co_return;
      }
      one = std::move(*again);
    }
    item.redrive = {one.shard,    one.number, one.source,  one.stream,
                    one.sequence, {},         request_.by, attempt_};
    item.redrive.time = one.time;
    if (item.is_completed) one.payload = item.original.value().body;
    item.obstacle = choose_message(one, item.original, *item.rule, item.redrive);
    if (item.obstacle) co_return;
    const CommandTrial trial = try_redrive(client_.broker(), item.rule, item.redrive);
    item.obstacle = trial.obstacle;
    // Where no bytes were kept, the number may name a stranger under another `each`.
    if (!item.obstacle && one.truncated && one.payload.empty() &&
        (!trial.only_key || !one.reason.starts_with(crowded_key_words(*trial.only_key)))) {
      item.obstacle = "the rule no longer finds an event of this key in that place";
    }
  }

  Task<> submit(Item& item) {
    const std::string& name = item.rejection->source;
    const auto source = index_of(item.rule->sources, name);
    const auto digest = find_header(item.redrive.message.headers, kFileHeader);
    // The row may have changed since, so the table is read again, once for them all.
    const bool is_first_row =
        source && item.rule->sources[*source].holds_rows() && reread_.insert(name).second;
    if (is_first_row || (digest && is_copy_stream(item.rejection->stream))) {
      pb::FileNote again;
      stamp(again);
      again.set_digest(std::string(digest.value_or("")));
      again.set_state(pb::FileNote::REDRIVEN);
      const Names names = names_of(*rule_);
      co_await add_note(client_.broker(), names, name, again.SerializeAsString());
    }
    item.receipt = co_await submit_redrive(client_.broker(), item.rule, item.redrive);
  }

  ClusterClient& client_;
  RulePtr rule_;
  RedriveRequest request_;
  RedriveResult result_;
  std::set<std::string> wanted_{request_.ids.begin(), request_.ids.end()};  // and not yet found
  RedrivenIndexes indexes_;
  std::uint64_t after_ = 0;
  std::uint64_t last_ = 0;  // what is rejected meanwhile is left out, so that the run ends
  bool has_tried_ = false;
  std::random_device random_;
  std::uint64_t attempt_ = std::uniform_int_distribution<std::uint64_t>()(random_);
  std::map<std::uint32_t, RulePtr> in_force_;  // by partition
  std::map<std::string, Peeker> peekers_;      // by stream
  RealEndpoints endpoints_{client_.nats()};
  std::map<std::size_t, Lookups> lookups_;  // by source
  std::set<std::string> reread_;
  Receipts receipts_;
};

}  // namespace

std::vector<Option> RejectedRequest::options() { return {source_option(source)}; }

std::vector<Option> RedriveRequest::options() {
  return {source_option(source),
          {"ID", &ids, "Only these, as recon rejected shows them"},
          {"--by", &by, "Who redrives them", "WHO", "USER"},
          {"--dry-run", &dry_run, "Only show what would enter"}};
}

void for_each_rejection(ClusterClient& client, const RulePtr& rule, const RejectedRequest& request,
                        RedrivenIndexes& indexes,
                        const std::function<bool(Rejection&&, std::string_view body)>& visit) {
  const std::string filter = rejected_filter(client, *rule, request.source);
  std::uint64_t read = 0;
  const auto check = [&] {
    if (read++ % kReadsPerCheck == 0 && request.is_given_up()) throw Error(kInterrupted);
  };
  const std::shared_ptr<RedrivenIndex> redriven = indexes.current(client, *rule, check);
  // An older one may still be in the stream, and the record of its redrive gone.
  const std::string stream = names_of(*rule).outcome_stream();
  const Nanos oldest = client.stream_info(stream).now - rule->history;
  OutdatedRejections outdated(client, *rule);
  std::optional<std::uint64_t> skip_through = request.after;
  std::uint64_t run_first = 0;
  std::uint64_t run_size = 0;
  const auto take = [&](const MessageBatch::Message& message) {
    check();
    if (message.time < oldest) return true;
    skip_through = redriven->end_of_run(filter, message.sequence);
    if (skip_through) return false;
    auto one = parse_rejection(message.sequence, message.body);
    if (one && !redriven->contains({one->shard, one->number}) && !outdated.contain(*one)) {
      run_size = 0;
      return visit(std::move(*one), message.body);
    }
    if (run_size++ == 0) run_first = message.sequence;
    if (run_size % kShortestRun == 0) redriven->note_run(filter, run_first, message.sequence);
    return true;
  };
  while (skip_through) {
    const std::uint64_t from = *std::exchange(skip_through, std::nullopt) + 1;
    read_through(client, stream, filter, from, take);
  }
}

std::string RedriveResult::json() const {
  using Json = nlohmann::ordered_json;
  Json out = {{"redriven", redriven},
              {"still_rejected", Json::array()},
              {"still_rejected_count", still_rejected},
              {"dry_run", dry_run},
              {"redriven_by_others", by_others},
              {"unknown", unknown},
              {"untried", untried},
              {"pending", is_pending},
              {"failure", text_or_null(failure)}};
  for (const Refusal& one : first_refusals) {
    out["still_rejected"].push_back({{"id", one.id}, {"reason", one.reason}});
  }
  return dumped(out);
}

RedriveResult redrive(ClusterClient& client, const RulePtr& rule, RedriveRequest request) {
  if (!request.by.empty() || request.needs_by) {
    request.by = acting_name(client, "who redrives (by)", request.by);
  }
  return Redriver(client, rule, std::move(request)).run();
}

}  // namespace recon
