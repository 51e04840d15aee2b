#include "actors/log_reader/log_reader.h"

#include <algorithm>
#include <map>

#include "actors/log_reader/seat.h"
#include "cluster/streams/log_writer.h"

namespace recon {
namespace {

// Shards are taken over in groups, and one reader should serve the group.
constexpr Nanos kGatherPause = 20 * kMillisecond;
// A deposed leader may lack frames too, so a shard is not given up at the first answer.
constexpr Nanos kShortLogPatience = 5 * kSecond;
constexpr Nanos kSilencePatience = 3 * kSecond;
constexpr Nanos kRestReportPause = 250 * kMillisecond;

using Seats = std::vector<std::shared_ptr<Seat>>;

// One reader, with the seats that it serves.
class Lane {
 public:
  Lane(Context& context, Names names, Signal moved)
      : context_(context),
        names_(std::move(names)),
        moved_(std::move(moved)),
        job_(context.loop.start(run())) {}

  void add(const std::shared_ptr<Seat>& seat) {
    seats_.push_back(seat);
    wake_.raise();
  }
  void remove(const std::shared_ptr<Seat>& seat) {
    std::erase_if(seats_, [&seat](const auto& held) { return held.lock() == seat; });
    wake_.raise();
  }
  void wake_if_blocked() {
    if (std::exchange(is_blocked_, false)) wake_.raise();
  }

  [[nodiscard]] Seats seats() {
    Seats alive;
    std::erase_if(seats_, [&alive](const auto& held) {
      auto seat = held.lock();
      if (!seat || seat->is_broken()) return true;
      alive.push_back(std::move(seat));
      return false;
    });
    return alive;
  }
  // Whether the seat can be served without reading anything again.
  [[nodiscard]] bool can_serve(const Seat& seat) const {
    return reader_ && seat.position().sequence() + 1 >= next_sequence_;
  }
  [[nodiscard]] bool has_caught_up() const { return reader_ && next_sequence_ > head_.sequence(); }
  [[nodiscard]] const std::string& problem() const { return problem_; }

 private:
  Task<> run() {
    for (;;) {
      try {
        for (;;) co_await step();
      } catch (const BrokerError& error) {
        problem_ = std::string("cannot read the log: ") + error.what();
      } catch (const Damaged& error) {
        problem_ = error.what();
      }
      reader_.reset();
      moved_.raise();
      co_await context_.loop.sleep(kRetryPause);
    }
  }

  Task<> step() {
    Loop& loop = context_.loop;
    if (seats().empty()) {
      reader_.reset();
      problem_.clear();
      co_await loop.wait(wake_);
    } else if (!std::ranges::all_of(seats(), [this](auto& seat) { return can_serve(*seat); })) {
      co_await open();
    } else if (!std::ranges::all_of(seats(), &Seat::has_room)) {
      is_blocked_ = true;
      co_await loop.wait(wake_);
    } else if (deliver(reader_->take())) {
      co_await loop.sleep(0);
    } else {
      const bool was_woken = co_await loop.wait(wake_, kSilencePatience);
      if (!was_woken) co_await check_silence();
    }
  }

  Task<> open() {
    reader_.reset();
    co_await context_.loop.sleep(kGatherPause);
    co_await read_head();
    std::uint64_t from = head_.sequence();
    for (const auto& seat : seats()) from = std::min(from, seat->position().sequence());
    next_sequence_ = from + 1;
    const std::vector<std::string> all_subjects;
    reader_ = co_await context_.broker.open_reader(names_.log_stream(), all_subjects,
                                                   next_sequence_, wake_);
    problem_.clear();
    moved_.raise();
  }

  // A router ticks more often than this, so the reader may be on a replica that is cut off.
  Task<> check_silence() {
    const std::uint64_t known = head_.sequence();
    co_await read_head();
    if (known >= next_sequence_ && head_.sequence() >= next_sequence_) {
      throw try_again("the reader fell behind");
    }
  }

  Task<> read_head() {
    const LoggedFrame last = co_await last_frame(context_.broker, names_);
    head_ = position_after(last.frame, last.sequence);
    const Seats asking = seats();
    const auto is_ahead = [this](const std::shared_ptr<Seat>& seat) {
      const pb::LogPosition& position = seat->position();
      return position.sequence() >= head_.sequence() && position.id() != head_.id();
    };
    if (std::none_of(asking.begin(), asking.end(), is_ahead)) {
      short_since_ = kNever;
      co_return;
    }
    short_since_ = std::min(short_since_, context_.loop.now());
    if (context_.loop.now() - short_since_ < kShortLogPatience) {
      throw try_again("it ends before what was already read");
    }
    for (const auto& seat : asking) {
      if (is_ahead(seat)) seat->fail("NATS has lost frames of the log that this shard had read");
    }
  }

