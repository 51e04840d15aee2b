#pragma once

#include <cstddef>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "runtime/loop.h"
#include "runtime/tap.h"

namespace recon {

struct WebhookRequest {
  std::string url;
  std::vector<std::string> headers;  // "Name: value"
  std::optional<std::string> body;   // without one it is a GET
  Nanos timeout = 0;
  std::string ca_file = {};  // trusted in place of the system's authorities
  bool is_http = true;       // if not, `url` is the subject of a service on NATS
  std::size_t most_bytes = std::size_t{1} << 20;  // of the answer's body
  std::string s3_region = {};
  std::string s3_login = {};  // KEY:SECRET, with which it is signed, unless this is empty
};

struct WebhookResponse {
  int status = 0;       // 0 if no whole answer came
  std::string error;    // why not; it shows nothing of the request
  std::string headers;  // "Name: value\r\n" for each
  std::string body;
  bool is_cut = false;  // the body went past `most_bytes`
  Nanos retry_after = 0;
};

// All that a node reaches beside its own streams: the users' receivers of webhooks, their repair
// services, registries, buckets and the sources that connectors read. Thread-safe.
class Endpoints {
 public:
  virtual ~Endpoints() = default;
  // Destroying the task gives the request up.
  virtual Task<WebhookResponse> send(Loop& loop, WebhookRequest request) = 0;
  // `arrived` is raised when take() has something to give or to throw.
  virtual std::unique_ptr<Tap> open_tap(TapRequest request, Signal arrived) = 0;
};

}  // namespace recon
