#include <absl/cleanup/cleanup.h>
#include <fmt/format.h>
#include <malloc.h>
#include <sched.h>
#include <sys/resource.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <charconv>

#include "actors/caf/actor_runtime.h"
#include "actors/courier/deliveries.h"
#include "actors/live/hub.h"
#include "actors/node/host.h"
#include "actors/watch/cluster_watch.h"
#include "app/api/service.h"
#include "app/cli/command.h"
#include "app/cli/nats_options.h"
#include "app/http/server.h"
#include "app/ops/scratch_segments.h"
#include "app/serve/embedded_nats.h"
#include "app/serve/real_endpoints.h"
#include "base/interruption.h"
#include "base/memory_size.h"
#include "base/parallel.h"
#include "base/terminal.h"
#include "cluster/nats/client.h"
#include "formats/extract/decoder.h"
#include "formats/rules/file.h"
#include "persistence/lmdb_disk.h"
#include "runtime/blocking_loop.h"
#include "runtime/supervised.h"
#include "telemetry/telemetry.h"

namespace recon {
namespace {

constexpr int kDefaultNatsPort = 4222;

struct ServeOptions {
  std::string config;
  ConnectOptions nats;
  std::string nats_port;
  std::string mqtt_port;
  std::string node;
  std::string data = "recon-data";
  std::string http = "127.0.0.1:8640";
  std::string memory;
  std::string snapshot_interval;
  std::string clock_allowance;
  std::string log_format;
  std::string log_level = "info";
  bool create_streams = false;
  AccessOptions access;
  HttpTls tls;
};

Nanos duration_option(std::string_view flag, const std::string& text, Nanos unset) {
  if (text.empty()) return unset;
  const auto duration = parse_duration(text);
  if (!duration) {
    throw Error(fmt::format(R"({} "{}" is no duration; write it as 500ms or 30s)", flag, text));
  }
  return *duration;
}

// A port of the node's own NATS server.
std::optional<int> port_option(std::string_view flag, const std::string& text, bool has_own_nats) {
  if (text.empty()) return std::nullopt;
  std::uint16_t port = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), port);
  if (error != std::errc() || end != text.data() + text.size()) {
    throw Error(fmt::format(R"({} "{}" is no port; give a number up to 65535)", flag, text));
  }
  if (!has_own_nats) {
    throw Error(fmt::format(
        "{} is for the node's own NATS server, which --nats, NATS_URL or a context replaces",
        flag));
  }
  return port;
}

std::string node_name(const std::string& given) {
  std::array<char, 256> host{};
  if (given.empty() && ::gethostname(host.data(), host.size() - 1) != 0) return "recon";
  std::string name = given.empty() ? host.data() : given;
  if (name.size() > host.size() || printable(name) != name) {
    throw Error("--node must be printable text of at most 256 bytes");
  }
  return name;
}

// Otherwise a variable that is not set would show only on the node that becomes the router.
void require_environment(const RulePtr& rule) {
  for (std::uint32_t source = 0; source < rule->sources.size(); ++source) {
    const MessageDecoder decoder(rule, source);
    require_inlet_environment(rule->sources[source]);
    for (const std::string& subject : rule->sources[source].subjects) expand_environment(subject);
  }
  require_delivery_environment(*rule);
}

NodeSettings node_settings(const ServeOptions& options, bool has_own_nats) {
  NodeSettings settings;
  settings.name = node_name(options.node);
  settings.rules = load_rule_file(options.config, RuleUse::kServe);
  for (const RulePtr& rule : settings.rules) require_environment(rule);
  settings.make_scratch = [folder = options.data] {
    constexpr std::size_t kMemory = std::size_t{16} << 20;
    return std::make_unique<ScratchSegments>(kMemory, folder);
  };
  settings.create_streams = options.create_streams || has_own_nats;
  settings.memory_bytes = options.memory.empty() ? std::min(settings.memory_bytes, default_memory())
                                                 : parse_size("--memory", options.memory);
  settings.snapshot_interval =
      duration_option("--snapshot-interval", options.snapshot_interval, settings.snapshot_interval);
  settings.clock_allowance =
      duration_option("--clock-allowance", options.clock_allowance, settings.clock_allowance);
  return settings;
}

