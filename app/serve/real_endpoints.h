#pragma once

#include "app/serve/webhook_client.h"
#include "cluster/nats/service_request.h"
#include "feeds/taps.h"

namespace recon {

// Reaches the users' endpoints by HTTP, or by plain NATS. It must outlive its tasks.
class RealEndpoints final : public Endpoints {
 public:
  explicit RealEndpoints(const NatsClient& nats) : services_(nats) {}

  Task<WebhookResponse> send(Loop& loop, WebhookRequest request) override {
    return request.is_http ? http_->send(loop, std::move(request)) : ask(loop, std::move(request));
  }
  std::unique_ptr<Tap> open_tap(TapRequest request, Signal arrived) override {
    return taps_.open(std::move(request), std::move(arrived));
  }

 private:
  Task<WebhookResponse> ask(Loop& loop, WebhookRequest request);

  std::shared_ptr<WebhookClient> http_ = std::make_shared<WebhookClient>();
  Taps taps_{std::bind_front(&WebhookClient::send, http_)};
  ServiceCaller services_;
};

}  // namespace recon
