#pragma once

#include <chrono>
#include <cstddef>
#include <functional>
#include <memory>

#include "app/http/listener.h"
#include "app/http/message.h"

namespace recon {

struct HttpLimits {
  // One more takes the place of the longest idle of those that are neither a call nor a WebSocket.
  // As it exceeds those two limits together, a request that needs no handler is always answered.
  std::size_t connections = 1024;
  std::size_t sockets = 768;  // WebSockets; more get 503
  std::size_t calls = 64;     // whole requests with a handler, until answered; more get 429
  std::size_t threads = 8;    // that run handlers

  std::size_t head_bytes = 32 << 10;
  // Of all request bodies, as far as they have come. Beyond it, the unfinished one that began first
  // gets 429. One that is no larger than a head may be does not count.
  std::size_t body_bytes = 64 << 20;
  std::size_t message_bytes = 256 << 10;  // of one from a WebSocket client
  std::size_t backlog_bytes = 4 << 20;    // of the messages that wait for one such client
  std::size_t all_backlog_bytes = 64 << 20;

  // For a connection's first head, and for any body.
  std::chrono::milliseconds request_time = std::chrono::seconds(10);
  // For a later head, for taking a reply or one part of it, and for a sign of life on a WebSocket,
  // which is pinged after half of it.
  std::chrono::milliseconds idle_time = std::chrono::seconds(60);
};

// The paths of two PEM files, which may be replaced at any time. Both are empty without TLS.
struct HttpTls {
  std::string certificate;
  std::string key;
  std::function<void(const std::string&)> warn;
};

// HTTP/1.1 and WebSockets on one thread, with a pool for the handlers that block.
class HttpServer {
 public:
  // It runs on that one thread, so it must not wait. It and its plan may throw: see json_error.
  using Router = std::function<HttpPlan(const HttpRequest&)>;

  // The listener must outlive it.
  HttpServer(const HttpListener& listener, Router router, const HttpLimits& limits = {},
             const HttpTls& tls = {});
  // Gives the clients half a second, and waits for the handlers that are running.
  ~HttpServer();
  HttpServer(const HttpServer&) = delete;
  HttpServer& operator=(const HttpServer&) = delete;

 private:
  class Impl;
  std::unique_ptr<Impl> impl_;
};

}  // namespace recon
