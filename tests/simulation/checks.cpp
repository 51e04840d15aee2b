#include "tests/simulation/checks.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <set>

#include "cluster/streams/chain.h"
#include "engine/record.h"
#include "proto/log.pb.h"
#include "proto/snapshot.pb.h"

namespace recon::sim {
namespace {

using Accepted = FakeJetStream::Accepted;

template <typename... Arguments>
void violate(Cluster& cluster, fmt::format_string<Arguments...> text, Arguments&&... arguments) {
  cluster.violations.push_back(fmt::format(text, std::forward<Arguments>(arguments)...));
}

template <typename Message>
Message parsed(const StoredMessage& stored) {
  Message message;
  if (!message.ParseFromString(stored.body)) throw Error("unreadable: " + stored.subject);
  return message;
}

// The one message that may carry the numbers after `done` up to `number`.
std::optional<std::string> body_for(const std::vector<ExpectedMessage>& expected, std::size_t done,
                                    std::size_t number) {
  if (!expected[done].batched) {
    return number == done + 1 ? std::optional(expected[done].body) : std::nullopt;
  }
  std::string array;
  for (std::size_t i = done; i < number; ++i) {
    if (!expected[i].batched) return std::nullopt;
    array += (array.empty() ? "[" : ",") + expected[i].body;
  }
  return array + "]";
}

// Promises 2, 3 and 5.
void check_shard(Cluster& cluster, std::uint32_t shard,
                 const std::vector<ExpectedMessage>& expected, Nanos sound_since) {
  const Names names = cluster.names();
  const std::string suffix = "." + std::to_string(shard);
  std::size_t done = 0;
  Digest link{};
  for (const Accepted& accepted : cluster.jetstream.accepted(names.outcome_stream())) {
    const StoredMessage& message = *accepted.message;
    if (!message.subject.ends_with(suffix) || accepted.sender == kForger) continue;
    const std::string where =
        fmt::format("{} #{} from {}", message.subject, message.sequence, accepted.sender);
    const std::size_t number =
        std::stoull(std::string(find_header(message.headers, kNumberHeader).value_or("0")));
    if (number <= done)
      return violate(cluster, "repeated: {} has {} after {}", where, number, done);
    if (number > expected.size()) return violate(cluster, "unexpected: {} {}", where, message.body);
    const ExpectedMessage& first = expected[done];
    const std::optional<std::string> body = body_for(expected, done, number);
    if (!body) return violate(cluster, "lost: {} has {} after {}", where, number, done);
    if (message.body != *body || message.subject != names.outcome(first.topic, shard)) {
      return violate(cluster, "different: {} is\n  {}\nbut should be {}\n  {}", where, message.body,
                     first.topic, *body);
    }
    const Nanos wait = accepted.at - std::max(first.decided, sound_since);
    if (wait > kPromptly)
      return violate(cluster, "slow: {} took {} ms", where, wait / kMillisecond);
    if (accepted.at < expected[number - 1].decided) return violate(cluster, "early: {}", where);
    for (; done < number; ++done) link = next_link(link, expected[done].body);
    if (find_header(message.headers, kChainHeader) != to_hex(link)) {
      return violate(cluster, "off the chain: {}", where);
    }
  }
  if (done < expected.size()) violate(cluster, "never published: {}", expected[done].body);
}

// Promise 1, judged without the engine, from what the producers know that they sent. A clock that
// has stepped back may put an event up to the allowance later than its stamp.
void check_no_false_break(Cluster& cluster, const Producers& producers,
                          const std::vector<ExpectedMessage>& published) {
  const bool stepped_back = cluster.world.faults().of(Fault::kClockStepBack) > 0;
  const Nanos slack = stepped_back ? cluster.settings.clock_allowance : 0;
  for (const ExpectedMessage& message : published) {
    if (message.topic != "break.missing") continue;
    const Outcome& outcome = *message.outcome;
    for (const Producers::Sent& sent : producers.sent()) {
      const Nanos time = sent.message->time;
      if (time < outcome.first_seen || time + slack > outcome.deadline) continue;
      if (sent.key == outcome.key && std::ranges::count(outcome.missing, sent.source) > 0) {
        violate(cluster, "false break: {} #{} was in time for {}", sent.stream,
                sent.message->sequence, message.body);
      }
    }
  }
}

std::string describe(const Totals& totals) {
  const auto listed = [](const auto& counts) { return fmt::format("{}", fmt::join(counts, "/")); };
  std::string text = "keys " + listed(totals.keys) + ", outcomes " + listed(totals.outcomes);
  for (const auto& [source, counts] : totals.events) {
    if (counts != EventCounts()) text += ", " + source + " " + listed(counts);
  }
  for (const auto& [field, count] : totals.differences) {
    if (count != 0) text += fmt::format(", {} in {}", count, field);
  }
  for (const auto& [pass, count] : totals.links) {
    if (count != 0) text += fmt::format(", {} links {}", count, pass);
  }
  return text;
}

// Promise 4.
void check_totals(Cluster& cluster, const Producers& producers, const Expectation& expectation) {
  const Totals& expected = expectation.totals;
  const Census census = cluster.census();
  if (describe(census.totals) != describe(expected)) {
    violate(cluster, "the heartbeats add up to\n  {}\nbut should to\n  {}", describe(census.totals),
            describe(expected));
  }
  const EventCounts events = census.totals.all_events();
  const auto taken = events.of(EventResult::kAccepted) + events.of(EventResult::kDuplicate);
  const std::uint64_t sent = producers.sent().size() + expectation.redriven_events;
  if (taken != sent) {
    violate(cluster, "{} events were sent, and {} taken", sent, taken);
  }
  if (census.unpublished > 0) violate(cluster, "{} remain unpublished", census.unpublished);
}

Nanos oldest_record(const pb::Frame& frame) {
  Nanos oldest = kNever;
  for (const pb::Section& section : frame.sections()) {
    if (section.records().empty()) continue;
    oldest = std::min(oldest, first_record(section.records()).time);
  }
  return oldest;
}

// Returns the ids of the frames, up to the first that is wrong.
std::vector<std::uint64_t> check_log(Cluster& cluster, const Names& names) {
  std::vector<std::uint64_t> ids;
  Nanos clock = kDawn;
  for (const Accepted& accepted : cluster.jetstream.accepted(names.log_stream())) {
    const auto frame = parsed<pb::Frame>(*accepted.message);
    if (frame.number() != ids.size() + 1 || (!ids.empty() && frame.parent() != ids.back())) {
      violate(cluster, "the log forks: frame {} from {} follows frame {}", frame.number(),
              accepted.sender, ids.size());
      break;
    }
    if (std::min(frame.clock(), oldest_record(frame)) < clock) {
      violate(cluster, "frame {} goes back behind the clock", frame.number());
      break;
    }
    clock = frame.clock();
    ids.push_back(frame.id());
  }
  return ids;
}

MessagePtr message_at(const MessageStore& store, std::uint64_t sequence) {
  const MessagePtr found = store.next({}, sequence);
  return found && found->sequence == sequence ? found : nullptr;
}

pb::Manifest unfolded(const MessageStore& state, const StoredMessage& message) {
  auto manifest = parsed<pb::Manifest>(message);
  for (int next = 0; next < manifest.lists_size();) {
    StoredMessage lists;
    for (; next < manifest.lists_size(); ++next) {
      const MessagePtr part = message_at(state, manifest.lists(next).sequence());
      if (!part) throw Error(fmt::format("manifest #{} has lost its lists", message.sequence));
      lists.body += part->body;
    }
    manifest.MergeFrom(parsed<pb::Manifest>(lists));
  }
  return manifest;
}

// The snapshots that the log continues are whole, and all else before the newest one's last chunk
// is listed in it as garbage, which the next one must have deleted, or is the trimmer's to delete.
void check_chunks(Cluster& cluster, const MessageStore& state, std::uint32_t shard,
                  const StoredMessage& newest_message, std::uint64_t first_frame) {
  const pb::Manifest newest = unfolded(state, newest_message);
  std::map<std::uint64_t, std::uint64_t> frames = {
      {newest_message.sequence, newest.position().frame()},
      {newest.older(), newest.older_position().frame()}};
  for (const pb::Base& base : newest.bases()) frames[base.manifest()] = base.position().frame();
  frames.erase(0);

  std::set<std::uint64_t> known(newest.garbage().begin(), newest.garbage().end());
  std::uint64_t first_judged = 1;
  std::uint64_t last_chunk = 0;
  for (const auto& [sequence, frame] : frames) {
    const MessagePtr message = message_at(state, sequence);
    if (frame + 1 < first_frame) {
      if (message) first_judged = sequence + 1;
      continue;
    }
    if (!message) return violate(cluster, "shard {}'s manifest #{} is gone", shard, sequence);
    known.insert(sequence);
    const pb::Manifest manifest = unfolded(state, *message);
    for (const pb::Chunk& list : manifest.lists()) known.insert(list.sequence());
    for (const auto* chunks : {&manifest.chunks(), &manifest.segments()}) {
      for (const pb::Chunk& chunk : *chunks) {
        known.insert(chunk.sequence());
        last_chunk = std::max(last_chunk, chunk.sequence());
        const MessagePtr found = message_at(state, chunk.sequence());
        if (found && hash_bytes(found->body) == chunk.checksum()) continue;
        violate(cluster, "chunk #{} of shard {}'s snapshots is gone", chunk.sequence(), shard);
      }
    }
  }
  const std::vector<std::string> parts = {cluster.names().snapshot(shard, "*")};
  for (MessagePtr part = state.next(parts, first_judged); part && part->sequence < last_chunk;
       part = state.next(parts, part->sequence + 1)) {
    if (known.contains(part->sequence)) continue;
    violate(cluster, "{} #{} is abandoned", part->subject, part->sequence);
  }
}

}  // namespace

Expectation check_promises(Cluster& cluster, const RulePlan& plan, const Producers& producers,
                           Nanos sound_since) {
  check_history(cluster);
  check_recoverable(cluster);
  Expectation expectation = consult_oracle(cluster, plan);
  for (std::uint32_t shard = 0; shard < plan.shards; ++shard) {
    check_shard(cluster, shard, expectation.shards[shard], sound_since);
    check_no_false_break(cluster, producers, expectation.shards[shard]);
  }
  check_totals(cluster, producers, expectation);
  if (std::ranges::adjacent_find(expectation.versions, std::greater_equal()) !=
      expectation.versions.end()) {
    violate(cluster, "the versions took effect as {}", expectation.versions);
  }
  for (const Node* node : cluster.running()) {
    if (node->rule_version > expectation.versions.back()) {
      violate(cluster, "version {} never took effect", node->rule_version);
    }
  }
  return expectation;
}

test::LinkCheck::Tally check_links(Cluster& cluster, const test::Receivables& receivables,
                                   const Producers& producers, const Expectation& expectation) {
  const bool stepped_back = cluster.world.faults().of(Fault::kClockStepBack) > 0;
  test::LinkCheck check(receivables, stepped_back ? cluster.settings.clock_allowance : 0);
  for (const Producers::Sent& sent : producers.sent()) {
    check.take_input(sent.message->body, sent.message->time);
  }
  for (const std::vector<ExpectedMessage>& messages : expectation.shards) {
    for (const ExpectedMessage& message : messages) {
      if (message.outcome) check.take_outcome(message.body);
    }
  }
  const test::LinkCheck::Result result = check.finish();
  for (const std::string& finding : result.findings) violate(cluster, "{}", finding);

  const Totals totals = cluster.census().totals;
  test::LinkCheck::Tally keys;
  for (std::size_t status = 0; status < kStatusNames.size(); ++status) {
    if (totals.keys[status] > 0) keys[std::string(kStatusNames[status])] = totals.keys[status];
  }
  test::LinkCheck::Tally links = totals.links;
  std::erase_if(links, [](const auto& pass) { return pass.second == 0; });
  if (keys != result.keys || links != result.links) {
    violate(cluster, "the totals have {} and {}, but the outcomes {} and {}", keys, links,
            result.keys, result.links);
  }
  return result.affairs;
}

void check_history(Cluster& cluster) {
  const Rule& rule = cluster.rule();
  std::vector<std::vector<std::uint64_t>> logs;
  for (std::uint32_t partition = 0; partition < rule.partitions; ++partition) {
    logs.push_back(check_log(cluster, cluster.names(partition)));
  }
  std::map<std::string, std::uint32_t> partitions;  // by a manifest's subject
  for (std::uint32_t shard = 0; shard < rule.shards; ++shard) {
    partitions[cluster.names().snapshot(shard, "manifest")] = shard % rule.partitions;
  }
  std::map<std::string, std::uint64_t> frames;
  for (const Accepted& accepted : cluster.jetstream.accepted(cluster.names().state_stream())) {
    const StoredMessage& message = *accepted.message;
    if (!message.subject.ends_with(".manifest")) continue;
    const pb::LogPosition position = parsed<pb::Manifest>(message).position();
    const std::uint64_t before = std::exchange(frames[message.subject], position.frame());
    if (position.frame() <= before) {
      return violate(cluster, "{} #{} goes from frame {} to {}", message.subject, message.sequence,
                     before, position.frame());
    }
    const std::vector<std::uint64_t>& ids = logs[partitions.at(message.subject)];
    if (position.frame() <= ids.size() && ids[position.frame() - 1] != position.id()) {
      return violate(cluster, "{} #{} names no frame", message.subject, message.sequence);
    }
  }
}

namespace {

void check_recoverable(Cluster& cluster, const Names& names) {
  if (cluster.jetstream.accepted(names.log_stream()).empty()) return;
  const auto& log = cluster.jetstream.stream(names.log_stream())->store.messages();
  if (log.empty()) return violate(cluster, "the log has lost its last frame");
  const std::uint64_t first_frame = parsed<pb::Frame>(*log.front()).number();
  const MessageStore& state = cluster.jetstream.stream(names.state_stream())->store;
  for (std::uint32_t shard = names.partition; shard < cluster.rule().shards;
       shard += cluster.rule().partitions) {
    const MessagePtr stored = state.last(names.snapshot(shard, "manifest"));
    const auto manifest = stored ? parsed<pb::Manifest>(*stored) : pb::Manifest();
    const Nanos oldest_kept = cluster.world.now() - cluster.rule().history;
    const bool is_base =
        stored && stored->time < oldest_kept && manifest.position().frame() >= first_frame;
    const bool follows_base = manifest.older_position().frame() + 1 >= first_frame;
    if (!is_base && !follows_base) {
      violate(cluster, "the log starts at frame {}, but shard {}'s older snapshot is of frame {}",
              first_frame, shard, manifest.older_position().frame());
    }
    const auto reaches_back = [&](const pb::Base& base) {
      return base.position().frame() >= first_frame && base.stored() < oldest_kept;
    };
    const MessagePtr older = message_at(state, manifest.older());
    const bool follows_old_one = older && older->time < stored->time - cluster.rule().history &&
                                 manifest.older_position().frame() >= first_frame;
    if (first_frame > 1 && !is_base && !follows_old_one &&
        std::ranges::none_of(manifest.bases(), reaches_back)) {
      violate(cluster, "shard {} has no base in the log that is older than `history`", shard);
    }
    if (stored) check_chunks(cluster, state, shard, *stored, first_frame);
  }
}

}  // namespace

void check_recoverable(Cluster& cluster) {
  for (std::uint32_t partition = 0; partition < cluster.rule().partitions; ++partition) {
    check_recoverable(cluster, cluster.names(partition));
  }
}

void check_deliveries(Cluster& cluster) {
  constexpr std::string_view kIdMember = R"({"id":")";
  std::set<std::string> breaks;
  for (const auto& one : cluster.jetstream.accepted(cluster.names().outcome_stream())) {
    const std::string& body = one.message->body;
    if (one.message->subject.find(".break.") == std::string::npos) continue;
    breaks.insert(
        body.substr(kIdMember.size(), body.find('"', kIdMember.size()) - kIdMember.size()));
  }
  const auto& taken = cluster.network.receiver.taken;
  const auto has_all = [&] {
    return std::ranges::equal(breaks, taken, {}, {}, [](const auto& each) { return each.first; });
  };
  if (cluster.world.run_until(has_all, 10 * kSecond)) return;
  std::erase_if(breaks, [&](const std::string& id) { return taken.contains(id); });
  cluster.violations.push_back(
      fmt::format("the webhook has {} breaks, and lacks {}", taken.size(), breaks));
}

}  // namespace recon::sim
