#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "cluster/protocol/notary.h"
#include "engine/record.h"
#include "engine/rule.h"
#include "runtime/broker.h"

// Changes that are asked of a reconciliation from outside its sources. Each is stored in the
// history stream, from where its partition's router takes it into the log, once. The tasks throw
// BrokerError; after kUnavailable it is safe to submit the same again.
namespace recon {

// Where a command is stored.
struct Receipt {
  std::uint32_t partition = 0;
  std::uint64_t sequence = 0;
};

// A message of a source. The subject and the headers matter to a rule that reads them.
struct Answer {
  std::string body;
  std::string subject = {};
  std::string headers = {};  // "Name: value\r\n" for each
};

// Why these answers cannot stand for the key's events of this source: one is unreadable, filtered
// or of another key, or together they are too large. Empty if they can. Under `each`, some of the
// records may be filtered.
std::optional<std::string> repair_obstacle(const Broker& broker, const RulePtr& rule,
                                           std::string_view source, std::string_view key,
                                           const std::vector<Answer>& answers);

// The answers enter together or not at all. Throws Error if there is an obstacle.
Task<Receipt> submit_repair(Broker& broker, RulePtr rule, std::string source, std::string key,
                            Nanos first_seen, std::vector<Answer> answers);

// A repaired event's origin is its command in the history stream. This gives the bodies of the
// answers in that message, one a line, or nothing if it is no repair.
std::optional<std::string> repair_payload(std::string_view command);

inline constexpr std::size_t kMaxOperatorBytes = 256;
inline constexpr std::size_t kMaxNoteBytes = 2048;

// What a person does to each of some keys.
struct Errand {
  std::string by;
  std::string reason;
  Deed kind = Deed::kResolve;
  std::string code = {};
  std::string owner = {};
  std::uint64_t id = 0;  // random, and the same when it is submitted again
  std::optional<Warrant> warrant = {};
};

// Keys of one partition for an errand, as many as one frame is sure to hold.
class ResolveBatch {
 public:
  struct Key {
    std::string key;
    Nanos first_seen = 0;
    std::uint64_t revision = 0;
    std::uint64_t held_digest = 0;
    std::uint64_t proposal = 0;
  };

  ResolveBatch(const Broker& broker, RulePtr rule, std::uint32_t partition, Errand errand);

  // False, with nothing added, if it is full.
  bool add(const Key& key);
  [[nodiscard]] bool empty() const { return keys_.empty(); }
  void clear();
  Task<Receipt> submit(Broker& broker) const;

 private:
  RulePtr rule_;
  std::uint32_t partition_;
  Errand errand_;
  std::size_t room_;
  std::size_t bytes_ = 0;
  std::vector<Key> keys_;
};

// The keys are of one scope, and `asked` is left to the router. Throws Error if they are too many
// for one frame.
Task<Receipt> submit_linking(Broker& broker, RulePtr rule, const Linking& linking,
                             const std::optional<Warrant>& warrant = {});

// A rejected event that is to be read again.
struct Redrive {
  std::uint32_t shard = 0;   // that reported it
  std::uint64_t number = 0;  // of that report
  std::string source;
  std::string stream;  // with `sequence`, its origin
  std::uint64_t sequence = 0;
  Answer message;
  std::string by;
  std::uint64_t attempt = 0;  // random, and the same when it is submitted again
  std::uint32_t record = 0;   // as in Origin; no other record of the message is read
  bool is_excerpt = false;    // `message` is that record alone
  Nanos time = 0;             // of the rejection
};

struct CommandTrial {
  std::optional<std::string> obstacle;  // why the rule would reject it again
  std::optional<std::string> only_key;  // if it would become one event
};
CommandTrial try_redrive(const Broker& broker, const RulePtr& rule, const Redrive& redrive);

// Empty if another attempt has redriven it.
Task<std::optional<Receipt>> submit_redrive(Broker& broker, RulePtr rule, Redrive redrive);

// Matches the redrives in the history stream. A subject ends in .SHARD.NUMBER of the report.
std::string redrive_filter(const Rule& rule);

// The number of a frame by which the command is in its partition's log. Empty after `timeout`, in
// which case the command stays stored and enters once a router is at work.
Task<std::optional<std::uint64_t>> await_logged(Loop& loop, Broker& broker, RulePtr rule,
                                                Receipt receipt, Nanos timeout);

}  // namespace recon
