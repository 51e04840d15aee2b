#include "actors/shard/query_desk.h"

#include <absl/strings/ascii.h>

#include <algorithm>

#include "actors/shard/disk_segments.h"
#include "actors/shard/trail.h"
#include "cluster/protocol/query_wire.h"
#include "engine/break_search.h"
#include "engine/scope.h"
#include "engine/stored.h"
#include "formats/output/outcome_json.h"

namespace recon {
namespace {

// Whoever finds no room asks again.
constexpr std::size_t kMaxWaitingSearches = 16;
constexpr std::size_t kMaxEarlyQuestions = 64;
constexpr std::size_t kPieceOverheadBytes = 64;
constexpr std::size_t kMaxReplySubjectBytes = 128;
// Its asker repeats a question well within this, for as long as it wants the answer.
constexpr Nanos kForsakenAfter = 5 * kSecond;
// An answer has the clock and ages by it, so a shard that has rested longer catches up first.
constexpr Nanos kOldestClock = 500 * kMillisecond;
constexpr Nanos kPatienceForClock = 100 * kMillisecond;
// A shard rests for this multiple of what its survey took, for each shard of the node.
constexpr Nanos kSurveyRestFactor = 50;
constexpr Nanos kShortestSurveyRest = 5 * kSecond;
constexpr Nanos kLongestSurveyRest = 5 * kMinute;

bool is_query_inbox(std::string_view subject) {
  return subject.starts_with(kQueryInboxPrefix) && subject.size() > kQueryInboxPrefix.size() &&
         subject.size() <= kMaxReplySubjectBytes &&
         std::ranges::all_of(subject.substr(kQueryInboxPrefix.size()), absl::ascii_isalnum);
}

}  // namespace

void SurveyPace::begin(Totals totals, RulePtr rule, Nanos now) {
  totals_ = std::move(totals);
  rule_ = std::move(rule);
  begun_at_ = now;
}

Nanos SurveyPace::rest(Nanos now, std::size_t shards_on_node) const {
  const auto shards = static_cast<Nanos>(shards_on_node);
  const Nanos taken = std::min(now - begun_at_, kLongestSurveyRest);
  return std::clamp(taken * kSurveyRestFactor * shards, kShortestSurveyRest, kLongestSurveyRest);
}

bool SurveyPace::is_due(const Totals& totals, const RulePtr& rule, Nanos now) const {
  if (rule != rule_) return true;
  // A break that opens or changes has an outcome, and one that closes lowers the count.
  for (const Status status : {Status::kMissing, Status::kMismatched, Status::kConflict}) {
    if (totals.keys.of(status) != totals_.keys.of(status) ||
        totals.outcomes.of(status) != totals_.outcomes.of(status)) {
      return true;
    }
  }
  // An amount that the rule does not compare can change without one.
  return now - begun_at_ >= kLongestSurveyRest && totals.events != totals_.events;
}

// What the pool works on, which may outlast the shard.
struct QueryDesk::Workbench {
  Workbench(Disk& disk, ShardName shard) : segments(disk, std::move(shard)) {}

  DiskSegments segments;
  BreakSummaries summaries;
  std::optional<BreakSearch> search;
  std::optional<pb::FoundBreaks> found;
  BreakTotals totals;  // of `found`
  std::optional<std::uint64_t> lost_segment;

