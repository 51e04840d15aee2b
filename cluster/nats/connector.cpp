#include "cluster/nats/connector.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <chrono>
#include <random>

#include "cluster/nats/api_json.h"
#include "cluster/nats/greeting.h"

namespace recon {
namespace {

using namespace std::chrono_literals;

constexpr std::array<int, 3> kOldestServer = {2, 10, 27};
constexpr Nanos kGreetingTimeout = kSecond;
constexpr auto kRetryPause = 50ms;
constexpr auto kRetryPauseWhenUnusable = 1000ms;

void check_version(const std::string& version) {
  std::array<int, 3> parts{};
  const char* next = version.data();
  const char* const end = next + version.size();
  for (int& part : parts) {
    next = std::from_chars(next, end, part).ptr;
    if (next != end) ++next;
  }
  if (parts >= kOldestServer) return;
  throw UnusableServer(
      fmt::format("it is nats-server {}.{}.{}, and recon needs {} or later, as older ones can let "
                  "two writers win one conditional append; upgrade it",
                  parts[0], parts[1], parts[2], fmt::join(kOldestServer, ".")));
}

}  // namespace

Connector::Connector(NatsSettings settings)
    : settings_(std::move(settings)),
      configured_(parse_server_urls(settings_.urls)),
      servers_(configured_) {
  state_->connection.problem = "connecting to NATS at " + configured_.front().shown();
  // Nodes that share a list spread over its servers.
  std::shuffle(servers_.begin(), servers_.end(), std::random_device());
  thread_ = std::thread([this] { keep_connected(); });
}

Connector::~Connector() {
  {
    const std::lock_guard lock(state_->mutex);
    state_->stopping = true;
  }
  state_->changed.notify_all();
  thread_.join();
}

Connection Connector::connection() const {
  const std::lock_guard lock(state_->mutex);
  return state_->connection;
}

Connection Connector::await_connection(Nanos timeout) const {
  std::unique_lock lock(state_->mutex);
  state_->changed.wait_for(lock, std::chrono::nanoseconds(std::min(timeout, kDay)),
                           [this] { return state_->connection.up || state_->connection.unusable; });
  return state_->connection;
}

std::shared_ptr<Link> Connector::link() const {
  const std::lock_guard lock(state_->mutex);
  if (!state_->connection.up) {
    throw BrokerError(BrokerError::Kind::kUnavailable, state_->connection.problem);
  }
  return state_->link;
}

void Connector::Standing::renew(Link& link) {
  try {
    ticket = link.subscribe(filter, listener);
  } catch (const BrokerError&) {
    ticket = nullptr;  // the link is lost, and the next one renews it
  }
}

std::uint64_t Connector::subscribe(std::string filter, Link::Listener listener) {
  const std::lock_guard lock(standing_mutex_);
  Standing& standing = standing_[++last_number_];
  standing = {std::move(filter), std::move(listener), nullptr};
  std::unique_lock state_lock(state_->mutex);
  const std::shared_ptr<Link> link = state_->link;
  state_lock.unlock();
  if (link) standing.renew(*link);
  return last_number_;
}

void Connector::unsubscribe(std::uint64_t number) {
  const std::lock_guard lock(standing_mutex_);
  standing_.erase(number);
}

bool Connector::stopping() const {
  const std::lock_guard lock(state_->mutex);
  return state_->stopping;
}

void Connector::keep_connected() {
  while (!stopping()) {
    if (const auto link = connect_to_any()) use_until_lost(link);
    std::unique_lock lock(state_->mutex);
    const auto pause = state_->connection.unusable ? kRetryPauseWhenUnusable : kRetryPause;
    state_->changed.wait_for(lock, pause, [this] { return state_->stopping; });
  }
}

// Tries each server once. They are unusable only if all are, since one that is down may come back.
std::shared_ptr<Link> Connector::connect_to_any() {
  std::vector<std::string> problems;
  std::size_t unusable = 0;
  while (problems.size() < servers_.size() && !stopping()) {
    std::rotate(servers_.begin(), servers_.begin() + 1, servers_.end());
    const ServerUrl& url = servers_.back();
    try {
      return connect_to(url);
    } catch (const UnusableServer& error) {
      ++unusable;
      problems.push_back(fmt::format("cannot use NATS at {}: {}", url.shown(), error.what()));
    } catch (const Error& error) {
      problems.push_back(fmt::format("cannot reach NATS at {}: {}", url.shown(), error.what()));
    }
  }
  {
    const std::lock_guard lock(state_->mutex);
    state_->connection.problem = fmt::to_string(fmt::join(problems, "; "));
    state_->connection.unusable = unusable == servers_.size();
  }
  state_->changed.notify_all();
  return nullptr;
}

std::shared_ptr<Link> Connector::connect_to(const ServerUrl& url) {
  check_version(parse_server_version(read_greeting(url, kGreetingTimeout)));
  const auto on_lost = [state = state_, shown = url.shown()] {
    {
      const std::lock_guard lock(state->mutex);
      if (!state->link || !state->link->lost()) return;  // it never was the link in use
      state->connection.up = false;
      state->connection.problem = "lost the connection to NATS at " + shown;
    }
    state->changed.notify_all();
  };
  return std::make_shared<Link>(url, settings_, on_lost);
}

void Connector::use_until_lost(const std::shared_ptr<Link>& link) {
  std::unique_lock standing_lock(standing_mutex_);
  for (auto& [number, standing] : standing_) standing.renew(*link);
  std::unique_lock lock(state_->mutex);
  standing_lock.unlock();
  if (!link->lost()) {
    state_->link = link;
    state_->connection = {.up = true, .max_payload = link->max_payload()};
    state_->changed.notify_all();
    state_->changed.wait(lock, [this] { return state_->stopping || !state_->connection.up; });
    state_->connection.up = false;
    state_->link = nullptr;
  }
  lock.unlock();
  link->flush();
  learn_servers(*link);
  link->close();
}

// The other members of a cluster take the login of the one that told of them.
void Connector::learn_servers(const Link& link) {
  const ServerUrl last = servers_.back();
  std::vector<ServerUrl> known = configured_;
  for (const std::string& address : link.discovered_servers()) {
    if (const auto url = parse_server_url(address)) {
      known.push_back({last.scheme, last.login, url->host, url->port});
    }
  }
  std::shuffle(known.begin(), known.end(), std::random_device());
  known.insert(known.begin(), last);
  servers_.clear();
  for (const ServerUrl& url : known) {
    const auto same = [&url](const ServerUrl& other) { return other.shown() == url.shown(); };
    if (std::ranges::none_of(servers_, same)) servers_.insert(servers_.begin(), url);
  }
}

}  // namespace recon