Logger make_logger(const ServeOptions& options, const std::string& node) {
  const auto level = parse_severity(options.log_level);
  if (!level) throw Error("--log-level must be debug, info, warning or error");
  const std::string& format = options.log_format;
  if (!format.empty() && format != "text" && format != "json") {
    throw Error("--log-format must be text or json");
  }
  const bool is_text = format.empty() ? is_terminal(stderr) : format == "text";
  return {node, is_text ? LogFormat::kText : LogFormat::kJson, *level};
}

// The usual limit of 1024 would let HTTP clients take the descriptors that NATS and webhooks need.
void allow_more_descriptors() {
  constexpr rlim_t kWanted = 8192;
  rlimit limit{};
  if (getrlimit(RLIMIT_NOFILE, &limit) != 0 || limit.rlim_cur >= kWanted) return;
  limit.rlim_cur = std::min(kWanted, limit.rlim_max);
  setrlimit(RLIMIT_NOFILE, &limit);
}

// Left to itself, malloc raises both bounds with each large block that is freed, and every thread
// that has once handled a huge message then keeps tens of megabytes.
void give_large_blocks_back() {
#ifdef __GLIBC__
  constexpr int kLargeBytes = 4 << 20;
  mallopt(M_MMAP_THRESHOLD, kLargeBytes);
  mallopt(M_TRIM_THRESHOLD, 2 * kLargeBytes);
#endif
}

// A message passes through several threads. If each that is woken pushes the one before off its
// core, they take turns message by message. Those started from here on wait for a free core or
// the end of a time slice instead.
void stop_waking_threads_from_preempting() {
  const sched_param no_priority{};
  if (sched_getscheduler(0) == SCHED_OTHER) sched_setscheduler(0, SCHED_BATCH, &no_priority);
}

std::unique_ptr<EmbeddedNats> start_own_nats(const std::filesystem::path& folder,
                                             std::optional<int> chosen_port, int mqtt_port,
                                             const OnWarning& warn) {
  const auto start = [&](int port) {
    return std::make_unique<EmbeddedNats>(folder, port, warn, find_nats_server(), mqtt_port);
  };
  if (chosen_port) return start(*chosen_port);
  try {
    return start(kDefaultNatsPort);
  } catch (const Error& error) {
    auto server = start(0);
    warn(fmt::format("port {} is in use, so other commands need --nats {}", kDefaultNatsPort,
                     server->url()));
    return server;
  }
}

Task<> host_node(Context& context, Inbox<HostAddress>& inbox, NodeSettings settings,
                 Promise<std::string> stopped) {
  std::string fatal = "the node could not be started";
  // Also if this is destroyed because the actor has failed.
  const absl::Cleanup tell = [&] {
    stopped.set(fatal);
    interrupt();
  };
  fatal = co_await run_host(context, inbox, std::move(settings));
}

