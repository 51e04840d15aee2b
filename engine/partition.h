#pragma once

#include <cstdint>
#include <string_view>

#include "engine/record.h"
#include "engine/rule.h"
#include "engine/scope.h"

// Which partition and shard a record belongs to. All of it is part of the stored format.
namespace recon {

inline constexpr std::uint32_t kMaxPartitions = 64;

// What the NATS subject mapping {{partition(N, ...)}} gives for the key's parts as tokens.
std::uint32_t partition_of_key(const Rule& rule, std::string_view key);

// The shards of a partition are those that leave its number when divided by the count.
inline std::uint32_t shard_of_key(const Rule& rule, std::string_view key) {
  if (!rule.scope.empty()) return shard_of_scope(split_key(rule, key).scope, rule.shards);
  if (rule.partitions == 1) return shard_of_key(key, rule.shards);
  return partition_of_key(rule, key) +
         rule.partitions * shard_of_key(key, rule.shards / rule.partitions);
}

// A record without a usable key stays in the partition that read it.
inline std::uint32_t shard_of_origin(const Rule& rule, std::uint32_t partition, Origin origin) {
  return partition + rule.partitions * shard_of_origin(origin, rule.shards / rule.partitions);
}

}  // namespace recon
