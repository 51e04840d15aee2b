#include "tests/system/harness/node.h"

#include <fmt/core.h>

#include <algorithm>
#include <sstream>
#include <stdexcept>

namespace recon::test {
namespace {

// No label of ours holds a quote.
Labels parse_labels(std::string_view text) {
  Labels labels;
  for (std::size_t equals = 0; (equals = text.find("=\"")) != std::string_view::npos;) {
    const std::size_t end = text.find('"', equals + 2);
    labels.emplace(text.substr(0, equals), text.substr(equals + 2, end - equals - 2));
    text.remove_prefix(std::min(text.size(), end + 2));
  }
  return labels;
}

}  // namespace

Metrics Metrics::parse(const std::string& text) {
  Metrics metrics;
  std::istringstream lines(text);
  for (std::string line; std::getline(lines, line);) {
    if (line.empty() || line.front() == '#') continue;
    const std::size_t name_end = line.find_first_of("{ ");
    const std::size_t value = line.rfind(' ');
    metrics.samples.push_back({line.substr(0, name_end),
                               parse_labels(std::string_view(line).substr(name_end + 1)),
                               std::stod(line.substr(value))});
  }
  return metrics;
}

std::vector<Metrics::Sample> Metrics::find(std::string_view name, const Labels& labels) const {
  std::vector<Sample> found;
  for (const Sample& sample : samples) {
    if (sample.name == name &&
        std::includes(sample.labels.begin(), sample.labels.end(), labels.begin(), labels.end())) {
      found.push_back(sample);
    }
  }
  return found;
}

double Metrics::sum(std::string_view name, const Labels& labels) const {
  double total = 0;
  for (const Sample& sample : find(name, labels)) total += sample.value;
  return total;
}

Node::Node(NodeOptions options) : options_(std::move(options)), nats_urls_(options_.nats) {
  command_ = {
      recon_binary(), "serve",  "-c",       rule_file(), "--node",
      name(),         "--data", data_dir(), "--http",    fmt::format("127.0.0.1:{}", http_port_)};
  if (nats_urls_.empty()) {
    const std::string port = std::to_string(free_port());
    nats_urls_ = "nats://127.0.0.1:" + port;
    command_.insert(command_.end(), {"--nats-port", port});
  } else {
    command_.insert(command_.end(), {"--nats", nats_urls_});
  }
  command_.insert(command_.end(), options_.args.begin(), options_.args.end());
  set_rules(options_.rules);
  if (options_.start) start();
}

void Node::start() {
  if (running()) throw std::logic_error("node " + name() + " is running already");
  earlier_logs_ += log();
  process_.emplace(command_, ProcessOptions{.env = options_.env});
}

void Node::wait_ready(std::chrono::milliseconds timeout) {
  if (eventually([this] { return !running() || ready(); }, timeout) && running()) return;
  throw std::runtime_error(fmt::format("node {} {}: {}\n{}", name(),
                                       running() ? "is not ready" : "has ended",
                                       get("/readyz").body, log()));
}

std::optional<int> Node::stop() { return process().stop(); }

void Node::kill() {
  if (process_) process_->kill();
}

void Node::restart() {
  kill();
  start();
}

void Node::wipe() {
  if (running()) throw std::logic_error("node " + name() + " is still running");
  std::filesystem::remove_all(data_dir());
}

void Node::set_rules(std::string_view text) { write_file(rule_file(), text); }

bool Node::running() { return process_ && process_->running(); }

bool Node::ready() const { return get("/readyz").status == 200; }

HttpReply Node::get(std::string_view path) const { return http_get(http_port_, path); }

Metrics Node::metrics() const {
  const HttpReply reply = get("/metrics");
  return reply.status == 200 ? Metrics::parse(reply.body) : Metrics{};
}

std::string Node::log() const { return process_ ? process_->err() : ""; }

RunResult run_recon(const std::string& nats_urls, std::vector<std::string> args) {
  args.insert(args.begin(), recon_binary());
  args.insert(args.end(), {"--nats", nats_urls});
  return run(args);
}

}  // namespace recon::test
