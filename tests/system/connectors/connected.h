#pragma once

#include <fmt/format.h>

#include <csignal>
#include <random>
#include <set>

#include "tests/system/shop.h"

namespace recon::test {

// A shop whose sources lie outside NATS. `Base` is Shop or ReplicatedShop.
template <typename Base>
class Connected : public Base {
 protected:
  // Each source is its settings, in YAML's flow style.
  static std::string rule(const std::string& orders, const std::string& payments,
                          const std::string& compare = "amount: decimal", Nanos within = kSecond) {
    return fmt::format(
        "reconciliations:\n  shop:\n    within: {}\n    shards: 4\n    matched: count\n"
        "    sources:\n      orders: {{{}}}\n      payments: {{{}}}\n    compare: {{{}}}\n",
        format_duration(within), orders, payments, compare);
  }

  Node& launch(const std::string& rules) {
    launched_at_ = this->now();
    return this->add_node(
        {.name = fmt::format("node-{}", this->nodes_.size()), .rules = rules, .env = environment_});
  }

  // Without --nats.
  RunResult alone(Lines args) {
    args.insert(args.begin(), recon_binary());
    return run(args, {.env = environment_, .directory = folder_.path()});
  }
  RunResult recon(Lines args) {
    args.insert(args.end(), {"--nats", this->urls_});
    return alone(args);
  }

  // Once all that the sources hold now has passed its deadline: "KEY STATUS", sorted.
  Lines settled_breaks(Nanos within = kSecond) {
    // A copy begins with a mark that says nothing of the source.
    await_clock(launched_at_);
    // A deadline starts when its record is copied, at the latest.
    await_clock(this->now());
    await_clock(this->now() + within + 200 * kMillisecond);
    const RunResult listed = recon({"breaks", "shop", "--json", "--limit", "1000"});
    EXPECT_LT(listed.status, 2) << listed.err;
    Lines lines;
    for (const json& each : json_lines(listed.out)) lines.push_back(key_and_status(each));
    std::ranges::sort(lines);
    return lines;
  }

  // Of all breaks that were ever published, as settled_breaks gives them.
  Lines published_breaks() {
    EXPECT_TRUE(this->status_shows(R"({"unpublished": 0})"));
    this->outcomes_.read();
    std::set<std::string> lines;
    for (const Published& each : this->outcomes_.of_kind("break"))
      lines.insert(key_and_status(each.body));
    return {lines.begin(), lines.end()};
  }

  // "KIND: REASON", but for those of rules.
  Lines notices() {
    this->outcomes_.read();
    Lines lines;
    for (const Published& each : this->outcomes_.of_kind("notice")) {
      if (each.detail != "rule")
        lines.push_back(each.detail + ": " + each.body.value("reason", ""));
    }
    return lines;
  }

  [[nodiscard]] testing::AssertionResult has_problem(const std::string& part) {
    std::string inputs;
    const bool is_shown = eventually([&] {
      inputs = status_of(this->urls_, "shop").value("inputs", json::array()).dump();
      return inputs.find(part) != std::string::npos;
    });
    return is_shown ? testing::AssertionSuccess() : testing::AssertionFailure() << inputs;
  }

  // The router's node runs the connectors.
  Node& router() {
    Node* found = &this->nodes_.front();
    EXPECT_TRUE(eventually([&] {
      for (Node& node : this->nodes_) {
        found = &node;
        if (node.metrics().sum("recon_routers_owned") > 0) return true;
      }
      return false;
    }));
    return *found;
  }

  // Kills the router's node, and pauses the next until a third has taken over. `work` runs between.
  void shake_routers(const std::function<void()>& work) {
    work();
    Node& killed = router();
    killed.kill();
    work();
    Node& paused = router();
    killed.start();
    work();
    paused.process().signal(SIGSTOP);
    work();
    EXPECT_TRUE(eventually([&] {
      return std::ranges::any_of(this->nodes_, [&](Node& node) {
        return &node != &paused && node.metrics().sum("recon_routers_owned") > 0;
      });
    }));
    work();
    paused.process().signal(SIGCONT);
    work();
  }

  std::map<std::string, std::string> environment_;
  TempDir folder_;

 private:
  void await_clock(Nanos instant) {
    json status;
    EXPECT_TRUE(eventually([&] {
      status = status_of(this->urls_, "shop");
      return status.value("complete", false) && status["clock"].is_string() &&
             parse_time(status["clock"].template get<std::string>()) > instant;
    })) << status;
  }

  Nanos launched_at_ = 0;

  // As SQL would, it does not tell a row that was deleted from one that never came.
  static std::string key_and_status(const json& body) {
    const json& key = body.at("key");
    const bool is_gone = body.at("differences").dump().find("\"deleted\"") != std::string::npos;
    return (key.is_string() ? key.get<std::string>() : key.dump()) + " " +
           (is_gone ? "missing" : body.at("status").get<std::string>());
  }
};

}  // namespace recon::test
