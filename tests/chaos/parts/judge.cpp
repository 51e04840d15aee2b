#include "tests/chaos/parts/judge.h"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <openssl/sha.h>

#include <algorithm>
#include <nlohmann/json.hpp>
#include <set>

#include "tests/support/link_check.h"

namespace recon::chaos {
namespace {

using Json = nlohmann::json;

constexpr Nanos kNearDeadline = 20 * kMillisecond;

std::string topic_of(const Verdict& verdict) {
  if (!verdict.action.empty()) return "action." + verdict.action;
  return (verdict.is_break() ? "break." : "settled.") + verdict.status;
}

Verdict verdict_in(const Json& body) {
  Verdict verdict{body.value("action", ""), body.at("status"),  body.at("revision"),
                  body.at("late"),          body.at("missing"), body.at("first_seen"),
                  body.at("deadline"),      body.at("decided")};
  for (const std::size_t source : {kOrders, kPayments}) {
    const Json& report = body.at("sources").at(kSources[source].name);
    verdict.amounts[source] = report.at("fields").value("amount", "");
    for (const Json& event : report.at("events")) {
      verdict.sequences[source].push_back(event.at("sequence"));
    }
  }
  return verdict;
}

class Judge {
 public:
  explicit Judge(const Evidence& evidence) : evidence_(evidence) {
    if (evidence.receivables) links_.emplace(*evidence.receivables);
  }

  Judgement run() {
    check_receipts();
    for (const auto& log : evidence_.logs) check_log(log);
    for (const std::size_t source : {kOrders, kPayments}) read_input(source);
    for (const StoredMessage& message : evidence_.outcomes) {
      check_chain(message);
      try {
        read_outcome(message);
      } catch (const std::exception& error) {
        find(Flaw::kUnexpected, "{}: {}: {}", message.subject, error.what(), message.body);
      }
    }
    for (const auto& [shard, numbers] : numbers_) check_numbers(shard, numbers);
    for (auto& [name, key] : keys_) check_key(name, key);
    for (const auto& [origin, times] : rejections_) {
      if (times != 1) find(times == 0 ? Flaw::kLost : Flaw::kRepeated, "rejection of {}", origin);
    }
    if (links_) check_links(links_->finish());
    check_totals();
    return std::move(result_);
  }

 private:
  struct Key {
    std::vector<Event> events;
    std::vector<Verdict> published;
  };

  struct Chain {
    std::array<unsigned char, SHA256_DIGEST_LENGTH> link{};
    bool is_broken = false;
  };

  template <typename... Arguments>
  void find(Flaw flaw, fmt::format_string<Arguments...> text, Arguments&&... arguments) {
    result_.findings.push_back({flaw, fmt::format(text, std::forward<Arguments>(arguments)...)});
  }

  void check_receipts() {
    for (const Receipt& receipt : evidence_.receipts) {
      const auto& stream = evidence_.inputs[receipt.source];
      const auto held =
          std::ranges::lower_bound(stream, receipt.sequence, {}, &StoredMessage::sequence);
      if (held != stream.end() && held->sequence == receipt.sequence &&
          held->body == receipt.body) {
        continue;
      }
      find(Flaw::kBrokerLoss, "{} acknowledged {} as {}, and does not hold it there",
           kSources[receipt.source].stream, receipt.body, receipt.sequence);
    }
  }

  void check_log(const std::vector<FrameLink>& log) {
    for (std::size_t index = 1; index < log.size(); ++index) {
      if (log[index].parent == log[index - 1].id) continue;
      find(Flaw::kForkedLog, "message {} of the log does not follow the one before it", index + 1);
    }
  }

  // By when a producer knew that the stream had committed up to each sequence.
  [[nodiscard]] std::map<std::uint64_t, Nanos> acknowledgements(std::size_t source) const {
    std::map<std::uint64_t, Nanos> times = {{UINT64_MAX, kNever}};
    for (const Receipt& receipt : evidence_.receipts) {
      if (receipt.source == source) times[receipt.sequence] = receipt.heard;
    }
    Nanos soonest = kNever;
    for (auto one = times.rbegin(); one != times.rend(); ++one) {
      one->second = soonest = std::min(soonest, one->second);
    }
    return times;
  }

