#pragma once

#include <cstdint>
#include <deque>
#include <future>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "cluster/nats/link.h"

namespace recon {

// Stores many messages on a few subjects, with thousands in flight. Each has an id of this run, so
// one whose answer is lost is sent again and still stored once. It blocks, and is for one thread.
class BulkPublisher {
 public:
  class Failure : public Error {
   public:
    Failure(std::uint64_t label, const std::string& what) : Error(what), label_(label) {}
    // Of the first message that is not known to be stored. Later ones may be.
    [[nodiscard]] std::uint64_t label() const { return label_; }

   private:
    std::uint64_t label_;
  };

  // `stream` is the one that takes `subject`. Throws BrokerError.
  BulkPublisher(const NatsClient& client, const std::string& stream, std::string subject);
  // Each further subject has the next number, from 1 on. Throws BrokerError.
  void add_subject(const std::string& stream, std::string subject);

  // With the headers that add() is given.
  [[nodiscard]] std::size_t largest_body() const { return largest_body_; }

  // Both throw Failure when NATS refuses a message, or stays away for too long.
  void add(std::string_view body, std::uint64_t label, std::size_t subject = 0,
           std::string_view headers = {});
  void finish();

  [[nodiscard]] std::uint64_t stored() const { return stored_; }
  // Whether a message that was sent again landed behind a later one, as a change of leader allows.
  [[nodiscard]] bool reordered() const { return reordered_; }

 private:
  struct Subject {
    std::string name;
    std::uint64_t last_sequence = 0;
  };
  struct Message {
    std::size_t subject = 0;
    std::string headers;
    std::string body;
    std::uint64_t label = 0;
    Nanos first_sent = 0;
    std::shared_future<Reply> reply;
    std::shared_ptr<Link> link;
    Link::Ticket ticket;
  };

  [[nodiscard]] std::string id_header(std::uint64_t number) const;
  void send(Message& message);
  [[nodiscard]] std::uint64_t await_sequence(const Message& message) const;
  [[nodiscard]] bool is_stored(const Message& message) const;
  void settle_oldest();

  std::shared_ptr<Connector> connector_;
  std::vector<Subject> subjects_;
  std::string run_ = Link::unique_token();
  std::size_t largest_body_ = 0;
  Nanos patience_ = 0;

  std::deque<Message> in_flight_;
  std::size_t bytes_in_flight_ = 0;
  std::uint64_t stored_ = 0;
  bool reordered_ = false;
};

}  // namespace recon
