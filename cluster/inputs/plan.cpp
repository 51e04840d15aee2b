#include "cluster/inputs/plan.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <map>
#include <set>

#include "cluster/streams/names.h"
#include "formats/extract/subject.h"
#include "formats/rules/file.h"

namespace recon {
namespace {

std::string filter_of(const Source& source, const std::string& subject, std::uint32_t partition) {
  const std::string filter = expand_environment(subject);
  if (!is_valid_filter(filter)) {
    throw InputUnusable(fmt::format("the subject {} of source {} is not a valid NATS subject",
                                    subject, source.name),
                        false);
  }
  return with_partition(filter, std::to_string(partition));
}

bool is_own(const Names& names, const std::string& stream) {
  return stream == names.outcome_stream() || stream.starts_with(Names{names.name}.log_stream()) ||
         stream == names.state_stream() || stream == names.history_stream() ||
         stream.starts_with(names.copy_stream(""));
}

InputUnusable absence_of(const Source& source, const std::string& subject) {
  if (!source.stream.empty()) {
    return {fmt::format("there is no stream {} that can hold the subject {} of source {}: create "
                        "it, or mend `stream` or `subject`",
                        source.stream, subject, source.name),
            true};
  }
  return {fmt::format("no stream holds the subject {} of source {}: create one, or start with "
                      "--create-streams; a copy from another domain or account needs `stream`",
                      subject, source.name),
          true};
}

// Whether some event can be in both streams.
bool share_events(const std::string& stream, const StreamShare& ours, const StreamShare& theirs) {
  const auto copied = [](const CopyStep& step) {
    Filters filters;
    for (const SubjectTransform& each : step.origin.transforms) filters.push_back(each.from);
    return filters;
  };
  return std::ranges::any_of(theirs.steps, [&](const CopyStep& other) {
    const auto is_alike = [&](const CopyStep& step) {
      return step.origin.stream == other.origin.stream && step.origin.api == other.origin.api &&
             !intersection(copied(step), copied(other)).empty();
    };
    return (other.origin.api.empty() && other.origin.stream == stream) ||
           std::ranges::any_of(ours.steps, is_alike);
  });
}

// By stream. Those that only copy from the others are left out.
std::map<std::string, StreamShare> shares_of(const StreamFinder& finder, const Source& source,
                                             const Filters& filters,
                                             const std::set<std::string>& streams) {
  std::map<std::string, StreamShare> shares;
  for (const std::string& stream : streams) {
    StreamShare share = finder.share(stream, filters, streams);
    if (share.stored.is_blurred) {
      throw InputUnusable(
          fmt::format("a subject transform on the way into stream {} drops what tells the subjects "
                      "of source {} from others: name the stored subjects, which are {}",
                      stream, source.name, fmt::join(share.stored.all, ", ")),
          false);
    }
    if (share.stored.ours.empty()) continue;
    for (const auto& [other, theirs] : shares) {
      if (!share_events(stream, share, theirs) && !share_events(other, theirs, share)) continue;
      throw InputUnusable(fmt::format("streams {} and {} hold copies of the same events of source "
                                      "{}: name the one to read with `stream`",
                                      other, stream, source.name),
                          false);
    }
    shares[stream] = std::move(share);
  }
  return shares;
}

// A stream's plan while its sources are being added.
struct Draft {
  InputPlan plan;
  Filters stored;                // all that the stream can hold
  std::vector<Filters> written;  // the subjects of each route's source

