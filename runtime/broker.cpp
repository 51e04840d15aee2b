#include "runtime/broker.h"

#include <algorithm>

#include "formats/extract/message_headers.h"
#include "formats/json/padding.h"

namespace recon {

std::size_t Connection::max_stored() const {
  constexpr std::size_t kEnvelopeBytes = 512;  // the answer's JSON, with the subject
  return (max_payload - std::min(max_payload, kEnvelopeBytes)) / 4 * 3;
}

std::optional<std::string_view> find_header(std::string_view headers, std::string_view name) {
  return header_value(headers, name, HeaderCase::kExact);
}

void MessageBatch::add(const Message& message) {
  // With many more to come, doubling would copy the batch again and again.
  constexpr std::uint64_t kManyPending = 1000;
  constexpr std::size_t kBacklogBytes = std::size_t{320} << 10;
  constexpr std::size_t kUsualMessageBytes = 200;
  if (size() == 1 && pending > kManyPending) {
    buffer_.reserve(kBacklogBytes);
    entries_.reserve(kBacklogBytes / kUsualMessageBytes);
  }
  if (!buffer_.empty()) buffer_.resize(buffer_.size() - kPayloadPadding);
  entries_.push_back({message.sequence, message.time, message.latest, buffer_.size(),
                      static_cast<std::uint32_t>(message.subject.size()),
                      static_cast<std::uint32_t>(message.headers.size()),
                      static_cast<std::uint32_t>(message.body.size())});
  // Otherwise the padding would move a large body again.
  const std::size_t needed = buffer_.size() + message.subject.size() + message.headers.size() +
                             message.body.size() + kPayloadPadding;
  if (needed > buffer_.capacity()) buffer_.reserve(std::max(needed, 2 * buffer_.size()));
  buffer_.append(message.subject).append(message.headers).append(message.body);
  buffer_.append(kPayloadPadding, '\0');
}

MessageBatch::Message MessageBatch::operator[](std::size_t index) const {
  const Entry& entry = entries_[index];
  const char* const subject = buffer_.data() + entry.offset;
  const char* const headers = subject + entry.subject_size;
  return {entry.sequence,
          entry.time,
          {subject, entry.subject_size},
          {headers, entry.headers_size},
          {headers + entry.headers_size, entry.body_size},
          entry.latest};
}

Task<std::optional<StreamInfo>> Broker::info_if_any(std::string stream) {
  try {
    co_return co_await stream_info(stream);
  } catch (const BrokerError& error) {
    if (error.kind() != BrokerError::Kind::kNoStream) throw;
  }
  co_return std::nullopt;
}

Task<std::optional<StoredMessage>> Broker::message_at(std::string stream, std::string filter,
                                                      std::uint64_t sequence) {
  auto message = co_await next_message(stream, filter, sequence);
  if (message && message->sequence != sequence) message.reset();
  co_return message;
}

Task<RunEnd> Broker::append_run(std::vector<Append> run) {
  RunEnd end;
  for (Append& message : run) {
    if (end.stored > 0) message.expected_sequence = end.sequence;
    end.sequence = co_await append(message);
    ++end.stored;
  }
  co_return end;
}

Task<std::optional<std::uint64_t>> Broker::append_once(std::string stream, std::string subject,
                                                       std::string body) {
  const Append message{std::move(subject), "", std::move(body), 0};
  try {
    co_return co_await append(message);
  } catch (const BrokerError& error) {
    if (error.kind() != BrokerError::Kind::kConflict) throw;
  }
  const auto earlier = co_await last_message(stream, message.subject);
  if (!earlier) {
    throw try_again(message.subject + " cannot be read back yet");
  }
  if (earlier->body != message.body) co_return std::nullopt;
  co_return earlier->sequence;
}

}  // namespace recon