  // NATS stamps an event on receipt and shows it once committed. The log may therefore have it at
  // any time from its stamp to its acknowledgement.
  Nanos counted_time(std::size_t source, std::uint64_t sequence, Nanos stamped,
                     Nanos acknowledged) {
    const auto logged = evidence_.logged[source].find(sequence);
    if (logged == evidence_.logged[source].end() || logged->second <= stamped) return stamped;
    if (logged->second > acknowledged) {
      find(Flaw::kDelayed, "{} {} was acknowledged at {}, and counted from {}",
           kSources[source].stream, sequence, format_time(acknowledged),
           format_time(logged->second));
      return stamped;
    }
    ++result_.slowly_committed;
    return logged->second;
  }

  void read_input(std::size_t source) {
    const std::map<std::uint64_t, Nanos> acknowledged = acknowledgements(source);
    std::map<std::string, Nanos> clocks;  // by subject, and so by partition
    for (const StoredMessage& message : evidence_.inputs[source]) {
      Nanos& time = clocks.try_emplace(message.subject, kDawn).first->second;
      time = std::max(time, message.time);  // stored times can step back, and the clock cannot
      const Nanos heard = acknowledged.lower_bound(message.sequence)->second;
      const auto counted = [&] { return counted_time(source, message.sequence, time, heard); };
      const Json body = Json::parse(message.body, nullptr, false);
      if (links_) {
        links_->take_input(message.body, counted());
      } else if (body.is_object() && source == kPayments && body.value("type", "") != "capture") {
        ++result_.totals["events.filtered"];
      } else if (!body.is_object() || body.value("key", "").empty()) {
        ++result_.totals["events.rejected"];
        ++result_.expected[fmt::format("rejected.{}", kSources[source].name)];
        rejections_[fmt::format("{} {}", kSources[source].stream, message.sequence)] = 0;
      } else {
        keys_[body.at("key")].events.push_back(
            {counted(), source, message.sequence, body.at("amount"), heard});
      }
    }
  }

  void check_chain(const StoredMessage& message) {
    Chain& chain = chains_[message.subject.substr(message.subject.rfind('.') + 1)];
    std::vector<unsigned char> bytes(chain.link.begin(), chain.link.end());
    bytes.insert(bytes.end(), message.body.begin(), message.body.end());
    SHA256(bytes.data(), bytes.size(), chain.link.data());
    const std::string link = fmt::format("{:02x}", fmt::join(chain.link, ""));
    if (find_header(message.headers, "Recon-Chain") != link &&
        !std::exchange(chain.is_broken, true)) {
      find(Flaw::kBrokenChain, "{} #{} should carry {}", message.subject, message.sequence, link);
    }
  }

  // Throws for a message that cannot be right.
  void read_outcome(const StoredMessage& message) {
    const Json body = Json::parse(message.body);
    const std::string shard = message.subject.substr(message.subject.rfind('.') + 1);
    const std::string id = body.at("id");
    const std::size_t last = id.rfind('-');
    if (!id.starts_with(kName) || !id.substr(0, last).ends_with("-" + shard)) {
      throw Error("its id is another shard's");
    }
    numbers_[shard].push_back(std::stoull(id.substr(last + 1)));

    std::string topic;
    if (body.contains("notice")) throw Error("no input was lost, and no rule changed");
    if (body.contains("payload")) {
      const auto known = rejections_.find(fmt::format("{} {}", body.at("stream").get<std::string>(),
                                                      body.at("sequence").get<std::uint64_t>()));
      if (known == rejections_.end()) throw Error("that message is sound");
      ++known->second;
      topic = "rejected." + body.at("source").get<std::string>();
    } else {
      const Verdict verdict = verdict_in(body);
      if (links_) {
        links_->take_outcome(message.body);
      } else {
        keys_[body.at("key")].published.push_back(verdict);
      }
      if (format_time(message.time) < verdict.decided) throw Error("it came before its time");
      topic = topic_of(verdict);
    }
    if (message.subject != fmt::format("recon.{}.{}.{}", kName, topic, shard)) {
      throw Error("it is on the wrong subject");
    }
  }

  void check_numbers(const std::string& shard, const std::vector<std::uint64_t>& numbers) {
    std::set<std::uint64_t> seen;
    for (const std::uint64_t number : numbers) {
      if (!seen.insert(number).second) {
        find(Flaw::kRepeated, "number {} of shard {}", number, shard);
      } else if (number < *seen.rbegin()) {
        find(Flaw::kOutOfOrder, "number {} of shard {} follows {}", number, shard, *seen.rbegin());
      }
    }
    std::uint64_t next = 1;
    for (const std::uint64_t number : seen) {
      if (number != next)
        find(Flaw::kLost, "numbers {} to {} of shard {}", next, number - 1, shard);
      next = number + 1;
    }
  }

