#pragma once

#include <vector>

#include "cluster/audit/log.h"
#include "cluster/audit/report.h"

// What one log adds to a period's report.
namespace recon {

// At a rebuild's end, all keys of the old generation are taken out of the books, and all of the new
// one are entered. That goes wrong for a key that only one of them has forgotten.
class BookTransfer {
 public:
  // Only keys that began before this can have been forgotten.
  explicit BookTransfer(Nanos forgotten_before) : forgotten_before_(forgotten_before) {}

  void note_old(const Holding& key);
  void note_new(const Holding& key);
  void note_doubts(const Calendar& calendar, Books& books) const;

 private:
  Nanos forgotten_before_;
  std::map<Nanos, int>
      surplus_;  // of old keys, by when they began, since a rebuild may rename them
};

// That of the log's generation.
struct PartInPeriod {
  BookTransfer* takes_over = nullptr;  // if the period has begun in the generation before
  BookTransfer* hands_over = nullptr;  // if it goes on in the next
  bool rejudges = false;               // its silence tells how punctual the sources were until then
  bool is_replaced = false;
};

// Returns the earliest time that the log has shown.
Task<Nanos> account_for_log(Audit& audit, std::uint32_t partition,
                            const std::vector<AuditStart>& starts, PartInPeriod part,
                            PeriodReport& report);

// For when all logs have added their resolutions, deeds and open items.
void put_lists_in_order(PeriodReport& report);

}  // namespace recon
