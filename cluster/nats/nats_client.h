#pragma once

#include <memory>
#include <string>

#include "cluster/broker.h"

namespace recon {

class Connector;

// How to get into NATS and find JetStream there. Each is unused while empty. The files are read for
// every connection, so that they can be replaced while the process runs.
struct NatsAccess {
  std::string user = {};
  std::string password = {};
  std::string token = {};
  std::string nkey_file = {};
  std::string creds_file = {};
  std::string cert_file = {};
  std::string key_file = {};
  std::string ca_file = {};  // takes the place of the system's roots
  bool tls_first = false;    // found out by trying, unless it is set
  std::string domain = {};
  std::string inbox_prefix = {};
};

struct NatsSettings {
  std::string urls;  // comma-separated
  std::string name;  // shown in the server's list of connections
  // Gathers writes for up to a millisecond, which suits a bulk load and nothing that waits.
  bool gather_writes = false;
  NatsAccess access = {};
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

  // What the server has lately refused this user, and what to do about it. Empty if nothing.
  [[nodiscard]] std::string refusal() const;

  // Blocks until it is up, or waiting is pointless, or the time has passed.
  [[nodiscard]] Connection await_connection(Nanos timeout) const;

 private:
  friend class BulkPublisher;
  friend class ServiceCaller;
  std::shared_ptr<Connector> connector_;
};

}  // namespace recon