  void follow_overtaking(Key& key) {
    const auto explains = [&](const std::vector<Event>& order) {
      Counts unused;
      return verdicts_of(order, evidence_.remember, unused) == key.published;
    };
    if (explains(key.events)) return;
    const std::vector<std::vector<Event>> orders = permitted_orders(key.events);
    const auto taken = std::ranges::find_if(orders, explains);
    if (taken == orders.end()) return;
    key.events = *taken;
    ++result_.overtaken;
  }

  void check_key(const std::string& name, Key& key) {
    std::ranges::stable_sort(key.events, {}, &Event::time);
    if (key.events.size() > 1 &&
        std::abs(key.events[1].time - key.events[0].time - kWithin) <= kNearDeadline) {
      ++result_.near_deadline;
    }
    follow_overtaking(key);
    const std::vector<Verdict> expected =
        verdicts_of(key.events, evidence_.remember, result_.totals);
    std::set<std::size_t> seen;
    for (const Verdict& verdict : key.published) {
      const auto place =
          static_cast<std::size_t>(std::ranges::find(expected, verdict) - expected.begin());
      std::optional<Flaw> flaw;
      if (place == expected.size()) {
        flaw = verdict.is_break() ? Flaw::kFalseBreak : Flaw::kUnexpected;
      } else if (!seen.insert(place).second) {
        flaw = Flaw::kRepeated;
      } else if (place < *seen.rbegin()) {
        flaw = Flaw::kOutOfOrder;
      }
      if (flaw) find(*flaw, "key {}: {}", name, verdict.text());
    }
    for (std::size_t place = 0; place < expected.size(); ++place) {
      ++result_.expected[topic_of(expected[place])];
      if (!seen.contains(place)) find(Flaw::kLost, "key {}: {}", name, expected[place].text());
    }
  }

  // Whether a repeat is a duplicate depends on what was forgotten, so only the sum is foreseen.
  void check_links(const test::LinkCheck::Result& found) {
    for (const std::string& finding : found.findings) find(Flaw::kWrongLink, "{}", finding);
    result_.expected = found.affairs;
    for (const auto& [status, count] : found.keys) result_.totals["keys." + status] = count;
    for (const auto& [pass, count] : found.links) result_.totals["links." + pass] = count;
    const std::uint64_t stored =
        evidence_.inputs[kOrders].size() + evidence_.inputs[kPayments].size();
    const Json duplicates = shown_total("events.duplicate");
    result_.totals["events.duplicate"] =
        duplicates.is_number() ? duplicates.get<std::uint64_t>() : 0;
    result_.totals["events.accepted"] = stored - result_.totals["events.duplicate"];
  }

  [[nodiscard]] Json shown_total(const std::string& name) const {
    std::string path = fmt::format("/reconciliations/{}/{}", kName, name);
    std::ranges::replace(path, '.', '/');
    const Json::json_pointer pointer(path);
    return status_.contains(pointer) ? status_.at(pointer) : Json();
  }

  void check_totals() {
    for (const char* name : {"events.accepted", "events.duplicate", "events.filtered",
                             "events.rejected", "keys.waiting", "keys.matched", "keys.mismatched",
                             "keys.missing", "keys.conflict", "keys.resolved"}) {
      result_.totals.emplace(name, 0);
    }
    for (const auto& [name, count] : result_.totals) {
      const Json shown = shown_total(name);
      if (shown != Json(count))
        find(Flaw::kWrongTotal, "{} is {}, not {}", name, shown.dump(), count);
    }
  }

  const Evidence& evidence_;
  const Json status_ = Json::parse(evidence_.status, nullptr, false);
  std::optional<test::LinkCheck> links_;  // in place of the model of keys
  Judgement result_;
  std::map<std::string, Key> keys_;
  std::map<std::string, Chain> chains_;    // by shard
  std::map<std::string, int> rejections_;  // how often each was published, by stream and sequence
  std::map<std::string, std::vector<std::uint64_t>> numbers_;  // by shard, in the stream's order
};

}  // namespace

std::size_t Judgement::count(Flaw flaw) const {
  return static_cast<std::size_t>(std::ranges::count(findings, flaw, &Finding::flaw));
}

Judgement judge(const Evidence& evidence) { return Judge(evidence).run(); }

}  // namespace recon::chaos
