#pragma once

#include <absl/container/btree_set.h>
#include <absl/functional/function_ref.h>

#include <array>
#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "engine/cold_index.h"
#include "engine/engine.h"

namespace recon {

// The keys that are not in memory. A segment holds its count of keys, then each key's hash and the
// offset of its end, all of 32 bits, then the packed keys in the order of their timers. It never
// changes: a key that is needed is taken back into memory, and its place marked dead. From edition
// 2 on, settled keys have segments of their own, which are seldom read and so stored as Columns.
//
// A record that is handed out lasts until the next call. A lost or altered segment throws Damaged.
class ColdKeys {
 public:
  struct Key {
    Nanos due = 0;
    std::string_view record;
  };
  using Receiver = absl::FunctionRef<void(std::string_view record)>;
  // Prepares a settled key for Columns. It may change the record into one that means the same.
  using Cutter = std::function<void(std::string& record, std::vector<const char*>& cuts)>;

  ColdKeys(const CoolingOptions& options, std::function<Nanos(std::string_view record)> due_of,
           Cutter cut)
      : options_(options), due_of_(std::move(due_of)), cut_(std::move(cut)) {}

  [[nodiscard]] std::uint64_t count() const { return count_; }
  [[nodiscard]] std::size_t memory_bytes() const;
  [[nodiscard]] bool can_hold(std::string_view record) const;
  [[nodiscard]] bool has_room_for(std::size_t segments) const;

  void add(std::span<Key> keys, std::uint32_t edition);
  std::optional<std::string_view> take(std::string_view key) { return find(key, true); }
  std::optional<std::string_view> peek(std::string_view key) { return find(key, false); }

  // No cold key's timer is before this.
  [[nodiscard]] Nanos next_due() const { return by_due_.empty() ? kNever : by_due_.begin()->first; }
  // Takes some of the keys whose timers come first.
  void take_next_due(Receiver receive);
  // Takes what is left of some segments that are mostly dead.
  void take_sparse(Receiver receive);
  // To go through the keys that are cold now, while others are added.
  void mark_all();
  // Takes the keys of one marked segment. False if none is left.
  bool take_marked(Receiver receive);

  void for_each_segment(
      absl::FunctionRef<void(std::uint64_t id, const std::string& dead)> visit) const;
  // Those that held a break when they were written.
  void for_each_segment_with_breaks(
      absl::FunctionRef<void(std::uint64_t id, const std::string& dead)> visit) const;
  // Shows each live key in a segment's bytes, which it unpacks, for a reader that is not the
  // engine.
  static void for_each_live(std::string& bytes, const std::string& dead, Receiver show);
  // Shows each live key of a segment that for_each_segment named.
  void restore(std::uint64_t id, const std::string& dead, Receiver show);

 private:
  struct Segment {
    std::uint64_t id = 0;
    Nanos due = kNever;
    std::uint32_t size = 0;
    std::uint32_t live = 0;  // 0 marks a free place
    std::string dead;
    bool has_breaks = false;

    [[nodiscard]] bool is_dead(std::uint32_t key) const {
      return !dead.empty() && (dead[key / 8] >> (key % 8) & 1) != 0;
    }
  };
  struct Cached {
    std::optional<std::uint64_t> id;
    std::string bytes;
  };
  class View;

  void add_segments(std::span<Key> keys, bool as_columns);
  [[nodiscard]] std::string pack_columns(std::span<const Key> keys) const;
  std::optional<std::string_view> find(std::string_view key, bool takes);
  View read(std::uint64_t id);
  void adopt(Segment segment, const View& view);
  void index(std::uint32_t place, const View& view);
  void grow_index(std::uint64_t keys);
  void take_from(std::uint32_t place, std::uint32_t most, Receiver receive);
  void kill(std::uint32_t place, std::uint32_t key, std::uint32_t hash);
  void set_due(std::uint32_t place, Nanos due);

  CoolingOptions options_;
  std::function<Nanos(std::string_view)> due_of_;
  Cutter cut_;
  std::vector<Segment> segments_;
  std::vector<std::uint32_t> free_places_;
  std::vector<std::uint32_t> marked_places_;
  absl::btree_set<std::pair<Nanos, std::uint32_t>> by_due_;
  ColdIndex index_;
  std::uint64_t count_ = 0;
  std::array<Cached, 4> cache_;  // partners tend to come in the order of their keys
  std::size_t next_cached_ = 0;
};

}  // namespace recon
