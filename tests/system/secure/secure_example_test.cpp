// examples/secure as it stands: each role does all its work, and no secret gets out.
#include <absl/strings/ascii.h>
#include <absl/strings/escaping.h>
#include <fmt/format.h>

#include <cstdlib>

#include "cluster/nats/connector.h"
#include "tests/support/http_receiver.h"
#include "tests/support/websocket.h"
#include "tests/system/secure/secure_keys.h"
#include "tests/system/shop.h"

namespace recon::test {
namespace {

namespace fs = std::filesystem;
using Env = std::map<std::string, std::string>;

constexpr std::string_view kPlanted = "hunter2";  // part of every secret
const std::string kSigningKey = absl::Base64Escape("hunter2-is-the-key-of-32-letters");

std::string password_of(const std::string& role) { return fmt::format("{}-{}", kPlanted, role); }

bool contains(const std::string& text, std::string_view part) {
  return text.find(part) != std::string::npos;
}

// Everything that the test starts trusts it as the system's root.
struct ExampleServer {
  ExampleServer() {
    setenv("SSL_CERT_FILE", authority_.file().c_str(), 1);
    fs::copy(source_dir() / "examples/secure", folder_.path());
    const Certificate own = authority_.issue("IP:127.0.0.1");
    fs::copy(own.file, folder_ / "server.pem");
    fs::copy(own.key_file, folder_ / "server.key");
    Env passwords;
    for (std::string role : {"admin", "node", "reader", "operator", "producer", "sender"}) {
      passwords[absl::AsciiStrToUpper(role) + "_PASSWORD"] = password_of(role);
    }
    server_.emplace(Lines{nats_server_binary(), "-c", "nats.conf", "-a", "127.0.0.1", "-p", port_},
                    ProcessOptions{.env = passwords, .directory = folder_.path()});
    const auto is_ready = [&] { return contains(server_->err(), "Server is ready"); };
    if (!eventually([&] { return is_ready() || !server_->running(); }) || !is_ready()) {
      throw std::runtime_error(server_->err());
    }
  }
  ~ExampleServer() { unsetenv("SSL_CERT_FILE"); }

  [[nodiscard]] std::string url_of(const std::string& role) const {
    return fmt::format("tls://{}:{}@127.0.0.1:{}", role, password_of(role), port_);
  }

  Authority authority_;
  TempDir folder_;
  std::string port_ = std::to_string(free_port());
  std::optional<Process> server_;
};

class SecureExample : protected ExampleServer, public ShopBase {
 protected:
  SecureExample() : ShopBase(url_of("admin")) { create_inputs(); }

  Node& start_node(const std::string& name, const std::string& rules) {
    return nodes_.emplace_back(
        NodeOptions{.name = name,
                    .rules = rules,
                    .nats = "tls://127.0.0.1:" + port_,
                    .args = {"--snapshot-interval", "200ms", "--log-level", "debug"},
                    .env = {{"NATS_USER", "node"},
                            {"NATS_PASSWORD", password_of("node")},
                            {"RECON_ACT_TOKEN", token_},
                            {"DESK_URL", desk_.url("/hunter2-path")},
                            {"DESK_SECRET", "whsec_" + kSigningKey}}});
  }

  RunResult as(const std::string& role, const Lines& args) {
    RunResult result = run_recon(url_of(role), args);
    said_ += result.out + result.err;
    return result;
  }

  // Status 1 is for findings, such as breaks.
  std::string work_as(const std::string& role, const Lines& args) {
    const RunResult result = as(role, args);
    EXPECT_LE(result.status, 1) << args[0] << ": " << result.err;
    return result.out;
  }

  std::string call(Node& node, const std::string& route, const std::string& body = "") {
    const HttpReply reply = http_request(node.http_port(), body.empty() ? "GET" : "POST",
                                         "/api/v1/" + route, {bearer()}, body);
    EXPECT_EQ(reply.status, 200) << route << ": " << reply.body;
    said_ += testing::PrintToString(reply.headers) + reply.body;
    return reply.body;
  }
  [[nodiscard]] std::string bearer() const { return "Authorization: Bearer " + token_; }

