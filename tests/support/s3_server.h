#pragma once

#include <map>
#include <optional>
#include <string>

#include "tests/support/network.h"
#include "tests/support/process.h"

namespace recon::test {

// SeaweedFS on loopback, which checks the signatures, with the bucket `drop`. Whatever fails
// throws.
class S3Server {
 public:
  // scripts/fetch-sources installs it.
  static bool is_installed();

  S3Server();

  void put(const std::string& key, const std::string& body) const;
  void signal(int number) { process_.value().signal(number); }  // SIGSTOP and SIGCONT pause it
  // By the names that AWS's tools read.
  [[nodiscard]] std::map<std::string, std::string> environment() const;

 private:
  [[nodiscard]] bool try_put(const std::string& path, const std::string& body) const;

  int port_ = free_port();
  TempDir folder_;
  std::optional<Process> process_;
};

}  // namespace recon::test
