#pragma once

#include <functional>
#include <map>
#include <string>

struct mg_connection;
struct mg_context;

namespace recon {

struct HttpResponse {
  int status = 200;
  std::string content_type = "text/plain; charset=utf-8";
  std::string body;
};

// Answers GET and HEAD for a fixed set of paths, and serves no files. Handlers run on the server's
// threads, several at once; one that throws gives status 500. None runs after destruction.
class HttpServer {
 public:
  using Routes = std::map<std::string, std::function<HttpResponse()>>;

  // `address` is HOST:PORT. An IPv6 host is in brackets, no host means every IPv4 interface, and
  // port 0 picks a free one. Throws Error if the address is malformed, not this machine's, or in
  // use.
  HttpServer(const std::string& address, Routes routes);
  ~HttpServer();
  HttpServer(const HttpServer&) = delete;
  HttpServer& operator=(const HttpServer&) = delete;

  // Where it listens: the host in numbers, and the real port.
  [[nodiscard]] std::string address() const;
  [[nodiscard]] int port() const { return port_; }

 private:
  static int on_request(mg_connection* connection);
  static int on_log(const mg_connection* connection, const char* message);

  const Routes routes_;
  std::string host_;
  int port_ = 0;
  mg_context* context_ = nullptr;
};

}  // namespace recon
