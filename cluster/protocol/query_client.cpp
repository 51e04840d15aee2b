#include "cluster/protocol/query_client.h"

#include <fmt/format.h>

#include <algorithm>
#include <random>

#include "cluster/protocol/query_wire.h"
#include "cluster/streams/names.h"
#include "engine/partition.h"
#include "engine/stored.h"

namespace recon {
namespace {

constexpr Nanos kRepeatPause = 200 * kMillisecond;
// A shard that says it is searching is waited for this much longer than one that is silent.
constexpr Nanos kLongestSearch = kMinute;
constexpr std::size_t kMaxKeyBytesOfQuestion = 2048;
constexpr std::size_t kRowsHeldByWalk = 131072;
constexpr std::size_t kRowsOfWalkStep = 1024;

struct Exchange {
  std::uint32_t shard = 0;
  pb::Question question;
  std::optional<pb::Answer> answer;
};

// What has come of one question's answers so far.
struct Hearing {
  Nanos heard_at = 0;
  std::map<std::uint64_t, std::map<std::uint32_t, std::string>> pieces_by_answer;

  // Returns the answer that the piece completes.
  std::optional<pb::Answer> take(pb::AnswerPiece& piece, Nanos now) {
    heard_at = now;
    if (piece.index() >= piece.count()) return std::nullopt;
    auto& pieces = pieces_by_answer[piece.answer()];
    pieces[piece.index()] = std::move(*piece.mutable_bytes());
    if (pieces.size() < piece.count()) return std::nullopt;
    std::string bytes;
    for (const auto& [index, part] : pieces) bytes += part;
    pieces_by_answer.erase(piece.answer());
    pb::Answer answer;
    if (!answer.ParseFromString(bytes)) return std::nullopt;
    return answer;
  }
};

// Puts some questions at once, and gathers the answers.
Task<> ask(Loop& loop, Broker& broker, const Rule& rule, std::vector<Exchange>& exchanges,
           Nanos patience) {
  co_await loop.sleep(0);  // the loop's clock is that of its last turn, which may be long ago
  std::random_device random;
  const std::string inbox =
      fmt::format("{}{:08x}{:08x}{:08x}", kQueryInboxPrefix, random(), random(), random());
  const Signal arrived;
  const std::unique_ptr<Subscription> replies = broker.subscribe(inbox, arrived);
  const Names names = names_of(rule);
  const Nanos began = loop.now();
  std::vector<Hearing> hearings(exchanges.size(), Hearing{began});
  for (Nanos repeat_at = began; loop.now() - began < patience + kLongestSearch;) {
    for (const std::string& reply : replies->take()) {
      pb::AnswerPiece piece;
      if (!piece.ParseFromString(reply) || !is_readable(piece)) continue;
      if (piece.id() >= exchanges.size()) continue;
      std::optional<pb::Answer>& answer = exchanges[piece.id()].answer;
      if (!answer) answer = hearings[piece.id()].take(piece, loop.now());
    }
    Nanos give_up_at = kDawn;
    const bool repeats = loop.now() >= repeat_at;
    for (std::uint32_t id = 0; id < exchanges.size(); ++id) {
      if (exchanges[id].answer) continue;
      give_up_at = std::max(give_up_at, hearings[id].heard_at + patience);
      if (!repeats) continue;
      pb::Question& question = exchanges[id].question;
      stamp(question);
      question.set_reply(inbox);
      question.set_id(id);
      broker.publish(names.query(exchanges[id].shard), question.SerializeAsString());
    }
    if (loop.now() >= give_up_at) break;
    if (repeats) repeat_at = loop.now() + kRepeatPause;
    co_await loop.wait(arrived, std::min(repeat_at, give_up_at) - loop.now());
  }
}

// The keys of one shard that are yet to be asked about, by their places in the query.
using KeyQueue = std::deque<std::size_t>;

Exchange question_about(const Rule& rule, const KeyQuery& query, std::uint32_t shard,
                        const KeyQueue& queue) {
  Exchange exchange{.shard = shard};
  if (const auto frame = query.frames.find(shard % rule.partitions); frame != query.frames.end()) {
    exchange.question.set_frame(frame->second);
  }
  pb::KeyQuestion& about = *exchange.question.mutable_keys();
  about.set_wants_json(query.wants_json);
  about.set_wants_trail(query.wants_trail);
  std::size_t bytes = 0;
  for (std::size_t i = 0; i < std::min(queue.size(), kMaxKeysOfQuestion); ++i) {
    about.add_keys(query.keys[queue[i]]);
    if ((bytes += query.keys[queue[i]].size()) >= kMaxKeyBytesOfQuestion) break;
  }
  return exchange;
}

KeyAnswer key_answer(const pb::Answer& answer, const pb::FoundKey& found) {
  return {.answered = true,
          .held = found.has_held() ? std::optional(from_proto(found.held())) : std::nullopt,
          .json = found.json(),
          .trail = {found.trail().begin(), found.trail().end()},
          .trail_has_holes = found.trail_has_holes(),
          .frame = answer.frame(),
          .clock = answer.clock(),
          .namesakes = {found.namesakes().begin(), found.namesakes().end()}};
}

// Moves up to `most` breaks from the lanes to `out` in order. It stops where a lane has run dry
// that has more, since the next may be that lane's.
void merge_lanes(std::vector<BreakLane>& lanes, BreakOrder order, std::size_t most,
                 std::vector<Break>& out) {
  using Head = std::pair<BreakRank, BreakLane*>;
  const auto is_later = [order](const Head& a, const Head& b) {
    return comes_before(b.first, a.first, order);
  };
  std::vector<Head> heads;
  for (BreakLane& lane : lanes) {
    if (!lane.breaks.empty()) heads.emplace_back(lane.breaks.front().rank(order), &lane);
  }
  std::ranges::make_heap(heads, is_later);
  while (!heads.empty() && out.size() < most) {
    std::ranges::pop_heap(heads, is_later);
    BreakLane& lane = *heads.back().second;
    heads.pop_back();
    out.push_back(std::move(lane.breaks.front()));
    lane.breaks.pop_front();
    if (lane.breaks.empty() && lane.has_more) return;
    if (lane.breaks.empty()) continue;
    heads.emplace_back(lane.breaks.front().rank(order), &lane);
    std::ranges::push_heap(heads, is_later);
  }
}

void fill_lane(BreakLane& lane, const pb::Answer& answer, BreakTotals& totals) {
  FoundBreaks found = from_proto(answer.breaks());
  std::ranges::move(found.breaks, std::back_inserter(lane.breaks));
  lane.has_more = found.has_more && !found.breaks.empty();
  totals += found.totals;
}

}  // namespace

Task<std::vector<KeyAnswer>> ask_keys(Loop& loop, Broker& broker, RulePtr rule, KeyQuery query) {
  std::vector<KeyAnswer> answers(query.keys.size());
  std::map<std::uint32_t, KeyQueue> queues;
  for (std::size_t i = 0; i < query.keys.size(); ++i) {
    queues[shard_of_key(*rule, query.keys[i])].push_back(i);
  }
  while (!queues.empty()) {
    std::vector<Exchange> exchanges;
    exchanges.reserve(queues.size());
    for (const auto& [shard, queue] : queues) {
      exchanges.push_back(question_about(*rule, query, shard, queue));
    }
    co_await ask(loop, broker, *rule, exchanges, query.patience);
    for (const auto& [shard, question, answer] : exchanges) {
      KeyQueue& queue = queues[shard];
      const bool is_whole = answer && answer->keys_size() == question.keys().keys_size();
      for (int i = 0; is_whole && i < answer->keys_size(); ++i, queue.pop_front()) {
        answers[queue.front()] = key_answer(*answer, answer->keys(i));
      }
      if (!is_whole || queue.empty()) queues.erase(shard);
    }
  }
  co_return answers;
}

Task<BreakPage> ask_breaks(Loop& loop, Broker& broker, RulePtr rule, BreakQuery query,
                           Nanos patience) {
  std::vector<Exchange> exchanges(rule->shards);
  for (std::uint32_t shard = 0; shard < rule->shards; ++shard) {
    exchanges[shard].shard = shard;
    *exchanges[shard].question.mutable_breaks() = to_proto(query);
  }
  co_await ask(loop, broker, *rule, exchanges, patience);

  BreakPage page;
  std::vector<BreakLane> lanes(rule->shards, BreakLane{.has_more = false});
  for (const auto& [shard, question, answer] : exchanges) {
    if (!answer) {
      page.unanswered.push_back(shard);
      continue;
    }
    fill_lane(lanes[shard], *answer, page.totals);
    page.clock = std::min(page.clock.value_or(kNever), answer->clock());
  }
  merge_lanes(lanes, query.order, query.limit, page.breaks);
  page.has_more =
      std::ranges::any_of(lanes, [](auto& lane) { return lane.has_more || !lane.breaks.empty(); });
  co_return page;
}

Task<OpenPage> ask_open(Loop& loop, Broker& broker, RulePtr rule, OpenQuery query) {
  std::vector<Exchange> exchanges;
  for (std::uint32_t shard = 0; shard < rule->shards; ++shard) {
    if (!query.scope.empty() && shard != shard_of_scope(query.scope, rule->shards)) continue;
    pb::OpenQuestion& about =
        *exchanges.emplace_back(Exchange{.shard = shard}).question.mutable_open();
    about.set_scope(query.scope);
    about.set_text(query.text);
    about.set_limit(static_cast<std::uint32_t>(query.limit));
  }
  co_await ask(loop, broker, *rule, exchanges, kQueryPatience);

  OpenPage page;
  for (const auto& [shard, question, answer] : exchanges) {
    if (!answer || answer->open_size() != std::ssize(page.by_source)) {
      page.unanswered.push_back(shard);
      continue;
    }
    int source = 0;
    for (OpenRecords::Side& all : page.by_source) {
      OpenRecords::Side found = from_proto(answer->open(source++));
      all.count += found.count;
      std::ranges::move(found.first, std::back_inserter(all.first));
      all.keep_first(query.limit);
    }
  }
  co_return page;
}

BreakWalk::BreakWalk(Loop& loop, Broker& broker, RulePtr rule, BreakQuery query)
    : loop_(loop),
      broker_(broker),
      rule_(std::move(rule)),
      query_(std::move(query)),
      lanes_(rule_->shards, BreakLane{.after = query_.after}) {
  query_.limit = std::min(kRowsHeldByWalk / rule_->shards, kMaxRowsOfAnswer);
}

Task<std::vector<Break>> BreakWalk::next() {
  const auto is_dry = [](const BreakLane& lane) { return lane.has_more && lane.breaks.empty(); };
  if (std::ranges::any_of(lanes_, is_dry)) co_await refill();
  std::vector<Break> breaks;
  merge_lanes(lanes_, query_.order, kRowsOfWalkStep, breaks);
  co_return breaks;
}

// Lanes that are running low are filled too, or the shards would search one after another.
Task<> BreakWalk::refill() {
  std::vector<Exchange> exchanges;
  for (std::uint32_t shard = 0; shard < lanes_.size(); ++shard) {
    const BreakLane& lane = lanes_[shard];
    if (!lane.has_more || lane.breaks.size() > lane.last_fill / 4) continue;
    query_.after = lane.after;
    pb::BreakQuestion& about =
        *exchanges.emplace_back(Exchange{.shard = shard}).question.mutable_breaks();
    about = to_proto(query_);
    if (lane.clock) about.set_clock(*lane.clock);
  }
  query_.wants_totals = false;
  co_await ask(loop_, broker_, *rule_, exchanges, kQueryPatience);
  for (const auto& [shard, question, answer] : exchanges) {
    BreakLane& lane = lanes_[shard];
    if (!answer) {
      lane.has_more = false;
      unanswered_.insert(std::ranges::lower_bound(unanswered_, shard), shard);
      continue;
    }
    fill_lane(lane, *answer, totals_);
    lane.last_fill = static_cast<std::size_t>(answer->breaks().rows_size());
    lane.clock = lane.clock.value_or(answer->clock());
    clock_ = std::min(clock_, answer->clock());
    if (!lane.breaks.empty()) lane.after = lane.breaks.back().rank(query_.order);
  }
}

}  // namespace recon
