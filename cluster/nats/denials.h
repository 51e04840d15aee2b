#pragma once

#include <chrono>
#include <cstdint>
#include <map>
#include <mutex>
#include <string>
#include <string_view>
#include <utility>

namespace recon {

// What a server has lately not permitted. It only says so in a line of its own, which answers no
// request. They are forgotten soon, since permissions can change under a connection. Thread-safe.
class Denials {
 public:
  enum class Verb : std::uint8_t { kPublish, kSubscribe };
  using Clock = std::chrono::steady_clock;

  explicit Denials(std::string api_prefix) : api_prefix_(std::move(api_prefix)) {}

  // Any error line of the server's.
  void note(std::string_view error);

  [[nodiscard]] bool empty() const;
  [[nodiscard]] bool has(Verb verb, std::string_view subject, Clock::time_point since = {}) const;
  // For the user, about one of recon's own subjects; others may be secret. Empty if there is none.
  [[nodiscard]] std::string complaint() const;
  [[nodiscard]] static std::string complaint(Verb verb, std::string_view subject);

 private:
  const std::string api_prefix_;
  mutable std::mutex mutex_;
  std::map<std::pair<Verb, std::string>, Clock::time_point> latest_;
};

// Of the JetStream API, where no domain is named.
inline constexpr std::string_view kApiPrefix = "$JS.API.";

}  // namespace recon
