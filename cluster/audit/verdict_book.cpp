#include "cluster/audit/verdict_book.h"

#include <absl/container/flat_hash_map.h>

#include <algorithm>
#include <array>

namespace recon {
namespace {

constexpr std::size_t kBuckets = 256;
constexpr std::uint64_t kMemoryOfSpooledByte = 8;

using Sides = std::array<std::optional<std::string>, 2>;

absl::flat_hash_map<std::string, Sides> last_verdicts(const Spool& bucket, std::uint64_t pass,
                                                      std::uint64_t passes) {
  absl::flat_hash_map<std::string, Sides> by_key;
  std::string bytes;
  for (std::size_t part = 0; bucket.read(part, bytes); ++part) {
    for (ByteReader in(bytes); !in.done();) {
      const auto side = in.fixed<std::uint8_t>();
      const std::string_view key = in.sized();
      const std::string_view verdict = in.sized();
      if (hash_bytes(key) / kBuckets % passes != pass) continue;
      std::optional<std::string>& last = by_key[std::string(key)].at(side);
      if (!last || !verdict.empty()) last = verdict;
    }
  }
  return by_key;
}

// The names are sorted, so that another order of sources or comparisons changes no verdict.
Replay::Verdict unpack_verdict(const std::optional<std::string>& packed) {
  Replay::Verdict verdict;
  if (!packed) return verdict;
  ByteReader in(*packed);
  verdict.status = name_of(in.done() ? Status::kWaiting : in.fixed<Status>());
  while (!in.done()) {
    auto& names = in.fixed<bool>() ? verdict.missing : verdict.differences;
    names.emplace_back(in.sized());
  }
  std::ranges::sort(verdict.missing);
  std::ranges::sort(verdict.differences);
  return verdict;
}

void add_change(const std::string& key, const Sides& sides, Replay& result) {
  ++result.keys;
  if (sides[0] == sides[1]) return;
  Replay::Change change{key, unpack_verdict(sides[0]), unpack_verdict(sides[1])};
  if (change.was == change.would_be) return;
  ++result.changed;
  ++result.transitions[{change.was.status, change.would_be.status}];
  result.changes.push_back(std::move(change));
}

void keep_first_changes(std::size_t most, std::vector<Replay::Change>& changes) {
  std::ranges::sort(changes, {}, &Replay::Change::key);
  changes.resize(std::min(changes.size(), most));
}

}  // namespace

VerdictBook::VerdictBook(SegmentStore& store) : buckets_(kBuckets, Spool(store)) {}

void VerdictBook::note(std::uint8_t side, std::string_view key, std::string_view verdict) {
  entry_.clear();
  entry_.fixed(side);
  entry_.sized(key);
  entry_.sized(verdict);
  buckets_[hash_bytes(key) % kBuckets].write(entry_.view());
}

void VerdictBook::compare(Audit& audit, std::size_t most_listed, Replay& result) const {
  for (std::size_t bucket = 0; bucket < kBuckets; ++bucket) {
    const std::uint64_t passes = buckets_[bucket].size() * kMemoryOfSpooledByte / audit.memory + 1;
    for (std::uint64_t pass = 0; pass < passes; ++pass) {
      audit.progress("Verdicts", static_cast<double>(bucket) / kBuckets);
      for (const auto& [key, sides] : last_verdicts(buckets_[bucket], pass, passes)) {
        add_change(key, sides, result);
        if (result.changes.size() / 2 > most_listed)
          keep_first_changes(most_listed, result.changes);
      }
    }
  }
  keep_first_changes(most_listed, result.changes);
}

}  // namespace recon
