#include "cluster/nats/greeting.h"

#include <absl/cleanup/cleanup.h>
#include <netdb.h>
#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <memory>
#include <system_error>

#include "engine/error.h"

namespace recon {
namespace {

constexpr std::string_view kPrefix = "INFO ";
constexpr std::size_t kLongestGreeting = std::size_t{64} * 1024;

[[noreturn]] void fail(int code) { throw Error(std::generic_category().message(code)); }

void await_input(int socket, Nanos timeout) {
  pollfd watched{.fd = socket, .events = POLLIN, .revents = 0};
  int ready = 0;
  while ((ready = poll(&watched, 1, static_cast<int>(timeout / kMillisecond))) < 0) {
    if (errno != EINTR) fail(errno);
  }
  if (ready == 0) throw Error("it does not answer");
}

std::string read_from(const addrinfo& address, Nanos timeout) {
  const int socket = ::socket(address.ai_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
  if (socket < 0) fail(errno);
  const absl::Cleanup closer = [socket] { close(socket); };
  if (connect(socket, address.ai_addr, address.ai_addrlen) < 0 && errno != EINPROGRESS) fail(errno);

  std::string text;
  while (text.find('\n') == std::string::npos) {
    await_input(socket, timeout);
    std::array<char, 4096> buffer{};
    const ssize_t size = recv(socket, buffer.data(), buffer.size(), 0);
    if (size < 0) fail(errno);
    if (size == 0) throw Error("it closed the connection");
    text.append(buffer.data(), static_cast<std::size_t>(size));
    if (!kPrefix.starts_with(text.substr(0, kPrefix.size())) || text.size() > kLongestGreeting) {
      throw Error("it is not a NATS server");
    }
  }
  return text.substr(kPrefix.size(), text.find('\n') - kPrefix.size());
}

}  // namespace

std::string read_greeting(const ServerUrl& url, Nanos timeout) {
  addrinfo hints{};
  hints.ai_socktype = SOCK_STREAM;
  addrinfo* found = nullptr;
  const int code = getaddrinfo(url.host.c_str(), std::to_string(url.port).c_str(), &hints, &found);
  if (code != 0) throw Error(gai_strerror(code));
  const std::unique_ptr<addrinfo, decltype(&freeaddrinfo)> addresses(found, freeaddrinfo);

  for (const addrinfo* address = found;; address = address->ai_next) {
    try {
      return read_from(*address, timeout);
    } catch (const Error&) {
      if (address->ai_next == nullptr) throw;
    }
  }
}

}  // namespace recon
