#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "app/cli/command.h"
#include "app/cli/remote.h"
#include "cluster/nats/client.h"

namespace recon {

// Where NATS is and how to get in. An option comes before its variable, and that before a context
// of the nats tool.
struct ConnectOptions {
  std::string urls;
  std::string context;
  NatsAccess access;

  // Adds --nats with this help, and the options that only `recon help nats` lists.
  void add_to(std::vector<Option>& options, std::string help);

  // These throw Error. A command falls back on the local default port.
  [[nodiscard]] NatsSettings for_command(std::string_view command) const;
  // Empty if the node is to run its own server. The name is left to the caller.
  [[nodiscard]] std::optional<NatsSettings> for_node() const;
};

// What the commands that talk to a cluster share.
struct ClusterOptions {
  std::string name;
  ConnectOptions nats;
  bool json = false;
  std::string server;
  bool needs_nats = false;  // no node does this for a command

  // The node to ask, or else it is to go to NATS. A flag comes before a variable, and that before
  // what recon login has saved.
  [[nodiscard]] std::optional<Remote> remote() const;
  [[nodiscard]] std::string manner() const { return json ? "json" : "text"; }

  // `own`, followed by those of NATS and --json.
  std::vector<Option> after(std::vector<Option> own);
  // The same, with NAME first.
  std::vector<Option> around(std::vector<Option> own);
};

// Those of a command that fills in an operation's request.
template <typename Request>
struct RequestOptions : ClusterOptions {
  Request request;
};

// For a process whose children must reach only a server of its own. Call it before any thread.
void forget_nats_variables();

std::filesystem::path config_folder();

// The text of `recon help nats`.
std::string nats_help();

}  // namespace recon
