#pragma once

#include <sys/types.h>

#include <chrono>
#include <filesystem>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "tests/support/eventually.h"
#include "tests/support/files.h"

namespace recon::test {

struct ProcessOptions {
  // Added to the test's own environment. No NATS_ variable is inherited, so no test can reach a
  // developer's real server.
  std::map<std::string, std::string> env{};
  std::filesystem::path directory{};  // the working directory; empty keeps the test's
  std::string input{};                // all of standard input
};

// A child that leads its own process group, with its output captured in files. It is killed on
// destruction, and also if the test dies. Any thread may start one; one at a time may use it.
class Process {
 public:
  // `args[0]` is a path, or a name on PATH. If it cannot be run, the exit status is 127.
  explicit Process(std::vector<std::string> args, const ProcessOptions& options = {});
  ~Process();
  Process(const Process&) = delete;
  Process& operator=(const Process&) = delete;

  [[nodiscard]] pid_t pid() const { return pid_; }
  bool running();

  // Neither does anything once the process has ended.
  void signal(int number);
  void signal_group(int number);  // as a terminal does on Ctrl-C

  // The exit status, or 128 plus the fatal signal. Empty if it still runs after `timeout`.
  std::optional<int> wait(std::chrono::milliseconds timeout = kPatience);
  // SIGTERM, then wait.
  std::optional<int> stop(std::chrono::milliseconds timeout = kPatience);
  // SIGKILL to this process alone, then wait.
  void kill();

  // All that it has written so far.
  [[nodiscard]] std::string out() const;
  [[nodiscard]] std::string err() const;

 private:
  void reap(int wait_flags);

  TempDir files_;
  pid_t pid_ = 0;
  std::optional<int> status_;
};

struct RunResult {
  int status = 0;
  std::string out;
  std::string err;
};

// Runs a program to its end. Throws if that takes longer than `timeout`.
RunResult run(const std::vector<std::string>& args, const ProcessOptions& options = {},
              std::chrono::milliseconds timeout = 5 * kPatience);

// Whether any process has this id. One that has ended but is not yet reaped does not count.
bool is_alive(pid_t pid);
// The living children of a process.
std::vector<pid_t> children_of(pid_t parent);

}  // namespace recon::test
