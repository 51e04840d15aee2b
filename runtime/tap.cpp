#include "runtime/tap.h"

namespace recon {

void CopiedRecord::pack(ByteWriter& out) const {
  out.fixed(timing);
  if (timing != Timing::kUnknown) out.fixed(time);
  out.sized(place);
  out.varint(number ? *number + 1 : 0);
  out.sized(headers);
  out.sized(body);
}

CopiedRecord CopiedRecord::unpack(ByteReader& in) {
  CopiedRecord record;
  record.timing = in.fixed<Timing>();
  if (record.timing != Timing::kUnknown) record.time = in.fixed<Nanos>();
  record.place = in.sized();
  if (const std::uint64_t number = in.varint(); number != 0) record.number = number - 1;
  record.headers = in.sized();
  record.body = in.sized();
  return record;
}

}  // namespace recon
