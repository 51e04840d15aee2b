#pragma once

#include <cstddef>

namespace recon::test {

// Whether a node may have `load` shards once the placement is at rest.
inline bool is_fair_share(std::size_t load, std::size_t shards, std::size_t partitions,
                          std::size_t nodes) {
  const auto rounded_up = [](std::size_t count, std::size_t by) { return (count + by - 1) / by; };
  const std::size_t each = shards / partitions;
  if (nodes <= partitions) {
    return load == partitions / nodes * each || load == rounded_up(partitions, nodes) * each;
  }
  return load >= each / rounded_up(nodes, partitions) &&
         load <= rounded_up(each, nodes / partitions);
}

}  // namespace recon::test
