#include <absl/strings/ascii.h>
#include <absl/time/clock.h>
#include <fmt/format.h>
#include <poll.h>

#include <boost/asio/write.hpp>
#include <boost/beast/core/flat_buffer.hpp>
#include <boost/beast/http/read.hpp>
#include <boost/beast/websocket/rfc6455.hpp>
#include <future>

#include "app/http/connection.h"

namespace recon::http_detail {
namespace {

constexpr std::chrono::seconds kTimeToHangUp{2};

// Any thread may ask.
bool has_hung_up(int socket) {
  pollfd watched{.fd = socket, .events = POLLRDHUP, .revents = 0};
  return poll(&watched, 1, 0) > 0;
}

template <typename Text>
std::string_view view(const Text& text) {
  return {text.data(), text.size()};
}

HttpRequest request_of(const http::request<http::string_body>& head, const std::string& peer) {
  const std::string_view target = view(head.target());
  HttpRequest request;
  request.method = head.method() == http::verb::head ? "GET" : view(head.method_string());
  request.path = target.substr(0, target.find('?'));
  request.query = target.substr(std::min(request.path.size() + 1, target.size()));
  for (const auto& field : head) {
    std::string name(view(field.name_string()));
    absl::AsciiStrToLower(&name);
    std::string& value = request.headers[name];
    value.append(value.empty() ? "" : ", ").append(view(field.value()));
  }
  request.peer = peer;
  request.wants_socket = boost::beast::websocket::is_upgrade(head);
  return request;
}

class HttpConnection final : public Connection {
 public:
  HttpConnection(Server& server, Socket socket, std::string peer)
      : Connection(server),
        channel_(std::move(socket), server.certificate.get()),
        peer_(std::move(peer)) {}
  ~HttpConnection() override { count_body(0); }

  void begin() {
    allow(server_.limits.request_time);
    channel_.shake_hands([this, self = shared_from_this()](error_code error) {
      if (!error && role != Role::kCut) read_head(server_.limits.request_time);
    });
  }

  void read_head(Clock::duration patience) {
    allow(patience);
    parser_.emplace();
    parser_->header_limit(static_cast<std::uint32_t>(server_.limits.head_bytes));
    parser_->body_limit(std::numeric_limits<std::uint64_t>::max());  // the plan will say
    http::async_read_header(channel_, buffer_, *parser_,
                            then([this](error_code error) { error ? refuse(error) : route(); }));
  }

  void stop() override {
    if (role != Role::kCall) return cut();
    if (!awaits_handler()) allow(kTimeToStop);
  }

  [[nodiscard]] bool has_upload() const override { return role != Role::kCall && counted_ > 0; }

  // The read that this ends sends the answer.
  void drop_upload() override {
    is_dropped_ = true;
    release_body();
    error_code ignored;
    socket().cancel(ignored);
  }

 private:
  Socket& socket() override { return channel_.socket(); }
  [[nodiscard]] bool is_old_http() const { return parser_->get().version() < 11; }
  [[nodiscard]] bool is_head() const { return parser_->get().method() == http::verb::head; }

  void refuse(error_code error) {
    const error_code ended = http::error::end_of_stream;
    if (error == ended || error.category() != ended.category()) return;
    is_sound_ = false;
    if (error == http::error::body_limit) {
      reply(json_error(413, fmt::format("the body is over {} bytes", plan_.max_body)));
    } else if (error == http::error::header_limit || error == http::error::buffer_overflow) {
      reply(json_error(431, fmt::format("the address and the headers are over {} bytes",
                                        server_.limits.head_bytes)));
    } else {
      reply(json_error(400, "the request is not valid HTTP/1.1: " + error.message()));
    }
  }

