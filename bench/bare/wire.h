#pragma once

#include <nats/nats.h>

#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

namespace recon::bench {

// One connection of nats.c. The handlers of all connections run on one thread, must not throw, and
// must outlive the process's last message. Every failure is an Error.
class Wire {
 public:
  using Handler = std::function<void(const natsMsg&)>;

  explicit Wire(const std::string& url);

  // Returns the subject under which the handler now hears messages.
  std::string listen(Handler handler);
  void call_api(const std::string& operation, std::string_view request);
  void send(const std::string& subject, const std::string& reply, std::string_view body);
  // With a `number` other than 0, it carries the header that outcomes do.
  void append(const std::string& subject, const std::string& reply, std::string_view body,
              std::uint64_t expected_sequence, std::uint64_t number);

  // What a stream counts for such a message besides its body.
  static std::size_t overhead(std::string_view subject, std::uint64_t expected_sequence,
                              std::uint64_t number);

 private:
  std::vector<std::unique_ptr<Handler>> handlers_;
  std::vector<std::unique_ptr<natsSubscription, decltype(&natsSubscription_Destroy)>> listeners_;
  std::unique_ptr<natsConnection, decltype(&natsConnection_Destroy)> connection_;
};

inline std::string_view body_of(const natsMsg& message) {
  return {natsMsg_GetData(&message), static_cast<std::size_t>(natsMsg_GetDataLength(&message))};
}

}  // namespace recon::bench
