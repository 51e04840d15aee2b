#pragma once

#include <memory>
#include <string>

#include "cluster/streams/names.h"
#include "engine/casework.h"
#include "runtime/broker.h"

// How a proved author travels from the node that has checked their token to the router. That node
// signs the command with a key that never leaves its memory. The public half is in the state
// stream, where only nodes may write, so no secret is stored or shared.
namespace recon {

namespace pb {
class Command;
}

// Thread-safe.
class Notary {
 public:
  Notary();

  // Adds the voucher, and gives the message. Throws BrokerError.
  [[nodiscard]] Task<Append> sign(Broker& broker, Names names, pb::Command command) const;

 private:
  struct Key;
  std::shared_ptr<const Key> key_;
};

// Somebody whom a node has proved.
struct Warrant {
  Author author;
  bool may_approve = false;
  Notary notary;
};

// Whether a node has signed this message, shortly before it was stored. Throws BrokerError.
Task<bool> is_vouched_for(Broker& broker, Names names, MessageBatch::Message message,
                          Nanos signed_at);

}  // namespace recon
