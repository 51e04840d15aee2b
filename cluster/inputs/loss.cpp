#include "cluster/inputs/loss.h"

#include <algorithm>

#include "formats/extract/source_paths.h"
#include "formats/extract/subject.h"

namespace recon {
namespace {

// What a hole and a subject may take of an answer, which must fit the server's max_payload.
constexpr std::size_t kHoleBytes = 32;
constexpr std::size_t kSubjectBytes = 256;
// Each batch may need the list, so a longer one would hold the server up.
constexpr std::size_t kMostHolesListed = 1000;

bool is_subject_path(const std::string& path) {
  return path == "$subject" || path.starts_with("$subject.");
}

bool reads_only_subject(const Expression& expression) {
  return std::ranges::all_of(paths_in(expression), is_subject_path);
}

// A subject of a key-value bucket is one row, wherever the rule finds its key.
bool keeps_last_of_each_subject(const Source& source, const std::vector<std::string>& filters) {
  const auto is_bucket = [](const std::string& filter) { return filter.starts_with("$KV."); };
  const auto tests_subject = [](const PathTest& test) { return is_subject_path(test.path); };
  return source.expect == Expect::kLatest && !source.delta && !source.order_by &&
         source.each.empty() && std::ranges::all_of(source.where, tests_subject) &&
         (std::ranges::all_of(filters, is_bucket) ||
          (!source.key.empty() && std::ranges::all_of(source.key, reads_only_subject)));
}

bool may_be_dropped(const Skip& skip, const LossFinder::Passage& passage, const StreamInfo& info) {
  return skip.first < info.first_sequence &&
         may_have_dropped(info, std::max(skip.from, passage.stored_after));
}

// An overwrite leaves a later message, and never lowers their number. The other limits do, but only
// from the head.
bool may_be_overwritten(const Skip& skip, const LossFinder::Passage& passage,
                        const StreamInfo& info) {
  if (info.limits.per_subject == 0 || info.limits.has_unmarked_ttls || !skip.to) return false;
  if (may_be_dropped(skip, passage, info)) return false;
  return info.messages >= passage.held_before ||
         (skip.first >= info.first_sequence && may_have_dropped(info, info.created));
}

}  // namespace

std::vector<Skip> skips_in(const MessageBatch& messages, std::uint64_t after, Nanos floor) {
  std::vector<Skip> skips;
  for (std::size_t index = 0; index < messages.size(); ++index) {
    const MessageBatch::Message message = messages[index];
    if (message.sequence > after + 1) {
      skips.push_back({after + 1, message.sequence - 1, floor, message.time});
    }
    after = std::max(after, message.sequence);
    floor = std::max(floor, message.time);
  }
  return skips;
}

std::uint64_t hole_count(const StreamInfo& info) {
  if (info.messages == 0) return 0;
  const std::uint64_t sequences = info.last_sequence - info.first_sequence + 1;
  return sequences - std::min(sequences, info.messages);
}

bool may_have_dropped(const StreamInfo& info, Nanos time) {
  const StreamLimits& limits = info.limits;
  // A stream that is full of bytes has room for less than the message that it dropped last.
  const std::uint64_t slack =
      std::max(limits.bytes / 10, 2 * info.bytes / std::max<std::uint64_t>(info.messages, 1));
  return (info.spec.max_age > 0 && later(time, info.spec.max_age) <= info.now) ||
         (limits.messages > 0 && info.messages >= limits.messages) ||
         (limits.bytes > 0 && info.bytes + slack >= limits.bytes);
}

bool absorb(Gap& gap, const Gap& next, Nanos within) {
  if (gap.kind != next.kind || gap.last_sequence == 0 || next.last_sequence == 0 ||
      next.from > later(gap.to, within)) {
    return false;
  }
  gap.last_sequence = next.last_sequence;
  gap.to = std::max(gap.to, next.to);
  return true;
}

bool is_read_by(const InputPlan& plan, std::string_view subject) {
  return plan.filters.empty() || any_covers(plan.filters, subject);
}

LossFinder::LossFinder(Broker& broker, RulePtr rule, InputPlan plan)
    : broker_(broker), rule_(std::move(rule)), plan_(std::move(plan)) {}

// Our hold makes an interest stream store all that we read.
bool LossFinder::has_harmless_holes(const StreamInfo& info) const {
  return info.skips_sequences && (!plan_.needs_hold || !plan_.filters.empty());
}

bool LossFinder::needs_whole_stream(const StreamInfo& info) const {
  const std::size_t most =
      std::min(kMostHolesListed, broker_.connection().max_payload / kHoleBytes);
  return !has_harmless_holes(info) && (info.limits.per_subject > 0 || hole_count(info) > most);
}

bool LossFinder::needs_holes(const StreamInfo& info) const {
  return !has_harmless_holes(info) && hole_count(info) > 0;
}

bool LossFinder::overwrites_lose_nothing(const StreamInfo& info) const {
  return info.limits.per_subject > 0 && !info.limits.has_unmarked_ttls &&
         std::ranges::all_of(plan_.routes, [this](const InputPlan::Route& route) {
           return keeps_last_of_each_subject(rule_->sources[route.source], route.filters);
         });
}

Task<std::vector<Gap>> LossFinder::gaps_in(Passage passage, StreamInfo info) {
  const bool is_lossless = overwrites_lose_nothing(info);
  std::optional<bool> is_of_others;
  std::vector<Gap> gaps;
  for (const Skip& skip : passage.skips) {
    const std::optional<Skip> part = removed_of(skip, passage, info);
    if (!part) continue;
    const Skip& removed = *part;
    const bool is_earlier = removed.last <= passage.earlier_through;
    const bool is_pushed_out = may_be_overwritten(removed, passage, info);
    if (is_pushed_out && is_lossless && is_earlier) continue;
    if (is_pushed_out && !is_lossless && !plan_.filters.empty()) {
      if (!is_of_others) is_of_others = co_await only_others_overflow(info.limits.per_subject);
      if (*is_of_others) continue;
    }

    const Nanos end = info.last_time >= removed.from ? info.last_time : info.now;
    Gap found = gap("messages expired or were removed before they were read", removed.from,
                    removed.to.value_or(end));
    found.first_sequence = removed.first;
    found.last_sequence = removed.last;
    if (is_earlier) {
      found.kind = Gap::Kind::kBeforeStart;
      found.from = kDawn;  // no skip begins before the start
      found.to = removed.to.value_or(info.last_time);
    } else if (is_pushed_out && is_lossless) {
      if (rule_->edition < 2) continue;
      found.kind = Gap::Kind::kOverwritten;
      found.to = end;
    }
    if (gaps.empty() || !absorb(gaps.back(), found, longest_wait(*rule_))) {
      gaps.push_back(std::move(found));
    }
  }
  co_return gaps;
}

// From the first to the last of its sequences that were removed, if any were.
std::optional<Skip> LossFinder::removed_of(Skip skip, const Passage& passage,
                                           const StreamInfo& info) const {
  const bool is_at_head = skip.first < info.first_sequence;
  if (has_harmless_holes(info)) {
    if (!may_be_dropped(skip, passage, info)) return std::nullopt;
  } else if (!passage.is_filtered) {
    return skip;
  }
  const auto begin = std::ranges::lower_bound(info.holes, skip.first);
  const auto end = std::ranges::upper_bound(info.holes, skip.last);
  if (!is_at_head && begin == end) return std::nullopt;
  if (!is_at_head) skip.first = *begin;
  skip.last = begin != end ? *std::prev(end) : std::min(skip.last, info.first_sequence - 1);
  if (skip.last + 1 == info.first_sequence && info.messages > 0) skip.to = info.first_time;
  return skip;
}

// A message that the limit on each subject has removed leaves that subject full.
Task<bool> LossFinder::only_others_overflow(std::uint64_t limit) {
  const std::size_t most = broker_.connection().max_payload / kSubjectBytes;
  const auto counts = co_await broker_.list_subjects(plan_.stream, ">", most);
  if (!counts) co_return false;
  bool is_any_full = false;
  for (const auto& [subject, count] : *counts) {
    if (count < limit) continue;
    if (is_read_by(plan_, subject)) co_return false;
    is_any_full = true;
  }
  co_return is_any_full;
}

Gap LossFinder::gap(const char* reason, Nanos from, Nanos to) const {
  Gap gap;
  gap.stream = plan_.stream;
  for (const InputPlan::Route& route : plan_.routes) {
    gap.sources.push_back(rule_->sources[route.source].name);
  }
  gap.reason = reason;
  gap.from = from;
  gap.to = std::max(from, to);
  return gap;
}

}  // namespace recon
