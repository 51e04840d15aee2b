#pragma once

#include <vector>

#include "cluster/audit/log.h"
#include "cluster/audit/report.h"

// What one log adds to a period's report.
namespace recon {

// That of the log's generation.
struct PartInPeriod {
  bool takes_over = false;  // the period has begun in the generation before
  bool rejudges = false;    // its silence tells how punctual the sources were until then
  bool is_replaced = false;
  bool is_last = true;
};

// Returns the earliest time that the log has shown.
Task<Nanos> account_for_log(Audit& audit, std::uint32_t partition,
                            const std::vector<AuditStart>& starts, PartInPeriod part,
                            PeriodReport& report);

// For when all logs have added their resolutions, deeds and open items.
void put_lists_in_order(PeriodReport& report);

}  // namespace recon
