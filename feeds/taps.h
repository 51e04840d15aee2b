#pragma once

#include <future>
#include <memory>
#include <vector>

#include "base/guarded.h"
#include "feeds/port.h"

namespace recon {

// Opens taps on the real sources, each with a thread. Thread-safe.
class Taps {
 public:
  // A thread may outlast this, so the sender must own what it uses.
  explicit Taps(HttpSender sender) : sender_(std::move(sender)) {}
  // Gives the threads of the taps, which are destroyed by now, a moment to let go of their sources.
  ~Taps();

  std::unique_ptr<Tap> open(TapRequest request, Signal arrived);

 private:
  HttpSender sender_;
  Guarded<std::vector<std::future<void>>> threads_;
};

}  // namespace recon
