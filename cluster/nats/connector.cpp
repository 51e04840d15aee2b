#include "cluster/nats/connector.h"

#include <fmt/format.h>

#include <algorithm>
#include <chrono>
#include <csignal>
#include <random>

namespace recon {
namespace {

using namespace std::chrono_literals;

constexpr auto kDenialCheckPeriod = 500ms;
constexpr auto kConnectPause = 50ms;
constexpr auto kConnectPauseWhenUnusable = 1000ms;

// OpenSSL writes to sockets without MSG_NOSIGNAL. Threads that are started from this one inherit
// it.
void block_sigpipe() {
  sigset_t signals;
  sigemptyset(&signals);
  sigaddset(&signals, SIGPIPE);
  pthread_sigmask(SIG_BLOCK, &signals, nullptr);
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
    throw try_again(state_->connection.problem);
  }
  return state_->link;
}

void Connector::throw_if_denied() const {
  if (settings_.outwaits_refusals) return;
  const std::lock_guard lock(state_->mutex);
  const std::string complaint = state_->link ? state_->link->denials().complaint() : "";
  if (!complaint.empty()) throw BrokerError(BrokerError::Kind::kRefused, complaint);
}

void Connector::Standing::renew(Link& link) {
  renewed = Denials::Clock::now();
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
  block_sigpipe();
  while (!stopping()) {
    if (const auto link = connect_to_any()) use_until_lost(link);
    std::unique_lock lock(state_->mutex);
    const auto pause = was_turned_away_ ? kConnectPauseWhenUnusable : kConnectPause;
    state_->changed.wait_for(lock, pause, [this] { return state_->stopping; });
  }
}

// Tries each server once. They are unusable only if all are, since one that is down may come back.
std::shared_ptr<Link> Connector::connect_to_any() {
  std::vector<std::string> problems;
  std::size_t unusable = 0;
  std::size_t outwaited = 0;
  was_turned_away_ = false;
  while (problems.size() < servers_.size() && !stopping()) {
    std::rotate(servers_.begin(), servers_.begin() + 1, servers_.end());
    const ServerUrl& url = servers_.back();
    try {
      return connect_to(url);
    } catch (const UnusableServer& error) {
      const bool is_access = dynamic_cast<const AccessRefused*>(&error) != nullptr;
      ++(is_access && settings_.outwaits_refusals ? outwaited : unusable);
      problems.push_back(fmt::format("cannot use NATS at {}: {}", url.shown(), error.what()));
    } catch (const std::exception& error) {
      problems.push_back(fmt::format("cannot reach NATS at {}: {}", url.shown(), error.what()));
    }
  }
  was_turned_away_ = unusable + outwaited == servers_.size();
  std::ranges::sort(problems);
  {
    const std::lock_guard lock(state_->mutex);
    state_->connection.problem = fmt::to_string(fmt::join(problems, "; "));
    state_->connection.unusable = unusable == servers_.size();
  }
  state_->changed.notify_all();
  return nullptr;
}

std::shared_ptr<Link> Connector::connect_to(const ServerUrl& url) {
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
    const auto is_over = [this] { return state_->stopping || !state_->connection.up; };
    while (!state_->changed.wait_for(lock, kDenialCheckPeriod, is_over)) {
      lock.unlock();
      if (settings_.outwaits_refusals && !link->denials().empty()) follow_denials(*link);
      lock.lock();
    }
    state_->connection.up = false;
    state_->link = nullptr;
  }
  lock.unlock();
  link->flush();
  learn_servers(*link);
  link->close();
}

// A subscription that was denied is asked for again, until it is permitted.
void Connector::follow_denials(Link& link) {
  const std::lock_guard standing_lock(standing_mutex_);
  for (auto& [number, standing] : standing_) {
    if (link.denials().has(Denials::Verb::kSubscribe, standing.filter, standing.renewed)) {
      standing.renew(link);
    }
  }
  const std::lock_guard lock(state_->mutex);
  if (state_->connection.up) state_->connection.problem = link.denials().complaint();
}

void Connector::learn_servers(const Link& link) {
  const ServerUrl last = servers_.back();
  std::vector<ServerUrl> known = configured_;
  for (const ServerUrl& url : link.other_servers()) {
    // A configured server keeps its own name and login.
    if (std::ranges::count(configured_, url.shown(), &ServerUrl::shown) == 0) known.push_back(url);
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
