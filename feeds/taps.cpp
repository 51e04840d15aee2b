#include "feeds/taps.h"

#include <thread>

namespace recon {
namespace {

constexpr std::chrono::seconds kTimeToLetGo(3);

class ThreadTap final : public Tap {
 public:
  explicit ThreadTap(std::shared_ptr<FeedPort> port) : port_(std::move(port)) {}
  ~ThreadTap() override { port_->stop(); }

  void probe(Nanos time) override { port_->probe(time); }
  std::vector<Haul> take() override { return port_->take(); }
  void confirm() override { port_->confirm(); }
  [[nodiscard]] bool has_ended() const override { return port_->has_ended(); }
  [[nodiscard]] TapStatus status() const override { return port_->status(); }

 private:
  std::shared_ptr<FeedPort> port_;
};

void run_feed(FeedPort& port) {
  try {
    if (port.source().inlet == Inlet::kPostgres) run_postgres_feed(port);
    if (port.source().inlet == Inlet::kKafka) run_kafka_feed(port);
    if (port.source().inlet == Inlet::kFiles) run_files_feed(port);
    port.end(nullptr);
  } catch (const std::exception& error) {
    port.end(std::make_exception_ptr(Error(without_secrets(error.what(), port.source()))));
  }
}

}  // namespace

Taps::~Taps() {
  const auto deadline = std::chrono::steady_clock::now() + kTimeToLetGo;
  for (const std::future<void>& thread : threads_.take()) thread.wait_until(deadline);
}

std::unique_ptr<Tap> Taps::open(TapRequest request, Signal arrived) {
  const auto port = std::make_shared<FeedPort>(std::move(request), sender_, std::move(arrived));
  std::packaged_task<void()> work(
      [own = port]() mutable { run_feed(*std::exchange(own, nullptr)); });
  threads_.with([&work](std::vector<std::future<void>>& all) {
    std::erase_if(all, [](const auto& each) {
      return each.wait_for(std::chrono::seconds(0)) == std::future_status::ready;
    });
    all.push_back(work.get_future());
  });
  // A library's call can wait for seconds, which an actor must not.
  std::thread(std::move(work)).detach();
  return std::make_unique<ThreadTap>(port);
}

}  // namespace recon
