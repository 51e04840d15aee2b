#pragma once

#include <cstddef>
#include <exception>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

// What the HTTP server and those who answer through it say to each other.
namespace recon {

struct HttpRequest {
  std::string method;  // GET for a HEAD
  std::string path;    // as it was sent
  std::string query;   // after the "?", as it was sent
  // By their names in lower case. The values of a repeated header are joined with commas.
  std::map<std::string, std::string, std::less<>> headers;
  std::string peer;  // the client's IP address
  bool wants_socket = false;

  // These two are there only for a handler.
  std::string body;
  std::function<bool()> is_given_up;  // the client has gone, or the server is stopping

  // Empty if there is none.
  [[nodiscard]] std::string_view header(std::string_view name) const;
};

// Turns the connection into a WebSocket.
struct SocketPlan {
  // Queues a text message. Any thread may call it, and it never waits.
  using Send = std::function<void(const std::string& message)>;
  // Takes each message on the server's one thread, so it must not wait. It is destroyed when the
  // connection ends, and its Send may not be called after that.
  using Receive = std::function<void(std::string_view message)>;

  std::function<Receive(Send)> open;
  std::string protocol;       // the subprotocol to agree to, if any
  std::string when_too_slow;  // the last message for a client that falls behind
  // Asked before a message is sent, at most once a second. It must not wait.
  std::function<bool()> is_still_allowed = [] { return true; };
};

struct HttpResponse {
  int status = 200;
  std::string content_type = "text/plain; charset=utf-8";
  std::string body = {};
  std::vector<std::pair<std::string, std::string>> headers = {};
  bool may_be_cached = false;  // and checked again before each use

  // These two are only for a handler's response.
  // Called on the handler's thread for each further part, until it gives nothing. If it throws, the
  // connection is broken off in a way that the client can tell from an end.
  std::function<std::string()> more = {};
  std::optional<SocketPlan> socket = {};
};

// What to do with a request, decided from its head.
struct HttpPlan {
  HttpResponse response = {};  // sent at once, unless there is a handler
  // Runs on the pool once the body has been read, and may block.
  std::function<HttpResponse(HttpRequest&)> handle = {};
  std::size_t max_body = 0;
  // Asked on the server's thread once the body has come. It throws to refuse.
  std::function<void(std::size_t body_bytes)> admit = {};
};

// {"error": text}
HttpResponse json_error(int status, std::string_view text);
// With the status of a BadRequest, and otherwise 500.
HttpResponse json_error(const std::exception& error);
// `allowed` is as in the Allow header.
HttpResponse method_not_allowed(const std::string& allowed);

// The last chunk is an empty one.
std::string as_chunk(std::string_view part);

// Throws BadRequest for a stray percent sign.
std::multimap<std::string, std::string, std::less<>> parse_query(std::string_view query);

// The reverse, which is also the body of a form.
std::string as_form(const std::map<std::string, std::string>& fields);

// The trimmed items of a list with commas, without empty ones.
std::vector<std::string_view> list_items(std::string_view list);

}  // namespace recon
