#pragma once

#include <cstdint>
#include <deque>
#include <memory>

#include "cluster/protocol/query_wire.h"
#include "cluster/streams/names.h"
#include "engine/engine.h"
#include "runtime/runtime.h"

namespace recon {

class Trail;

// When a shard surveys its breaks again. The shards of a node share one budget of time.
class SurveyPace {
 public:
  void begin(Totals totals, RulePtr rule, Nanos now);
  // How long to rest after a survey that ends now.
  [[nodiscard]] Nanos rest(Nanos now, std::size_t shards_on_node) const;
  // After that rest.
  [[nodiscard]] bool is_due(const Totals& totals, const RulePtr& rule, Nanos now) const;

 private:
  Totals totals_;
  RulePtr rule_;
  Nanos begun_at_ = 0;
};

// Answers the questions to one shard, on its loop and between its engine's calls. Breaks are
// searched on the runtime's pool, for one question at a time and a slice at a time.
class QueryDesk {
 public:
  // The engine, the trail and the count must outlive it. `wake` is raised when the shard should
  // look for frames that a question waits for, or call update().
  QueryDesk(Context& context, Names names, std::uint32_t shard, Engine& engine, const Trail& trail,
            const std::size_t& shards_on_node, Signal wake);
  QueryDesk(const QueryDesk&) = delete;
  QueryDesk& operator=(const QueryDesk&) = delete;

  // Nothing is answered before the shard is serving. Throws Damaged if an answer has found that
  // cold keys are lost.
  void update(std::uint64_t frame, Nanos clock, bool is_serving);
  // Whether a question waits for a frame that has not been applied.
  [[nodiscard]] bool awaits_frame() const;
  // At that time the shard had applied all that its log reader had.
  void note_current(Nanos time);
  // Whether a question waits for that.
  [[nodiscard]] bool wants_clock() const { return wants_clock_; }
  // Takes no more questions, since the shard applies no more frames.
  void close();

  // All the shard's breaks, as a search that it repeats for itself last found them. Null at first.
  [[nodiscard]] const std::shared_ptr<const BreakTotals>& breaks() const { return breaks_; }

 private:
  struct Asked {
    pb::Question question;
    Nanos last_at = 0;

    // The desk's own search for the totals of all breaks.
    [[nodiscard]] bool is_survey() const { return question.reply().empty(); }
  };
  struct Workbench;

  [[nodiscard]] bool is_behind() const;
  Task<> listen();
  Task<> keep_surveying();
  void take(const Asked& asked);
  static bool enqueue(std::deque<Asked>& queue, std::size_t most, const Asked& asked);
  [[nodiscard]] bool is_forsaken(const Asked& asked) const;
  [[nodiscard]] pb::Answer begin_answer() const;
  void answer_keys(const pb::Question& question);
  void answer_open(const pb::Question& question);
  void describe(const std::string& key, const pb::KeyQuestion& about, pb::FoundKey& found);
  Task<> search_all();
  Task<> search(const Asked& asked);
  Task<bool> step_on_pool();
  void note_damage(const char* what);
  void send(const pb::Question& question, const pb::Answer& answer);
  void send_piece(const pb::Question& question, pb::AnswerPiece piece);

  Context& context_;
  std::string subject_;
  std::uint32_t shard_;
  Engine& engine_;
  const Trail& trail_;
  const std::size_t& shards_on_node_;
  Signal wake_shard_;
  Signal arrived_;
  Signal surveyed_;
  Signal caught_up_;
  Signal advanced_;
  std::shared_ptr<Workbench> bench_;

  std::uint64_t frame_ = 0;
  Nanos clock_ = 0;
  Nanos current_at_ = kDawn;
  bool wants_clock_ = false;
  bool awaits_change_ = false;
  std::deque<Asked> early_;     // for a frame that has not been applied
  std::deque<Asked> searches_;  // the first is under way
  std::shared_ptr<const BreakTotals> breaks_;
  std::string damage_;
  bool is_closed_ = false;
  Job listening_;
  Job searching_;
};

}  // namespace recon
