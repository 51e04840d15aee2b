#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "app/init/side.h"

namespace recon::init {

// How two series compare, in keys that both sides have.
struct Agreement {
  std::size_t compared = 0;
  std::size_t agreeing = 0;
  std::size_t filled = 0;  // that are not blank on both sides
  std::size_t alike = 0;   // of those: recognisably the same
  double by_chance = 0;    // how many would be alike if the values were shuffled

  [[nodiscard]] std::size_t differing() const { return compared - agreeing; }
  // From 0 for what chance would give, to 1.
  [[nodiscard]] double beyond_chance() const;
};

// The rows of all sides, by their keys.
class Pairing {
 public:
  // By side and row. A row whose key is 0 has none.
  explicit Pairing(const std::vector<Hashes>& keys);

  [[nodiscard]] std::size_t keys() const { return keys_; }
  [[nodiscard]] std::span<const std::uint32_t> rows(std::size_t side, std::size_t key) const;
  [[nodiscard]] std::vector<std::size_t> shared_keys(std::size_t left, std::size_t right) const;

  struct Counts {
    std::size_t keys = 0;
    std::size_t repeated = 0;  // keys
    std::size_t keyed_rows = 0;
    std::size_t keyless_rows = 0;
  };
  [[nodiscard]] const Counts& counts(std::size_t side) const { return sides_[side].counts; }
  // The fewest keys, and rows, that the first side shares with another.
  [[nodiscard]] std::size_t shared() const { return shared_; }
  [[nodiscard]] std::size_t shared_rows() const { return shared_rows_; }
  // Whether several sides repeat the same key, or have rows without one.
  [[nodiscard]] bool is_tangled() const { return is_tangled_; }

  // The rows of each key of its side then go by it, and no longer by their places.
  void order_by(const Series& series);

  // With one value for each key, by the side's `expect`.
  [[nodiscard]] Series fold(const Series& series) const;
  [[nodiscard]] Agreement compare(const Series& left, const Series& right) const;

  std::vector<Expect> expect;  // by side; kOne takes a key's first row

 private:
  struct Groups {
    std::vector<std::uint32_t> starts;  // by key, in `rows`
    std::vector<std::uint32_t> rows;
    Counts counts;
  };

  void count();

  std::size_t keys_ = 0;
  std::vector<Groups> sides_;
  std::size_t shared_ = 0;
  std::size_t shared_rows_ = 0;
  bool is_tangled_ = false;
};

}  // namespace recon::init
