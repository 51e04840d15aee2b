#pragma once

#include "engine/record.h"
#include "proto/log.pb.h"

namespace recon {

pb::GapRecord to_proto(const Gap& gap);
Gap from_proto(const pb::GapRecord& stored);
Rejected from_proto(const pb::RejectedRecord& stored);

}  // namespace recon
