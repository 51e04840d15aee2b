#include "app/demo/cluster.h"

#include <fmt/format.h>
#include <netinet/in.h>
#include <sys/socket.h>

#include <bit>
#include <cerrno>
#include <cstdlib>

#include "app/demo/traffic.h"
#include "base/error.h"

namespace recon {
namespace {

constexpr const char* kRuleFile = "recon.yaml";

// If this fails, the node takes any port.
void reserve_port(DemoCluster::Node& node) {
  node.reservation = FileDescriptor(::socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0));
  const int on = 1;
  ::setsockopt(node.reservation.get(), SOL_SOCKET, SO_REUSEADDR, &on, sizeof on);
  auto address = std::bit_cast<sockaddr>(
      sockaddr_in{.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}});
  socklen_t size = sizeof address;
  if (::bind(node.reservation.get(), &address, size) == 0 &&
      ::getsockname(node.reservation.get(), &address, &size) == 0)
    node.port = ntohs(std::bit_cast<sockaddr_in>(address).sin_port);
}

}  // namespace

DemoCluster::Folder::Folder() {
  std::error_code error;
  std::string name = std::filesystem::temp_directory_path(error) / "recon-demo-XXXXXX";
  if (!error && mkdtemp(name.data()) == nullptr) error.assign(errno, std::generic_category());
  if (error) {
    throw Error(fmt::format("cannot make a temporary folder: {}. Set TMPDIR to a writable one",
                            error.message()));
  }
  path = name;
}

DemoCluster::Folder::~Folder() {
  std::error_code ignored;
  std::filesystem::remove_all(path, ignored);
}

DemoCluster::DemoCluster(std::size_t nodes)
    : nats_(folder() / "nats", 0, [](const std::string&) {}) {
  if (!(std::ofstream(folder() / kRuleFile) << demo_rules() << std::flush)) {
    throw Error(fmt::format("cannot write to {}. Is the disk full?", folder().string()));
  }
  for (std::size_t i = 0; i < nodes; ++i) {
    const std::string name = fmt::format("node-{}", i + 1);
    start(nodes_.emplace_back(Node{name, std::ofstream(folder() / (name + ".log"))}));
  }
}

void DemoCluster::start(Node& node) const {
  if (node.port == 0) reserve_port(node);
  node.process = std::make_unique<PipedChild>(std::vector<std::string>{
      program_, "serve", "-c", folder() / kRuleFile, "--nats", url(), "--node", node.name, "--data",
      folder() / node.name, "--http", fmt::format("127.0.0.1:{}", node.port), "--create-streams"});
}

void DemoCluster::collect_logs() {
  for (Node& node : nodes_) {
    if (!node.process) continue;
    while (const auto line = node.process->read_line(std::chrono::milliseconds(0))) {
      node.log << *line << '\n';
      node.last_line = *line;
    }
    node.log.flush();
    if (node.process->ended()) node.process.reset();
  }
}

}  // namespace recon
