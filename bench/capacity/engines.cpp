// The cases that need no broker: a node's engines, with and without its disk.
#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <deque>
#include <thread>

#include "actors/shard/disk_segments.h"
#include "actors/shard/memory_share.h"
#include "bench/capacity/cases.h"
#include "formats/rules/file.h"
#include "persistence/lmdb_disk.h"
#include "tests/system/harness/checkout.h"
#include "tests/system/harness/heartbeat_watch.h"

namespace recon::bench {
namespace {

constexpr std::uint32_t kShards = 32;
constexpr std::uint32_t kKeysAtOnce = 20'000;
constexpr Nanos kStart = 1'767'225'600 * kSecond;
constexpr Nanos kKeyPeriod = 100'000;
constexpr Nanos kWithin = 7 * kDay;

constexpr Nanos time_of(std::uint32_t key) { return kStart + key * kKeyPeriod; }

// Hears each outcome's heading, and looks into some.
class MissingCheck final : public Listener {
 public:
  static constexpr std::uint64_t kOneIn = 16;

  bool wants(const OutcomeHeading& heading) override {
    if (heading.status == Status::kMatched) return false;
    if (heading.status != Status::kMissing || heading.revision != 1) throw Error("a wrong outcome");
    return ++heard % kOneIn == 0;
  }

  void on_outcome(const Outcome& outcome) override {
    const std::uint32_t key = test::number_of_checkout_key(outcome.key);
    if (outcome.key != test::checkout_key(key) || outcome.decided != time_of(key) + kWithin ||
        outcome.missing.size() != 2 ||
        outcome.sources.at(0).fields.at(0).values.at(0) != test::checkout_amount(key)) {
      throw Error("a wrong outcome for " + outcome.key);
    }
  }

  void on_rejected(std::uint64_t /*number*/, Nanos /*time*/, const Rejected& rejected,
                   std::string_view /*place*/) override {
    throw Error("an event was rejected: " + rejected.reason);
  }

  std::uint64_t heard = 0;
};

// The engines of one node under the standard rule. With a disk, they share `memory_bytes` as a
// node's do.
class Engines {
 public:
  explicit Engines(Disk* disk = nullptr, std::size_t memory_bytes = 0) : disk_(disk) {
    const std::string rules = test::checkout_rules({"within: " + format_duration(kWithin)});
    ByteWriter opening;
    write_rule(opening, kDawn, parse_rules(rules, "rules", RuleUse::kServe).front()->definition);
    write_place(opening, kDawn, 0, "ORDERS");
    for (std::uint32_t shard = 0; shard < kShards; ++shard) {
      EngineOptions options{.shard = shard, .compile = compile_definition};
      if (disk != nullptr) options.cooling.store = &stores_.emplace_back(*disk, name_of(shard));
      engines_.emplace_back(options).apply(opening.view(), check);
    }
    if (disk == nullptr) return;
    for (Engine& engine : engines_)
      engine.set_memory_limit(key_bytes_of_shard(memory_bytes, engines_.size()));
  }

  void open_keys(std::uint32_t first, std::uint32_t end) {
    std::vector<ByteWriter> records(kShards);
    for (std::uint32_t number = first; number < end; ++number) {
      const std::string key = test::checkout_key(number);
      const std::string amount = test::checkout_amount(number);
      const std::array<std::optional<std::string_view>, 2> values = {amount, "EUR"};
      write_event(records[shard_of_key(key, kShards)], time_of(number),
                  {.key = key, .origin = {0, number + 1}, .values = values});
    }
    apply(records);
  }

  // All orders come first, then the payments, then the entries, each at an uneven time.
  void settle_keys(std::uint32_t first, std::uint32_t end) {
    std::vector<ByteWriter> records(kShards);
    Nanos time = time_of(0) + Nanos{first} * 3 * kKeyPeriod;
    std::uint64_t position = std::uint64_t{first} * 3;
    for (std::uint32_t source = 0; source < 3; ++source) {
      for (std::uint32_t number = first; number < end; ++number, time += kKeyPeriod) {
        const std::string key = test::checkout_key(number);
        const std::string amount = test::checkout_amount(number);
        const std::array<std::optional<std::string_view>, 2> values = {amount, "EUR"};
        const std::uint64_t noise = hash_bytes(key, source + 1);
        const std::string payment = source == 1 ? fmt::format("pay_{:016x}", noise) : "";
        Event event{.source = source, .key = key, .origin = {0, ++position}, .values = values};
        if (source == 1) {
          event.id = payment;
        } else {
          event.fingerprint = noise;
        }
        write_event(records[shard_of_key(key, kShards)],
                    time + static_cast<Nanos>(noise % kKeyPeriod), event);
      }
    }
    apply(records);
  }

  void advance(Nanos clock) {
    for (Engine& engine : engines_) {
      engine.advance(clock, check);
      wait_for_room();
    }
  }

  void save_snapshot(std::uint32_t shard, Nanos clock) {
    Engine& engine = engines_[shard];
    engine.cool(clock);
    disk_->save_snapshot(name_of(shard), engine.snapshot(), engine.segment_ids());
  }

  [[nodiscard]] std::uint64_t keys(Status status) const {
    std::uint64_t count = 0;
    for (const Engine& engine : engines_) count += engine.held_keys().of(status);
    return count;
  }

  [[nodiscard]] std::uint64_t cold_keys() const {
    std::uint64_t count = 0;
    for (const Engine& engine : engines_) count += engine.cold_keys();
    return count;
  }

  MissingCheck check;

 private:
  static ShardName name_of(std::uint32_t shard) { return {test::Checkout::kName, shard}; }

