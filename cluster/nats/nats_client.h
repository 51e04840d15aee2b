#pragma once

#include <memory>
#include <string>

#include "cluster/broker.h"

namespace recon {

class Connector;

struct NatsSettings {
  std::string urls;  // comma-separated
  std::string name;  // shown in the server's list of connections
  // Gathers writes for up to a millisecond, which suits a bulk load and nothing that waits.
  bool gather_writes = false;
};

// A process's connection to NATS. It connects in the background, and again whenever it has to, for
// as long as it or one of its brokers lives. Thread-safe. No text of it shows a password or token.
class NatsClient {
 public:
  // Never waits for the network. Throws Error for a malformed URL.
  explicit NatsClient(const NatsSettings& settings);

  // The loop must outlive the broker and its readers.
  [[nodiscard]] std::unique_ptr<Broker> broker(Loop& loop) const;
  [[nodiscard]] Connection connection() const;

  // Blocks until it is up, or waiting is pointless, or the time has passed.
  [[nodiscard]] Connection await_connection(Nanos timeout) const;

 private:
  friend class BulkPublisher;
  friend class ServiceCaller;
  std::shared_ptr<Connector> connector_;
};

}  // namespace recon
