#pragma once

#include <cstdint>
#include <map>
#include <set>
#include <string>
#include <vector>

#include "engine/engine.h"

namespace recon {

class MemorySegments final : public SegmentStore {
 public:
  void put(std::uint64_t id, std::string_view bytes) override {
    held[id] = bytes;
    ++writes;
  }

  bool get(std::uint64_t id, std::string& bytes) override {
    ++reads;
    const auto found = held.find(id);
    if (found != held.end()) bytes = found->second;
    return found != held.end();
  }

  // As a disk does with each snapshot.
  void keep_only(const std::vector<std::uint64_t>& ids) {
    const std::set<std::uint64_t> kept(ids.begin(), ids.end());
    std::erase_if(held, [&kept](const auto& segment) { return !kept.contains(segment.first); });
  }

  std::map<std::uint64_t, std::string> held;
  std::size_t reads = 0;
  std::size_t writes = 0;
};

}  // namespace recon
