#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "engine/rule.h"
#include "tests/simulation/cluster.h"
#include "tests/support/receivables.h"

namespace recon::sim {

// A rule in the few terms that simulations vary.
struct RulePlan {
  struct Input {
    std::string source;
    std::string stream;
    std::string subject;
    std::string settings = {};  // more of the source's, as YAML in flow style
    bool csv = false;
    std::string inlet = {};  // in place of the subject, likewise
    std::string key = "key";
  };

  [[nodiscard]] RulePtr compile() const;
  // An input's subject in a partition, which may also be a wildcard or a placeholder.
  [[nodiscard]] std::string subject_of(const Input& input, std::string_view partition) const;
  // How long after its last event a key can still publish.
  [[nodiscard]] Nanos horizon() const { return within + std::max(expire, action_after); }

  std::vector<Input> inputs = {{"orders", "A", "A.orders"}, {"payments", "B", "B.payments"}};
  bool other_subjects = true;  // the streams hold more than the rule reads
  Nanos input_age = 0;         // how long they keep it; 0: for ever
  std::uint32_t version = 1;
  std::uint32_t shards = 4;
  std::uint32_t partitions = 1;
  Nanos within = 2 * kSecond;
  Nanos remember = 2 * kSecond;
  Nanos history = kHour;
  Nanos expire = 0;        // 0: never
  Nanos action_after = 0;  // 0: no action
  std::string matched = "each";
  bool notifies = false;      // a webhook gets every break
  bool repairs = false;       // the action asks for what is missing
  bool is_fixed = false;      // a later version has the same terms
  bool is_rebuilt = false;    // so no node brings a version
  bool reads_as_one = false;  // the rule has one partition, which reads the subjects of all
  // With this the records have no keys, and passes link them.
  std::optional<test::Receivables> receivables;
};

RulePlan random_plan(Random& random);
RulePlan random_plan_with_passes(Random& random);
// Draws anew what a later version may change.
void draw_terms(RulePlan& plan, Random& random);

// The users' producers. They write straight into JetStream, and remember what they sent.
class Producers {
 public:
  struct Sent {
    std::string key;
    std::string source;
    std::string stream;
    MessagePtr message;
  };

  Producers(Cluster& cluster, const RulePlan& plan) : cluster_(cluster), plan_(plan) {}

  // Of the streams named in the plan, those that do not exist.
  void create_streams(int replicas = 0, Retention retention = Retention::kLimits);

  std::string new_key() { return "k" + std::to_string(++keys_); }
  // An event for each key: in one message a partition if the source is CSV, else in one each.
  void send(std::size_t source, const std::vector<std::string>& keys, int amount = 10);
  void send_raw(const std::string& subject, std::string body);

  // Only the clock can end it.
  void send_lone_record();

  // Each plans traffic from now on. Steady traffic leaves every fourth key without its last source.
  void plan_steady(Nanos span, Nanos interval);
  void plan_random(Nanos span);

  [[nodiscard]] const std::vector<Sent>& sent() const { return sent_; }

 private:
  [[nodiscard]] std::uint32_t partition_of(const std::string& key) const;
  void send_to(const RulePlan::Input& input, std::uint32_t partition,
               const std::vector<std::string>& keys, int amount);
  void post(const test::Posting& posting);
  void plan_affair(const test::Receivables& receivables, Nanos offset);
  void open_random_keys(std::size_t count);
  void send_garbage();
  Nanos random_lag();

  Cluster& cluster_;
  const RulePlan& plan_;
  std::vector<Sent> sent_;
  int keys_ = 0;
};

}  // namespace recon::sim
