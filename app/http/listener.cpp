#include "app/http/listener.h"

#include <absl/strings/match.h>
#include <fmt/format.h>

#include <boost/asio/ip/tcp.hpp>
#include <charconv>
#include <cstdint>

#include "app/http/connection.h"
#include "base/error.h"

namespace recon {
namespace {

using namespace http_detail;
using asio::ip::tcp;

struct Endpoint {
  std::string host;  // without brackets
  std::uint16_t port = 0;
};

std::string join(const std::string& host, int port) {
  return absl::StrContains(host, ':') ? fmt::format("[{}]:{}", host, port)
                                      : fmt::format("{}:{}", host, port);
}

[[noreturn]] void refuse(const std::string& address, std::string_view reason) {
  throw Error(fmt::format("cannot serve HTTP on {}: {}", address, reason));
}

Endpoint parse_address(const std::string& address) {
  constexpr std::string_view kExpected =
      "give --http as HOST:PORT with a port up to 65535, such as 127.0.0.1:8080";
  const std::size_t colon = address.rfind(':');
  if (colon == std::string::npos) refuse(address, kExpected);

  Endpoint endpoint{address.substr(0, colon)};
  const char* const end = address.data() + address.size();
  const auto parsed = std::from_chars(address.data() + colon + 1, end, endpoint.port);
  if (parsed.ec != std::errc() || parsed.ptr != end) refuse(address, kExpected);

  std::string& host = endpoint.host;
  if (host.starts_with('[') && host.ends_with(']')) {
    host = host.substr(1, host.size() - 2);
  } else if (absl::StrContains(host, ':')) {
    refuse(address, kExpected);
  }
  if (host.empty()) host = "0.0.0.0";
  return endpoint;
}

// Prefers IPv4, which is what clients of "localhost" most surely try.
tcp::endpoint resolve(const Executor& executor, const Endpoint& given, const std::string& address) {
  asio::ip::basic_resolver<tcp, Executor> resolver(executor);
  for (const tcp family : {tcp::v4(), tcp::v6()}) {
    error_code error;
    const auto found = resolver.resolve(family, given.host, std::to_string(given.port), error);
    if (!error && !found.empty()) return *found.begin();
  }
  refuse(address, "the host is unknown. Give --http an address of this machine");
}

}  // namespace

HttpListener::HttpListener(const std::string& address) try {
  const Endpoint given = parse_address(address);
  asio::io_context io;
  Acceptor acceptor(io.get_executor(), resolve(io.get_executor(), given, address));
  given_host_ = given.host;
  host_ = acceptor.local_endpoint().address().to_string();
  port_ = acceptor.local_endpoint().port();
  socket_ = FileDescriptor(acceptor.release());
} catch (const boost::system::system_error& error) {
  refuse(address, error.code() == asio::error::address_in_use
                      ? "the port is in use. Stop what is using it, or choose another with --http"
                      : error.code().message() + ". Choose another address with --http");
}

std::string HttpListener::address() const { return join(host_, port_); }

std::string HttpListener::url(bool has_tls) const {
  const bool is_any = host_ == "0.0.0.0" || host_ == "::";
  return fmt::format("{}://{}/", has_tls ? "https" : "http",
                     join(is_any ? "localhost" : host_, port_));
}

bool HttpListener::is_loopback() const {
  return host_.starts_with("127.") || host_.starts_with("::ffff:127.") || host_ == "::1";
}

}  // namespace recon
