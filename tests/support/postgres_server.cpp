#include "tests/support/postgres_server.h"

#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <cstdlib>
#include <stdexcept>

namespace recon::test {
namespace {

// PostgreSQL refuses to run as root.
std::vector<std::string> unprivileged(std::vector<std::string> command) {
  if (geteuid() == 0)
    command.insert(command.begin(), {"unshare", "--user", "--map-user=65534", "--map-group=65534"});
  return command;
}

}  // namespace

std::string PostgresServer::program(const std::string& name) {
  if (const char* folder = std::getenv("RECON_POSTGRES")) return fmt::format("{}/{}", folder, name);
  std::filesystem::path newest;
  for (const auto& each : std::filesystem::directory_iterator("/usr/lib/postgresql"))
    newest = std::max(newest, each.path());
  return newest / "bin" / name;
}

PostgresServer::PostgresServer(std::vector<std::string> settings) : settings_(std::move(settings)) {
  const RunResult made = run(unprivileged(
      {program("initdb"), "--no-sync", "--no-locale", "--encoding=UTF8", "--auth=password",
       "--username=postgres", "--pwfile=" + folder_.write("password", kPassword).string(),
       folder_ / "data"}));
  if (made.status != 0) throw std::runtime_error("initdb failed: " + made.err);
  start();
}

// Its other processes are in no group with it, so it has to end them itself.
PostgresServer::~PostgresServer() {
  if (!process_) return;
  process_->signal(SIGQUIT);
  process_->wait();
}

void PostgresServer::start() {
  std::vector<std::string> command = {program("postgres"),
                                      "-D",
                                      folder_ / "data",
                                      "--listen_addresses=127.0.0.1",
                                      "--unix_socket_directories=",
                                      fmt::format("--port={}", port_)};
  for (const std::string& setting : settings_) command.push_back("--" + setting);
  Process& process = process_.emplace(unprivileged(command));
  const auto is_ready = [&] { return process.err().find("ready to accept") != std::string::npos; };
  if (!eventually([&] { return is_ready() || !process.running(); }) || !process.running())
    throw std::runtime_error("PostgreSQL did not start:\n" + process.err());
}

void PostgresServer::end(int signal) {
  process_.value().signal(signal);
  if (!process_.value().wait())
    throw std::runtime_error("PostgreSQL did not stop:\n" + process_.value().err());
}

void PostgresServer::stop() { end(SIGINT); }
void PostgresServer::crash() { end(SIGQUIT); }

std::string PostgresServer::url(const std::string& user) const {
  return fmt::format("postgres://{}:{}@127.0.0.1:{}/postgres", user, kPassword, port_);
}

std::string PostgresServer::sql(const std::string& script) const {
  const RunResult result =
      run({program("psql"), "-XqAt", "-F ", "-vON_ERROR_STOP=1", url()}, {.input = script});
  if (result.status != 0) throw std::runtime_error(result.err);
  return result.out;
}

}  // namespace recon::test
