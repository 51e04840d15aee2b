#include "actors/router/load_entry.h"

#include <fmt/format.h>

#include "cluster/protocol/loads.h"
#include "cluster/streams/frame_builder.h"
#include "cluster/streams/scan.h"

namespace recon {
namespace {

// A leader that was just elected answers before it has applied all that is committed.
constexpr int kLooksAtShortStream = 30;

class LoadEntry {
 public:
  LoadEntry(Context& context, LogWriter& log, RulePtr rule)
      : context_(context),
        log_(log),
        rule_(std::move(rule)),
        names_(names_of(*rule_)),
        load_(log.frame().load()),
        builder_(rule_, 0),
        decoders_(rule_, load_) {}

  Task<> run() {
    size_frame();
    last_ = co_await last_readable();
    std::string failure;
    if (load_.entered() == 0 && load_.records() == 0) failure = co_await obstacle();
    if (failure.empty()) {
      co_await enter_messages();
      if (load_.entered() != load_.messages()) {
        failure = fmt::format("a load lost messages while it entered: {} of its {} are in",
                              load_.entered(), load_.messages());
      }
    }
    if (!failure.empty()) co_await add_gap(failure);
    log_.frame().clear_load();
    builder_.move_into(log_.frame());
    co_await log_.append();
    if (!failure.empty()) context_.runtime.probe().gap_logged(rule_->name, names_.history_stream());
  }

 private:
  // Short of the commit only if the stream was made anew or has lost its end.
  Task<std::uint64_t> last_readable() {
    for (int looks = 1;; ++looks) {
      const StreamInfo info = co_await context_.broker.stream_info(names_.history_stream());
      if (info.last_sequence >= load_.through()) co_return load_.through();
      if (info.quorum_silence.value_or(kNever) > kSecond) {
        throw try_again("a load waits for a leader of stream " + names_.history_stream());
      }
      if (looks == kLooksAtShortStream) co_return info.last_sequence;
      co_await context_.loop.sleep(kRetryPause);
    }
  }

  [[nodiscard]] StreamScan scan_rest() const {
    return {context_.loop,
            context_.broker,
            names_.history_stream(),
            {names_.staged(load_.id(), "*")},
            load_.next(),
            last_};
  }

  Task<std::string> obstacle() {
    for (const std::string& source : load_.sources()) {
      if (index_of(rule_->sources, source) || log_.frame().has_silence()) continue;
      co_return fmt::format("a load has not entered: version {} of the rule has no source \"{}\"",
                            rule_->version, source);
    }
    std::uint64_t found = 0;
    StreamScan scan = scan_rest();
    for (bool has_more = true; has_more; found += scan.messages().size()) {
      has_more = co_await scan.next();
    }
    if (found == load_.messages()) co_return std::string();
    co_return fmt::format("a load has not entered: the stream holds {} of its {} messages", found,
                          load_.messages());
  }

  Task<> enter_messages() {
    StreamScan scan = scan_rest();
    for (bool has_more = true; has_more;) {
      has_more = co_await scan.next();
      for (const MessageBatch::Message& message : scan.messages()) {
        if (!decode(message)) continue;
        while (!add_records()) co_await append_part();
      }
    }
  }

  bool decode(const MessageBatch::Message& message) {
    const MessageDecoder* const decoder = decoders_.of(message.subject);
    if (decoder == nullptr && !log_.frame().has_silence()) return false;
    // An earlier router may have ended a frame in the middle of this message.
    if (message.sequence != load_.next()) load_.set_records(0);
    load_.set_next(message.sequence);
    decoded_.bytes.clear();
    decoded_.entries.clear();
    if (decoder == nullptr) return true;  // the rebuilt rule does without its source
    decoder->decode({message.subject,
                     message.headers,
                     message.body,
                     {load_.place(), message.sequence},
                     log_.frame().clock()},
                    decoded_);
    return true;
  }

  // Those of the decoded message that are not in yet. False if the frame is full before their end.
  bool add_records() {
    ByteReader records(decoded_.bytes.view());
    for (std::uint32_t index = 0; index < decoded_.entries.size(); ++index) {
      const DecodedRecords::Entry& entry = decoded_.entries[index];
      const std::string_view record = records.raw(entry.size);
      if (index < load_.records()) continue;
      if (!builder_.add(entry, record, {load_.place(), load_.next(), entry.record})) return false;
      load_.set_records(index + 1);
    }
    load_.set_entered(load_.entered() + 1);
    load_.set_next(load_.next() + 1);
    load_.set_records(0);
    return true;
  }

  Task<> append_part() {
    *log_.frame().mutable_load() = load_;
    builder_.move_into(log_.frame());
    co_await log_.append();
    size_frame();
  }

  void size_frame() {
    builder_.set_room(context_.broker.connection().max_payload, log_.frame());
    builder_.set_target(log_.ration().frame_bytes());
  }

  Task<> add_gap(std::string reason) {
    if (!builder_.empty()) co_await append_part();
    pb::Frame& frame = log_.frame();
    Gap gap;
    gap.stream = names_.history_stream();
    gap.sources.assign(load_.sources().begin(), load_.sources().end());
    gap.reason = std::move(reason);
    gap.first_sequence = load_.from();
    gap.last_sequence = load_.through();
    gap.from = gap.to = frame.clock();
    builder_.add_gap(frame.clock(), gap);
    frame.set_failed_loads(frame.failed_loads() + 1);
  }

  Context& context_;
  LogWriter& log_;
  RulePtr rule_;
  Names names_;
  pb::Load load_;  // with what the builder holds
  std::uint64_t last_ = 0;
  FrameBuilder builder_;
  StagedDecoders decoders_;
  DecodedRecords decoded_;
};

}  // namespace

Task<> finish_load(Context& context, LogWriter& log, RulePtr rule) {
  if (!log.frame().has_load()) co_return;
  LoadEntry entry(context, log, std::move(rule));
  co_await entry.run();
}

}  // namespace recon