  bool deliver(const MessageBatch& messages) {
    const Seats all = seats();
    for (const auto& seat : all) seat->set_target(head_.frame());
    for (std::size_t index = 0; index < messages.size(); ++index) {
      const pb::Frame frame = parse_frame(messages[index].body);
      for (const auto& seat : all) seat->deliver(frame, messages[index].sequence);
      next_sequence_ = messages[index].sequence + 1;
    }
    for (const auto& seat : all) seat->flush(context_.loop.now());
    if (messages.empty()) return false;
    moved_.raise();
    return true;
  }

  Context& context_;
  Names names_;
  Signal moved_;
  Signal wake_;
  std::vector<std::weak_ptr<Seat>> seats_;
  std::unique_ptr<Reader> reader_;
  std::uint64_t next_sequence_ = 0;
  pb::LogPosition head_;
  bool is_blocked_ = false;
  Nanos short_since_ = kNever;
  std::string problem_;
  Job job_;
};

class LogReader {
 public:
  LogReader(Context& context, Inbox<LogReaderAddress>& inbox, const Names& names)
      : loop_(context.loop), first_(context, names, wake_), second_(context, names, wake_) {
    inbox.listen([this](auto message) { on(std::move(message)); });
  }

  Task<> run(Address<LogReaderStatus> node) {
    for (;;) {
      if (live_->seats().empty() && catching_up_->has_caught_up()) std::swap(live_, catching_up_);
      assign_seats();
      for (const auto& [id, seat] : seats_) seat->flush(loop_.now());
      for (Lane* lane : {live_, catching_up_}) lane->wake_if_blocked();
      const Nanos pause = report_to(node);
      co_await loop_.wait(wake_, pause);
    }
  }

 private:
  // Returns when to look again.
  Nanos report_to(const Address<LogReaderStatus>& node) {
    LogReaderStatus status{(live_->problem().empty() ? catching_up_ : live_)->problem(), {}};
    const Nanos pause = rests_reported_at_ + kRestReportPause - loop_.now();
    for (const auto& [id, seat] : seats_) {
      if (const auto rest = pause > 0 ? std::nullopt : seat->rest()) status.rests.push_back(*rest);
    }
    if (status.rests == reported_.rests) status.rests.clear();
    if (!status.rests.empty()) {
      reported_.rests = status.rests;
      rests_reported_at_ = loop_.now();
    }
    if (std::exchange(reported_.problem, status.problem) != status.problem || !status.rests.empty())
      node.send(std::move(status));
    return pause > 0 ? pause : kSilencePatience;
  }

  void on(TakeSeat taken) {
    const std::uint64_t id = taken.seat;
    seats_[id] = std::make_shared<Seat>(std::move(taken));
    wake_.raise();
  }
  void on(const Credit& credit) {
    Seat& seat = *seats_.at(credit.seat);
    if (!seat.has_room()) wake_.raise();
    seat.grant(credit);
    seat.flush(loop_.now());
  }
  void on(LeaveSeat left) {
    seats_.erase(left.seat);
    wake_.raise();
  }

  void assign_seats() {
    Seats placed = live_->seats();
    for (auto& seat : catching_up_->seats()) {
      if (!placed.empty() && live_->can_serve(*seat)) {
        catching_up_->remove(seat);
        live_->add(seat);
      }
    }
    placed = live_->seats();
    for (auto& seat : catching_up_->seats()) placed.push_back(std::move(seat));
    for (const auto& [id, seat] : seats_) {
      if (seat->is_broken() || std::ranges::count(placed, seat) > 0) continue;
      (live_->can_serve(*seat) ? live_ : catching_up_)->add(seat);
    }
  }

  Loop& loop_;
  Signal wake_;
  std::map<std::uint64_t, std::shared_ptr<Seat>> seats_;
  LogReaderStatus reported_;
  Nanos rests_reported_at_ = loop_.now();
  Lane first_;
  Lane second_;
  Lane* live_ = &first_;
  Lane* catching_up_ = &second_;
};

}  // namespace

Task<> run_log_reader(Names names, Context& context, Inbox<LogReaderAddress>& inbox,
                      Address<LogReaderStatus> node) {
  LogReader reader(context, inbox, names);
  co_await reader.run(node);
}

}  // namespace recon
