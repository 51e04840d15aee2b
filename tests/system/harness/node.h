#pragma once

#include <filesystem>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "tests/support/network.h"
#include "tests/support/process.h"

namespace recon::test {

using Labels = std::map<std::string, std::string>;

// One answer of /metrics.
struct Metrics {
  struct Sample {
    std::string name;
    Labels labels;
    double value = 0;
  };

  static Metrics parse(const std::string& text);

  // The samples of this name that have these labels, and perhaps others.
  [[nodiscard]] std::vector<Sample> find(std::string_view name, const Labels& labels = {}) const;
  [[nodiscard]] double sum(std::string_view name, const Labels& labels = {}) const;

  std::vector<Sample> samples;
};

struct NodeOptions {
  std::string name = "node";
  std::string rules{};  // the text of the rule file
  std::string nats{};   // URLs; without any, the node runs its own server on a free port
  std::vector<std::string> args{};
  std::map<std::string, std::string> env{};
  bool start = true;
};

// A `recon serve` process. It keeps its ports and its data folder through restarts, and is killed
// on destruction. One thread at a time may use it.
class Node {
 public:
  explicit Node(NodeOptions options);

  void start();  // returns at once
  // Throws, with the reasons and the log, if it ends or stays not ready.
  void wait_ready(std::chrono::milliseconds timeout = kPatience);
  std::optional<int> stop();              // SIGTERM; the exit status
  void kill();                            // SIGKILL
  void restart();                         // kill, then start
  void wipe();                            // empties the data folder of a node that has ended
  void set_rules(std::string_view text);  // for the next start

  [[nodiscard]] bool running();
  [[nodiscard]] bool ready() const;
  [[nodiscard]] HttpReply get(std::string_view path) const;
  [[nodiscard]] Metrics metrics() const;  // empty if nothing answers

  [[nodiscard]] const std::string& name() const { return options_.name; }
  [[nodiscard]] const std::string& nats_urls() const { return nats_urls_; }
  [[nodiscard]] int http_port() const { return http_port_; }
  [[nodiscard]] std::filesystem::path data_dir() const { return folder_ / "data"; }
  [[nodiscard]] std::filesystem::path rule_file() const { return folder_ / "recon.yaml"; }
  // Of the latest start.
  [[nodiscard]] Process& process() { return process_.value(); }
  [[nodiscard]] std::string log() const;
  // Of all starts.
  [[nodiscard]] std::string whole_log() const { return earlier_logs_ + log(); }

 private:
  NodeOptions options_;
  TempDir folder_;
  int http_port_ = free_port();
  std::string nats_urls_;
  std::vector<std::string> command_;
  std::string earlier_logs_;
  std::optional<Process> process_;
};

// Runs `recon ARGS --nats URLS` to its end.
RunResult run_recon(const std::string& nats_urls, std::vector<std::string> args);

}  // namespace recon::test
