#pragma once

#include <algorithm>
#include <boost/asio/basic_waitable_timer.hpp>
#include <boost/asio/io_context.hpp>
#include <boost/asio/ip/tcp.hpp>
#include <boost/asio/post.hpp>
#include <boost/asio/thread_pool.hpp>
#include <boost/beast/http/message.hpp>
#include <boost/beast/http/string_body.hpp>
#include <set>

#include "app/http/backlog.h"
#include "app/http/channel.h"

// What the server's two kinds of connection have in common. Asio and Beast are slow to compile, so
// nothing outside this folder includes it, and all handlers have one of three types.
namespace recon::http_detail {

namespace http = boost::beast::http;
using Clock = std::chrono::steady_clock;
using Acceptor = asio::basic_socket_acceptor<asio::ip::tcp, Executor>;
using Timer = asio::basic_waitable_timer<Clock, asio::wait_traits<Clock>, Executor>;
using Work = std::function<void()>;

inline constexpr std::chrono::milliseconds kTimeToStop{500};

class Connection;

// But for `is_stopping`, `budget` and post(), only the I/O thread changes or uses it.
struct Server {
  const HttpServer::Router router;
  const HttpLimits limits;
  const std::unique_ptr<Certificate> certificate;  // null without TLS
  SocketBacklog::Budget budget{limits.backlog_bytes, limits.all_backlog_bytes};
  std::set<Connection*> connections{};
  std::size_t body_bytes = 0;  // that count towards the limit
  std::atomic<bool> is_stopping = false;
  Clock::time_point stop_by = Clock::time_point::max();
  asio::io_context io{1};
  asio::thread_pool pool{limits.threads};

  void post(Work work) { asio::post(io, std::move(work)); }
};

// It lives as long as an operation or a handler is under way, and ends on the I/O thread.
class Connection : public std::enable_shared_from_this<Connection> {
 public:
  enum class Role : std::uint8_t { kDispensable, kCall, kSocket, kCut };

  explicit Connection(Server& server) : server_(server) { server_.connections.insert(this); }
  virtual ~Connection() { server_.connections.erase(this); }
  virtual void stop() = 0;
  // Whether a body is on its way that takes room, which drop_upload() would give back.
  [[nodiscard]] virtual bool has_upload() const { return false; }
  virtual void drop_upload() {}

  // Fails all its operations. The descriptor stays open, as a handler may be looking at it.
  void cut() {
    role = Role::kCut;
    error_code ignored;
    socket().shutdown(Socket::shutdown_both, ignored);
    socket().cancel(ignored);
  }

  Role role = Role::kDispensable;
  Clock::time_point active_at;

 protected:
  virtual Socket& socket() = 0;

  void allow(Clock::duration span) {
    active_at = Clock::now();
    timer_.expires_at(std::min(active_at + span, server_.stop_by));
    timer_.async_wait(Done([weak = weak_from_this()](error_code) {
      const auto self = weak.lock();
      if (self && self->timer_.expiry() <= Clock::now()) self->cut();
    }));
  }

  // While a handler works, the client has nothing to be late with.
  void await_handler() { timer_.expires_at(Clock::time_point::max()); }
  [[nodiscard]] bool awaits_handler() const { return timer_.expiry() == Clock::time_point::max(); }

  // Keeps the connection alive for `next`.
  Moved then(Done next) {
    return [self = shared_from_this(), next = std::move(next)](error_code error, std::size_t) {
      next(error);
    };
  }

  [[nodiscard]] std::size_t count(Role wanted) const {
    return static_cast<std::size_t>(
        std::count_if(server_.connections.begin(), server_.connections.end(),
                      [wanted](const Connection* each) { return each->role == wanted; }));
  }

  Server& server_;

 private:
  Timer timer_{server_.io.get_executor()};
};

// Answers a client's requests, one after another. `peer` is its IP address.
void serve_requests(Server& server, Socket socket, std::string peer);

// Answers the request for a WebSocket, and then passes messages both ways until either side ends.
void serve_websocket(Server& server, Channel channel, const SocketPlan& plan,
                     const http::request<http::string_body>& request);

}  // namespace recon::http_detail
