#include "cluster/nats/request.h"

#include <fmt/format.h>

namespace recon {
namespace {

constexpr Nanos kFirstWait = 100 * kMillisecond;

}  // namespace

Task<std::optional<Reply>> send_request(Loop& loop, Link& link, Outgoing message, Nanos timeout) {
  const Promise<Reply> promise;
  const auto sent = Denials::Clock::now();
  const Link::Ticket ticket =
      link.request(message, [promise](Reply reply) { promise.set(std::move(reply)); });
  // A wait counts from the start of the loop's turn. If that was long ago, only the first is short.
  std::optional<Reply> reply = co_await promise.get(loop, kFirstWait);
  if (reply || link.denials().has(Denials::Verb::kPublish, message.subject, sent)) co_return reply;
  reply = co_await promise.get(loop, timeout - kFirstWait);
  co_return reply;
}

std::string answer_of(std::optional<Reply> reply, const Link& link, const std::string& subject) {
  if (reply && reply->kind == Reply::Kind::kAnswer) return std::move(reply->body);
  if (!reply && link.was_denied(subject)) {
    throw BrokerError(BrokerError::Kind::kRefused,
                      Denials::complaint(Denials::Verb::kPublish, subject));
  }
  if (!reply) throw try_again(fmt::format("NATS did not answer in time on {}", subject));
  if (reply->kind == Reply::Kind::kDisconnected) throw try_again("lost the connection to NATS");
  if (subject.starts_with(kApiPrefix)) {
    throw NoJetStream(
        "JetStream does not answer: it is starting, or nats-server runs without -js, or it is "
        "beyond a leaf node and needs --nats-domain or NATS_JS_DOMAIN");
  }
  if (subject.starts_with(link.api_subject(""))) {
    throw NoJetStream(fmt::format(
        "no JetStream answers in the domain \"{}\"; check --nats-domain or NATS_JS_DOMAIN, and "
        "that the leaf node is connected",
        link.domain()));
  }
  throw try_again(
      fmt::format("no stream takes {}: there is none, or it has no leader now", subject));
}

Task<std::string> call_api(Loop& loop, std::shared_ptr<Link> link, std::string operation,
                           std::string body, Nanos timeout) {
  const std::string subject = link->api_subject(operation);
  const Outgoing message{subject, {}, body};
  std::optional<Reply> reply = co_await send_request(loop, *link, message, timeout);
  co_return answer_of(std::move(reply), *link, subject);
}

}  // namespace recon