  void apply(const std::vector<ByteWriter>& records) {
    for (std::uint32_t shard = 0; shard < kShards; ++shard) {
      engines_[shard].apply(records[shard].view(), check);
      wait_for_room();
    }
  }

  void wait_for_room() const {
    constexpr std::size_t kMostQueuedBytes = std::size_t{64} << 20;
    while (disk_ != nullptr && disk_->queued_bytes() > kMostQueuedBytes) {
      std::this_thread::sleep_for(std::chrono::milliseconds(1));
    }
  }

  Disk* disk_;
  std::deque<DiskSegments> stores_;
  std::vector<Engine> engines_;
};

struct EnginesOnDisk {
  explicit EnginesOnDisk(const Settings& settings) : engines(disk.get(), settings.memory_bytes) {}
  [[nodiscard]] std::uint64_t store_bytes() const { return file_size(store_file(folder.path())); }

  test::TempDir scratch;
  DataFolder folder{scratch.path()};
  std::unique_ptr<Disk> disk =
      open_lmdb_disk(folder, [](const std::string& text) { fmt::print("  {}\n", text); });
  Engines engines;
};

void expect_count(const char* what, std::uint64_t seen, std::uint64_t expected) {
  if (seen != expected) throw Error(fmt::format("{} {}, not {}", seen, what, expected));
}

}  // namespace

bool measure_key_size(const Settings& settings) {
  constexpr double kMostBytes = 200;
  const std::uint32_t keys = std::min(settings.keys, 2'000'000U);
  fmt::print("size: {} engines alone, with every key in memory; keys of {} bytes, two fields\n",
             kShards, test::checkout_key(0).size());
  Engines engines;
  const std::uint64_t before = anonymous_bytes(getpid());
  // Tables grow by doubling, so every size from half on is looked at.
  double least = 1e9;
  double most = 0;
  for (std::uint32_t opened = 0; opened < keys;) {
    const std::uint32_t end = std::min(opened + keys / 100, keys);
    engines.open_keys(std::exchange(opened, end), end);
    if (opened < keys / 2) continue;
    const double each = static_cast<double>(anonymous_bytes(getpid()) - before) / opened;
    least = std::min(least, each);
    most = std::max(most, each);
  }
  expect_count("keys wait", engines.keys(Status::kWaiting), keys);
  fmt::print(
      "  {:.0f} to {:.0f} bytes of anonymous memory a key, from {} to {} keys (at most {})  {}\n",
      least, most, keys / 2, keys, kMostBytes, verdict(most <= kMostBytes));
  return most <= kMostBytes;
}

bool measure_settled(const Settings& settings) {
  constexpr double kMostBytes = 48;
  fmt::print("settled: {} engines and their LMDB store, without a broker; three events a key\n",
             kShards);
  EnginesOnDisk node(settings);
  Engines& engines = node.engines;
  std::uint64_t memory = 0;
  for (std::uint32_t done = 0, step = 0; done < settings.keys; ++step) {
    const std::uint32_t end = std::min(done + kKeysAtOnce, settings.keys);
    engines.settle_keys(std::exchange(done, end), end);
    engines.save_snapshot(step % kShards, time_of(0) + Nanos{end} * 3 * kKeyPeriod);
    memory = std::max(memory, anonymous_bytes(getpid()));
  }
  expect_count("keys have matched", engines.keys(Status::kMatched), settings.keys);
  const double bytes = static_cast<double>(node.store_bytes()) / settings.keys;
  const bool holds =
      bytes <= kMostBytes && memory <= settings.memory_bytes && !node.disk->problem();
  fmt::print(
      "  {} keys are remembered, {} of them on disk, with {:.0f} MiB of anonymous memory at most\n"
      "  and {:.1f} bytes of store each (at most {})  {}\n",
      settings.keys, engines.cold_keys(), mebibytes(memory), bytes, kMostBytes, verdict(holds));
  return holds;
}

bool measure_expiry(const Settings& settings) {
  fmt::print("expiry: {} engines and their LMDB store, without a broker, given the times\n",
             kShards);
  EnginesOnDisk node(settings);
  Engines& engines = node.engines;
  const auto store_size = [&] { return mebibytes(node.store_bytes()); };

  Nanos start = wall_time();
  for (std::uint32_t key = 0; key < settings.keys; key += kKeysAtOnce) {
    engines.open_keys(key, std::min(key + kKeysAtOnce, settings.keys));
  }
  for (std::uint32_t shard = 0; shard < kShards; ++shard) {
    engines.save_snapshot(shard, time_of(settings.keys) + kHour);
  }
  engines.advance(time_of(0) + kWithin);
  expect_count("keys wait", engines.keys(Status::kWaiting), settings.keys);
  fmt::print("  {} keys wait, {} of them on disk, after {:.1f} s; the store has {:.0f} MiB\n",
             settings.keys, engines.cold_keys(), seconds(wall_time() - start), store_size());

  start = wall_time();
  for (std::uint32_t due = 0, step = 0; due < settings.keys; ++step) {
    due = std::min(due + kKeysAtOnce, settings.keys);
    engines.advance(time_of(due) + kWithin);
    expect_count("outcomes came", engines.check.heard, due);
    engines.save_snapshot(step % kShards, time_of(due) + kWithin);
  }
  expect_count("keys are missing", engines.keys(Status::kMissing), settings.keys);
  fmt::print(
      "  all went missing in {:.1f} s, counted after each {} deadlines, and one in {} checked\n"
      "  for its time and amount; the store has {:.0f} MiB  {}\n",
      seconds(wall_time() - start), kKeysAtOnce, MissingCheck::kOneIn, store_size(),
      verdict(!node.disk->problem()));
  return !node.disk->problem();
}

}  // namespace recon::bench
