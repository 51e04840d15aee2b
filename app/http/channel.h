#pragma once

#include <boost/asio/io_context.hpp>
#include <boost/asio/ip/tcp.hpp>
#include <boost/beast/core/buffers_range.hpp>
#include <boost/beast/websocket/teardown.hpp>
#include <functional>
#include <memory>
#include <vector>

#include "app/http/server.h"

namespace recon::http_detail {

namespace asio = boost::asio;
using boost::system::error_code;
using Executor = asio::io_context::executor_type;
using Socket = asio::basic_stream_socket<asio::ip::tcp, Executor>;
using Done = std::function<void(error_code)>;
using Moved = std::function<void(error_code, std::size_t bytes)>;

// The server's certificate, which follows its files. For one thread at a time.
class Certificate {
 public:
  // Throws Error if the files are no pair.
  explicit Certificate(HttpTls files);
  ~Certificate();

 private:
  friend class Channel;
  struct Loaded;

  // Files that are no pair, as in the middle of a renewal, leave the last one in use.
  void follow_files();

  HttpTls files_;
  std::unique_ptr<Loaded> loaded_;
  std::string refused_;
};

// A client's connection, with or without TLS, as a stream for Beast.
class Channel {
 public:
  using executor_type = Executor;

  // `certificate` may be null.
  Channel(Socket socket, Certificate* certificate);
  Channel(Channel&&) noexcept;
  ~Channel();

  [[nodiscard]] Socket& socket();
  [[nodiscard]] Executor get_executor() { return socket().get_executor(); }
  void shake_hands(Done done);

  template <typename Buffers, typename Handler>
  void async_read_some(const Buffers& buffers, Handler&& handler) {
    const auto all = boost::beast::buffers_range_ref(buffers);
    std::vector<asio::mutable_buffer> room(all.begin(), all.end());
    read(room, copyable(std::forward<Handler>(handler)));
  }
  template <typename Buffers, typename Handler>
  void async_write_some(const Buffers& buffers, Handler&& handler) {
    const auto all = boost::beast::buffers_range_ref(buffers);
    std::vector<asio::const_buffer> bytes(all.begin(), all.end());
    write(bytes, copyable(std::forward<Handler>(handler)));
  }

 private:
  struct Layers;

  template <typename Handler>
  static Moved copyable(Handler&& handler) {
    const auto kept = std::make_shared<std::decay_t<Handler>>(std::forward<Handler>(handler));
    return [kept](error_code error, std::size_t bytes) { (*kept)(error, bytes); };
  }
  void read(const std::vector<asio::mutable_buffer>& room, Moved done);
  void write(const std::vector<asio::const_buffer>& bytes, Moved done);

  std::unique_ptr<Layers> layers_;
};

// Beast finds these two by their arguments.
inline void beast_close_socket(Channel& channel) {
  error_code ignored;
  channel.socket().close(ignored);
}
template <typename Handler>
void async_teardown(boost::beast::role_type role, Channel& channel, Handler&& handler) {
  boost::beast::websocket::async_teardown(role, channel.socket(), std::forward<Handler>(handler));
}

}  // namespace recon::http_detail
