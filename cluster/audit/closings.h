#pragma once

#include <optional>

#include "cluster/audit/report.h"

// A closing is the report of one day, computed while the log still has that day and kept for good.
// Reports that reach further back than the log are put together from them.
namespace recon {

// Stores the next closing, if the clock has passed its end. Returns the clock at which to call
// this again.
Task<Nanos> close_period(Audit& audit);

// As report_from_log, but it reaches back as far as the closings do. There it goes by their ends.
Task<PeriodReport> report_period(Audit& audit, std::optional<Nanos> from, std::optional<Nanos> to);

// All that is known now, with the money of these booking days.
Task<PeriodReport> report_by_booking(Audit& audit, BookingDays days);

// Checks their chain and their parts, and that it still holds the link of an earlier report.
Task<> verify_closings(Audit& audit, std::optional<ChainHead> earlier, Verification& result);

}  // namespace recon
