#pragma once

#include <optional>
#include <string>
#include <vector>

#include "tests/support/network.h"
#include "tests/support/process.h"

namespace recon::test {

// A real PostgreSQL on loopback, from the folder of programs in RECON_POSTGRES, or else Debian's.
// It keeps its port and its data through restarts. Whatever fails throws.
class PostgresServer {
 public:
  static constexpr const char* kPassword = "hunter2-hunter2";

  // Each setting is NAME=VALUE.
  explicit PostgresServer(std::vector<std::string> settings = {"wal_level=logical"});
  ~PostgresServer();
  PostgresServer(const PostgresServer&) = delete;
  PostgresServer& operator=(const PostgresServer&) = delete;

  void start();
  void stop();   // cleanly
  void crash();  // the next start has to recover

  [[nodiscard]] std::string url(const std::string& user = "postgres") const;
  // Runs a script, each statement as a transaction. Returns the rows, with spaces between columns.
  std::string sql(const std::string& script) const;  // NOLINT(modernize-use-nodiscard)

  // Such as pgbench.
  static std::string program(const std::string& name);

 private:
  void end(int signal);

  std::vector<std::string> settings_;
  int port_ = free_port();
  TempDir folder_;
  std::optional<Process> process_;
};

}  // namespace recon::test
