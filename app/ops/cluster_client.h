#pragma once

#include <algorithm>
#include <functional>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "app/ops/request.h"
#include "base/terminal.h"
#include "cluster/nats/client.h"
#include "cluster/protocol/notary.h"
#include "cluster/streams/rule_store.h"
#include "runtime/blocking_loop.h"

// What the commands that talk to a cluster share.
namespace recon {

// A connection, and a loop on the calling thread to use it from.
class ClusterClient {
 public:
  static constexpr Nanos kPatience = 2 * kSecond;

  // Throws Error if NATS cannot be reached within `patience`.
  explicit ClusterClient(const NatsSettings& settings, Nanos patience = kPatience);
  // On a connection that others use too, whether or not it is up.
  explicit ClusterClient(NatsClient nats);

  [[nodiscard]] const NatsClient& nats() const { return nats_; }
  [[nodiscard]] BlockingLoop& host() { return host_; }
  [[nodiscard]] Loop& loop() { return host_.loop(); }
  [[nodiscard]] Broker& broker() { return *broker_; }

  // Runs the task that `make` returns, and another while NATS is unavailable for a moment.
  template <typename Make>
  auto persist(Make make) {
    const Nanos began = BlockingLoop::now();
    Nanos absent_since = kNever;
    while (true) {
      try {
        return host_.run(make());
      } catch (const NoJetStream&) {
        absent_since = std::min(absent_since, BlockingLoop::now());
        if (!pause_before(absent_since + kPatience)) throw;
      } catch (const BrokerError& error) {
        const Nanos deadline = began + (broker_->connection().up ? election_patience_ : kPatience);
        if (error.kind() != BrokerError::Kind::kUnavailable || !pause_before(deadline)) throw;
      }
    }
  }

  // Waits a little for another try. False once it is too late for one.
  bool pause_before(Nanos deadline);

  StreamInfo stream_info(const std::string& stream);
  std::vector<std::string> reconciliations();
  // The rule in force, waiting for a node that is about to store it. Throws as fail_unknown does.
  RulePtr require_rule(const std::string& name, Nanos patience = kPatience);
  // Throws BadRequest with status 404, which lists the reconciliations that there are.
  [[noreturn]] void fail_unknown(const std::string& name);

  // Who is asking, if a node has proved that.
  std::optional<Warrant> warrant;
  // Otherwise the name that a command runs under. It is empty in a node.
  std::string typed_name;
  // The proved person, or else the typed one.
  [[nodiscard]] Author author() const { return warrant ? warrant->author : Author{typed_name}; }

 private:
  NatsClient nats_;
  BlockingLoop host_;
  std::unique_ptr<Broker> broker_;
  // A command outwaits the election of a stream's leader. A node must answer its caller sooner.
  Nanos election_patience_ = kPatience;
};

// Whether a reconciliation or a source could be called so. Only such a name may go into a subject.
bool could_be_name(std::string_view name);

// Ends `work` quietly where it meets a stream that is not there, or no longer.
void unless_stream_is_absent(const std::function<void()>& work);

}  // namespace recon