  // False once the search has ended.
  bool step() {
    if (search->step()) return true;
    lost_segment = search->lost_segment();
    if (!lost_segment) found = to_proto(search->result());
    totals = std::move(search->result().totals);
    search.reset();
    return false;
  }
};

QueryDesk::QueryDesk(Context& context, Names names, std::uint32_t shard, Engine& engine,
                     const Trail& trail, const std::size_t& shards_on_node, Signal wake)
    : context_(context),
      subject_(names.query(shard)),
      shard_(shard),
      engine_(engine),
      trail_(trail),
      shards_on_node_(shards_on_node),
      wake_shard_(std::move(wake)),
      bench_(std::make_shared<Workbench>(context.runtime.disk(),
                                         ShardName{names.name, names.slot(shard)})) {}

void QueryDesk::update(std::uint64_t frame, Nanos clock, bool is_serving) {
  if (!damage_.empty()) throw Damaged(damage_);
  if (std::exchange(frame_, frame) != frame) {
    if (!early_.empty()) arrived_.raise();
    if (std::exchange(awaits_change_, false)) advanced_.raise();
  }
  clock_ = clock;
  if (is_serving && !is_closed_ && !listening_.running())
    listening_ = context_.loop.start(listen());
}

void QueryDesk::note_current(Nanos time) {
  current_at_ = std::max(current_at_, time);
  if (wants_clock_ && !is_behind()) {
    wants_clock_ = false;
    caught_up_.raise();
  }
}

bool QueryDesk::is_behind() const { return current_at_ < context_.loop.now() - kOldestClock; }

bool QueryDesk::awaits_frame() const {
  return std::ranges::any_of(early_, [this](auto& each) { return each.question.frame() > frame_; });
}

void QueryDesk::close() {
  is_closed_ = true;
  listening_ = Job();
}

Task<> QueryDesk::listen() {
  const std::unique_ptr<Subscription> questions = context_.broker.subscribe(subject_, arrived_);
  const Job surveying = context_.loop.start(keep_surveying());
  while (damage_.empty()) {
    co_await context_.loop.wait(arrived_);
    for (const Asked& asked : std::exchange(early_, {})) {
      if (!is_forsaken(asked)) take(asked);
    }
    const std::vector<std::string> bodies = questions->take();
    if (!bodies.empty() && is_behind()) {
      wants_clock_ = true;
      caught_up_ = Signal();
      wake_shard_.raise();
      co_await context_.loop.wait(caught_up_, kPatienceForClock);
    }
    for (const std::string& body : bodies) {
      Asked asked{.last_at = context_.loop.now()};
      pb::Question& question = asked.question;
      if (!question.ParseFromString(body) || !is_readable(question) ||
          !is_query_inbox(question.reply())) {
        continue;
      }
      // A shard is not woken for a frame that has nothing for it.
      if (question.frame() > frame_) wake_shard_.raise();
      take(asked);
    }
  }
}

// This also keeps the segments summarised for whoever asks next.
Task<> QueryDesk::keep_surveying() {
  Loop& loop = context_.loop;
  SurveyPace pace;
  for (;;) {
    pace.begin(engine_.totals(), engine_.rule(), loop.now());
    searches_.emplace_back();
    if (!searching_.running()) searching_ = loop.start(search_all());
    while (std::ranges::any_of(searches_, &Asked::is_survey)) co_await loop.wait(surveyed_);
    const Nanos rest = pace.rest(loop.now(), shards_on_node_);
    co_await loop.sleep(rest);
    while (!pace.is_due(engine_.totals(), engine_.rule(), loop.now())) {
      awaits_change_ = true;
      co_await loop.wait(advanced_);
    }
  }
}

void QueryDesk::take(const Asked& asked) {
  const pb::Question& question = asked.question;
  if (!damage_.empty()) return;
  if (question.frame() > frame_) {
    enqueue(early_, kMaxEarlyQuestions, asked);
  } else if (question.has_keys()) {
    answer_keys(question);
  } else if (question.has_open()) {
    answer_open(question);
  } else if (question.has_breaks()) {
    if (enqueue(searches_, kMaxWaitingSearches, asked)) send_piece(question, {});
    if (!searching_.running()) searching_ = context_.loop.start(search_all());
  }
}

// True if it was there already.
bool QueryDesk::enqueue(std::deque<Asked>& queue, std::size_t most, const Asked& asked) {
  for (auto& [question, last_at] : queue) {
    if (question.id() != asked.question.id() || question.reply() != asked.question.reply()) {
      continue;
    }
    last_at = asked.last_at;
    return true;
  }
  if (queue.size() < most) queue.push_back(asked);
  return false;
}

bool QueryDesk::is_forsaken(const Asked& asked) const {
  return !asked.is_survey() && context_.loop.now() - asked.last_at > kForsakenAfter;
}

pb::Answer QueryDesk::begin_answer() const {
  pb::Answer answer;
  answer.set_frame(frame_);
  answer.set_clock(clock_);
  return answer;
}

void QueryDesk::answer_keys(const pb::Question& question) {
  const pb::KeyQuestion& about = question.keys();
  if (static_cast<std::size_t>(about.keys_size()) > kMaxKeysOfQuestion) return;
  pb::Answer answer = begin_answer();
  try {
    for (const std::string& key : about.keys()) describe(key, about, *answer.add_keys());
  } catch (const Damaged& error) {
    return note_damage(error.what());
  }
  send(question, answer);
}

void QueryDesk::answer_open(const pb::Question& question) {
  const pb::OpenQuestion& about = question.open();
  const OpenRecords found = engine_.open_records({about.scope(), about.text(), about.limit()});
  pb::Answer answer = begin_answer();
  for (const OpenRecords::Side& side : found.by_source) *answer.add_open() = to_proto(side);
  send(question, answer);
}

void QueryDesk::describe(const std::string& key, const pb::KeyQuestion& about,
                         pb::FoundKey& found) {
  const RulePtr rule = engine_.rule();
  if (const KeyName asked = rule ? split_key(*rule, key) : KeyName(); shard_asked_by(asked.scope)) {
    for (std::string& held : engine_.namesakes(asked.name)) found.add_namesakes(std::move(held));
    return;
  }
  if (about.wants_trail()) {
    for (std::string& block : trail_.unstored_blocks(key)) found.add_trail(std::move(block));
    found.set_trail_has_holes(trail_.has_hidden_holes());
  }
  const std::optional<Break> held = engine_.appraise(key);
  if (!held) return;
  *found.mutable_held() = to_proto(*held);
  if (const auto report = about.wants_json() ? engine_.inspect(key) : std::nullopt) {
    append_key_json(*found.mutable_json(), {*engine_.rule(), shard_}, *report);
  }
}

Task<> QueryDesk::search_all() {
  while (!searches_.empty() && damage_.empty()) {
    co_await search(searches_.front());
    const bool was_survey = searches_.front().is_survey();
    searches_.pop_front();
    if (was_survey) surveyed_.raise();
  }
}

Task<> QueryDesk::search(const Asked& asked) {
  const pb::BreakQuestion& about = asked.question.breaks();
  BreakQuery query;
  try {
    if (!asked.is_survey()) query = from_proto(about);
  } catch (const Damaged&) {
    co_return;
  }
  // A segment may be rewritten under a search, which then starts again from a new view.
  while (!is_forsaken(asked)) {
    pb::Answer answer = begin_answer();
    BreakView view = engine_.view_breaks();
    const bool is_empty = view.parts.empty();
    bench_->search.emplace(std::move(view), query, about.has_clock() ? about.clock() : clock_,
                           bench_->summaries, bench_->segments);
    bool has_more = !is_empty || bench_->step();
    while (has_more && !is_forsaken(asked)) has_more = co_await step_on_pool();
    if (has_more) break;
    if (auto found = std::exchange(bench_->found, std::nullopt)) {
      *answer.mutable_breaks() = std::move(*found);
      if (asked.is_survey()) {
        breaks_ = std::make_shared<const BreakTotals>(std::exchange(bench_->totals, {}));
        wake_shard_.raise();
      } else {
        send(asked.question, answer);
      }
      break;
    }
    if (std::ranges::count(engine_.segment_ids(), bench_->lost_segment) > 0) {
      note_damage("keys that were moved to the disk are missing or damaged");
      break;
    }
  }
  bench_->search.reset();
}

Task<bool> QueryDesk::step_on_pool() {
  const Promise<bool> stepped;
  context_.runtime.offload([bench = bench_, stepped] { stepped.set(bench->step()); });
  const std::optional<bool> has_more = co_await stepped.get(context_.loop);
  co_return has_more.value_or(false);
}

void QueryDesk::note_damage(const char* what) {
  damage_ = what;
  wake_shard_.raise();
}

void QueryDesk::send(const pb::Question& question, const pb::Answer& answer) {
  const std::string bytes = answer.SerializeAsString();
  const std::size_t size = context_.broker.connection().max_payload - kPieceOverheadBytes;
  pb::AnswerPiece piece;
  piece.set_answer(hash_bytes(bytes));
  piece.set_count(static_cast<std::uint32_t>(bytes.size() / size + 1));
  for (std::uint32_t index = 0; index < piece.count(); ++index) {
    piece.set_index(index);
    piece.set_bytes(bytes.substr(index * size, size));
    send_piece(question, piece);
  }
}

void QueryDesk::send_piece(const pb::Question& question, pb::AnswerPiece piece) {
  stamp(piece);
  piece.set_id(question.id());
  context_.broker.publish(question.reply(), piece.SerializeAsString());
}

}  // namespace recon
