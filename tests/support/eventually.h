#pragma once

#include <algorithm>
#include <chrono>
#include <thread>

namespace recon::test {

// Only a failing test waits this long, so it can be generous to a busy machine.
inline constexpr std::chrono::milliseconds kPatience = std::chrono::seconds(60);

// Polls until `condition()` holds. False if it still does not after `timeout`.
template <typename Condition>
[[nodiscard]] bool eventually(Condition condition, std::chrono::milliseconds timeout = kPatience) {
  constexpr std::chrono::milliseconds kLongestPause{50};
  const auto deadline = std::chrono::steady_clock::now() + timeout;
  for (std::chrono::milliseconds pause{1};; pause = std::min(2 * pause, kLongestPause)) {
    const bool last_try = std::chrono::steady_clock::now() >= deadline;
    if (condition()) return true;
    if (last_try) return false;
    std::this_thread::sleep_for(pause);
  }
}

}  // namespace recon::test