  void route() {
    if (role == Role::kCut) return;
    request_ = request_of(parser_->get(), peer_);
    if (!request_.header("transfer-encoding").empty() && !parser_->chunked()) {
      return refuse(http::error::bad_transfer_encoding);
    }
    try {
      plan_ = server_.router(request_);
    } catch (const std::exception& error) {
      plan_ = {json_error(error)};
    }
    if (!plan_.handle) return reply(std::exchange(plan_.response, {}));
    if (parser_->content_length().value_or(0) > plan_.max_body) {
      return refuse(http::error::body_limit);
    }
    if (parser_->is_done()) return call();
    parser_->body_limit(plan_.max_body);
    parser_->eager(true);
    if (request_.header("expect").empty()) return begin_body();
    write("HTTP/1.1 100 Continue\r\n\r\n", [this](error_code error) {
      if (!error) begin_body();
    });
  }

  // Until its body is whole a request holds no call's place, and only the memory that it fills. So
  // clients that stall keep nobody else out.
  void begin_body() {
    allow(server_.limits.request_time);
    read_body();
  }

  void read_body() {
    http::async_read_some(
        channel_, buffer_, *parser_, then([this](error_code error) {
          if (!error && !is_dropped_) keep_body_part();
          if (std::exchange(is_dropped_, false)) {
            return reply(json_error(429,
                                    "this node has too many uploads under way, and this one "
                                    "had taken longest; send it again"));
          }
          if (error) return refuse(error);
          if (role == Role::kCut) return;
          parser_->is_done() ? call() : read_body();
        }));
  }

  void keep_body_part() {
    // The parser sets the whole announced length aside, which is given back here.
    request_.body += std::string(std::move(parser_->get().body()));
    parser_->get().body().clear();
    if (request_.body.size() > server_.limits.head_bytes) count_body(request_.body.size());
    // This body is among the uploads, and the others fitted before it grew.
    while (server_.body_bytes > server_.limits.body_bytes) {
      Connection* oldest = this;
      for (Connection* const each : server_.connections) {
        if (each->has_upload() && each->active_at < oldest->active_at) oldest = each;
      }
      oldest->drop_upload();
    }
  }

  void count_body(std::size_t bytes) {
    server_.body_bytes += bytes - std::exchange(counted_, bytes);
  }

  void release_body() {
    std::string().swap(request_.body);
    count_body(0);
  }

  void call() {
    if (server_.is_stopping) return reply(stopping());
    if (count(Role::kCall) >= server_.limits.calls) {
      return reply(json_error(429, "this node has too many calls under way; try again shortly"));
    }
    try {
      if (plan_.admit) plan_.admit(request_.body.size());
    } catch (const std::exception& error) {
      return reply(json_error(error));
    }
    role = Role::kCall;
    await_handler();
    request_.is_given_up = [this, descriptor = socket().native_handle()] {
      return server_.is_stopping || has_hung_up(descriptor);
    };
    asio::post(server_.pool, Work([this, self = shared_from_this()]() mutable {
                 Work last_step = run_handler();
                 server_.post([self = std::move(self), step = std::move(last_step)] { step(); });
               }));
  }

  static HttpResponse stopping() { return json_error(503, "this node is stopping"); }

  // On the pool. Returns what the I/O thread is to do then.
  Work run_handler() {
    HttpResponse response;
    try {
      response = server_.is_stopping ? stopping() : plan_.handle(request_);
    } catch (const std::exception& error) {
      response = json_error(error);
    }
    if (response.socket) return [this, plan = std::move(*response.socket)] { upgrade(plan); };
    if (!response.more) return [this, whole = std::move(response)] { reply(whole); };
    if (!stream(response)) return [this] { break_off(); };
    return [this] { finish_with(is_head() || is_old_http() ? "" : as_chunk("")); };
  }

  // On the pool. False unless all of it was written.
  bool stream(const HttpResponse& response) {
    if (!write_and_wait(head_of(response))) return false;
    if (is_head()) return true;
    try {
      std::string part = response.body.empty() ? response.more() : response.body;
      for (; !part.empty(); part = response.more()) {
        if (!write_and_wait(is_old_http() ? part : as_chunk(part))) return false;
        if (server_.is_stopping) return false;
      }
    } catch (const std::exception&) {
      return false;
    }
    return !server_.is_stopping;  // which may have cut the last part short
  }

