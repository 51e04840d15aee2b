#include "cluster/audit/replay.h"

#include <algorithm>
#include <array>
#include <deque>

#include "cluster/audit/verdict_book.h"
#include "cluster/copies/copy_stream.h"
#include "cluster/copies/lookups.h"
#include "cluster/inputs/loss.h"
#include "cluster/inputs/plan.h"
#include "cluster/inputs/start.h"
#include "cluster/inputs/stream_search.h"
#include "cluster/protocol/loads.h"
#include "cluster/streams/log_writer.h"
#include "cluster/streams/rule_store.h"
#include "engine/activity.h"
#include "formats/extract/decoder.h"
#include "formats/extract/subject.h"

namespace recon {
namespace {

// One of the two rules, with an engine for each shard.
class Side final : public Listener {
 public:
  Side(Audit& audit, RulePtr rule, std::uint8_t number, VerdictBook& book)
      : rule_(std::move(rule)), number_(number), book_(book) {
    ByteWriter record;
    write_rule(record, 0, rule_->definition);
    for (std::uint32_t shard = 0; shard < rule_->shards; ++shard) {
      EngineOptions options = audit.engine_options(shard, true);
      options.compile = [this](std::string_view) { return rule_; };
      engines_.emplace_back(std::move(options)).apply(record.view(), *this);
      engines_.back().set_memory_limit(audit.memory / 2 / rule_->shards);
    }
  }

  [[nodiscard]] const RulePtr& rule() const { return rule_; }

  // Of a message from before the start only the events count, and only as partners.
  void take(const MessageDecoder& decoder, const InputMessage& message, bool is_earlier) {
    decoded_.bytes.clear();
    decoded_.entries.clear();
    decoder.decode(message, decoded_);
    ByteReader records(decoded_.bytes.view());
    for (const DecodedRecords::Entry& entry : decoded_.entries) {
      const std::string_view record = records.raw(entry.size);
      if (is_earlier) {
        if (entry.kind != RecordKind::kEvent) continue;
        ByteWriter wrapped;
        write_earlier(wrapped, message.time, record);
        engines_[entry.shard].apply(wrapped.view(), *this);
      } else if (entry.kind == RecordKind::kFiltered) {
        ++totals_.events[rule_->sources[entry.source].name].of(EventResult::kFiltered);
      } else if (entry.shard == DecodedRecords::kAllShards) {
        for (Engine& engine : engines_) engine.apply(record, *this);
      } else {
        engines_[entry.shard].apply(record, *this);
      }
    }
  }

  Totals finish(Nanos clock) {
    for (Engine& engine : engines_) {
      engine.advance(clock, *this);
      totals_ += engine.totals();
    }
    return totals_;
  }

 private:
  bool wants(const OutcomeHeading& /*heading*/) override { return false; }
  void on_outcome(const Outcome& /*outcome*/) override {}
  void on_rejected(std::uint64_t /*number*/, Nanos /*time*/, const Rejected& /*rejected*/,
                   std::string_view /*place*/) override {}

  void on_activity(const Activity& activity) override {
    if (activity.kind == Activity::Kind::kEvent) book_.note(number_, activity.key, "");
    if (activity.kind != Activity::Kind::kOutcome) return;
    verdict_.clear();
    verdict_.fixed(activity.heading.status);
    add_names(true, activity.missing, rule_->sources, &Source::name);
    add_names(false, activity.differing, checks_, std::identity());
    if (activity.deletions_differ) add_name(false, "deleted");
    book_.note(number_, activity.key, verdict_.view());
  }

  template <typename Named, typename Name>
  void add_names(bool is_missing, std::uint64_t bits, const std::vector<Named>& all, Name name) {
    for (std::size_t index = 0; bits != 0; bits >>= 1, ++index) {
      if ((bits & 1) != 0) add_name(is_missing, std::invoke(name, all[index]));
    }
  }

  void add_name(bool is_missing, std::string_view name) {
    verdict_.fixed(is_missing);
    verdict_.sized(name);
  }

  RulePtr rule_;
  std::vector<std::string> checks_ = names_of_checks(*rule_);
  std::uint8_t number_;
  VerdictBook& book_;
  std::vector<Engine> engines_;
  DecodedRecords decoded_;
  ByteWriter verdict_;
  Totals totals_;
};

// One input stream. It is read once for both rules, so that trimming cannot set them apart.
class Feed {
 public:
  void add(Audit& audit, Side& side, const InputPlan& plan) {
    is_copy_ = plan.is_copy;
    for (const InputPlan::Route& route : plan.routes) {
      if (side.rule()->sources[route.source].lookups) {
        if (!views_.contains(&side))
          views_.emplace(&side, View{Lookups(audit.broker, *audit.endpoints, false)});
        views_.at(&side).lookups.add(side.rule(), route);
      }
      routes_.push_back({&side, route, MessageDecoder(side.rule(), route.source, plan.partition)});
      filters_.insert(filters_.end(), route.filters.begin(), route.filters.end());
    }
    takes_all_ = takes_all_ || plan.filters.empty();
  }

