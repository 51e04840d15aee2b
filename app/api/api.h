#pragma once

#include <atomic>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <nlohmann/json_fwd.hpp>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "actors/messages.h"
#include "app/access/roles.h"
#include "app/http/message.h"
#include "app/ops/cluster_client.h"

// The routes under /api/v1/. Each reads a request, and hands it to its operation.
namespace recon {

// What the calls under way share, such as places or bytes. Thread-safe.
struct Quota {
  const std::size_t most;
  const char* const refusal;
  std::atomic<std::size_t> used = 0;

  // Until the result is destroyed. Never waits, and throws BadRequest if so much is not left.
  std::shared_ptr<void> take(std::size_t amount = 1);
};

// A command sends the first, with the manner in which the node is to print for it. The answer then
// has the command's output for its body, its exit status, and in base64 what it tells besides.
inline constexpr std::string_view kPrintHeader = "recon-print";
inline constexpr std::string_view kExitHeader = "Recon-Exit";
inline constexpr std::string_view kRemarksHeader = "Recon-Remarks";

struct BodyMember {
  std::string name;
  std::function<void(const nlohmann::json&)> read;  // only if it is there; throws BadRequest
};
// These set the options. Null leaves a text or a flag as it is.
std::vector<BodyMember> body_members(const std::vector<Option>& options);

struct ApiCall {
  ClusterClient& client;                                       // this call's alone
  RulePtr rule;                                                // the one in force
  std::multimap<std::string, std::string, std::less<>> query;  // decoded; only those it accepts
  std::shared_ptr<const nlohmann::json> body;                  // an object; null for ingest
  HttpRequest& http;
  Caller caller = {};

  [[nodiscard]] bool is_command() const { return http.headers.contains(kPrintHeader); }
  // Whether its manner has this word, such as json or colour.
  [[nodiscard]] bool prints(std::string_view word) const {
    return std::ranges::count(list_items(http.header(kPrintHeader)), word) > 0;
  }

  [[nodiscard]] std::string parameter(std::string_view name) const {
    const auto found = query.find(name);
    return found == query.end() ? std::string() : found->second;
  }
  // Sets the options from the query. Throws BadRequest.
  void read_query(const std::vector<Option>& options) const;
  // Throws BadRequest for a member that is not among these.
  void read_body(const std::vector<BodyMember>& members) const;
  // Throws BadRequest unless it is absent or a whole number within the bounds.
  [[nodiscard]] std::uint64_t number(std::string_view name, std::uint64_t otherwise,
                                     std::uint64_t least, std::uint64_t most) const;
};

struct ApiReply {
  std::string body;
  std::string content_type = "application/json";
  std::string file_name = {};  // to save it under, for a download
  // If set, it is called on the handler's thread for each further part, until it gives nothing.
  std::function<std::string()> more = {};
  std::optional<SocketPlan> socket = {};  // in place of all else
  std::optional<int> exit_status = {};    // likewise, if it has printed for a command
};

inline ApiReply printed(int exit_status) { return {.exit_status = exit_status}; }

struct ApiRoute {
  std::string method;
  std::string path;  // after /api/v1/, with {name} for a reconciliation and {source} for a source
  Roles roles = role::kRead;            // any one will do; with none, it needs no token
  std::vector<std::string> parameters;  // any other in the query is refused
  // It may block, on a thread of its own.
  std::function<ApiReply(ApiCall&)> handle;
  bool is_heavy = false;  // a node runs one such call at a time, and answers 429 to more
  std::size_t max_body = std::size_t{1} << 20;
  bool is_socket = false;
};

class AccessPolicy;

std::vector<ApiRoute> operation_routes();
// Those that read the log again, or change the rule.
std::vector<ApiRoute> audit_routes();
std::vector<ApiRoute> login_routes(const AccessPolicy& access, const std::string& node);
// Those that the cluster watch answers.
std::vector<ApiRoute> watch_routes(const WatchAddress& watch);
// A WebSocket to the live hub.
ApiRoute live_route(const LiveHubAddress& hub);

}  // namespace recon