  bool write_and_wait(std::string bytes) {
    const auto written = std::make_shared<std::promise<bool>>();
    std::future<bool> result = written->get_future();
    server_.post([this, written, &bytes] {
      write(std::move(bytes), [this, written](error_code error) {
        await_handler();
        written->set_value(!error);
      });
    });
    return result.get();
  }

  // Without chunks, only a reset tells the client that this is not the end.
  void break_off() {
    error_code ignored;
    if (is_old_http()) socket().set_option(Socket::linger(true, 0), ignored);
    socket().close(ignored);  // its destructor would turn that option off again
  }

  void upgrade(const SocketPlan& plan) {
    if (count(Role::kSocket) >= server_.limits.sockets) {
      return reply(json_error(503, "this node has too many WebSockets open; use another node"));
    }
    serve_websocket(server_, std::move(channel_), plan, parser_->get());
  }

  // A body with more to come is in chunks, unless HTTP/1.0 is spoken.
  std::string head_of(const HttpResponse& response) {
    stays_open_ = is_sound_ && parser_->is_done() && !is_old_http() && parser_->keep_alive() &&
                  !server_.is_stopping;
    const auto reason = http::obsolete_reason(static_cast<http::status>(response.status));
    std::string head = fmt::format("HTTP/1.1 {} {}\r\n", response.status, view(reason));
    const auto add = [&head](std::string_view name, std::string_view value) {
      head.append(name).append(": ").append(value).append("\r\n");
    };
    add("Date", absl::FormatTime("%a, %d %b %Y %H:%M:%S GMT", absl::Now(), absl::UTCTimeZone()));
    add("Content-Type", response.content_type);
    if (response.more) {
      if (!is_old_http()) add("Transfer-Encoding", "chunked");
    } else if (response.status != 304) {
      add("Content-Length", std::to_string(response.body.size()));
    }
    add("Cache-Control", response.may_be_cached ? "no-cache" : "no-store");
    add("X-Content-Type-Options", "nosniff");
    add("Referrer-Policy", "no-referrer");
    add("Cross-Origin-Resource-Policy", "same-origin");
    for (const auto& [name, value] : response.headers) add(name, value);
    if (!stays_open_) add("Connection", "close");
    return head + "\r\n";
  }

  void reply(const HttpResponse& response) {
    finish_with(is_head() ? head_of(response) : head_of(response) + response.body);
  }

  void finish_with(std::string bytes) {
    release_body();
    request_ = {};
    plan_ = {};
    write(std::move(bytes), [this](error_code error) {
      if (error || role == Role::kCut || server_.is_stopping) return;
      role = Role::kDispensable;
      if (stays_open_) return read_head(server_.limits.idle_time);
      socket().shutdown(Socket::shutdown_send, error);
      allow(kTimeToHangUp);
      discard_input();
    });
  }

  // Closing with input unread would reset the connection, and the client might lose the reply.
  void discard_input() {
    buffer_.clear();
    socket().async_read_some(buffer_.prepare(server_.limits.head_bytes),
                             then([this](error_code error) {
                               if (!error && role != Role::kCut) discard_input();
                             }));
  }

  void write(std::string bytes, Done done) {
    allow(server_.limits.idle_time);
    const auto kept = std::make_shared<std::string>(std::move(bytes));
    asio::async_write(channel_, asio::buffer(*kept),
                      then([kept, done = std::move(done)](error_code error) { done(error); }));
  }

  Channel channel_;
  const std::string peer_;
  boost::beast::flat_buffer buffer_{2 * server_.limits.head_bytes};
  std::optional<http::request_parser<http::string_body>> parser_;
  HttpRequest request_;
  HttpPlan plan_;
  std::size_t counted_ = 0;  // of the body, in the server's `body_bytes`
  bool is_dropped_ = false;
  bool is_sound_ = true;  // it is known where the next request starts
  bool stays_open_ = false;
};

}  // namespace

void serve_requests(Server& server, Socket socket, std::string peer) {
  std::make_shared<HttpConnection>(server, std::move(socket), std::move(peer))->begin();
}

}  // namespace recon::http_detail
