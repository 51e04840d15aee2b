#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <set>
#include <string>
#include <string_view>

#include "app/ops/cluster_client.h"
#include "cluster/protocol/commands.h"

// What the operations that act have in common.
namespace recon {

// How many of the keys or events that were left alone an answer names.
inline constexpr std::size_t kMaxListed = 100;

// Commands that have been stored, until the shards have applied them.
class Receipts {
 public:
  static constexpr Nanos kPatience = 15 * kSecond;  // longer than a takeover

  Receipts() = default;
  explicit Receipts(Nanos patience) : patience_(patience) {}

  void add(const Receipt& receipt);

  // Waits for these shards, or for all of the commands' partitions if none is named. False if that
  // takes too long, as without a router: the commands then take effect later.
  bool await_applied(ClusterClient& client, const RulePtr& rule,
                     const std::set<std::uint32_t>& shards = {}) const;

 private:
  Nanos patience_ = kPatience;
  std::map<std::uint32_t, std::uint64_t> last_;  // by partition
};

// Shows the messages that match, from sequence `from` to the stream's present end or until `visit`
// returns false. Returns the sequence to go on from.
std::uint64_t read_through(ClusterClient& client, const std::string& stream,
                           const std::string& filter, std::uint64_t from,
                           const std::function<bool(const MessageBatch::Message&)>& visit);

// Trimmed. Throws BadRequest, with `what` as its name, if it is blank, too long or not UTF-8.
std::string required_text(std::string_view what, std::string_view text, std::size_t max_bytes);

// As it goes on record. Throws BadRequest if nobody could be called so.
std::string person_name(std::string_view written);
// The same, but "me" is whoever asks, and "nobody" gives no name.
std::string person_meant(const ClusterClient& client, std::string_view written);
// The proved name, whatever was typed, or else `typed`, or else the login name of a command.
std::string acting_name(const ClusterClient& client, std::string_view what, std::string_view typed);

std::uint64_t new_command_id();

}  // namespace recon
