#pragma once

#include <string>
#include <string_view>

namespace recon::test {

// A free loopback port, reserved against other test processes until this one ends. It lies below
// the ephemeral range, so no outgoing connection takes it while its server is down. Thread-safe.
int free_port();

// Listens on a free loopback port and never answers, for tests of a port in use.
class BusyPort {
 public:
  BusyPort();
  ~BusyPort();
  BusyPort(const BusyPort&) = delete;
  BusyPort& operator=(const BusyPort&) = delete;

  [[nodiscard]] int port() const { return port_; }

 private:
  int port_;
  int socket_;
};

// Whether something on loopback accepts a connection at the port.
bool is_listening(int port);

struct HttpReply {
  int status = 0;  // 0 if nothing answered
  std::string headers;
  std::string body;
};

// One HTTP request to 127.0.0.1. Neither throws, so they suit `eventually`.
HttpReply http_get(int port, std::string_view path);
HttpReply http_request(int port, std::string_view method, std::string_view path);

}  // namespace recon::test
