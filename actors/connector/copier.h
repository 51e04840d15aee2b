#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "actors/connector/connector.h"
#include "cluster/copies/copy_stream.h"

namespace recon {

// Appends hauls to a source's copy. Each append expects the one before and holds the position, so
// whoever reads the last message can go on. After any failure, make another.
class Copier {
 public:
  Copier(Context& context, const ConnectorSettings& settings);

  // Finds where the copy ends, or begins it. `read` is as in the settings.
  Task<TapRequest> resume(Mark read);
  // A time that has passed on the clock of every server. Throws BrokerError if others have
  // appended.
  Task<Nanos> read_clock();
  // False if the last position is not stored yet, since no record came with it.
  Task<bool> store(std::vector<Haul> hauls);
  // Whether a note has come that the tap does not know of.
  Task<bool> has_foreign_note();

  // Its time is 0 until the source has answered a probe.
  [[nodiscard]] Mark mark() const { return {last_.era(), sequence_, mark_}; }

 private:
  Task<> append(Haul& haul);
  Task<> pass_over_loss(std::uint64_t through);
  Task<> keep_notes();

  Context& context_;
  const ConnectorSettings& settings_;
  const Source& source_;
  Names names_;
  std::string stream_;
  pb::Copy last_;               // without its records
  std::uint64_t sequence_ = 0;  // of that
  std::uint64_t last_note_ = 0;
  Nanos mark_ = 0;
  Nanos appended_at_ = kDawn;
  std::size_t haul_bytes_ = 0;
};

}  // namespace recon
