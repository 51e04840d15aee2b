#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <atomic>
#include <nlohmann/json.hpp>

#include "actors/live/hub.h"
#include "app/api/api.h"
#include "app/ops/break_filter.h"
#include "base/guarded.h"
#include "base/text.h"
#include "cluster/protocol/live_format.h"

namespace recon {
namespace {

using nlohmann::json;

constexpr long kMaxWaitingWishes = 1000;  // of one client
constexpr const char* kTooSlow =
    R"({"type":"dropped","error":"this client fell too far behind, and has missed messages; )"
    R"(connect again, and read faster or watch less"})";
constexpr const char* kUsage =
    R"(send {"watch": {"keys": [...], "statuses": [...]}}, or the same with "unwatch" or "set")";

std::uint32_t status_in(const json& value) {
  const std::string name = value.is_string() ? value.get<std::string>() : value.type_name();
  const auto* const found = std::ranges::find(kAllStatusNames, name);
  const auto status = static_cast<Status>(found - kAllStatusNames.begin());
  if (found == kAllStatusNames.end() || status == Status::kWaiting) {
    throw Error(fmt::format("no outcome has the status \"{}\": choose from {}", echoed(name),
                            fmt::join(kAllStatusNames.begin() + 1, kAllStatusNames.end(), ", ")));
  }
  return status_bit(status);
}

void read_wish(std::string_view text, const Rule& rule, Wish& wish) {
  constexpr std::array<std::string_view, 3> kVerbs = {"watch", "unwatch", "set"};
  const json message = json::parse(text, nullptr, false);
  if (!message.is_object() || message.size() != 1) throw Error(kUsage);
  const auto* const verb = std::ranges::find(kVerbs, message.begin().key());
  const json& lists = message.front();
  if (verb == kVerbs.end() || !lists.is_object()) throw Error(kUsage);
  wish.verb = static_cast<Wish::Verb>(verb - kVerbs.begin());
  for (const auto& [name, list] : lists.items()) {
    if ((name != "keys" && name != "statuses") || !list.is_array()) throw Error(kUsage);
    for (const json& value : list) {
      if (name == "keys") wish.keys.insert(composed(key_in(value, rule)));
      if (name == "statuses") wish.statuses |= status_in(value);
    }
  }
}

class LiveSocket {
 public:
  LiveSocket(LiveHubAddress hub, RulePtr rule, SocketPlan::Send send)
      : hub_(std::move(hub)), rule_(std::move(rule)) {
    send_->set(std::move(send));
    hub_.send(WatcherCame{id_, rule_, [guarded = send_](const std::string& message) {
                            guarded->with([&](const auto& open) {
                              if (open) open(message);
                            });
                          }});
  }
  LiveSocket(const LiveSocket&) = delete;
  LiveSocket& operator=(const LiveSocket&) = delete;
  // The hub hears of it later, and may not use the connection meanwhile.
  ~LiveSocket() {
    send_->set(nullptr);
    hub_.send(WatcherLeft{id_});
  }

  void receive(std::string_view text) {
    if (credit_.use_count() > kMaxWaitingWishes) {
      return send_->get()(
          live_error("that was not done: wait for the answers to earlier messages"));
    }
    Wish wish{.watcher = id_, .credit = credit_};
    try {
      read_wish(text, *rule_, wish);
    } catch (const Error& error) {
      wish.mistake = error.what();
    }
    hub_.send(std::move(wish));
  }

 private:
  static inline std::atomic<std::uint64_t> last_id = 0;

  std::uint64_t id_ = ++last_id;
  LiveHubAddress hub_;
  RulePtr rule_;
  std::shared_ptr<Guarded<SocketPlan::Send>> send_ = std::make_shared<Guarded<SocketPlan::Send>>();
  std::shared_ptr<void> credit_ = std::make_shared<char>();
};

}  // namespace

ApiRoute live_route(const LiveHubAddress& hub) {
  const auto handle = [hub](ApiCall& call) {
    const auto offers = list_items(call.http.header("sec-websocket-protocol"));
    const auto open = [hub, rule = call.rule](SocketPlan::Send send) {
      return std::bind_front(&LiveSocket::receive,
                             std::make_shared<LiveSocket>(hub, rule, std::move(send)));
    };
    const char* const protocol = std::ranges::count(offers, "recon") > 0 ? "recon" : "";
    return ApiReply{.socket = SocketPlan{open, protocol, kTooSlow}};
  };
  return {.method = "GET", .path = "{name}/live", .handle = handle, .is_socket = true};
}

}  // namespace recon
