#pragma once

#include <absl/container/flat_hash_map.h>

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string_view>
#include <vector>

#include "engine/key_state.h"
#include "engine/key_table.h"

namespace recon {

// A shard's keys, of which one at a time is open for change. Ordinary keys rest packed; a large one
// stays unpacked, and its record holds only the key.
class KeyStore {
 public:
  explicit KeyStore(const AllTerms& terms) : terms_(terms) {}

  // Is shown each key as it is opened or created, and again as it is saved.
  using Watcher = std::function<void(std::string_view name, const KeyState& key, bool is_saved)>;
  void watch(Watcher watcher) { watcher_ = std::move(watcher); }

  // Null if the key is not held. `key` must stay valid until it is saved.
  KeyState* open(std::string_view key);
  // Opens the key that open() did not find.
  KeyState& create(const KeyHead& head);
  KeyState& open(std::uint32_t slot);
  // Stands in for open(), for a new key that will never be saved.
  void name_unstored(std::string_view key) { key_ = key; }

  [[nodiscard]] std::string_view open_key() const { return key_; }
  [[nodiscard]] std::uint32_t open_slot() const { return slot_.value_or(0); }
  // Stores the open key, closes it and returns its slot.
  std::uint32_t save();
  void close_unchanged();
  void erase(std::uint32_t slot);

  [[nodiscard]] std::string_view key(std::uint32_t slot) const { return table_.key(slot); }
  [[nodiscard]] KeyHead head(std::uint32_t slot) const;
  [[nodiscard]] std::size_t bytes() const { return table_.record_bytes() + large_bytes_; }
  [[nodiscard]] bool empty() const { return table_.record_bytes() == 0; }

  [[nodiscard]] std::size_t count() const { return table_.count(); }
  [[nodiscard]] std::uint32_t slot_count() const { return table_.slot_count(); }
  // Empty for a free slot and for a large key.
  [[nodiscard]] std::string_view packed_record(std::uint32_t slot) const;
  [[nodiscard]] bool is_free(std::uint32_t slot) const { return table_.record(slot).empty(); }
  // Also of a large key, which is packed into `scratch`.
  [[nodiscard]] std::string_view any_record(std::uint32_t slot, Detail detail,
                                            ByteWriter& scratch) const;
  // Throws Damaged if the record's rule is not known.
  [[nodiscard]] KeyHead head_of(std::string_view record) const;
  // Readies the cache for the first few records, and returns the rest.
  [[nodiscard]] std::string_view prefetch(std::string_view records) const;

  // Every record, each after its length.
  void pack_all(ByteWriter& out) const;
  // Adds one of those, and returns its slot.
  std::uint32_t restore(std::string_view record);

 private:
  struct Large {
    std::unique_ptr<KeyState> state;
    std::size_t bytes = 0;
  };

  KeyState& blank(const KeyHead& head);
  KeyState& shown(bool is_saved) {
    if (watcher_) [[unlikely]]
      watcher_(key_, *open_, is_saved);
    return *open_;
  }
  void measure(Large& large);
  [[nodiscard]] const Terms& terms_of(const KeyHead& head) const;

  const AllTerms& terms_;
  Watcher watcher_;
  KeyTable table_;
  absl::flat_hash_map<std::uint32_t, Large> large_;
  std::size_t large_bytes_ = 0;

  std::string_view key_;
  std::uint32_t hash_ = 0;
  std::optional<std::uint32_t> slot_;
  KeyState* open_ = nullptr;
  std::unique_ptr<KeyState> ordinary_ = std::make_unique<KeyState>();
  ByteWriter packed_;
};

}  // namespace recon
