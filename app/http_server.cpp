#include "app/http_server.h"

#include <absl/cleanup/cleanup.h>
#include <absl/strings/match.h>
#include <civetweb.h>
#include <fmt/core.h>
#include <netdb.h>

#include <array>
#include <charconv>
#include <chrono>
#include <cstdint>
#include <future>
#include <string_view>

#include "engine/error.h"

namespace recon {
namespace {

// CivetWeb says why it cannot listen only in its log, on the thread that starts it.
thread_local std::string first_log_message;

struct Endpoint {
  std::string host;  // in numbers, without brackets
  std::uint16_t port = 0;
};

std::string join(const std::string& host, int port) {
  return absl::StrContains(host, ':') ? fmt::format("[{}]:{}", host, port)
                                      : fmt::format("{}:{}", host, port);
}

[[noreturn]] void refuse(const std::string& address, std::string_view reason) {
  throw Error(fmt::format("cannot serve HTTP on {}: {}", address, reason));
}

// Prefers IPv4, which is what clients of "localhost" most surely try.
std::string resolve(const std::string& host, const std::string& address) {
  for (const int family : {AF_INET, AF_INET6}) {
    addrinfo hints{};
    hints.ai_family = family;
    addrinfo* found = nullptr;
    if (getaddrinfo(host.c_str(), nullptr, &hints, &found) != 0) continue;
    const absl::Cleanup release = [found] { freeaddrinfo(found); };
    std::array<char, NI_MAXHOST> numbers{};
    if (getnameinfo(found->ai_addr, found->ai_addrlen, numbers.data(), numbers.size(), nullptr, 0,
                    NI_NUMERICHOST) == 0) {
      return numbers.data();
    }
  }
  refuse(address, "the host is unknown. Give --http an address of this machine");
}

// CivetWeb's own syntax has lists and suffixes, so the user's text is not handed to it.
Endpoint parse_address(const std::string& address) {
  constexpr std::string_view kExpected =
      "give --http as HOST:PORT with a port up to 65535, such as 127.0.0.1:8080";
  const std::size_t colon = address.rfind(':');
  if (colon == std::string::npos) refuse(address, kExpected);

  Endpoint endpoint;
  const char* const end = address.data() + address.size();
  const auto parsed = std::from_chars(address.data() + colon + 1, end, endpoint.port);
  if (parsed.ec != std::errc() || parsed.ptr != end) refuse(address, kExpected);

  std::string host = address.substr(0, colon);
  if (host.starts_with('[') && host.ends_with(']')) {
    host = host.substr(1, host.size() - 2);
  } else if (absl::StrContains(host, ':')) {
    refuse(address, kExpected);
  }
  endpoint.host = host.empty() ? "0.0.0.0" : resolve(host, address);
  return endpoint;
}

std::string explain_failed_start(const std::string& log_message) {
  if (absl::StrContains(log_message, std::generic_category().message(EADDRINUSE))) {
    return "the port is in use. Stop what is using it, or choose another with --http";
  }
  return log_message + ". Choose another address with --http";
}

HttpResponse answer(const HttpServer::Routes& routes, std::string_view method, const char* path) {
  const auto route = routes.find(path == nullptr ? "" : path);
  if (route == routes.end()) return {.status = 404, .body = "not found\n"};
  if (method != "GET" && method != "HEAD") return {.status = 405, .body = "use GET or HEAD\n"};
  try {
    return route->second();
  } catch (const std::exception& error) {
    return {.status = 500, .body = fmt::format("{}\n", error.what())};
  }
}

void send(mg_connection* connection, const HttpResponse& response, bool with_body) {
  const std::string head = fmt::format(
      "HTTP/1.1 {} {}\r\n"
      "Content-Type: {}\r\n"
      "Content-Length: {}\r\n"
      "Cache-Control: no-store\r\n"
      "X-Content-Type-Options: nosniff\r\n"
      "{}"
      "Connection: close\r\n\r\n",
      response.status, mg_get_response_code_text(connection, response.status),
      response.content_type, response.body.size(),
      response.status == 405 ? "Allow: GET, HEAD\r\n" : "");
  mg_write(connection, head.data(), head.size());
  if (with_body) mg_write(connection, response.body.data(), response.body.size());
}

// Returns whether the server still listens.
bool knock(const std::string& host, int port) {
  std::array<char, 128> error{};
  mg_connection* const connection =
      mg_connect_client(host.c_str(), port, 0, error.data(), error.size());
  if (connection == nullptr) return false;
  mg_close_connection(connection);
  return true;
}

}  // namespace

HttpServer::HttpServer(const std::string& address, Routes routes) : routes_(std::move(routes)) {
  const Endpoint endpoint = parse_address(address);
  host_ = endpoint.host;
  const std::string listen_on = join(host_, endpoint.port);
  // A silent client holds a thread until the timeout, so there are some to spare for the probes.
  std::array<const char*, 9> options = {"listening_ports",
                                        listen_on.c_str(),  //
                                        "num_threads",
                                        "8",  //
                                        "request_timeout_ms",
                                        "5000",  //
                                        "tcp_nodelay",
                                        "1",  //
                                        nullptr};
  mg_callbacks callbacks{};
  callbacks.begin_request = &on_request;
  callbacks.log_message = &on_log;

  [[maybe_unused]] static const unsigned initialised = mg_init_library(0);
  first_log_message.clear();
  context_ = mg_start(&callbacks, this, options.data());
  if (context_ == nullptr) refuse(address, explain_failed_start(first_log_message));

  mg_server_port listening{};
  mg_get_server_ports(context_, 1, &listening);
  port_ = listening.port;
}

HttpServer::~HttpServer() {
  // CivetWeb sees the request to stop only every two seconds, or when a connection wakes it.
  const std::future<void> stopped = std::async(std::launch::async, mg_stop, context_);
  while (stopped.wait_for(std::chrono::milliseconds(20)) == std::future_status::timeout) {
    if (!knock(host_, port_)) break;
  }
  stopped.wait();
}

std::string HttpServer::address() const { return join(host_, port_); }

int HttpServer::on_request(mg_connection* connection) {
  const mg_request_info& request = *mg_get_request_info(connection);
  const std::string_view method = request.request_method;
  const HttpResponse response =
      answer(static_cast<const HttpServer*>(request.user_data)->routes_, method, request.local_uri);
  send(connection, response, method != "HEAD");
  return response.status;  // anything but 0 keeps CivetWeb from handling it further
}

int HttpServer::on_log(const mg_connection* /*connection*/, const char* message) {
  if (first_log_message.empty()) first_log_message = message;
  return 1;
}

}  // namespace recon
