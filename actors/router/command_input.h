#pragma once

#include <cstdint>
#include <deque>
#include <memory>
#include <optional>
#include <set>
#include <string>

#include "cluster/streams/frame_builder.h"
#include "cluster/streams/names.h"
#include "runtime/runtime.h"

namespace recon {

namespace pb {
class Command;
}

// The number by which the frame's records name a stream. If it has none, that is written to
// `for_all`, which must be appended before any record has the number.
std::uint32_t place_for(pb::Frame& frame, const std::string& stream, Nanos clock,
                        ByteWriter& for_all);

// A partition's commands on their way into its log. Unlike the other inputs it vouches for nothing,
// so the clock never waits for it. It lasts through the router's fresh starts.
class CommandInput {
 public:
  // How far a rebuild may read them again: no further than the generation before has.
  struct Bounds {
    std::vector<std::uint64_t> taken;  // by that one's partitions
    std::uint64_t last = 0;            // of those that the stream still has
    Nanos from = kDawn;                // as in Rebuild
    Nanos clock = kDawn;
  };

  // `progress` is raised when commands have arrived.
  CommandInput(Context& context, Names names, Signal progress);

  // Goes on after the commands that are in the log, of which this is the last frame.
  void resume(const pb::Frame& frame);

  // Puts waiting commands into the builder at time `clock`, leaving about half of its room, and
  // notes in the frame how far it got. True if the frame has changed and is to be appended. It
  // stops after a load, which it only begins: the clock must then stay until that is finished.
  bool drain(const RulePtr& rule, Nanos clock, pb::Frame& frame, FrameBuilder& builder);

  // If the next command waits for the clock, until when; else kNever. A load enters no sooner than
  // it was committed, or its keys' deadlines would begin before its records came.
  [[nodiscard]] Nanos due_time(const Rule& rule) const;

  // Within bounds, each command enters at the time at which it was stored.
  void set_bounds(std::optional<Bounds> bounds) { bounds_ = std::move(bounds); }
  // One within them has yet to arrive, so the clock must stand.
  [[nodiscard]] bool is_behind() const {
    return bounds_ && waiting_.empty() && read_.sequence < bounds_->last;
  }

  [[nodiscard]] const std::string& problem() const { return problem_; }

 private:
  struct Cursor {
    std::uint64_t sequence = 0;
    Nanos anchor = 0;
    bool operator==(const Cursor&) const = default;
  };
  struct Waiting {
    Cursor after;
    std::size_t bytes = 0;
    std::shared_ptr<const pb::Command> command;  // null if it is none
    bool is_second_redrive = false;
    Nanos stored = 0;
    std::uint32_t partition = 0;  // that it was stored for
  };

  Task<> run();
  Task<> read();
  Task<std::uint64_t> first_unread();
  // Null if it is no command of ours. Throws NewerFormat.
  std::shared_ptr<pb::Command> parse(std::uint64_t sequence, std::string_view body);
  [[nodiscard]] bool is_read(const MessageBatch::Message& message) const;
  // Takes the messages from `first` up to `end`.
  Task<> accept(const MessageBatch& messages, std::size_t first, std::size_t end);
  Task<> mark(MessageBatch::Message redrive, std::set<std::uint64_t>& second_redrives);
  [[nodiscard]] bool is_read_again(const Waiting& waiting) const;
  // False if it has to wait for the next frame.
  bool enter(const Waiting& waiting, const RulePtr& rule, Nanos clock, pb::Frame& frame,
             FrameBuilder& builder);
  void clear_problem();
  void warn(std::string_view message, std::uint64_t sequence, std::string reason) const;

  Context& context_;
  Names names_;
  Signal progress_;
  Signal wake_;
  std::optional<Bounds> bounds_;
  std::optional<Cursor> drained_;
  Cursor read_;
  std::deque<Waiting> waiting_;
  std::size_t waiting_bytes_ = 0;
  Nanos failing_since_ = kNever;
  bool is_marking_ = false;    // it stays so after a failure to store a mark
  std::uint64_t too_new_ = 0;  // the sequence of the command that this build cannot read
  std::string problem_;
  Job reading_;
};

}  // namespace recon
