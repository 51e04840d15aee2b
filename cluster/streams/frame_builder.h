#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <optional>
#include <string_view>
#include <vector>

#include "engine/record.h"
#include "engine/rule.h"
#include "formats/extract/decoder.h"
#include "proto/log.pb.h"

namespace recon {

// Gathers the records of the next frame. They must come in the order of their times.
class FrameBuilder {
 public:
  using Group = std::map<std::uint32_t, ByteWriter>;  // records by shard

  FrameBuilder(RulePtr rule, std::uint32_t partition);

  // Sets what the records may take of one message, beside the rest of a frame like this one.
  void set_room(std::size_t max_payload, const pb::Frame& frame);
  // Events beyond so many bytes wait for the next frame. Unlike the room, it cuts no record.
  void set_target(std::size_t bytes) { target_ = bytes; }
  [[nodiscard]] std::size_t room() const { return room_; }
  [[nodiscard]] static std::size_t least_room(std::size_t max_payload);

  // While a clock is given, records go ahead of it. Those that cannot have to wait.
  void lead_from(std::optional<Nanos> clock) { lead_from_ = clock; }

  // False, with nothing added, if the record has to wait for the next frame.
  bool add(const DecodedRecords::Entry& entry, std::string_view record, Origin origin);
  bool add_group(const Group& group);  // all in one frame, whose room they must not exceed
  bool add_gap(Nanos time, const Gap& gap);
  // What every shard applies last. Nothing more is added to a frame that has some.
  ByteWriter& for_all() { return for_all_; }

  [[nodiscard]] bool empty() const { return bytes_ == 0 && for_all_.size() == 0; }
  [[nodiscard]] bool is_over_half_full() const { return bytes_ > room_ / 2; }
  [[nodiscard]] const std::vector<std::string>& gap_streams() const { return gap_streams_; }

  // Puts the records into the frame, whose clock is set, and starts again.
  void move_into(pb::Frame& frame);

 private:
  bool add_ahead(std::uint32_t shard, std::string_view record, Nanos clock);

  RulePtr rule_;
  std::uint32_t first_shard_;  // of the partition, which counts its filtered records
  std::size_t room_ = 0;
  std::size_t target_ = SIZE_MAX;
  std::size_t bytes_ = 0;
  std::optional<Nanos> lead_from_;
  std::vector<ByteWriter> sections_;
  std::vector<std::uint64_t> filtered_;  // by source
  ByteWriter for_all_;
  std::vector<std::string> gap_streams_;
};

}  // namespace recon
