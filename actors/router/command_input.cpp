#include "actors/router/command_input.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/text.h"
#include "cluster/protocol/command_records.h"
#include "cluster/protocol/loads.h"
#include "cluster/protocol/notary.h"
#include "cluster/streams/redrive_marks.h"
#include "engine/stored.h"
#include "formats/extract/subject.h"
#include "proto/command.pb.h"
#include "runtime/together.h"

namespace recon {
namespace {

constexpr Nanos kNewerFormatPause = 2 * kSecond;
// The other inputs report a passing trouble with NATS.
constexpr Nanos kSilentFailure = 5 * kSecond;
constexpr std::size_t kMaxWaitingBytes = std::size_t{1} << 20;
constexpr std::size_t kOverheadBytes = 64;  // of a message, so that empty ones are bounded too
constexpr std::size_t kMaxStreamNameBytes = 255;
constexpr std::size_t kMaxLoadCommandBytes = 4096;  // each of its frames repeats that
constexpr int kMaxPlaces = 8;
constexpr std::size_t kMarksAtOnce = 64;
// A load enters at the clock, which may have been a little past its commit.
constexpr Nanos kLongestEntryDelay = kMinute;

}  // namespace

// A stream that drops out of the list only gets another number when it is named again.
std::uint32_t place_for(pb::Frame& frame, const std::string& stream, Nanos clock,
                        ByteWriter& for_all) {
  for (const pb::Cursor& cursor : frame.cursors()) {
    if (cursor.stream() == stream) return cursor.place();
  }
  auto& places = *frame.mutable_command_places();
  for (const pb::Place& named : places) {
    if (named.stream() == stream) return named.place();
  }
  if (places.size() >= kMaxPlaces) places.erase(places.begin());
  pb::Place& named = *places.Add();
  named.set_stream(stream);
  named.set_place(frame.places());
  frame.set_places(frame.places() + 1);
  write_place(for_all, clock, named.place(), stream);
  return named.place();
}

CommandInput::CommandInput(Context& context, Names names, Signal progress)
    : context_(context), names_(std::move(names)), progress_(std::move(progress)) {}

void CommandInput::resume(const pb::Frame& frame) {
  const Cursor logged{frame.command_sequence(), frame.command_anchor()};
  if (drained_ == logged) return;
  reading_ = {};
  drained_ = read_ = logged;
  waiting_.clear();
  waiting_bytes_ = 0;
  too_new_ = 0;
  reading_ = context_.loop.start(run());
}

Task<> CommandInput::run() {
  Loop& loop = context_.loop;
  for (;;) {
    Nanos pause = kRetryPause;
    try {
      co_await read();
    } catch (const NewerFormat& error) {
      // Skipping it would lose it, and the commands after it may depend on it.
      std::string problem = fmt::format("commands are held up: {}", error.what());
      if (problem != problem_) warn("commands are held up by a newer one", too_new_, error.what());
      problem_ = std::move(problem);
      pause = kNewerFormatPause;
    } catch (const BrokerError& error) {
      failing_since_ = std::min(failing_since_, loop.now());
      if (loop.now() - failing_since_ >= kSilentFailure) {
        problem_ = fmt::format("cannot read commands: {}", error.what());
      }
    }
    co_await loop.sleep(pause);
  }
}

Task<> CommandInput::read() {
  Broker& broker = context_.broker;
  const std::vector<std::string> filters = {names_.commands_read(">")};
  if (too_new_ != 0) {
    const auto next = co_await broker.message_at(names_.history_stream(), filters[0], too_new_);
    if (next) parse(too_new_, next->body);
    too_new_ = 0;
  }
  const std::uint64_t from = co_await first_unread();
  const auto reader = co_await broker.open_reader(names_.history_stream(), filters, from, wake_);
  const std::uint64_t from_now = co_await first_unread();
  if (from_now < from) co_return;  // the reader may be on another stream than was looked at
  if (!std::exchange(is_marking_, false)) clear_problem();
  for (;;) {
    const MessageBatch messages =
        waiting_bytes_ < kMaxWaitingBytes ? reader->take() : MessageBatch();
    for (std::size_t first = 0; first < messages.size(); first += kMarksAtOnce) {
      const std::size_t end = std::min(first + kMarksAtOnce, messages.size());
      co_await accept(messages, first, end);
    }
    if (messages.empty()) co_await context_.loop.wait(wake_);
  }
}

// Unless the last command that was read is still in its place, the stream may have been made anew
// or restored. Then all of it is read, and accept() passes over what is old.
Task<std::uint64_t> CommandInput::first_unread() {
  if (read_.sequence == 0) co_return 1;
  const std::string filter = names_.commands_read(">");
  const auto last =
      co_await context_.broker.message_at(names_.history_stream(), filter, read_.sequence);
  co_return last && last->time <= read_.anchor ? read_.sequence + 1 : 1;
}

std::shared_ptr<pb::Command> CommandInput::parse(std::uint64_t sequence, std::string_view body) {
  auto command = std::make_shared<pb::Command>();
  if (!command->ParseFromArray(body.data(), static_cast<int>(body.size())) ||
      command->format() == 0 || command->reconciliation() != names_.name) {
    return nullptr;
  }
  if (command->format() > kNewestFormat<pb::Command>) {
    too_new_ = sequence;
    require_known_version(
        command->format(), kNewestFormat<pb::Command>,
        fmt::format("message {} of stream {}", sequence, names_.history_stream()));
  }
  return command;
}

bool CommandInput::is_read(const MessageBatch::Message& message) const {
  return message.sequence <= read_.sequence && message.time <= read_.anchor;
}

Task<> CommandInput::accept(const MessageBatch& messages, std::size_t first, std::size_t end) {
  const std::string redrives = names_.commands_read("redrive.*.*");
  std::set<std::uint64_t> second_redrives;
  std::vector<Task<>> marking;
  for (std::size_t index = first; index < end; ++index) {
    if (is_read(messages[index]) || !filter_covers(redrives, messages[index].subject)) continue;
    marking.push_back(mark(messages[index], second_redrives));
  }
  is_marking_ = true;
  co_await run_together(context_.loop, std::move(marking));
  is_marking_ = false;
  clear_problem();

  for (std::size_t index = first; index < end; ++index) {
    const MessageBatch::Message message = messages[index];
    if (is_read(message)) continue;
    auto command = parse(message.sequence, message.body);
    if (command && command->has_voucher()) {
      const bool is_proved =
          co_await is_vouched_for(context_.broker, names_, message, command->voucher().time());
      if (!is_proved) {
        warn("a command's author counts as typed", message.sequence,
             "no node has signed it lately");
        command->clear_voucher();
      }
    }
    read_ = {message.sequence, std::max(read_.anchor, message.time)};
    const auto partition = static_cast<std::uint32_t>(
        leading_number(message.subject.substr(names_.history("command.").size())));
    waiting_.push_back({read_, message.body.size() + kOverheadBytes, std::move(command),
                        second_redrives.contains(message.sequence), message.time, partition});
    waiting_bytes_ += waiting_.back().bytes;
    progress_.raise();
  }
}

Task<> CommandInput::mark(MessageBatch::Message redrive, std::set<std::uint64_t>& second_redrives) {
  const bool is_first = co_await mark_redrive(context_.broker, names_, redrive);
  if (!is_first) second_redrives.insert(redrive.sequence);
}

bool CommandInput::drain(const RulePtr& rule, Nanos clock, pb::Frame& frame,
                         FrameBuilder& builder) {
  const bool was_full = waiting_bytes_ >= kMaxWaitingBytes;
  bool has_moved = false;
  for (; !waiting_.empty() && !builder.is_over_half_full() && !frame.has_load();
       waiting_.pop_front()) {
    const Waiting& next = waiting_.front();
    try {
      if (!enter(next, rule, clock, frame, builder)) break;
    } catch (const UnfitCommand& unfit) {
      warn("skipped a command", next.after.sequence, unfit.what());
      if (bounds_ && next.command && next.command->has_load()) {
        frame.mutable_silence()->set_reach(
            std::max<Nanos>(frame.silence().reach(), later(next.stored, kLongestEntryDelay)));
      }
    }
    has_moved = true;
    drained_ = next.after;
    frame.set_command_sequence(next.after.sequence);
    frame.set_command_anchor(next.after.anchor);
    waiting_bytes_ -= next.bytes;
  }
  if (was_full && has_moved) wake_.raise();
  return has_moved || !builder.empty();
}

// What people have done comes with the bequests. A redriven message that is read again from its
// stream must not count twice.
bool CommandInput::is_read_again(const Waiting& waiting) const {
  const Nanos from = bounds_.value().from;
  if (!waiting.command || later(waiting.stored, kLongestEntryDelay) < from) return false;
  const pb::Command& command = *waiting.command;
  return command.has_load() || command.has_repair() ||
         (command.has_redrive() && command.redrive().time() < from);
}

Nanos CommandInput::due_time(const Rule& rule) const {
  if (waiting_.empty()) return kNever;
  if (const Waiting& next = waiting_.front(); bounds_) {
    const std::vector<std::uint64_t>& taken = bounds_->taken;
    if (next.after.sequence > taken[next.partition % taken.size()]) return kNever;
    return is_read_again(next) ? std::min(next.stored, bounds_->clock) : kDawn;
  }
  if (!waiting_.front().command) return kNever;
  const pb::Command& command = *waiting_.front().command;
  // The version by which its files were read may still be on its way into the log.
  const bool can_enter = command.has_load() && rule.version >= command.load().version() &&
                         rule.edition >= kFirstEditionWithLoads;
  return can_enter ? waiting_.front().stored : kNever;
}

bool CommandInput::enter(const Waiting& waiting, const RulePtr& rule, Nanos clock, pb::Frame& frame,
                         FrameBuilder& builder) {
  if (bounds_ && clock < due_time(*rule)) return false;
  if (bounds_ && !is_read_again(waiting)) return true;
  if (!waiting.command) throw UnfitCommand("it is damaged, or no command of this reconciliation");
  if (waiting.is_second_redrive) throw UnfitCommand("its rejection has been redriven before");
  const pb::Command& command = *waiting.command;
  CommandSite site{rule,
                   names_.partition,
                   clock,
                   {0, waiting.after.sequence},
                   builder.room(),
                   waiting.after.anchor,
                   names_.generation > 1,
                   bounds_.has_value()};
  if (command.has_load()) {
    if (rule->partitions > 1) throw UnfitCommand("partitions have no one instant for a load");
    if (waiting.bytes > kMaxLoadCommandBytes) throw UnfitCommand("it is too large for a load");
    if (clock < due_time(*rule)) return false;
  }
  if (command.has_repair() || command.has_redrive() || command.has_load()) {
    const std::string stream =
        command.has_redrive() ? command.redrive().stream() : names_.history_stream();
    if (stream.size() > kMaxStreamNameBytes) throw UnfitCommand("it names no stream");
    const std::uint32_t places = frame.places();
    site.origin.place = place_for(frame, stream, clock, builder.for_all());
    // Shards learn of a place after their sections, so it goes a frame ahead.
    if (frame.places() != places) return false;
    if (command.has_redrive()) {
      site.origin.position = command.redrive().sequence();
      site.origin.record = command.redrive().record();
    }
  }
  if (!command.has_load()) return builder.add_group(records_of(command, site).by_shard);
  *frame.mutable_load() = load_of(command.load(), waiting.after.sequence);
  frame.mutable_load()->set_place(site.origin.place);
  frame.set_loads(frame.loads() + 1);
  return true;
}

void CommandInput::clear_problem() {
  failing_since_ = kNever;
  problem_.clear();
}

void CommandInput::warn(std::string_view message, std::uint64_t sequence,
                        std::string reason) const {
  context_.runtime.probe().log(Severity::kWarning, message,
                               {{"reconciliation", names_.name},
                                {"stream", names_.history_stream()},
                                {"sequence", std::to_string(sequence)},
                                {"reason", std::move(reason)}});
}

}  // namespace recon
