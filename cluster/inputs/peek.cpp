#include "cluster/inputs/peek.h"

#include <algorithm>

#include "cluster/copies/copy_stream.h"
#include "cluster/streams/scan.h"

namespace recon {
namespace {

// Reading on through this many costs about as much as another consumer.
constexpr std::uint64_t kShortStep = 2000;

}  // namespace

Peeker::Peeker(Broker& broker, std::string stream, std::string filter)
    : broker_(broker), stream_(std::move(stream)), filter_(std::move(filter)) {}

Task<std::optional<StoredMessage>> Peeker::next(std::uint64_t from) {
  from = std::max<std::uint64_t>(from, 1);
  if (is_copy_stream(stream_)) co_return co_await next_copied(from);
  // Not kept unless this succeeds, since a reader that has thrown is of no more use.
  std::unique_ptr<Reader> reader = std::move(reader_);
  if (from < from_ || from - from_ > kShortStep) reader.reset();
  from_ = from;
  if (!reader) messages_ = {};
  for (std::optional<std::uint64_t> last;;) {
    while (index_ < messages_.size() && messages_[index_].sequence < from) ++index_;
    if (index_ < messages_.size()) break;
    if (!last) {
      const StreamInfo info = co_await broker_.stream_info(stream_);
      last = info.last_sequence;
    }
    if (*last < from) co_return std::nullopt;
    if (!reader) {
      std::vector<std::string> filters;
      if (!filter_.empty() && filter_ != ">") filters.push_back(filter_);
      reader = co_await broker_.open_reader(stream_, filters, from, arrived_);
    }
    index_ = 0;
    const bool is_end = co_await ends_empty(broker_.loop(), *reader, arrived_, *last, messages_);
    if (is_end) co_return std::nullopt;
  }
  reader_ = std::move(reader);
  co_return current();
}

StoredMessage Peeker::current() const {
  const MessageBatch::Message found = messages_[index_];
  return {found.sequence, found.time, std::string(found.subject), std::string(found.headers),
          std::string(found.body)};
}

Task<std::optional<StoredMessage>> Peeker::next_copied(std::uint64_t from) {
  const auto is_at_hand = [&] {
    return !messages_.empty() && from <= messages_[messages_.size() - 1].sequence;
  };
  if (!messages_.empty() && from < messages_[0].sequence) messages_ = {};
  for (std::uint64_t sequence = std::max<std::uint64_t>(from / kCopySpan, 1); !is_at_hand();) {
    const auto stored = co_await broker_.next_message(stream_, "", sequence);
    if (!stored) co_return std::nullopt;
    messages_ = {};
    add_copied(parse_copy(stored->body), {stored->sequence, stored->time, stored->subject}, 0, true,
               messages_);
    sequence = stored->sequence + 1;
  }
  index_ = from - std::min(from, messages_[0].sequence);
  co_return current();
}

Task<std::optional<StoredMessage>> Peeker::last() {
  const StreamInfo info = co_await broker_.stream_info(stream_);
  std::optional<StoredMessage> latest = co_await next(info.last_sequence);
  if (latest) co_return latest;
  latest = co_await next(1);
  for (std::uint64_t end = info.last_sequence; latest && latest->sequence + 1 < end;) {
    const std::uint64_t middle = latest->sequence + (end - latest->sequence) / 2;
    std::optional<StoredMessage> message = co_await next(middle);
    if (message) {
      latest = std::move(message);
    } else {
      end = middle;
    }
  }
  co_return latest;
}

Task<std::optional<StoredMessage>> peek_at(Broker& broker, std::string stream, std::string filter,
                                           std::uint64_t from) {
  Peeker peeker(broker, std::move(stream), std::move(filter));
  co_return co_await peeker.next(from);
}

}  // namespace recon
