#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "app/init/input.h"
#include "app/init/overlap.h"

namespace recon::init {

// Some or all of an input's rows, in their order.
struct Sample {
  std::uint64_t records = 0;  // of the whole input
  std::vector<Row> rows;
};

// Takes rows that belong together from inputs that are too long to be held.
class Sampler {
 public:
  // One column of each input. Rows that have the same value there are taken or left together.
  using Anchor = std::vector<std::size_t>;

  // Throws Error if an input has no records. The inputs must outlive this.
  explicit Sampler(std::vector<Input>& inputs);

  // The columns that share most values, the best first. None if all rows can be held.
  [[nodiscard]] std::vector<Anchor> anchors() const;

  // The first rows. It can be called once.
  std::vector<Sample> take_first();
  // With the rows that stand out: those at either end, the first with each kind of value in a
  // column, and some whose anchor repeats.
  std::vector<Sample> take(const Anchor& anchor);

 private:
  struct Census {
    Sample first;
    std::vector<Hashes> sketches;  // by column: the smallest hashes of its values
    std::vector<std::uint64_t> odd_rows;
  };

  void survey(Input& input);

  std::vector<Input>& inputs_;
  std::vector<Census> censuses_;
};

}  // namespace recon::init
