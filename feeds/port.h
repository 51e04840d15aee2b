#pragma once

#include <condition_variable>
#include <cstdint>
#include <exception>
#include <functional>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "base/file_descriptor.h"
#include "formats/extract/copied.h"
#include "formats/rules/inlet.h"
#include "runtime/endpoints.h"

namespace recon {

// Thrown in a feed once its tap has been destroyed.
class FeedStopped : public std::exception {};

using HttpSender = std::function<Task<WebhookResponse>(Loop&, WebhookRequest)>;

// Between a feed, which is straight code that may wait on a thread of its own, and its tap.
class FeedPort {
 public:
  FeedPort(TapRequest request, HttpSender sender, Signal arrived);

  // For the feed. Any of these may throw FeedStopped.

  [[nodiscard]] const TapRequest& request() const { return request_; }
  [[nodiscard]] const Source& source() const { return request_.rule->sources[request_.source]; }
  [[nodiscard]] const InletSettings& settings() const { return *source().inlet_settings; }
  [[nodiscard]] bool follows() const { return request_.purpose == TapRequest::Purpose::kFollow; }

  // It must give the position after the last record whose add() has returned.
  std::function<std::string()> position = [] { return std::string(); };

  // Waits while too much is unstored. One that is too large is refused in its place.
  void add(CopiedRecord record);
  // For every shard.
  void announce(CopiedKind kind, std::string_view text, CopiedRecord record = {});
  void note(std::string note) { haul_.notes.push_back(std::move(note)); }
  // Each of these hands over what has been added.
  void flush();
  void mark(Nanos probe);
  void turn(Haul::Turn turn);
  // Returns once all is stored, which also proves that no other connector has got further.
  void commit();

  // The time that a mark is wanted for, once.
  std::optional<Nanos> take_probe();
  [[nodiscard]] bool has_probe() const;
  // The last that is stored.
  [[nodiscard]] std::string confirmed_position() const;
  // True if the descriptor is ready. It also returns at a probe.
  bool wait(Nanos timeout, int descriptor = -1, short events = 0);
  WebhookResponse send(WebhookRequest request);
  void report(TapStatus status);

  // For the tap, as in Tap.

  void probe(Nanos time);
  std::vector<Haul> take();
  void confirm();
  [[nodiscard]] bool has_ended() const;
  [[nodiscard]] TapStatus status() const;
  void stop();

  // For the thread.
  void end(std::exception_ptr failure);

 private:
  void hand_over();
  void wake_feed();

  TapRequest request_;
  HttpSender sender_;
  Signal arrived_;
  FileDescriptor wake_;

  Haul haul_;  // these are the feed's alone
  std::string place_;
  std::string handed_position_;

  mutable std::mutex mutex_;
  std::condition_variable changed_;
  std::vector<Haul> hauls_;
  std::size_t waiting_bytes_ = 0;
  std::string taken_position_;
  std::string confirmed_position_;
  bool is_confirmed_ = true;  // all that was taken
  std::optional<Nanos> probe_;
  TapStatus status_;
  std::exception_ptr failure_;
  bool has_ended_ = false;
  bool is_stopped_ = false;
};

// The feeds. Each does what the request's purpose says, and throws Error where it cannot.
void run_postgres_feed(FeedPort& port);
void run_kafka_feed(FeedPort& port);
void run_files_feed(FeedPort& port);

}  // namespace recon
