#pragma once

#include <map>
#include <memory>
#include <string>
#include <vector>

#include "app/api/access.h"
#include "app/api/api.h"
#include "app/api/ingest.h"
#include "base/guarded.h"
#include "telemetry/telemetry.h"

namespace recon {

// Everything under /api/v1/. Thread-safe. It must outlive its plans and their responses, and the
// policy and the probe must outlive it.
class ApiService {
 public:
  static constexpr std::string_view kPrefix = "/api/v1/";

  ApiService(NatsClient nats, const AccessPolicy& access, Probe& probe, const std::string& node,
             const LiveHubAddress& hub = {}, const WatchAddress& watch = {});

  // Never waits. Throws BadRequest.
  HttpPlan plan(const HttpRequest& request);

  [[nodiscard]] const std::vector<ApiRoute>& routes() const { return routes_; }

 private:
  using Query = decltype(ApiCall::query);

  HttpResponse answer(const ApiRoute& route, const std::string& name, const Query& query,
                      HttpRequest& request);
  void admit(const ApiRoute& route, const std::string& name, const HttpRequest& request) const;
  Caller caller_of(const ApiRoute& route, const std::string& name, HttpRequest& request) const;
  std::shared_ptr<ClusterClient> borrow_client();
  RulePtr find_rule(ClusterClient& client, const std::string& name);

  const NatsClient nats_;
  const AccessPolicy& access_;
  Probe& probe_;
  Ingest ingest_;
  const Notary notary_;
  std::vector<ApiRoute> routes_;
  Guarded<std::vector<std::unique_ptr<ClusterClient>>> idle_clients_;
  Guarded<std::map<std::string, RuleVersion>> rules_;  // compiled already
  Quota heavy_calls_{1, "this node is busy with another long call; wait, or use another node"};
  // Each holds a thread for as long as its client takes.
  Quota downloads_{4, "this node has too many downloads under way; try again shortly"};
};

// All that a node serves over HTTP, as HttpServer::Router: health, metrics, the console and the
// API. Health is served before there is a NATS client; while `api` is null, that answers 503.
HttpPlan plan_request(const HttpRequest& request, const AccessPolicy& access,
                      const Telemetry& telemetry, ApiService* api);

}  // namespace recon
