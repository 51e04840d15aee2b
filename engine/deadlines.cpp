#include "engine/deadlines.h"

#include <algorithm>

#include "engine/verdict.h"

namespace recon {

Nanos source_deadline(const KeyState& key, const Terms& terms, std::size_t source,
                      Nanos otherwise) {
  const Rule& rule = *terms.rule;
  Nanos start = key.head.round_start;
  if (key.head.is_due_at_once) return start;
  if (const auto after = rule.sources[source].after; after && key.has_reported(*after)) {
    start =
        std::max(start, key.sources[*after].first_heard.value_or(FirstHeard{kDawn, kDawn}).latest);
  } else if (after) {
    if ((missing_sources(key, terms) & source_bit(*after)) != 0) return kNever;
    start = source_deadline(key, terms, *after, otherwise);  // it need never come
  }
  const std::optional<Span>& within =
      rule.sources[source].within ? rule.sources[source].within : rule.within;
  return start == kNever ? kNever : (within ? rule.calendar.end_of(*within, start) : otherwise);
}

void note_dues(KeyState& key, const Terms& terms, Nanos otherwise, std::optional<Nanos> passed) {
  KeyHead& head = key.head;
  if (!terms.has_own_deadlines || head.is_dormant) return head.dues.reset();
  const SourceSet missing = missing_sources(key, terms);
  Dues dues{kNever, kNever, head.round_start, passed ? 0 : head.dues.value_or(Dues()).overdue};
  Nanos last = head.round_start;
  std::optional<Nanos> last_for_correction;
  for (std::size_t source = 0; source < terms.roles.size(); ++source) {
    const Nanos own = source_deadline(key, terms, source, otherwise);
    if (own == kNever) continue;
    dues.last = std::max(dues.last, own);
    if ((missing & source_bit(source)) != 0) {
      dues.deadline = std::min(dues.deadline, own);
      if (own < passed.value_or(kDawn)) dues.overdue |= source_bit(source);
      if ((dues.overdue & source_bit(source)) == 0) dues.next = std::min(dues.next, own);
    } else if (key.has_reported(source)) {
      last = std::max(last, own);
      if (terms.rule->sources[source].expect != Expect::kOne)
        last_for_correction = std::max(last_for_correction.value_or(own), own);
    }
  }
  if (missing == 0) dues.deadline = last_for_correction.value_or(last);
  head.dues = dues;
  head.awaits_deadline = is_break(head.status) && dues.next != kNever;
}

bool has_latecomer(const KeyState& key, const Terms& terms, Nanos otherwise) {
  for (std::size_t source = 0; source < terms.roles.size(); ++source) {
    const std::optional<FirstHeard>& heard = key.sources[source].first_heard;
    if (key.has_reported(source) && heard &&
        heard->earliest > source_deadline(key, terms, source, otherwise))
      return true;
  }
  return false;
}

}  // namespace recon
