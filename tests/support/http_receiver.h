#pragma once

#include <chrono>
#include <functional>
#include <map>
#include <mutex>
#include <string>
#include <thread>
#include <vector>

namespace recon::test {

// An HTTP server on a loopback port that keeps each request and answers by a script. Thread-safe.
class HttpReceiver {
 public:
  struct Request {
    std::string method;
    std::string target;                          // the path and the query, as sent
    std::map<std::string, std::string> headers;  // by their names in lower case
    std::string body;
    std::chrono::steady_clock::time_point time;
    int status = 0;  // of its answer

    [[nodiscard]] std::string header(const std::string& name) const;
  };

  struct Response {
    static constexpr int kSilence = 0;  // the connection stays open, and nothing is sent
    int status = 200;
    std::string body = {};
    std::string headers = {};  // "Name: value\r\n" for each
  };

  // Called for one request at a time. It must not call the receiver.
  using Script = std::function<Response(const Request&)>;

  // Without a script it answers 200.
  explicit HttpReceiver(Script script = {});
  ~HttpReceiver();
  HttpReceiver(const HttpReceiver&) = delete;
  HttpReceiver& operator=(const HttpReceiver&) = delete;

  void set_script(Script script);
  // The next requests get this in place of the script's answer.
  void fail_next(int count, int status = 503, std::string headers = "");

  [[nodiscard]] std::string url(const std::string& path = "/") const;
  [[nodiscard]] std::vector<Request> requests() const;
  [[nodiscard]] std::vector<Request> accepted() const;  // those answered with 2xx
  // False if there are still fewer after kPatience.
  [[nodiscard]] bool await_requests(std::size_t count) const;
  [[nodiscard]] bool await_accepted(std::size_t count) const;

 private:
  void accept_all();
  void serve(int connection);
  Response answer(Request request);

  int port_;
  int socket_;
  mutable std::mutex mutex_;
  Script script_;
  int failures_left_ = 0;
  Response failure_;
  std::vector<Request> requests_;
  std::thread acceptor_;
};

}  // namespace recon::test
