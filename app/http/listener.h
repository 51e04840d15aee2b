#pragma once

#include <string>

#include "base/file_descriptor.h"

namespace recon {

// A TCP socket that listens.
class HttpListener {
 public:
  // `address` is HOST:PORT. An IPv6 host is in brackets, no host means every IPv4 interface, and
  // port 0 picks a free one. Throws Error if the address is malformed, not this machine's, or in
  // use.
  explicit HttpListener(const std::string& address);

  // Where it listens: the host in numbers, and the real port.
  [[nodiscard]] std::string address() const;
  // Where a browser on this machine finds it.
  [[nodiscard]] std::string url(bool has_tls = false) const;
  [[nodiscard]] const std::string& given_host() const { return given_host_; }
  [[nodiscard]] int port() const { return port_; }
  [[nodiscard]] bool is_loopback() const;

  [[nodiscard]] int descriptor() const { return socket_.get(); }

 private:
  std::string given_host_;
  std::string host_;
  int port_ = 0;
  FileDescriptor socket_;
};

}  // namespace recon