  void add(const Rule& rule, std::uint32_t source, const Filters& filters, const StreamInfo& info,
           const StreamShare& share) {
    InputPlan::Route route{source, {}, share.skipped_origins};
    for (const std::string& filter : filters) {
      // One that is renamed now may have been stored as it is before.
      if (intersection({filter}, share.stored.ours).empty() &&
          intersection({filter}, info.spec.subjects).empty()) {
        continue;
      }
      route.filters.push_back(filter);
      if (rule.sources[source].stream.empty() && !any_covers(info.spec.subjects, filter)) {
        plan.open_filters.push_back(filter);
      }
    }
    for (const std::string& renamed : share.stored.ours) {
      if (!any_covers(route.filters, renamed)) route.filters.push_back(renamed);
    }
    for (std::size_t other = 0; other < plan.routes.size(); ++other) {
      const Filters mixed = intersection(route.filters, plan.routes[other].filters);
      if (mixed.empty() || !intersection(filters, written[other]).empty()) continue;
      throw InputUnusable(
          fmt::format("stream {} stores the events of sources {} and {} alike, as {}: give both "
                      "that subject, and tell them apart with `where`",
                      plan.stream, rule.sources[plan.routes[other].source].name,
                      rule.sources[source].name, mixed.front()),
          false);
    }
    for (const CopyStep& step : share.steps) {
      if (std::ranges::find(plan.steps, step) == plan.steps.end()) plan.steps.push_back(step);
    }
    plan.filters.insert(plan.filters.end(), route.filters.begin(), route.filters.end());
    plan.routes.push_back(std::move(route));
    written.push_back(filters);
    stored = share.stored.all;
  }
};

InputPlan complete(Draft draft, const StreamInfo& info) {
  InputPlan& plan = draft.plan;
  if (info.retention == Retention::kWorkQueue) {
    throw InputUnusable(
        fmt::format("stream {0} is a work queue, and reading it would take messages away from its "
                    "workers: give {0} limits or interest retention, or republish it to other "
                    "subjects in a stream that has, and name those in the rule",
                    plan.stream),
        false);
  }
  plan.needs_hold = info.retention == Retention::kInterest;
  plan.hold_expires = plan.needs_hold && info.expires_consumers;
  plan.subjects = info.spec.subjects;
  plan.inflow = info.inflow;
  // Asked before the filters are widened, since a reader of all must have a source for all.
  const auto is_read = [&plan](const std::string& stored) {
    return any_covers(plan.filters, stored);
  };
  if (std::ranges::all_of(draft.stored, is_read)) plan.filters.clear();
  plan.filters = disjoint_cover(std::move(plan.filters));
  return std::move(plan);
}

std::vector<std::string> widen(const std::vector<std::string>& filters,
                               const std::vector<RulePtr>& all_rules) {
  std::vector<std::string> all = filters;
  for (const RulePtr& rule : all_rules) {
    for (const Source& source : rule->sources) {
      if (!source.stream.empty()) continue;
      for (const std::string& subject : source.subjects) {
        for (std::uint32_t partition = 0; partition < rule->partitions; ++partition) {
          all.push_back(filter_of(source, subject, partition));
        }
      }
    }
  }
  all = disjoint_cover(std::move(all));
  std::erase_if(all, [&filters](const std::string& wide) {
    return std::none_of(filters.begin(), filters.end(),
                        [&](const std::string& filter) { return filters_overlap(wide, filter); });
  });
  return all;
}

}  // namespace

bool InputPlan::Route::matches(std::string_view subject) const {
  return any_covers(filters, subject);
}

// The header begins with the origin's name, and after that a colon if it is in another domain.
bool InputPlan::Route::skips(std::string_view headers) const {
  if (skipped_origins.empty()) return false;
  const std::string_view origin = find_header(headers, "Nats-Stream-Source").value_or("");
  return std::ranges::find(skipped_origins, origin.substr(0, origin.find(' '))) !=
         skipped_origins.end();
}

Task<std::vector<std::string>> streams_of(StreamFinder& finder, const Rule& rule,
                                          const Source& source, std::string filter) {
  std::vector<std::string> streams;
  if (!source.stream.empty()) {
    const std::string named = expand_environment(source.stream);
    if (!is_valid_stream_name(named)) {
      throw InputUnusable(
          fmt::format("the stream {} of source {} is not a valid name", source.stream, source.name),
          false);
    }
    const bool exists = co_await finder.load(named);
    if (exists && !finder.share(named, {filter}).stored.ours.empty()) streams.push_back(named);
  } else {
    streams = co_await finder.taking(filter);
  }
  std::erase_if(streams, [&rule](const auto& stream) { return is_own({rule.name}, stream); });
  if (streams.empty() && source.stream.empty()) streams = co_await finder.storing(filter);
  co_return streams;
}

InputPlan plan_of_copy(const Rule& rule, std::uint32_t source) {
  const Names names = names_of(rule);
  const std::string& name = rule.sources[source].name;
  return {
      .stream = names.copy_stream(name), .routes = {{source, {names.copy(name)}}}, .is_copy = true};
}

Task<std::vector<InputPlan>> plan_inputs(Broker& broker, RulePtr rule, std::uint32_t partition) {
  StreamFinder finder(broker);
  std::map<std::string, Draft> drafts;
  std::vector<InputPlan> plans;
  for (std::uint32_t index = 0; index < rule->sources.size(); ++index) {
    const Source& source = rule->sources[index];
    if (source.is_copied()) {
      plans.push_back(plan_of_copy(*rule, index));
      continue;
    }
    Filters filters;
    std::set<std::string> streams;
    for (const std::string& subject : source.subjects) {
      filters.push_back(filter_of(source, subject, partition));
      const auto found = co_await streams_of(finder, *rule, source, filters.back());
      if (found.empty())
        throw absence_of(source, with_partition(subject, std::to_string(partition)));
      streams.insert(found.begin(), found.end());
    }
    const auto shares = shares_of(finder, source, filters, streams);
    if (shares.empty()) throw absence_of(source, source.subjects.front());
    for (const auto& [stream, share] : shares) {
      Draft& draft = drafts[stream];
      draft.plan.stream = stream;
      draft.plan.partition = partition;
      draft.add(*rule, index, filters, finder.info(stream), share);
    }
  }
  for (auto& [stream, draft] : drafts)
    plans.push_back(complete(std::move(draft), finder.info(stream)));
  std::ranges::sort(plans, {}, &InputPlan::stream);
  co_return plans;
}

Task<bool> has_new_stream(Broker& broker, RulePtr rule, const std::vector<InputPlan>& plans) {
  std::set<std::string> open;
  for (const InputPlan& plan : plans)
    open.insert(plan.open_filters.begin(), plan.open_filters.end());
  for (const std::string& filter : open) {
    const std::vector<std::string> streams = co_await broker.find_streams(filter);
    for (const std::string& stream : streams) {
      const auto reads_it = [&](const InputPlan& plan) {
        return plan.stream == stream && !intersection(plan.subjects, {filter}).empty();
      };
      if (is_own({rule->name}, stream) || std::ranges::any_of(plans, reads_it)) continue;
      const StreamInfo info = co_await broker.stream_info(stream);
      if (!intersection(info.spec.subjects, {filter}).empty()) co_return true;
    }
  }
  co_return false;
}

Task<> create_missing_inputs(Broker& broker, RulePtr rule, std::uint32_t partition,
                             std::vector<RulePtr> all_rules) {
  StreamFinder finder(broker);
  std::vector<std::string> missing;
  for (const Source& source : rule->sources) {
    if (!source.stream.empty()) continue;
    for (const std::string& subject : source.subjects) {
      const std::string filter = filter_of(source, subject, partition);
      const auto streams = co_await streams_of(finder, *rule, source, filter);
      if (streams.empty()) missing.push_back(filter);
    }
  }
  if (missing.empty()) co_return;

  const Names own{rule->name, partition};
  const StreamSpec wanted{own.created_input_stream() + own.suffix("_"), widen(missing, all_rules),
                          rule->history, rule->replicas};
  co_await broker.create_stream(wanted);
  StreamInfo info = co_await broker.stream_info(wanted.name);
  std::vector<std::string> subjects = info.spec.subjects;
  subjects.insert(subjects.end(), wanted.subjects.begin(), wanted.subjects.end());
  subjects = disjoint_cover(std::move(subjects));
  if (subjects == disjoint_cover(info.spec.subjects)) co_return;
  info.spec.subjects = subjects;
  co_await broker.update_stream(info.spec);
}

}  // namespace recon