  Task<> open(Audit& audit, std::string stream, Nanos start, Nanos look_back) {
    if (is_copy_) start = look_back = kDawn;  // its connector has kept to the start
    start_ = start;
    const StreamInfo info = co_await fresh_info(audit, stream);
    const std::uint64_t first =
        co_await sequence_at(audit.broker, info, start, info.last_sequence + 1);
    summary_.stream = stream;
    summary_.is_trimmed = info.first_sequence > 1 && first == info.first_sequence &&
                          (info.messages > 0 || info.last_time >= start);
    first_sequence_ = std::max<std::uint64_t>(first, 1);
    if (takes_all_) filters_.clear();
    const std::uint64_t from = co_await sequence_at(audit.broker, info, look_back, first);
    scan_.emplace(audit.loop, audit.broker, stream, disjoint_cover(filters_), from,
                  info.last_sequence);
  }

  // A reader passes without a word over holes, and over what is trimmed ahead of it.
  Task<> look_for_loss(Audit& audit) {
    const StreamInfo info = co_await fresh_info(audit, summary_.stream);
    if (hole_count(info) > 0 || info.first_sequence > first_sequence_) summary_.is_trimmed = true;
  }

  [[nodiscard]] bool needs_refill() const {
    const auto is_used_up = [this](const auto& each) { return each.second.end == next_; };
    return next_ == size() ? !has_ended_ : std::ranges::any_of(views_, is_used_up);
  }
  Task<> refill(Audit& audit) {
    if (next_ == size()) {
      has_ended_ = !co_await read_on(audit, *scan_);
      stored_ = {};
      next_ = 0;
      for (auto& [side, view] : views_) view.end = 0;
      for (const MessageBatch::Message& message : scan_->messages()) {
        is_copy_ ? add_copied(parse_copy(message.body), message, 0, false, stored_)
                 : stored_.add(message);
      }
    }
    for (auto& each : views_) {
      View& view = each.second;
      if (view.end == next_) view.messages = co_await view.lookups.complete(stored_, view.end);
    }
  }

  // Of the next message. A broker's clock can step back, and the router's does not.
  [[nodiscard]] Nanos time() const {
    return next_ < size() ? std::max(time_, stored_[next_].time) : kNever;
  }

  void deliver() {
    time_ = time();
    const MessageBatch::Message stored = stored_[next_];
    if (stored.subject != subject_) select(stored.subject);
    for (const Route* route : selected_) {
      const auto view = views_.find(route->side);
      const MessageBatch::Message own = view == views_.end() ? stored : view->second.at(next_);
      if (route->plan.skips(own.headers)) continue;
      InputMessage message{own.subject, own.headers, own.body, {0, own.sequence}, time_};
      message.latest = own.latest;
      route->side->take(route->decoder, message, time_ < start_);
    }
    ++next_;
    if (time_ >= start_ && !selected_.empty() && summary_.messages++ == 0) {
      summary_.first_time = std::max(stored.time, stored.latest);
    }
  }

  [[nodiscard]] double share_done() const { return scan_->share_done(); }
  [[nodiscard]] const Replay::Input& summary() const { return summary_; }

 private:
  struct Route {
    Side* side;
    InputPlan::Route plan;
    MessageDecoder decoder;
  };

  // Some of the stored messages, as one rule's lookups make them.
  struct View {
    Lookups lookups;
    MessageBatch messages{};
    std::size_t end = 0;
    [[nodiscard]] MessageBatch::Message at(std::size_t index) const {
      return messages[index + messages.size() - end];
    }
  };

  [[nodiscard]] std::size_t size() const { return stored_.size(); }

  void select(std::string_view subject) {
    subject_ = subject;
    selected_.clear();
    for (const Route& route : routes_) {
      if (route.plan.matches(subject)) selected_.push_back(&route);
    }
  }

  std::deque<Route> routes_;
  std::vector<std::string> filters_;
  bool takes_all_ = false;
  std::uint64_t first_sequence_ = 0;
  bool is_copy_ = false;
  std::map<const Side*, View> views_;
  std::optional<StreamScan> scan_;
  MessageBatch stored_;
  std::size_t next_ = 0;
  bool has_ended_ = false;
  Nanos start_ = kDawn;
  Nanos time_ = kDawn;
  std::string subject_;
  std::vector<const Route*> selected_;
  Replay::Input summary_;
};

// The loads that have entered the log, each at the time of its commit.
class LoadFeed {
 public:
  Task<> open(Audit& audit, Nanos from) {
    const LoggedFrame last = co_await last_frame(audit.broker, audit.names());
    if (last.frame.loads() == 0) co_return;
    loads_ = co_await committed_loads(audit.broker, audit.names(), last.frame.command_sequence());
    summary_.emplace().stream = audit.names().history_stream();
    summary_->is_trimmed = loads_.size() < last.frame.loads();
    std::erase_if(loads_, [from](const CommittedLoad& load) { return load.time < from; });
  }

  [[nodiscard]] Nanos time() const {
    return next_ < loads_.size() ? std::max(time_, loads_[next_].time) : kNever;
  }

