#pragma once

#include <atomic>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <thread>

namespace recon::chaos {

// Passes TCP from a port of its own to another, both on 127.0.0.1, and can be cut. Thread-safe.
class Proxy {
 public:
  enum class Mode : std::uint8_t {
    kOpen,
    kSilent,  // like a lost cable: nobody is told, and what was sent arrives late once it is open
    kSlow,    // everything arrives kDelay late
    kReset,   // closes every connection, and each new one
  };

  static constexpr std::chrono::milliseconds kDelay{300};

  // Throws if it cannot listen.
  explicit Proxy(int target_port);
  ~Proxy();
  Proxy(const Proxy&) = delete;
  Proxy& operator=(const Proxy&) = delete;

  // Takes effect within a few milliseconds.
  void set(Mode mode) { mode_ = mode; }

  [[nodiscard]] int port() const { return port_; }
  [[nodiscard]] std::size_t connections() const { return connections_; }
  [[nodiscard]] std::uint64_t bytes_passed() const { return bytes_passed_; }

 private:
  void run(const std::stop_token& stop);

  int target_port_;
  int port_;
  int listener_;
  std::atomic<Mode> mode_ = Mode::kOpen;
  std::atomic<std::size_t> connections_ = 0;
  std::atomic<std::uint64_t> bytes_passed_ = 0;
  std::jthread thread_;
};

}  // namespace recon::chaos
