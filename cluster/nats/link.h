#pragma once

#include <atomic>
#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "cluster/nats/denials.h"
#include "cluster/nats/login.h"

namespace recon {

// A message as it arrives. The views last for the call.
struct Delivery {
  std::string_view subject;
  std::string_view reply;
  std::string_view status;   // such as "408 Request Timeout"; usually empty
  std::string_view headers;  // "Name: value\r\n" for each
  std::string_view body;
  std::size_t size = 0;  // as a pull request counts it
};

struct Outgoing {
  const std::string& subject;
  std::string_view headers = {};
  std::string_view body = {};
};

struct Reply {
  enum class Kind : std::uint8_t { kAnswer, kNoResponders, kDisconnected };
  Kind kind = Kind::kAnswer;
  std::string body;
};

// Splits a header block as it is on the wire into `status` and `headers`.
void read_header_block(std::string_view block, Delivery& into);

// One connection to one server, and the only user of nats.c. Once lost it stays lost, so nothing
// that was sent on it can arrive after a reconnection. Thread-safe. Callbacks run on the library's
// one thread for them, perhaps just after their owner has gone: they must own what they use, and
// not block.
class Link {
 public:
  struct Listener {
    std::function<void(const Delivery&)> on_message;
    std::function<void()> on_end = {};  // after the last message, whatever the cause
  };
  // Ends a subscription, or forgets a request, when it is destroyed.
  using Ticket = std::shared_ptr<void>;
  // A reply subject for many requests. A server routes to one that it has seen at far less cost.
  struct ReturnAddress {
    std::string subject;
    Ticket ticket;
  };

  // Blocks for a few seconds at most. Throws UnusableServer, or Error with the bare cause.
  Link(ServerUrl url, const NatsSettings& settings, std::function<void()> on_lost);
  Link(const Link&) = delete;
  Link& operator=(const Link&) = delete;
  ~Link();

  // These throw BrokerError. A server that has stopped reading blocks them once, for a moment.
  void publish(const Outgoing& message, const char* reply = nullptr);
  [[nodiscard]] Ticket request(const Outgoing& message, std::function<void(Reply)> on_reply);
  [[nodiscard]] ReturnAddress await_replies(std::function<void(Reply)> on_each);
  [[nodiscard]] Ticket subscribe(const std::string& filter, Listener listener);

  // Gives what was sent a moment to reach the server.
  void flush();
  void close();

  [[nodiscard]] bool lost() const;
  [[nodiscard]] std::size_t max_payload() const { return max_payload_; }
  // Those that this one has last told of.
  [[nodiscard]] std::vector<ServerUrl> other_servers() const;
  [[nodiscard]] const Denials& denials() const { return *denials_; }
  [[nodiscard]] bool was_denied(const std::string& subject) const {
    return denials_->has(Denials::Verb::kPublish, subject);
  }

  [[nodiscard]] const std::string& domain() const { return domain_; }
  // The subject of an operation of the JetStream API, such as "STREAM.NAMES".
  [[nodiscard]] std::string api_subject(std::string_view operation) const;
  // A subject of its own for one subscription's replies.
  [[nodiscard]] std::string new_inbox() const { return inbox_prefix_ + "." + unique_token(); }

  // Letters and digits that no other call in any process returns.
  static std::string unique_token();

 private:
  struct Handle;
  class Requests;

  ReturnAddress new_address(std::function<void(Reply)> on_reply, bool is_lasting);
  void require_inbox();

  ServerUrl url_;
  std::string domain_;
  std::string inbox_prefix_;
  std::shared_ptr<Denials> denials_;
  std::vector<ServerUrl> greeted_with_;
  std::unique_ptr<Handle> handle_;
  std::shared_ptr<Requests> requests_;
  std::string inbox_;
  std::size_t max_payload_ = 0;
  Ticket replies_;
};

}  // namespace recon