  Task<> deliver(Audit& audit, Side& running, Side& changed) {
    time_ = time();
    const pb::Load& load = loads_[next_++].load;
    std::array decoders = {StagedDecoders(running.rule(), load),
                           StagedDecoders(changed.rule(), load)};
    StreamScan scan(audit.loop, audit.broker, summary_->stream,
                    {audit.names().staged(load.id(), "*")}, load.from(), load.through());
    std::uint64_t found = 0;
    for (bool has_more = true; has_more; found += scan.messages().size()) {
      audit.progress("A load", scan.share_done());
      has_more = co_await read_on(audit, scan);
      for (const MessageBatch::Message& stored : scan.messages()) {
        const InputMessage message{
            stored.subject, stored.headers, stored.body, {0, stored.sequence}, time_};
        if (const auto* own = decoders[0].of(stored.subject)) running.take(*own, message, false);
        if (const auto* own = decoders[1].of(stored.subject)) changed.take(*own, message, false);
      }
    }
    summary_->messages += found;
    if (!summary_->first_time) summary_->first_time = time_;
    if (found != load.messages()) summary_->is_trimmed = true;
  }

  // Empty if there has never been a load.
  [[nodiscard]] const std::optional<Replay::Input>& summary() const { return summary_; }

 private:
  std::vector<CommittedLoad> loads_;
  std::size_t next_ = 0;
  Nanos time_ = kDawn;
  std::optional<Replay::Input> summary_;
};

class Replayer {
 public:
  Replayer(Audit& audit, RulePtr changed)
      : audit_(audit),
        book_(audit.scratch),
        running_(audit, audit.rule, 0, book_),
        changed_(audit, std::move(changed), 1, book_) {}

  Task<> prepare(Nanos from) {
    feeds_.clear();
    co_await plan(running_);
    co_await plan(changed_);
    const Names names = audit_.names();
    const StreamInfo log = co_await audit_.broker.stream_info(names.log_stream());
    clock_ = co_await await_clocks(audit_, log.now);
    is_behind_ = clock_ < log.now;
    const auto first = co_await rule_from(audit_.broker, names, 1);
    const Nanos start = std::max(first ? first->start() : kDawn, from);
    const bool looked_back = first && first->rule->edition >= 2;
    const Nanos look_back = looked_back ? look_back_to(*first->rule, start) : start;
    for (auto& entry : feeds_) co_await entry.second.open(audit_, entry.first, start, look_back);
    co_await loads_.open(audit_, from);
  }

  Task<Replay> run(std::size_t most_listed) {
    for (;;) {
      Feed* earliest = nullptr;
      for (auto& entry : feeds_) {
        Feed& feed = entry.second;
        while (feed.needs_refill()) {
          audit_.progress("Inputs", share_done());
          co_await feed.refill(audit_);
        }
        if (earliest == nullptr || feed.time() < earliest->time()) earliest = &feed;
      }
      const Nanos time = earliest == nullptr ? kNever : earliest->time();
      if (std::min(time, loads_.time()) > clock_) break;
      if (earliest != nullptr && time <= loads_.time()) {
        earliest->deliver();
      } else {
        co_await loads_.deliver(audit_, running_, changed_);
      }
    }
    Replay result;
    result.clock = clock_;
    for (auto& entry : feeds_) {
      Feed& feed = entry.second;
      co_await feed.look_for_loss(audit_);
      result.inputs.push_back(feed.summary());
      if (is_behind_ && feed.time() != kNever) result.ends_earlier = true;
    }
    if (loads_.summary()) result.inputs.push_back(*loads_.summary());
    result.was = running_.finish(clock_);
    result.would_be = changed_.finish(clock_);
    book_.compare(audit_, most_listed, result);
    co_return result;
  }

 private:
  Task<> plan(Side& side) {
    for (std::uint32_t partition = 0; partition < side.rule()->partitions; ++partition) {
      const auto plans = co_await plan_inputs(audit_.broker, side.rule(), partition);
      for (const InputPlan& plan : plans) feeds_[plan.stream].add(audit_, side, plan);
    }
  }

  [[nodiscard]] double share_done() const {
    double sum = 0;
    for (const auto& entry : feeds_) sum += entry.second.share_done();
    return sum / static_cast<double>(feeds_.size());
  }

  Audit& audit_;
  VerdictBook book_;
  Side running_;
  Side changed_;
  std::map<std::string, Feed> feeds_;  // the router, too, settles ties by the stream's name
  LoadFeed loads_;
  Nanos clock_ = 0;
  bool is_behind_ = false;
};

}  // namespace

bool Replay::is_complete() const {
  return keys > 0 && !ends_earlier && std::ranges::none_of(inputs, &Input::is_trimmed);
}

Task<Replay> replay_inputs(Audit& audit, RulePtr changed, std::size_t most_listed, Nanos from) {
  Replayer replayer(audit, std::move(changed));
  const std::function<Task<>()> prepare = [&] { return replayer.prepare(from); };
  co_await attempt(audit, prepare);
  co_return co_await replayer.run(most_listed);
}

}  // namespace recon
