#pragma once

#include <chrono>
#include <deque>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "tests/support/network.h"

namespace recon::test {

// A WebSocket client of 127.0.0.1 that does nothing between calls: it answers pings only while it
// is asked to receive. For one thread at a time.
class WebSocket {
 public:
  using Wait = std::chrono::milliseconds;

  // `headers` are lines such as "Origin: http://localhost". Does not throw: see is_open().
  WebSocket(int port, std::string_view path, const std::vector<std::string>& headers = {});
  ~WebSocket();
  WebSocket(const WebSocket&) = delete;
  WebSocket& operator=(const WebSocket&) = delete;

  // The answer to the request: status 101, or a refusal with its body.
  [[nodiscard]] const HttpReply& handshake() const { return handshake_; }
  // False once its end has been read. Messages from before that can still be received.
  [[nodiscard]] bool is_open() const { return socket_.is_open(); }
  // From the server's closing frame; 0 and nothing if there was none.
  [[nodiscard]] int close_code() const { return close_code_; }
  [[nodiscard]] const std::string& close_reason() const { return close_reason_; }
  [[nodiscard]] int pings() const { return pings_; }

  // One text message. False if the connection has ended.
  bool send(std::string_view text);
  // The next message; nothing if none came in time, or the connection has ended.
  std::optional<std::string> receive(Wait wait = std::chrono::seconds(10));

  // The indexes of those for which receive(Wait(0)) may give something, once there is one or `wait`
  // has passed. So one thread can follow many.
  static std::vector<std::size_t> poll(std::span<WebSocket* const> sockets, Wait wait);

 private:
  bool send_frame(int opcode, std::string_view payload);
  void take_frames();
  void take_frame(int first_byte, std::string_view payload);

  Socket socket_;
  HttpReply handshake_;
  std::string partial_;  // of a message in several frames
  std::deque<std::string> messages_;
  int close_code_ = 0;
  std::string close_reason_;
  int pings_ = 0;
};

}  // namespace recon::test
