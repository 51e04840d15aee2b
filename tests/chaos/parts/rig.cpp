#include "tests/chaos/parts/rig.h"

#include <fmt/format.h>

#include <nlohmann/json.hpp>

#include "cluster/nats/request.h"
#include "cluster/streams/names.h"
#include "runtime/blocking_loop.h"
#include "tests/system/harness/client.h"

namespace recon::chaos {
namespace {

using Json = nlohmann::json;

constexpr Nanos kAnswerTime = 300 * kMillisecond;
// Short, so that faults meet snapshots that are being written.
constexpr const char* kSnapshotInterval = "3s";

// On a busy machine a new NATS cluster may count a server as offline for a while.
void create_input(test::Client& client, const std::string& stream, const std::string& subject) {
  std::string problem;
  const auto is_created = [&] {
    try {
      client.create_stream(stream, {subject}, R"({"num_replicas": 3})");
      return true;
    } catch (const BrokerError& error) {
      problem = error.what();
      return false;
    }
  };
  if (!test::eventually(is_created)) throw Error(problem);
}

}  // namespace

void Member::set_links(Proxy::Mode mode) const {
  for (const auto& link : links) link->set(mode);
}

Rig::Rig(const std::string& sync_interval, Nanos clock_allowance, Variant variant)
    : variant_(std::move(variant)) {
  test::NatsClusterOptions options;
  if (!sync_interval.empty()) options.jetstream = fmt::format("sync_interval: {:?}", sync_interval);
  options.route_via.emplace();
  for (std::size_t to = 0; to < kServers; ++to) {
    options.route_ports[to] = test::free_port();
    for (std::size_t from = 0; from < kServers; ++from) {
      if (from == to) continue;
      routes_[from][to] = std::make_unique<Proxy>(options.route_ports[to]);
      (*options.route_via)[from][to] = routes_[from][to]->port();
    }
  }
  nats_.emplace(options);
  for (std::size_t server = 0; server < kServers; ++server) {
    const std::string url = nats_->server(server).url();
    lines_[server] = std::make_unique<Connector>(NatsSettings{url, "chaos"});
    watches_[server] = std::make_unique<test::HeartbeatWatch>(url);
  }
  test::Client client(nats_->urls());
  for (const std::size_t source : {kOrders, kPayments}) {
    create_input(client, kSources[source].stream, variant_.subject(source, "*"));
  }

  std::vector<std::string> args = {"--snapshot-interval", kSnapshotInterval, "--clock-allowance",
                                   format_duration(clock_allowance)};
  if (!variant_.memory.empty()) args.insert(args.end(), {"--memory", variant_.memory});
  std::string rules = rule_file(variant_);
  std::map<std::string, std::string> env;
  if (variant_.has_tables) {
    tables_ = std::make_unique<Tables>();
    rules += tables_->rule();
    env["DATABASE"] = tables_->server().url();
  }
  char letter = 'a';
  for (Member& member : members_) {
    std::vector<std::string> urls;
    for (std::size_t server = 0; server < kServers; ++server) {
      member.links[server] = std::make_unique<Proxy>(nats_->server(server).port());
      urls.push_back(fmt::format("nats://127.0.0.1:{}", member.links[server]->port()));
    }
    member.node.emplace(test::NodeOptions{.name = fmt::format("node-{}", letter++),
                                          .rules = rules,
                                          .nats = fmt::to_string(fmt::join(urls, ",")),
                                          .args = args,
                                          .env = env,
                                          .start = &member != &spare()});
  }
}

void Rig::set_routes(std::size_t server, Proxy::Mode mode) {
  for (std::size_t other = 0; other < kServers; ++other) {
    if (other == server) continue;
    routes_[server][other]->set(mode);
    routes_[other][server]->set(mode);
  }
}

std::uint64_t Rig::bytes_routed(std::size_t server) const {
  std::uint64_t bytes = 0;
  for (std::size_t other = 0; other < kServers; ++other) {
    if (other == server) continue;
    bytes += routes_[server][other]->bytes_passed() + routes_[other][server]->bytes_passed();
  }
  return bytes;
}

void Rig::avoid(std::size_t server) {
  if (entrance_ == server) entrance_ = (server + 1) % kServers;
}

std::vector<Member*> Rig::members() { return {&members_[0], &members_[1], &members_[2]}; }

test::Sightings Rig::await_placement(const std::vector<Member*>& members) {
  std::vector<std::string> names;
  for (const Member* member : members) names.push_back(member->node->name());
  return watch(entrance_).await_placement(names, kShards);
}

std::vector<std::string> Rig::streams() const {
  Names names{kName};
  std::vector<std::string> all = {kSources[kOrders].stream, kSources[kPayments].stream,
                                  names.outcome_stream(), names.state_stream()};
  for (; names.partition < variant_.partitions; ++names.partition)
    all.push_back(names.log_stream());
  return all;
}

std::string Rig::ask(std::size_t via, const std::string& operation) {
  try {
    BlockingLoop host;
    return host.run(call_api(host.loop(), lines_.at(via)->link(), operation, "", kAnswerTime));
  } catch (const BrokerError&) {
    return "{}";
  }
}

std::optional<Leadership> Rig::leadership(const std::string& stream, std::size_t via) {
  const Json cluster =
      Json::parse(ask(via, "STREAM.INFO." + stream)).value("cluster", Json::object());
  const std::optional<std::size_t> leader = server_named(cluster.value("leader", ""));
  if (!leader) return std::nullopt;
  Leadership found{*leader};
  found.current.set(*leader);
  for (const Json& follower : cluster.value("replicas", Json::array())) {
    const std::optional<std::size_t> server = server_named(follower.value("name", ""));
    if (server && follower.value("current", false)) found.current.set(*server);
  }
  return found;
}

std::optional<std::size_t> Rig::reader_host(const std::string& stream) {
  const Json list = Json::parse(ask(entrance_, "CONSUMER.LIST." + stream));
  std::pair<Nanos, std::string> newest;
  for (const Json& consumer : list.value("consumers", Json::array())) {
    newest = std::max(newest, {parse_time(consumer.value("created", "")).value_or(0),
                               consumer.value("cluster", Json::object()).value("leader", "")});
  }
  return server_named(newest.second);
}

std::optional<std::size_t> Rig::server_named(const std::string& name) {
  for (std::size_t server = 0; server < kServers; ++server) {
    if (nats_->server(server).name() == name) return server;
  }
  return std::nullopt;
}

void Rig::ask_to_step_down(const std::string& stream) {
  ask(entrance_, "STREAM.LEADER.STEPDOWN." + stream);
}

void Rig::restart_server(std::size_t server) {
  earlier_logs_.at(server) += nats_->server(server).log();
  nats_->server(server).start();
}

std::string Rig::describe_nats() {
  const Json server =
      Json::parse(test::http_get(nats_->server(entrance_).monitor_port(), "/varz").body);
  const Json& config = server.at("jetstream").at("config");
  return fmt::format("nats-server {}, {} servers, sync_interval {}",
                     server.at("version").get<std::string>(), kServers,
                     config.value("sync_always", false)
                         ? "always"
                         : format_duration(config.at("sync_interval").get<Nanos>()));
}

void Rig::save_logs(const std::filesystem::path& folder) {
  for (std::size_t server = 0; server < kServers; ++server) {
    test::write_file(folder / (nats_->server(server).name() + ".log"),
                     earlier_logs_[server] + nats_->server(server).log());
  }
  for (const Member& member : members_) {
    test::write_file(folder / (member.node->name() + ".log"), member.node->whole_log());
  }
}

}  // namespace recon::chaos
