#pragma once

#include "engine/record.h"
#include "proto/log.pb.h"

namespace recon {

pb::GapRecord to_proto(const Gap& gap);
Gap from_proto(const pb::GapRecord& stored);
Resolution from_proto(const pb::ResolveRecord& stored);
Rejected from_proto(const pb::RejectedRecord& stored);

// Appends a record whose reason and payload have been cut to size already.
void write_rejected(ByteWriter& out, Nanos time, const Rejected& rejected);
void write_hand_over(ByteWriter& out, Nanos time, const pb::HandOverRecord& record);

}  // namespace recon