int run_serve(const ServeOptions& options) {
  const std::optional<NatsSettings> other_nats = options.nats.for_node();
  NodeSettings settings = node_settings(options, !other_nats);
  const auto nats_port = port_option("--nats-port", options.nats_port, !other_nats);
  const auto mqtt_port = port_option("--mqtt-port", options.mqtt_port, !other_nats);
  if (options.tls.certificate.empty() != options.tls.key.empty())
    throw Error("TLS needs both --http-cert and --http-key");
  const bool has_tls = !options.tls.key.empty();
  if (mqtt_port == 0) throw Error("--mqtt-port cannot be 0; give a free port, such as 1883");
  Telemetry telemetry(make_logger(options, settings.name),
                      {RECON_VERSION, settings.name, options.data});
  const OnWarning warn = [&telemetry](const std::string& text) {
    telemetry.log(Severity::kWarning, text, {});
  };
  catch_interruptions();
  allow_more_descriptors();
  give_large_blocks_back();

  const DataFolder folder(options.data);
  const auto disk = open_lmdb_disk(folder, warn);  // it forks, so it comes before any thread
  const HttpListener listener(options.http);
  settings.http_address = listener.address();
  const AccessPolicy access(options.access, listener.given_host(), listener.is_loopback(), warn);
  std::atomic<ApiService*> open_api = nullptr;
  auto http = std::make_unique<HttpServer>(
      listener,
      [&](const HttpRequest& request) {
        return plan_request(request, access, telemetry, open_api);
      },
      HttpLimits(), HttpTls{options.tls.certificate, options.tls.key, warn});

  const auto own_nats =
      other_nats ? nullptr
                 : start_own_nats(folder.path() / "nats", nats_port, mqtt_port.value_or(0), warn);
  stop_waking_threads_from_preempting();
  NatsSettings nats_settings = other_nats ? *other_nats : NatsSettings{.urls = own_nats->url()};
  nats_settings.name = "recon " + settings.name;
  const NatsClient nats(nats_settings);

  LogFields facts = {{"version", RECON_VERSION},
                     {"http", listener.address()},
                     {"console", listener.url(has_tls)},
                     {"data", folder.path().string()},
                     {"threads", std::to_string(usable_cores())},
                     {"memory_bytes", std::to_string(settings.memory_bytes)}};
  if (own_nats) facts.emplace_back("nats", own_nats->url());
  if (mqtt_port) facts.emplace_back("mqtt", fmt::format("127.0.0.1:{}", *mqtt_port));
  telemetry.log(Severity::kInfo, "started", facts);
  if (access.is_locked()) warn(AccessPolicy::kLockedText);

  RealEndpoints endpoints(nats);
  ActorRuntime runtime(
      usable_cores(), [&nats](Loop& loop) { return nats.broker(loop); }, *disk, endpoints,
      telemetry);
  const Promise<std::string> stopped;
  const auto host_body = [settings, stopped](Context& own, Inbox<HostAddress>& inbox) {
    return host_node(own, inbox, settings, stopped);
  };
  const Child<HostAddress> host(runtime, "host", host_body, {});
  const Child<LiveHubAddress> hub(runtime, "live", run_live_hub, host.address());
  const Child<WatchAddress> watch(runtime, "watch", run_cluster_watch, host.address());
  ApiService api(nats, access, telemetry, settings.name, hub.address(), watch.address());
  const absl::Cleanup end_calls_first = [&http] { http.reset(); };
  open_api = &api;

  await_interruption();
  host.address().send(Finish{});
  BlockingLoop waiting;
  const std::string fatal = waiting.run(stopped.get(waiting.loop())).value_or("");
  if (!fatal.empty()) throw Error(fatal);
  telemetry.log(Severity::kInfo, "stopped", {});
  return kExitFine;
}

}  // namespace

Command serve_command() {
  const auto own = std::make_shared<ServeOptions>();
  Command command{
      "serve",
      "Run one node; nodes on the same NATS form a cluster",
      "recon serve -c recon.yaml\n"
      "recon serve -c recon.yaml --nats nats://nats:4222 --node a --data /var/lib/recon",
      {{.names = "-c,--config",
        .value = &own->config,
        .help = "The rule file",
        .value_name = "RULES",
        .required = true},
       {"--node", &own->node, "This node's name (the host's name)", "NAME"},
       {"--data", &own->data, "A folder on a local disk, for this node alone (recon-data)", "DIR"},
       {"--http", &own->http, "For the console, API, health and metrics (127.0.0.1:8640)",
        "HOST:PORT"},
       {"--http-cert", &own->tls.certificate,
        "Serve HTTPS with this chain in PEM, as it is renewed", "FILE", "RECON_HTTP_CERT"},
       {"--http-key", &own->tls.key, "Its private key", "FILE", "RECON_HTTP_KEY"},
       {"--create-streams", &own->create_streams, "Create a stream for subjects that have none"},
       {"--nats-port", &own->nats_port, "Of its own NATS server (4222, or else a free one)",
        "PORT"},
       {"--mqtt-port", &own->mqtt_port, "Where its own NATS server takes MQTT clients (nowhere)",
        "PORT"},
       {"--memory", &own->memory, "Keys go to the disk to keep the node under this (1GiB)", "SIZE"},
       {"--snapshot-interval", &own->snapshot_interval,
        "How often a shard that has changed stores a snapshot (30s)", "DURATION"},
       {"--clock-allowance", &own->clock_allowance,
        "For skew and commit delay among NATS servers (250ms)", "DURATION"},
       one_of({"text", "json"},
              {"--log-format", &own->log_format, "text or json (text on a terminal)", "FORMAT"}),
       one_of({"debug", "info", "warning", "error"},
              {"--log-level", &own->log_level, "debug, info, warning or error (info)", "LEVEL"})},
      [own] { return run_serve(*own); }};
  own->nats.add_to(command.options, "NATS servers, with commas; without, it runs its own");
  for (Option& option : own->access.options()) command.options.push_back(std::move(option));
  return command;
}

}  // namespace recon
