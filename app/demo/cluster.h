#pragma once

#include <deque>
#include <filesystem>
#include <fstream>
#include <memory>
#include <string>

#include "app/serve/embedded_nats.h"
#include "base/file_descriptor.h"
#include "base/piped_child.h"

namespace recon {

// A NATS server and `recon serve` children in a temporary folder, all gone on destruction. For the
// main thread only: the kernel ends the nodes with the thread that started them.
class DemoCluster {
 public:
  struct Node {
    std::string name;
    std::ofstream log;
    std::string last_line;
    std::unique_ptr<PipedChild> process;  // null unless it is running
    // Bound and never listening, which keeps its HTTP port for it while it is down.
    FileDescriptor reservation = {};
    int port = 0;
  };

  explicit DemoCluster(std::size_t nodes);

  [[nodiscard]] std::string url() const { return nats_.url(); }
  [[nodiscard]] const std::filesystem::path& folder() const { return folder_.path; }
  [[nodiscard]] const std::filesystem::path& program() const { return program_; }
  [[nodiscard]] std::deque<Node>& nodes() { return nodes_; }

  void start(Node& node) const;

  // Moves what the nodes have written into their log files. A node that has ended by itself is no
  // longer running afterwards.
  void collect_logs();

 private:
  struct Folder {
    Folder();
    Folder(const Folder&) = delete;
    Folder& operator=(const Folder&) = delete;
    ~Folder();
    std::filesystem::path path;
  };

  std::filesystem::path program_ = std::filesystem::read_symlink("/proc/self/exe");
  Folder folder_;
  EmbeddedNats nats_;
  std::deque<Node> nodes_;
};

}  // namespace recon
