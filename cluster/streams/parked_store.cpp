#include "cluster/streams/parked_store.h"

#include <absl/strings/str_split.h>
#include <fmt/format.h>

#include <algorithm>

#include "engine/stored.h"
#include "proto/delivery.pb.h"

namespace recon {
namespace {

// Always of the same length, so that one filter finds a target's. No source is named "-".
std::string parked_subject(const Names& names, std::string_view outcome, std::string_view target,
                           std::string_view source) {
  return names.delivery(
      fmt::format("parked.{}.{}.{}", target, source.empty() ? "-" : source, outcome));
}

std::string retry_subject(const Names& names, std::string_view target, bool is_repair) {
  return names.delivery(fmt::format("retry.{}.{}", target, is_repair ? "repair" : "webhook"));
}

std::string serialized(const ParkedItem& parked) {
  pb::ParkedDelivery stored;
  stamp(stored);
  stored.set_target(parked.item.target);
  stored.set_source(parked.item.source);
  stored.set_outcome_id(parked.item.outcome_id);
  stored.set_key(parked.item.key);
  stored.set_message(parked.item.message);
  stored.set_attempts(parked.attempts);
  stored.set_error(parked.error);
  return stored.SerializeAsString();
}

std::optional<ParkedItem> parsed(const std::optional<StoredMessage>& message) {
  if (!message) return std::nullopt;
  const auto stored = parse_stored<pb::ParkedDelivery>(
      message->body, fmt::format("the parked message {} of the state stream", message->sequence));
  return ParkedItem{
      {stored.target(), stored.source(), stored.outcome_id(), stored.key(), stored.message()},
      stored.attempts(),
      stored.error(),
      message->sequence,
      message->time};
}

}  // namespace

// The earlier one cannot stand for this: an operator's retry may be just about to delete it.
Task<> park(Broker& broker, Names names, ParkedItem parked) {
  const DeliveryItem& item = parked.item;
  const std::string subject = parked_subject(names, item.outcome_id, item.target, item.source);
  const auto earlier = co_await broker.last_message(names.state_stream(), subject);
  const Append message{subject, "", serialized(parked), earlier ? earlier->sequence : 0};
  const std::uint64_t sequence = co_await broker.append(message);
  if (earlier) co_await broker.purge(names.state_stream(), subject, sequence);
}

Task<std::optional<ParkedItem>> next_parked(Broker& broker, Names names, std::string target,
                                            std::uint64_t sequence) {
  const std::string filter = parked_subject(names, "*", target.empty() ? "*" : target, "*");
  const auto message = co_await broker.next_message(names.state_stream(), filter, sequence);
  co_return parsed(message);
}

Task<std::optional<ParkedItem>> find_parked(Broker& broker, Names names, std::string id) {
  std::vector<std::string> parts = absl::StrSplit(id, '.');
  if (parts.size() < 2 || parts.size() > 3 || !std::ranges::all_of(parts, is_id_part)) {
    co_return std::nullopt;
  }
  parts.resize(3);
  const std::string subject = parked_subject(names, parts[0], parts[1], parts[2]);
  const auto message = co_await broker.last_message(names.state_stream(), subject);
  co_return parsed(message);
}

Task<> queue_retry(Broker& broker, Names names, ParkedItem parked) {
  const std::string subject = retry_subject(names, parked.item.target, !parked.item.source.empty());
  const Append message{subject, "", serialized(parked), std::nullopt};
  co_await broker.append(message);
  broker.publish(retry_news_subject(names), "");
  co_await broker.delete_message(names.state_stream(), parked.sequence);
}

Task<> drop_backlog(Broker& broker, Names names, std::string target) {
  const Append message{names.delivery("retry." + target + ".drop"), "", "", std::nullopt};
  co_await broker.append(message);
  broker.publish(retry_news_subject(names), "");
}

Task<Nanos> backlog_dropped_at(Broker& broker, Names names, std::string target) {
  const std::string subject = names.delivery("retry." + target + ".drop");
  const auto message = co_await broker.last_message(names.state_stream(), subject);
  co_return message ? message->time : 0;
}

std::string retry_news_subject(const Names& names) { return "_recon." + names.name + ".retried"; }

Task<std::optional<ParkedItem>> next_retry(Broker& broker, Names names, std::string target,
                                           bool is_repair, std::uint64_t sequence) {
  const std::string filter = retry_subject(names, target, is_repair);
  const auto message = co_await broker.next_message(names.state_stream(), filter, sequence);
  co_return parsed(message);
}

}  // namespace recon
