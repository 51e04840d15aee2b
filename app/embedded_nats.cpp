#include "app/embedded_nats.h"

#include <absl/strings/match.h>
#include <absl/strings/numbers.h>
#include <fcntl.h>
#include <fmt/core.h>

#include <chrono>
#include <fstream>
#include <optional>

#include "app/piped_child.h"
#include "engine/error.h"
#include "persistence/file_lock.h"

namespace recon {
namespace fs = std::filesystem;
namespace {

using std::chrono::milliseconds;
using std::chrono::seconds;

constexpr milliseconds kTick{50};  // how soon the supervisor notices that it must stop
constexpr milliseconds kRestartPause{500};
constexpr seconds kStopTimeout{15};
constexpr seconds kEarlierServerTimeout{30};

// The server of a node that was killed a moment ago may still be writing to the folder.
FileDescriptor lock_folder(const fs::path& folder) {
  std::error_code error;
  fs::create_directories(folder, error);
  FileDescriptor lock;
  if (!error) lock = lock_file(folder / "nats.lock", kEarlierServerTimeout, error);
  if (error == std::errc::operation_would_block) {
    throw Error(fmt::format(
        "another nats-server is using {}. Stop its node, or choose another folder with --data",
        folder.string()));
  }
  if (error) {
    throw Error(
        fmt::format("cannot keep NATS's data in {}: {}. Choose a writable folder with --data",
                    folder.string(), error.message()));
  }
  return lock;
}

fs::path mqtt_settings(const fs::path& folder) { return folder / "mqtt.conf"; }

// The server has no flag for this.
void write_mqtt_settings(const fs::path& folder, int port) {
  std::ofstream file(mqtt_settings(folder));
  file << fmt::format("mqtt {{ listen: \"127.0.0.1:{}\" }}\n", port) << std::flush;
  if (!file) {
    throw Error(fmt::format("cannot write {}. Choose a writable folder with --data",
                            mqtt_settings(folder).string()));
  }
}

std::vector<std::string> command_line(const fs::path& binary, const fs::path& folder, int port,
                                      bool has_mqtt) {
  constexpr int kAnyPort = -1;
  std::vector<std::string> words = {
      binary,           "--addr=127.0.0.1", fmt::format("--port={}", port == 0 ? kAnyPort : port),
      "--name=recon",   "--jetstream",      "--store_dir=" + folder.string(),
      "--logtime=false"};
  if (has_mqtt) words.push_back("--config=" + mqtt_settings(folder).string());
  return words;
}

// What follows `marker` in a line of the server's log.
std::optional<std::string> text_after(const std::string& line, std::string_view marker) {
  const std::size_t at = line.find(marker);
  if (at == std::string::npos) return std::nullopt;
  return line.substr(at + marker.size());
}

std::optional<std::string> error_in(const std::string& line) {
  if (auto fatal = text_after(line, "[FTL] ")) return fatal;
  return text_after(line, "[ERR] ");
}

}  // namespace

EmbeddedNats::EmbeddedNats(fs::path folder, int port, OnWarning on_warning, fs::path binary,
                           int mqtt_port)
    : folder_(std::move(folder)),
      binary_(std::move(binary)),
      on_warning_(std::move(on_warning)),
      mqtt_port_(mqtt_port) {
  if (port < 0 || port > UINT16_MAX) {
    throw Error(fmt::format("{} is not a port. Give NATS one from 1 to 65535", port));
  }
  if (mqtt_port < 0 || mqtt_port > UINT16_MAX) {
    throw Error(fmt::format("{} is not a port. Give MQTT one from 1 to 65535", mqtt_port));
  }
  if (mqtt_port != 0 && mqtt_port == port) {
    throw Error(fmt::format("NATS has port {} already. Give MQTT another with --mqtt-port", port));
  }
  check_nats_server(binary_);
  lock_ = lock_folder(folder_);
  if (mqtt_port != 0) write_mqtt_settings(folder_, mqtt_port);

  std::promise<int> started;
  std::future<int> listening_port = started.get_future();
  supervisor_ = std::thread(&EmbeddedNats::supervise, this, port, std::move(started));
  try {
    port_ = listening_port.get();
  } catch (...) {
    supervisor_.join();
    throw;
  }
}

EmbeddedNats::~EmbeddedNats() {
  stopping_ = true;
  supervisor_.join();
}

std::string EmbeddedNats::url() const { return fmt::format("nats://127.0.0.1:{}", port_); }

void EmbeddedNats::supervise(int port, std::promise<int> started) {
  for (bool has_started = false; !stopping_; pause_before_restart()) {
    try {
      PipedChild server(command_line(binary_, folder_, port, mqtt_port_ != 0), lock_);
      port = await_ready(server, port);
      if (!std::exchange(has_started, true)) started.set_value(port);
      watch(server);
    } catch (const std::exception& error) {
      if (!has_started) return started.set_exception(std::current_exception());
      warn(error.what());
    }
  }
}

// Returns the port that it listens on. There is no time limit: recovering large streams is slow.
int EmbeddedNats::await_ready(PipedChild& server, int port) const {
  std::string last_words = "it gave no reason";
  while (!stopping_) {
    const std::optional<std::string> line = server.read_line(kTick);
    if (!line) {
      if (!server.ended()) continue;
      throw Error(fmt::format("{} could not start on {}: {}", binary_.string(), folder_.string(),
                              last_words));
    }
    if (absl::StrContains(*line, "Unable to listen for MQTT connections")) {
      throw Error(
          fmt::format("NATS cannot take MQTT clients on 127.0.0.1:{}: {}. Choose another "
                      "port with --mqtt-port",
                      mqtt_port_, line->substr(line->rfind(": ") + 2)));
    }
    if (absl::StrContains(*line, "address already in use")) {
      throw Error(fmt::format(
          "NATS cannot listen on 127.0.0.1:{}: the port is in use. Stop what is using it; if that "
          "is a NATS server, you can use it with --nats",
          port));
    }
    const auto chosen = text_after(*line, "Listening for client connections on 127.0.0.1:");
    if (chosen && absl::SimpleAtoi(*chosen, &port)) break;
    last_words = error_in(*line).value_or(*line);
  }
  return port;
}

void EmbeddedNats::watch(PipedChild& server) const {
  while (!stopping_) {
    if (const std::optional<std::string> line = server.read_line(kTick)) {
      if (const auto error = error_in(*line)) warn("the embedded NATS server says: " + *error);
    } else if (server.ended()) {
      return warn("the embedded NATS server has ended, and is being started again");
    }
  }
  server.stop(kStopTimeout);
}

void EmbeddedNats::pause_before_restart() const {
  for (milliseconds paused{0}; paused < kRestartPause && !stopping_; paused += kTick) {
    std::this_thread::sleep_for(kTick);
  }
}

void EmbeddedNats::warn(const std::string& text) const {
  if (on_warning_) on_warning_(text);
}

}  // namespace recon