  void await_outcome(const std::string& line) {
    EXPECT_TRUE(eventually([&] {
      outcomes_.read();
      return std::ranges::count(outcomes_.summary(), line) > 0;
    })) << line;
  }

  void await_parked(const std::string& id) {
    EXPECT_TRUE(eventually([&] { return contains(work_as("reader", {"parked", "shop"}), id); }));
  }

  void expect_no_secret_in(const std::string& text, const std::string& place) {
    EXPECT_FALSE(contains(text, kPlanted) || contains(text, kSigningKey)) << place;
  }

  void expect_no_secret_under(const fs::path& folder) {
    std::size_t with_events = 0;
    for (const auto& entry : fs::recursive_directory_iterator(folder)) {
      if (!entry.is_regular_file()) continue;
      const std::string bytes = read_file(entry.path());
      expect_no_secret_in(bytes, entry.path());
      with_events += contains(bytes, "short") ? 1 : 0;
    }
    EXPECT_GT(with_events, 0) << "the search can see nothing under " << folder;
  }

  std::string rules_ = read_file(folder_ / "recon.yaml");
  std::string token_ = "hunter2-token-of-enough-letters";
  HttpReceiver desk_;
  Client producer_{url_of("producer")};
  std::string said_;  // by commands and the API
};

TEST_F(SecureExample, EveryRoleDoesItsWorkWithNoViolationAndNoSecretGetsOut) {
  Node& first = start_node("a", rules_);
  Node& second = start_node("b", rules_);
  for (Node& node : nodes_) node.wait_ready();

  Connector provider({url_of("admin"), "provider"});
  provider.subscribe(
      "lookup.payments", {[&provider](const Delivery& request) {
        provider.link()->publish({std::string(request.reply), {}, payment("lost").body});
      }});
  Process watcher({recon_binary(), "watch", "shop", "--all", "--nats", url_of("reader")});
  WebSocket live(first.http_port(), "/api/v1/shop/live", {bearer()});
  ASSERT_TRUE(live.send(R"({"watch": {"keys": ["short"]}})"));
  ASSERT_TRUE(live.receive());

  desk_.fail_next(2);
  producer_.publish({order("short"), payment("short", "9.00"), order("over"),
                     payment("over", "11.00"), order("lost"),
                     Event{"shop.orders", R"({"ref": "odd", "total": "10.00"})"}});
  work_as("sender", {"send", "shop", "payments", folder_.write("p.jsonl", payment("odd").body)});
  await_outcome("lost matched");
  EXPECT_TRUE(eventually([&] { return contains(live.receive().value_or(""), "mismatched"); }));
  EXPECT_TRUE(eventually([&] { return contains(watcher.out(), "mismatched"); })) << watcher.err();

  // Webhooks: both are parked, and then one is discarded and the other retried.
  await_parked("short");
  await_parked("over");
  const std::string parked = work_as("reader", {"parked", "shop", "--json"});
  const std::string id = json::parse(parked.substr(0, parked.find('\n')))["id"];
  work_as("operator", {"parked", "shop", "--discard", id});
  work_as("operator", {"parked", "shop", "--retry", "--target", "desk"});
  EXPECT_TRUE(desk_.await_accepted(1));

  // Enough snapshots that old ones are removed. Then a node without a disk takes all over.
  for (int round = 0; round < 5; ++round) {
    producer_.publish(pairs(fmt::format("k{}-", round), 20));
    await_time(now() + 300 * kMillisecond);
  }
  EXPECT_GT(client_.info("RECON_shop_STATE").last_sequence,
            client_.info("RECON_shop_STATE").messages);
  first.kill();
  second.stop();
  const std::string mended =
      replaced(rules_, "key: id", "key: {first: [id, ref]}") + "    version: 2\n    history: 3d\n";
  Node& third = start_node("c", mended);
  third.wait_ready();
  ASSERT_TRUE(status_shows(R"({"shards": {"serving": 4}})"));

  work_as("operator", {"redrive", "shop"});
  await_outcome("odd matched");
  work_as("operator", {"resolve", "shop", "short", "--by", "ana", "--reason", "a fee"});
  await_outcome("short resolved");
  work_as("operator",
          {"load", "shop", "orders=" + folder_.write("o.jsonl", order("filed").body).string(),
           "payments=" + folder_.write("q.jsonl", payment("filed").body).string()});
  await_outcome("filed matched");
  EXPECT_THAT(work_as("reader", {"breaks", "shop"}), HasSubstr("over"));
  EXPECT_THAT(work_as("reader", {"status"}), HasSubstr("shop"));
  EXPECT_THAT(work_as("reader", {"explain", "shop", "short", "--payloads"}),
              HasSubstr(R"("paid")"));
  work_as("reader", {"rejected", "shop"});
  work_as("reader", {"report", "shop"});
  work_as("reader", {"replay", "-c", third.rule_file(), "shop"});
  EXPECT_EQ(as("reader", {"verify", "shop"}).status, 0);
  call(third, "shop/resolve", R"({"keys": ["over"], "by": "ana", "reason": "a tip"})");
  await_outcome("over resolved");
  call(third, "shop/verify", "{}");
  for (const char* route : {"session", "status", "shop/overview", "shop/breaks", "shop/rejected",
                            "shop/explain?key=lost", "shop/parked", "shop/report"}) {
    call(third, route);
  }
  said_ += third.get("/metrics").body + third.get("/readyz").body + watcher.out() + watcher.err();
  EXPECT_EQ(third.stop(), 0);
  EXPECT_THAT(server_->err(), Not(HasSubstr("Violation")));
  EXPECT_THAT(outcomes_.numbering_faults(), IsEmpty());

  expect_no_secret_in(said_, "what commands and the API said");
  for (Node& node : nodes_) expect_no_secret_in(node.whole_log(), "the log of " + node.name());
  for (const char* stream :
       {"RECON_shop", "RECON_shop_LOG", "RECON_shop_STATE", "RECON_shop_HISTORY"}) {
    for (const StoredMessage& message : client_.read(stream)) {
      expect_no_secret_in(message.subject + message.headers + message.body, stream);
    }
  }
  server_->stop();
  expect_no_secret_under(folder_ / "nats-data");
  expect_no_secret_under(third.data_dir());
}

TEST_F(SecureExample, NoRoleCanDoAnothersWork) {
  start_node("a", rules_).wait_ready();
  producer_.publish({order("short"), payment("short", "9.00")});
  await_outcome("short mismatched");
  const auto expect_denied = [&](const char* role, const Lines& args, const std::string& what) {
    const RunResult result = as(role, args);
    EXPECT_EQ(result.status, 2) << role;
    EXPECT_THAT(result.err, HasSubstr("not permitted to " + what)) << role;
  };
  expect_denied("reader", {"resolve", "shop", "short", "--by", "ana", "--reason", "none"},
                "publish to _recon.shop.history.command.0.resolve");
  expect_denied("operator", {"remove", "shop", "--yes"}, "publish to ");
  expect_denied("producer", {"status"}, "subscribe to _INBOX.recon.tool.>");
  const auto file = folder_.write("o.jsonl", order("forged").body);
  expect_denied("producer", {"send", "shop", "orders", file}, "publish to $JS.API.STREAM.NAMES");
  expect_denied("reader", {"send", "shop", "orders", file}, "subscribe to _INBOX.>");
  expect_denied("reader", {"load", "shop", "orders=" + file.string()},
                "publish to _recon.shop.history.load.");

  const auto expect_refused = [&](const char* role, const char* inbox, const char* subject) {
    const NatsClient client(
        {.urls = url_of(role), .name = role, .access = {.inbox_prefix = inbox}});
    ASSERT_TRUE(client.await_connection(kMinute).up);
    BlockingLoop host;
    const Append message{subject, "", "", std::nullopt};
    EXPECT_THAT([&] { host.run(client.broker(host.loop())->append(message)); },
                testing::ThrowsMessage<BrokerError>(HasSubstr("not permitted")));
  };
  expect_refused("node", "_INBOX.recon.node", "shop.orders");
  expect_refused("node", "_INBOX.recon.node", "$JS.API.STREAM.PURGE.ORDERS");
  expect_refused("node", "_INBOX.recon.node", "$JS.API.STREAM.DELETE.RECON_shop");
  expect_refused("operator", "_INBOX.recon.tool", "recon.shop.settled.matched.0");
  expect_no_secret_in(said_, "the errors");
}

}  // namespace
}  // namespace recon::test
