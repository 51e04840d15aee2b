#include <boost/beast/core/flat_buffer.hpp>
#include <boost/beast/websocket/stream.hpp>

#include "app/http/connection.h"

namespace recon::http_detail {
namespace {

namespace websocket = boost::beast::websocket;

constexpr std::chrono::hours kUnhurried{24 * 365};
constexpr int kSocketSendBuffer = 128 << 10;  // or the system would hide megabytes of backlog

class SocketConnection final : public Connection {
 public:
  SocketConnection(Server& server, Channel channel, SocketPlan plan)
      : Connection(server),
        stream_(std::move(channel)),
        plan_(std::move(plan)),
        backlog_(server.budget, plan_.when_too_slow) {
    role = Role::kSocket;
  }

  void accept(const http::request<http::string_body>& request) {
    error_code ignored;
    socket().set_option(Socket::send_buffer_size(kSocketSendBuffer), ignored);
    const HttpLimits& limits = server_.limits;
    stream_.set_option(websocket::stream_base::timeout{limits.idle_time, limits.idle_time, true});
    stream_.set_option(websocket::stream_base::decorator([this](websocket::response_type& reply) {
      reply.set(http::field::server, "recon");
      if (!plan_.protocol.empty()) reply.set(http::field::sec_websocket_protocol, plan_.protocol);
    }));
    stream_.read_message_max(limits.message_bytes);
    stream_.auto_fragment(false);
    allow(kUnhurried);
    stream_.async_accept(request, Done([this, self = shared_from_this()](error_code error) {
                           if (!error) open();
                         }));
  }

  void stop() override {
    allow(kTimeToStop);
    if (receive_) write_next();
  }

 private:
  Socket& socket() override { return stream_.next_layer().socket(); }

  void open() {
    receive_ = plan_.open([this, weak = weak_from_this()](const std::string& message) {
      if (!backlog_.add(message)) return;
      server_.post([this, weak] {
        if (const auto self = weak.lock()) wake();
      });
    });
    read_next();
    write_next();  // the server may have begun to stop meanwhile
  }

  void read_next() {
    stream_.async_read(
        incoming_, then([this](error_code error) {
          if (error) return cut();
          receive_({static_cast<const char*>(incoming_.data().data()), incoming_.size()});
          incoming_.clear();
          read_next();
        }));
  }

  void wake() {
    if (backlog_.has_overflowed()) allow(server_.limits.idle_time);
    write_next();
  }

  void write_next() {
    if (is_writing_ || role == Role::kCut) return;
    if (server_.is_stopping) return close({websocket::going_away, "the node is stopping"});
    if (Clock::now() > next_check_) {
      if (!plan_.is_still_allowed())
        return close({websocket::policy_error, "the token is no longer good"});
      next_check_ = Clock::now() + std::chrono::seconds(1);
    }
    const bool is_dropped = backlog_.has_overflowed();  // asked first, so its last message is seen
    outgoing_ = backlog_.take();
    if (!outgoing_) {
      if (is_dropped) close({websocket::policy_error, "dropped: the client is too slow"});
      return;
    }
    is_writing_ = true;
    stream_.async_write(asio::buffer(*outgoing_), then([this](error_code error) {
                          is_writing_ = error.failed();
                          write_next();
                        }));
  }

  void close(const websocket::close_reason& reason) {
    is_writing_ = true;
    stream_.async_close(reason, Done([this, self = shared_from_this()](error_code) { cut(); }));
  }

  websocket::stream<Channel, false> stream_;
  const SocketPlan plan_;
  SocketBacklog backlog_;
  boost::beast::flat_buffer incoming_;
  std::optional<std::string> outgoing_;
  Clock::time_point next_check_;
  bool is_writing_ = false;      // it stays so once nothing more may be written
  SocketPlan::Receive receive_;  // last, so that nobody sends while the rest is destroyed
};

}  // namespace

void serve_websocket(Server& server, Channel channel, const SocketPlan& plan,
                     const http::request<http::string_body>& request) {
  std::make_shared<SocketConnection>(server, std::move(channel), plan)->accept(request);
}

}  // namespace recon::http_detail
