#include "app/http/server.h"

#include <future>
#include <thread>

#include "app/http/connection.h"

namespace recon {

using namespace http_detail;

class HttpServer::Impl {
 public:
  Impl(const HttpListener& listener, Router router, const HttpLimits& limits, const HttpTls& tls)
      : server_{std::move(router), limits,
                tls.certificate.empty() ? nullptr : std::make_unique<Certificate>(tls)},
        // The family would matter only for opening a socket.
        acceptor_(server_.io.get_executor(), asio::ip::tcp::v4(), listener.descriptor()) {
    acceptor_.non_blocking(true);
    // Otherwise it would block after a client that has given up.
    acceptor_.set_option(Acceptor::enable_connection_aborted(true));
    await_client();
    thread_ = std::thread([this] { run(); });
  }

  ~Impl() {
    std::promise<void> told;
    server_.post([this, &told] {
      server_.is_stopping = true;
      server_.stop_by = Clock::now() + kTimeToStop;
      acceptor_.release();  // the descriptor is the listener's
      for (Connection* const each : server_.connections) each->stop();
      told.set_value();
    });
    told.get_future().wait();
    server_.pool.join();
    running_.reset();
    thread_.join();
  }

 private:
  void run() {
    while (!server_.io.stopped()) {
      try {
        server_.io.run();
      } catch (const std::exception&) {
        continue;  // it has cost one connection its operation, and the others go on
      }
    }
  }

  // Accepting fails without a spare descriptor even if no client is there, so one must come first.
  void await_client() {
    if (server_.is_stopping) return;
    acceptor_.async_wait(Acceptor::wait_read, Done([this](error_code) {
                           if (!server_.is_stopping) admit();
                         }));
  }

  void admit() {
    Socket socket(server_.io.get_executor());
    asio::ip::tcp::endpoint peer;
    error_code error;
    acceptor_.accept(socket, peer, error);
    if (error == asio::error::would_block || error == asio::error::connection_aborted) {
      return await_client();
    }
    if (error) {
      make_room();  // most likely, the process has run out of descriptors
      pause_.expires_after(kAcceptPause);
      return pause_.async_wait(Done([this](error_code) { await_client(); }));
    }
    await_client();
    if (server_.connections.size() >= server_.limits.connections) make_room();
    socket.set_option(asio::ip::tcp::no_delay(true), error);
    serve_requests(server_, std::move(socket), peer.address().to_string());
  }

  void make_room() const {
    Connection* idlest = nullptr;
    for (Connection* const each : server_.connections) {
      if (each->role != Connection::Role::kDispensable) continue;
      if (idlest == nullptr || each->active_at < idlest->active_at) idlest = each;
    }
    if (idlest != nullptr) idlest->cut();
  }

  static constexpr std::chrono::milliseconds kAcceptPause{100};

  Server server_;
  asio::executor_work_guard<Executor> running_{server_.io.get_executor()};
  Acceptor acceptor_;
  Timer pause_{server_.io.get_executor()};
  std::thread thread_;
};

HttpServer::HttpServer(const HttpListener& listener, Router router, const HttpLimits& limits,
                       const HttpTls& tls)
    : impl_(std::make_unique<Impl>(listener, std::move(router), limits, tls)) {}

HttpServer::~HttpServer() = default;

}  // namespace recon
