#pragma once

#include <map>
#include <string>

#include "runtime/endpoints.h"
#include "tests/simulation/fakes/world.h"

namespace recon::sim {

// The users' endpoints, which take any request unless they are made to fail.
class FakeReceiver final : public Endpoints {
 public:
  explicit FakeReceiver(World& world) : world_(world) {}

  Task<WebhookResponse> send(Loop& loop, WebhookRequest request) override;
  std::unique_ptr<Tap> open_tap(TapRequest request, Signal arrived) override {
    return tap_opener(std::move(request), std::move(arrived));
  }

  int failure_percent = 0;           // for each of a refusal, a lost request and a lost answer
  std::string answer;                // the body for a request that is taken
  std::map<std::string, int> taken;  // how often, by webhook-id
  std::function<std::unique_ptr<Tap>(TapRequest, Signal)> tap_opener;

 private:
  World& world_;
};

}  // namespace recon::sim
