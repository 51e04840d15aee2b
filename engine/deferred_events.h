#pragma once

#include <absl/container/flat_hash_map.h>

#include <map>
#include <string>
#include <string_view>

#include "engine/content.h"

namespace recon {

// The records of events that came ahead of the clock, and would have overtaken a timer of their
// key.
class DeferredEvents {
 public:
  [[nodiscard]] bool empty() const { return records_.empty(); }
  [[nodiscard]] Nanos first_time() const { return empty() ? kNever : records_.begin()->first; }
  [[nodiscard]] bool has(std::string_view key) const {
    return !empty() && counts_.contains(std::string(key));
  }

  void add(std::string_view record) {
    records_.emplace(first_record(record).time, record);
    ++counts_[key_of(record)];
  }
  std::string take_first() {
    std::string record = std::move(records_.extract(records_.begin()).mapped());
    if (const auto count = counts_.find(key_of(record)); --count->second == 0) counts_.erase(count);
    return record;
  }

  // In the order of their times, and then of their coming.
  [[nodiscard]] std::string packed() const {
    std::string all;
    for (const auto& [time, record] : records_) all += record;
    return all;
  }

 private:
  static std::string key_of(std::string_view record) {
    return std::string(PackedEvent::key_of(first_record(record).payload));
  }

  std::multimap<Nanos, std::string> records_;
  absl::flat_hash_map<std::string, std::size_t> counts_;
};

}  // namespace recon
