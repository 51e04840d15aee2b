#include "app/ops/cluster_client.h"

#include <fmt/format.h>

#include <algorithm>
#include <cstdio>

#include "app/ops/login_name.h"
#include "base/terminal.h"
#include "base/text.h"
#include "cluster/membership/overview.h"
#include "cluster/streams/names.h"

namespace recon {

ClusterClient::ClusterClient(const NatsSettings& settings, Nanos patience)
    : typed_name(login_name()),
      nats_(settings),
      broker_(nats_.broker(host_.loop())),
      election_patience_(15 * kSecond) {
  const Connection connection = nats_.await_connection(patience);
  if (connection.unusable) throw Error(connection.problem);
  if (!connection.up) {
    throw Error(connection.problem +
                ". Start a node with recon serve, or say where NATS is with --nats or NATS_URL");
  }
}

ClusterClient::ClusterClient(NatsClient nats)
    : nats_(std::move(nats)), broker_(nats_.broker(host_.loop())) {}

bool ClusterClient::pause_before(Nanos deadline) {
  if (BlockingLoop::now() >= deadline) return false;
  host_.sleep(kRetryPause);
  return true;
}

StreamInfo ClusterClient::stream_info(const std::string& stream) {
  return persist([&] { return broker_->stream_info(stream); });
}

std::vector<std::string> ClusterClient::reconciliations() {
  return persist([this] { return stored_reconciliations(*broker_); });
}

RulePtr ClusterClient::require_rule(const std::string& name, Nanos patience) {
  const Nanos deadline = BlockingLoop::now() + patience;
  do {
    // The name goes into a subject only once it is known to be one of ours.
    if (!std::ranges::binary_search(reconciliations(), name)) continue;
    const auto latest = persist([&] { return latest_rule(*broker_, Names{name}); });
    if (latest && latest->removed) throw Error(fmt::format("{} is being removed", name));
    if (latest) return latest->rule;
  } while (pause_before(deadline));
  fail_unknown(name);
}

void ClusterClient::fail_unknown(const std::string& name) {
  std::vector<std::string> others = reconciliations();
  std::erase(others, name);
  throw BadRequest(fmt::format("there is no reconciliation \"{}\" on this NATS; {}", echoed(name),
                               others.empty() ? "it has none until recon serve has run on it"
                                              : fmt::format("it has {}", fmt::join(others, ", "))),
                   404);
}

bool could_be_name(std::string_view name) {
  constexpr std::size_t kMaxNameBytes = 128;
  return !name.empty() && name.size() <= kMaxNameBytes &&
         name.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789_-") == std::string_view::npos;
}

void unless_stream_is_absent(const std::function<void()>& work) try {
  work();
} catch (const BrokerError& error) {
  if (error.kind() != BrokerError::Kind::kNoStream) throw;
}

}  // namespace recon
