#include "actors/router/stray_watch.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <set>

#include "cluster/inputs/peek.h"
#include "cluster/inputs/plan.h"
#include "cluster/streams/rule_store.h"
#include "formats/extract/subject.h"
#include "formats/rules/file.h"

namespace recon {
namespace {

constexpr Nanos kFirstPause = kSecond;
constexpr Nanos kPause = 5 * kSecond;
constexpr std::size_t kMostSubjectsListed = 10'000;
constexpr std::size_t kListedSubjectBytes = 256;  // the list must fit max_payload
constexpr std::uint64_t kSampledSequences = 100;
constexpr std::size_t kMostSubjectsShown = 3;

struct Suspects {
  Filters read;                   // by some partition
  std::set<std::string> suspect;  // where else a producer may have meant to reach a source
};

Suspects filters_of(const Rule& rule) {
  Suspects filters;
  for (const Source& source : rule.sources) {
    for (const std::string& subject : source.subjects) {
      const std::string pattern = expand_environment(subject);
      for (std::uint32_t partition = 0; partition < rule.partitions; ++partition) {
        filters.read.push_back(with_partition(pattern, std::to_string(partition)));
      }
      // The first number too many is named as well, for a stream that can only be sampled.
      filters.suspect.insert({with_partition(pattern, "*"), with_partition(pattern, ""),
                              with_partition(pattern, std::to_string(rule.partitions))});
    }
  }
  filters.suspect.erase("");
  return filters;
}

// Of a stream with very many subjects, only those of its newest messages, or else the oldest
// match's.
Task<std::vector<std::string>> subjects_under(Broker& broker, std::string stream,
                                              std::string filter) {
  const std::size_t most =
      std::min(kMostSubjectsListed, broker.connection().max_payload / kListedSubjectBytes);
  const auto listed = co_await broker.list_subjects(stream, filter, most);
  std::vector<std::string> subjects;
  if (listed) {
    for (const auto& entry : *listed) subjects.push_back(entry.first);
    co_return subjects;
  }
  Peeker peeker(broker, stream, filter);
  const StreamInfo info = co_await broker.stream_info(stream);
  std::uint64_t from = info.last_sequence - std::min(info.last_sequence, kSampledSequences);
  while (from <= info.last_sequence) {
    const auto message = co_await peeker.next(from);
    if (!message) break;
    subjects.push_back(message->subject);
    from = message->sequence + 1;
  }
  if (!subjects.empty()) co_return subjects;
  const auto oldest = co_await peeker.next(1);
  if (oldest) subjects.push_back(oldest->subject);
  co_return subjects;
}

Task<std::set<std::string>> strays_in(Broker& broker, std::string stream, const Suspects& filters) {
  StreamFinder finder(broker);
  const bool exists = co_await finder.load(stream);
  const Filters stored = exists ? finder.share(stream, {}).stored.all : Filters();
  std::set<std::string> strays;
  for (const std::string& suspect : filters.suspect) {
    const auto may_hold_strays = [&](const std::string& taken) {
      return filters_overlap(taken, suspect) && !any_covers(filters.read, taken);
    };
    if (std::ranges::none_of(stored, may_hold_strays)) continue;
    const std::vector<std::string> subjects = co_await subjects_under(broker, stream, suspect);
    for (const std::string& subject : subjects) {
      if (!any_covers(filters.read, subject)) strays.insert(subject);
    }
  }
  co_return strays;
}

std::string describe(const Rule& rule, const std::string& stream,
                     const std::set<std::string>& strays) {
  std::vector<std::string> shown(strays.begin(), strays.end());
  shown.resize(std::min(shown.size(), kMostSubjectsShown));
  return fmt::format(
      "stream {} holds messages that no partition reads, on {}{}: the partitions are 0 to {}, so "
      "mend the producer or the subject mapping, send them again, and purge those subjects",
      stream, fmt::join(shown, ", "), strays.size() > shown.size() ? " and more" : "",
      rule.partitions - 1);
}

Task<std::vector<std::string>> find_strays(Broker& broker, RulePtr rule) {
  std::set<std::string> inputs;
  for (std::uint32_t partition = 0; partition < rule->partitions; ++partition) {
    const std::vector<InputPlan> plans = co_await plan_inputs(broker, rule, partition);
    for (const InputPlan& plan : plans) inputs.insert(plan.stream);
  }
  const Suspects filters = filters_of(*rule);
  std::vector<std::string> problems;
  for (const std::string& stream : inputs) {
    const std::set<std::string> strays = co_await strays_in(broker, stream, filters);
    if (!strays.empty()) problems.push_back(describe(*rule, stream, strays));
  }
  co_return problems;
}

}  // namespace

Task<> watch_for_strays(Context& context, Router& router) {
  for (Nanos pause = kFirstPause;; pause = kPause) {
    co_await context.loop.sleep(pause);
    try {
      const auto latest = co_await latest_rule(context.broker, router.names);
      if (!latest || latest->rule->generation != router.names.generation) continue;
      if (latest->rule->partitions == 1) co_return;
      std::vector<std::string> problems = co_await find_strays(context.broker, latest->rule);
      router.reporter.status.strays = std::move(problems);
      router.reporter.send_soon();
    } catch (const Error& error) {
      context.runtime.probe().log(
          Severity::kDebug, "could not look for stray messages",
          {{"reconciliation", router.names.name}, {"reason", error.what()}});
    }
  }
}

}  // namespace recon
