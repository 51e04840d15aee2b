#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "engine/engine.h"
#include "engine/key_state.h"
#include "proto/log.pb.h"
#include "proto/snapshot.pb.h"

// What a shard leaves to a rebuilt generation, read from its snapshot without an engine.
namespace recon {

// Stands for the missing sources, the fields that differ and the keys of its link, under any rule.
// A resolution holds for the break that the key would be past all its deadlines.
std::uint64_t digest_of_findings(const KeyState& key, const Terms& terms, bool to_resolve);

// What the person who resolved a key had before them: pairs of the hashes of a name and its values.
std::vector<std::uint64_t> case_of(const KeyState& key, const Terms& terms);
// Whether all that both name has the same values.
bool is_same_case(std::span<const std::uint64_t> left, std::span<const std::uint64_t> right);

class Estate {
 public:
  struct Heir {
    RulePtr rule;
    std::uint32_t partition = 0;
    Nanos reach = kDawn;  // as in pb::Silence
  };

  Estate(const pb::ShardSnapshot& snapshot, const EngineOptions& options, Heir heir);

  [[nodiscard]] const Rule& rule() const { return *terms_.back()->rule; }
  [[nodiscard]] const pb::EngineSnapshot& stored() const { return stored_; }
  // The heir's number for each of the stored places.
  void set_places(std::vector<std::uint32_t> places) { places_ = std::move(places); }

  // Appends the name and the pb::Bequest of a packed key, unless it goes to another partition.
  // Returns its shard there.
  std::optional<std::uint32_t> bequeath(std::string_view record, ByteWriter& out);

 private:
  const KeyState& unpack(std::string_view record);
  [[nodiscard]] std::string name_for_heir(std::string_view name, const KeyState& key) const;
  void add_deeds(std::string_view name, const KeyState& key, bool is_carried);
  void add_state(const KeyState& key);

  pb::EngineSnapshot stored_;
  Nanos clock_;
  Heir heir_;
  AllTerms terms_;
  std::vector<std::uint32_t> places_;
  KeyState unpacked_;
  KeyState converted_;
  pb::Bequest bequest_;
  std::string bytes_;
};

}  // namespace recon
