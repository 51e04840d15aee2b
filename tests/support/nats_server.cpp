#include "tests/support/nats_server.h"

#include <fmt/core.h>

#include <stdexcept>

#include "tests/support/eventually.h"
#include "tests/support/network.h"

namespace recon::test {
namespace {

std::size_t occurrences(const std::string& text, const std::string& part) {
  std::size_t count = 0;
  for (auto at = text.find(part); at != std::string::npos; at = text.find(part, at + 1)) ++count;
  return count;
}

std::string jetstream_report(const NatsServer& server) {
  return http_get(server.monitor_port(), "/jsz").body;
}

std::string cluster_config(const NatsClusterOptions& options, std::size_t from) {
  std::string routes;
  for (std::size_t to = 0; to < NatsCluster::kSize; ++to) {
    if (to == from) continue;
    const int port = options.route_via ? (*options.route_via)[from][to] : options.route_ports[to];
    routes += fmt::format("    \"nats://127.0.0.1:{}\"\n", port);
  }
  // no_advertise hides only client addresses. Servers also pass on each other's route addresses
  // and dial them, so behind proxies each one names a port where nothing listens.
  const std::string hiding =
      options.route_via
          ? fmt::format("  no_advertise: true\n  advertise: \"127.0.0.1:{}\"\n", free_port())
          : "";
  return fmt::format(
      "cluster {{\n  name: test\n  listen: \"127.0.0.1:{}\"\n{}  routes: [\n{}  ]\n}}\n{}",
      options.route_ports[from], hiding, routes, options.config);
}

}  // namespace

NatsServer::NatsServer(const NatsOptions& options)
    : name_(options.name), port_(free_port()), monitor_port_(free_port()) {
  folder_.write("nats.conf", fmt::format("server_name: \"{}\"\n"
                                         "listen: \"127.0.0.1:{}\"\n"
                                         "http: \"127.0.0.1:{}\"\n"
                                         "jetstream {{\n  store_dir: \"{}\"\n{}\n}}\n{}\n",
                                         name_, port_, monitor_port_, store_dir().string(),
                                         options.jetstream, options.config));
  if (options.start) start();
}

void NatsServer::start() {
  if (running()) return;
  Process& process = process_.emplace(
      std::vector<std::string>{nats_server_binary(), "--config", folder_ / "nats.conf"});
  const auto is_ready = [&] { return process.err().find("Server is ready") != std::string::npos; };
  if (!eventually([&] { return is_ready() || !process.running(); }) || !process.running()) {
    throw std::runtime_error(
        fmt::format("{} did not start:\n{}", nats_server_binary().string(), log()));
  }
}

void NatsServer::stop() {
  if (process_ && !process_->stop()) throw std::runtime_error("NATS did not stop:\n" + log());
}

void NatsServer::kill() {
  if (process_) process_->kill();
}

void NatsServer::restart() {
  stop();
  start();
}

void NatsServer::signal(int number) {
  if (process_) process_->signal(number);
}

bool NatsServer::running() { return process_ && process_->running(); }

std::string NatsServer::url() const { return fmt::format("nats://127.0.0.1:{}", port_); }

std::string NatsServer::log() const { return process_ ? process_->err() : ""; }

NatsCluster::NatsCluster(NatsClusterOptions options) {
  for (int& port : options.route_ports) {
    if (port == 0) port = free_port();
  }
  for (std::size_t index = 0; index < kSize; ++index) {
    servers_[index] =
        std::make_unique<NatsServer>(NatsOptions{.config = cluster_config(options, index),
                                                 .jetstream = options.jetstream,
                                                 .name = fmt::format("nats-{}", index)});
  }
  // On a busy machine, servers that start together now and then never report a whole cluster.
  constexpr std::chrono::seconds kFirstTry{20};
  for (int restarts = 0; restarts < 2; ++restarts) {
    if (eventually([this] { return is_ready(); }, kFirstTry)) return;
    for (const auto& member : servers_) member->kill();
    for (const auto& member : servers_) member->start();
  }
  wait_until_ready();
}

std::string NatsCluster::urls() const {
  return fmt::format("{},{},{}", servers_[0]->url(), servers_[1]->url(), servers_[2]->url());
}

std::optional<std::size_t> NatsCluster::meta_leader() {
  for (std::size_t index = 0; index < kSize; ++index) {
    const std::string claim = fmt::format(R"("leader": "{}")", server(index).name());
    if (occurrences(jetstream_report(server(index)), claim) > 0) return index;
  }
  return std::nullopt;
}

void NatsCluster::wait_until_ready() {
  if (!eventually([this] { return is_ready(); }, 2 * kPatience)) {
    throw std::runtime_error("the NATS cluster did not become ready:\n" + server(0).log());
  }
}

bool NatsCluster::is_ready() {
  const std::optional<std::size_t> leader = meta_leader();
  if (!leader) return false;
  std::size_t running = 0;
  for (const auto& member : servers_) {
    if (!member->running()) continue;
    if (http_get(member->monitor_port(), "/healthz").status != 200) return false;
    ++running;
  }
  // A leader places streams only on followers that it has heard from.
  return occurrences(jetstream_report(server(*leader)), R"("current": true)") + 1 >= running;
}

}  // namespace recon::test
