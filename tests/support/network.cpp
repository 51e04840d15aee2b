#include "tests/support/network.h"

#include <arpa/inet.h>
#include <fmt/core.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include <array>
#include <cstdlib>
#include <random>
#include <stdexcept>

namespace recon::test {
namespace {

constexpr int kLowestPort = 12000;
constexpr int kHighestPort = 29999;
constexpr timeval kReplyTimeout{.tv_sec = 10, .tv_usec = 0};

sockaddr_in loopback(int port) {
  sockaddr_in address{};
  address.sin_family = AF_INET;
  address.sin_port = htons(static_cast<std::uint16_t>(port));
  address.sin_addr.s_addr = htonl(INADDR_LOOPBACK);
  return address;
}

// A socket on which `attach` (bind or connect) has succeeded, or -1.
template <typename Address>
int open_socket(int family, decltype(&connect) attach, const Address& address) {
  const int handle = socket(family, SOCK_STREAM | SOCK_CLOEXEC, 0);
  setsockopt(handle, SOL_SOCKET, SO_RCVTIMEO, &kReplyTimeout, sizeof kReplyTimeout);
  setsockopt(handle, SOL_SOCKET, SO_SNDTIMEO, &kReplyTimeout, sizeof kReplyTimeout);
  if (attach(handle, reinterpret_cast<const sockaddr*>(&address), sizeof address) == 0) {
    return handle;
  }
  close(handle);
  return -1;
}

// The lock is a socket with an abstract name: it leaves no file, and ends with its process.
int reserve(int port) {
  sockaddr_un address{};
  address.sun_family = AF_UNIX;
  fmt::format_to(&address.sun_path[1], "recon-test-port-{}", port);
  return open_socket(AF_UNIX, bind, address);
}

std::string read_to_end(int handle) {
  std::string bytes;
  std::array<char, 16384> buffer{};
  for (;;) {
    const ssize_t size = TEMP_FAILURE_RETRY(recv(handle, buffer.data(), buffer.size(), 0));
    if (size <= 0) return bytes;
    bytes.append(buffer.data(), static_cast<std::size_t>(size));
  }
}

HttpReply parse_reply(const std::string& text) {
  const std::size_t headers_end = text.find("\r\n\r\n");
  if (!text.starts_with("HTTP/1.") || headers_end == std::string::npos) return {};
  return {.status = static_cast<int>(std::strtol(&text[sizeof "HTTP/1.x"], nullptr, 10)),
          .headers = text.substr(0, headers_end + 2),
          .body = text.substr(headers_end + 4)};
}

}  // namespace

int free_port() {
  std::random_device random;
  std::uniform_int_distribution<int> ports(kLowestPort, kHighestPort);
  for (int attempt = 0; attempt < 1000; ++attempt) {
    const int port = ports(random);
    const int reservation = reserve(port);
    if (reservation < 0) continue;
    // Asked by connecting: a trial bind could leak into a child that another thread is forking.
    if (!is_listening(port)) return port;
    close(reservation);
  }
  throw std::runtime_error("no free port on loopback");
}

BusyPort::BusyPort() : port_(free_port()), socket_(open_socket(AF_INET, bind, loopback(port_))) {
  if (listen(socket_, SOMAXCONN) != 0) throw std::runtime_error("cannot listen on a free port");
}

BusyPort::~BusyPort() { close(socket_); }

bool is_listening(int port) {
  const int handle = open_socket(AF_INET, connect, loopback(port));
  if (handle >= 0) close(handle);
  return handle >= 0;
}

HttpReply http_get(int port, std::string_view path) { return http_request(port, "GET", path); }

HttpReply http_request(int port, std::string_view method, std::string_view path) {
  const int handle = open_socket(AF_INET, connect, loopback(port));
  if (handle < 0) return {};
  // HTTP/1.0 gets a body without chunks, which ends when the server closes.
  const std::string request =
      fmt::format("{} {} HTTP/1.0\r\nHost: 127.0.0.1:{}\r\n\r\n", method, path, port);
  send(handle, request.data(), request.size(), MSG_NOSIGNAL);
  const std::string reply = read_to_end(handle);
  close(handle);
  return parse_reply(reply);
}

}  // namespace recon::test
