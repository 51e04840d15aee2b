#include "tests/chaos/parts/proxy.h"

#include <arpa/inet.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <deque>
#include <list>
#include <span>
#include <string>
#include <system_error>
#include <utility>
#include <vector>

#include "tests/support/network.h"

namespace recon::chaos {
namespace {

using Clock = std::chrono::steady_clock;

constexpr int kPollMs = 20;
constexpr std::size_t kMaxChunks = 1024;
constexpr int kOn = 1;

// `attach` is bind or connect.
bool attach_to_loopback(decltype(&connect) attach, int handle, int port) {
  sockaddr_in address{};
  address.sin_family = AF_INET;
  address.sin_port = htons(static_cast<std::uint16_t>(port));
  address.sin_addr.s_addr = htonl(INADDR_LOOPBACK);
  return attach(handle, reinterpret_cast<const sockaddr*>(&address), sizeof address) == 0;
}

// Two sockets, and for each the bytes that it has yet to take. Those are bounded, so a slow
// receiver slows the sender as it would without a proxy.
class Tunnel {
 public:
  Tunnel(int client, int target_port)
      : sockets_{client, socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0)},
        is_open_(attach_to_loopback(connect, sockets_[1], target_port)) {
    for (const int each : sockets_) setsockopt(each, IPPROTO_TCP, TCP_NODELAY, &kOn, sizeof kOn);
  }
  ~Tunnel() {
    for (const int each : sockets_) close(each);
  }
  Tunnel(const Tunnel&) = delete;
  Tunnel& operator=(const Tunnel&) = delete;

  [[nodiscard]] bool is_open() const { return is_open_; }

  // What waits to be sent is tried again at the next turn, whatever brings that about.
  void add_interests(std::vector<pollfd>& interests) const {
    for (const std::size_t side : {0U, 1U}) {
      interests.push_back({has_room(1 - side) ? sockets_[side] : -1, POLLIN, 0});
    }
  }

  // `polled` are its two interests. Returns how many bytes it has passed on.
  std::size_t pump(std::span<const pollfd> polled, Clock::duration delay) {
    return pump_to(0, polled[1].revents != 0, delay) + pump_to(1, polled[0].revents != 0, delay);
  }

 private:
  struct Chunk {
    Clock::time_point received;
    std::string bytes;
  };

  [[nodiscard]] bool has_room(std::size_t side) const { return held_[side].size() < kMaxChunks; }

  std::size_t pump_to(std::size_t side, bool has_arrived, Clock::duration delay) {
    std::deque<Chunk>& held = held_[side];
    if (has_arrived) {
      std::array<char, 65536> buffer;
      const std::size_t size =
          size_of(recv(sockets_[1 - side], buffer.data(), buffer.size(), MSG_DONTWAIT));
      if (size > 0) held.push_back({Clock::now(), std::string(buffer.data(), size)});
    }
    std::size_t total = 0;
    for (; !held.empty() && held.front().received + delay <= Clock::now(); held.pop_front()) {
      std::string& bytes = held.front().bytes;
      const std::size_t sent =
          size_of(send(sockets_[side], bytes.data(), bytes.size(), MSG_DONTWAIT | MSG_NOSIGNAL));
      total += sent;
      if (!bytes.erase(0, sent).empty()) break;
    }
    return total;
  }

  std::size_t size_of(ssize_t result) {
    if (result > 0) return static_cast<std::size_t>(result);
    if (result == 0 || (errno != EAGAIN && errno != EINTR)) is_open_ = false;
    return 0;
  }

  std::array<int, 2> sockets_;
  std::array<std::deque<Chunk>, 2> held_;
  bool is_open_;
};

}  // namespace

Proxy::Proxy(int target_port)
    : target_port_(target_port),
      port_(test::free_port()),
      listener_(socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0)) {
  setsockopt(listener_, SOL_SOCKET, SO_REUSEADDR, &kOn, sizeof kOn);
  if (!attach_to_loopback(bind, listener_, port_) || listen(listener_, SOMAXCONN) != 0) {
    const int cause = errno;
    close(listener_);
    throw std::system_error(cause, std::generic_category(), "a proxy cannot listen");
  }
  thread_ = std::jthread([this](const std::stop_token& stop) { run(stop); });
}

Proxy::~Proxy() {
  thread_ = {};
  close(listener_);
}

void Proxy::run(const std::stop_token& stop) {
  std::list<Tunnel> tunnels;
  std::vector<pollfd> interests;
  while (!stop.stop_requested()) {
    interests.clear();
    if (mode_ != Mode::kSilent) {
      interests.push_back({listener_, POLLIN, 0});
      for (const Tunnel& tunnel : tunnels) tunnel.add_interests(interests);
    }
    poll(interests.data(), interests.size(), kPollMs);

    const Mode mode = mode_;
    if (mode == Mode::kSilent) continue;
    const bool has_caller = !interests.empty() && interests.front().revents != 0;
    const int client = has_caller ? accept4(listener_, nullptr, nullptr, SOCK_CLOEXEC) : -1;
    if (mode == Mode::kReset) {
      if (client >= 0) close(client);
      tunnels.clear();
    } else if (client >= 0) {
      tunnels.emplace_back(client, target_port_);
    }
    const Clock::duration delay = mode == Mode::kSlow ? kDelay : Clock::duration::zero();
    interests.resize(1 + 2 * tunnels.size());
    std::span<const pollfd> polled = std::span(interests).subspan(1);
    for (Tunnel& tunnel : tunnels)
      bytes_passed_ += tunnel.pump(std::exchange(polled, polled.subspan(2)), delay);
    tunnels.remove_if([](const Tunnel& tunnel) { return !tunnel.is_open(); });
    connections_ = tunnels.size();
  }
}

}  // namespace recon::chaos
