#include "app/ops/acting.h"

#include <absl/strings/ascii.h>
#include <fmt/format.h>

#include <algorithm>
#include <random>

#include "base/text.h"
#include "cluster/protocol/query_client.h"
#include "cluster/streams/scan.h"
#include "engine/partition.h"
#include "formats/json/index.h"

namespace recon {
namespace {

// Shards are asked about keys, so each is given some key that it would hold.
std::vector<std::string> one_key_each(const Rule& rule, std::set<std::uint32_t> shards) {
  std::vector<std::string> keys;
  for (std::uint64_t number = 0; !shards.empty(); ++number) {
    std::string key = fmt::format(R"(["{}"])", number);
    if (!rule.scope.empty()) key = key_in_any_scope(key, *shards.begin());
    if (shards.erase(shard_of_key(rule, key)) > 0) keys.push_back(std::move(key));
  }
  return keys;
}

}  // namespace

void Receipts::add(const Receipt& receipt) {
  last_[receipt.partition] = std::max(last_[receipt.partition], receipt.sequence);
}

bool Receipts::await_applied(ClusterClient& client, const RulePtr& rule,
                             const std::set<std::uint32_t>& shards) const {
  KeyQuery query;
  query.patience = patience_;
  for (const auto& [partition, sequence] : last_) {
    const auto frame = client.host().run(
        await_logged(client.loop(), client.broker(), rule, {partition, sequence}, patience_));
    if (!frame) return false;
    query.frames[partition] = *frame;
  }
  std::set<std::uint32_t> asked = shards;
  for (std::uint32_t shard = 0; shards.empty() && shard < rule->shards; ++shard) {
    if (last_.contains(shard % rule->partitions)) asked.insert(shard);
  }
  query.keys = one_key_each(*rule, std::move(asked));
  const auto answers = client.host().run(ask_keys(client.loop(), client.broker(), rule, query));
  return std::ranges::all_of(answers, &KeyAnswer::answered);
}

std::uint64_t read_through(ClusterClient& client, const std::string& stream,
                           const std::string& filter, std::uint64_t from,
                           const std::function<bool(const MessageBatch::Message&)>& visit) {
  Broker& broker = client.broker();
  const std::uint64_t end = client.stream_info(stream).last_sequence;
  if (from > end) return from;
  // Mostly there is nothing, and then no consumer is needed.
  const auto first = client.persist([&] { return broker.next_message(stream, filter, from); });
  if (!first) return from;
  StreamScan scan(client.loop(), broker, stream, {filter}, first->sequence, end);
  while (client.persist([&] { return scan.next(); })) {
    for (const MessageBatch::Message& message : scan.messages()) {
      from = message.sequence + 1;
      if (!visit(message)) return from;
    }
  }
  return from;
}

std::string required_text(std::string_view what, std::string_view text, std::size_t max_bytes) {
  text = trim(text);
  if (text.empty()) throw BadRequest(fmt::format("{} is needed, since it goes on record", what));
  if (text.size() > max_bytes) {
    throw BadRequest(
        fmt::format("{} has {} bytes: shorten it to {}", what, text.size(), max_bytes));
  }
  if (!is_utf8(text)) throw BadRequest(fmt::format("{} is not valid UTF-8", what));
  return std::string(text);
}

std::string person_name(std::string_view written) {
  std::string name = absl::AsciiStrToLower(composed(trim(written)));
  if (name.empty() || name.size() > kMaxOperatorBytes || printable(name) != name || name == "me" ||
      name == "nobody") {
    throw BadRequest(
        fmt::format(R"(a name is printable text of up to {} bytes, and neither "me" nor "nobody")",
                    kMaxOperatorBytes));
  }
  return name;
}

std::string person_meant(const ClusterClient& client, std::string_view written) {
  if (trim(written) == "nobody") return {};
  if (trim(written) != "me") return person_name(written);
  if (client.author().name.empty())
    throw BadRequest(R"("me" needs a sign-in or a named token; give a name)");
  return person_name(client.author().name);
}

std::string acting_name(const ClusterClient& client, std::string_view what,
                        std::string_view typed) {
  if (client.warrant) return client.warrant->author.name;
  return required_text(what, typed.empty() ? client.typed_name : typed, kMaxOperatorBytes);
}

std::uint64_t new_command_id() {
  std::random_device source;
  return std::uniform_int_distribution<std::uint64_t>(1)(source);
}

}  // namespace recon
