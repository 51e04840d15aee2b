#pragma once

#include <memory>
#include <string>

#include "actors/router/copy_watch.h"
#include "actors/router/input_hold.h"
#include "actors/router/router.h"
#include "cluster/copies/lookups.h"
#include "cluster/inputs/loss.h"
#include "cluster/inputs/queue.h"
#include "proto/heartbeat.pb.h"

namespace recon {

// Reads one of the users' streams into a queue, finds out what was lost from it, and confirms it
// empty so that the clock can pass it. While the stream cannot be read it vouches for nothing new.
// A connector's copy vouches by that connector's marks alone.
class Input {
 public:
  struct Settings {
    RulePtr rule;
    InputPlan plan;
    Nanos clock_allowance = 0;
    Nanos start = 0;                       // of the newest sources
    Signal progress;                       // raised whenever the queue or its horizon changes
    Connectors::One* connector = nullptr;  // that fills the stream, if one does; it outlives this
  };

  Input(Context& context, Settings settings, const pb::Cursor& cursor, Nanos clock);

  [[nodiscard]] InputQueue& queue() { return queue_; }
  [[nodiscard]] const InputPlan& plan() const { return settings_.plan; }
  [[nodiscard]] const CopyWatch& copies() const { return copies_; }

  // Asks it to keep confirming until it vouches for this time. If events may go ahead of that
  // proof, it asks the stream's leader meanwhile.
  void await_time(Nanos time, bool may_lead);
  // Asks it to confirm once. It is done when it has an answer or a message.
  void refresh();
  [[nodiscard]] bool is_refreshing() const { return refresh_ && queue_.empty(); }
  [[nodiscard]] bool lacks_lookup() const { return lacks_lookup_; }
  void on_drained();
  // The queue's present cursor is in the log.
  void on_logged(std::uint64_t sequence) { logged_ = sequence; }

  [[nodiscard]] pb::InputReport report() const;
  // The server's guess at how many messages are still to be read.
  [[nodiscard]] std::uint64_t pending() const { return pending_; }

 private:
  static constexpr Nanos kConfirmationPause = 5 * kMillisecond;
  // Until the merge has planned anew.
  static constexpr const char* kChanged =
      "the stream's subjects, transform or origins have changed";

  Task<> run();
  Task<> read();
  Task<> keep_holding();
  // False if nothing has arrived.
  Task<bool> accept_arrived(MessageBatch arrived);
  Task<> accept_whole(MessageBatch messages);
  // The messages from `next` on, or some of them, once there is room and their lookups are done.
  Task<MessageBatch> completed(const MessageBatch& messages, std::size_t& next);
  void accept(const MessageBatch& messages, std::vector<Gap> gaps);
  void accept(Gap gap);
  void decode(std::shared_ptr<InputBatch> batch);
  Task<> confirm_empty(Reader& reader);
  // False if it has found messages.
  Task<bool> presume_empty(Reader& reader, StreamInfo info);
  [[nodiscard]] bool holds_up_events() const {
    return may_lead_ && awaited_ > queue_.likely_floor();
  }
  [[nodiscard]] bool has_strays(const MessageBatch& messages) const;
  Task<StreamInfo> inspect();
  [[nodiscard]] bool waits_out_shortness(const StreamInfo& info);
  Task<StreamInfo> inspect_holes(std::uint64_t through);
  Task<std::vector<Gap>> gaps_in(std::vector<Skip> skips, StreamInfo info);
  [[nodiscard]] std::uint64_t accounted_for() const;
  [[nodiscard]] std::optional<Nanos> vouched_time(const StreamInfo& info) const;
  [[nodiscard]] Nanos allowance_for(const StreamInfo& info) const;
  [[nodiscard]] Nanos next_confirmation() const;

  // These are in copied_input.cpp.
  Task<> read_copy();
  Task<> accept_copy(MessageBatch::Message stored, Nanos era);
  void take_mark(Nanos era);

  Context& context_;
  Settings settings_;
  std::shared_ptr<const InputDecoder> decoder_;
  LossFinder loss_;
  InputQueue queue_;
  CopyWatch copies_;
  InputHold hold_;
  Lookups lookups_;
  Signal wake_;
  Signal wake_holding_;

  std::vector<std::string> filters_;  // of the reader: the plan's, or none
  Nanos allowance_ = 0;
  Nanos awaited_ = kDawn;
  bool may_lead_ = false;
  bool refresh_ = false;
  bool was_full_ = false;
  bool shares_stream_ = false;  // other subjects have been seen to move the stream on
  Nanos confirmed_at_ = kDawn;
  Nanos heard_at_ = kDawn;
  Nanos quiet_until_ = kDawn;
  struct Span {
    Nanos first;
    Nanos last;
  };
  std::optional<Span> shortness_;  // when a leader was seen to lack messages that we have read
  std::uint64_t pending_ = 0;
  std::uint64_t logged_ = 0;
  bool is_held_ = false;
  bool lacks_lookup_ = false;
  Nanos mark_ = 0;  // the connector's last that was taken
  std::string problem_ = kInputOpening;
  std::string hold_problem_;
  Job holding_;
  Job reading_;
};

}  // namespace recon
