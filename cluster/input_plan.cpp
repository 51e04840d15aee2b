#include "cluster/input_plan.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <set>

#include "cluster/names.h"
#include "formats/rule_file.h"
#include "formats/subject.h"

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

Task<std::vector<std::string>> streams_with(Broker& broker, Names names, std::string filter) {
  auto streams = co_await broker.find_streams(filter);
  std::erase_if(streams, [&names](const std::string& stream) {
    return stream == names.outcome_stream() || stream.starts_with(names.log_stream()) ||
           stream == names.state_stream() || stream == names.history_stream();
  });
  co_return streams;
}

void complete(InputPlan& plan, const StreamInfo& info) {
  if (info.retention == Retention::kWorkQueue) {
    throw InputUnusable(
        fmt::format("stream {0} is a work queue, and reading it would take messages away from its "
                    "workers: give {0} limits or interest retention, or republish it to other "
                    "subjects in a stream that has, and name those in the rule",
                    plan.stream),
        false);
  }
  plan.needs_hold = info.retention == Retention::kInterest;
  std::copy_if(plan.filters.begin(), plan.filters.end(), std::back_inserter(plan.open_filters),
               [&info](const std::string& filter) {
                 return std::none_of(info.spec.subjects.begin(), info.spec.subjects.end(),
                                     [&](const auto& own) { return filter_covers(own, filter); });
               });
  plan.filters = disjoint_cover(std::move(plan.filters));
  const auto is_read = [&plan](const std::string& subject) {
    return std::any_of(plan.filters.begin(), plan.filters.end(),
                       [&](const std::string& filter) { return filter_covers(filter, subject); });
  };
  if (std::all_of(info.spec.subjects.begin(), info.spec.subjects.end(), is_read)) {
    plan.filters.clear();
  }
}

std::vector<std::string> widen(const std::vector<std::string>& filters,
                               const std::vector<RulePtr>& all_rules) {
  std::vector<std::string> all = filters;
  for (const RulePtr& rule : all_rules) {
    for (const Source& source : rule->sources) {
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

Task<std::vector<InputPlan>> plan_inputs(Broker& broker, RulePtr rule, std::uint32_t partition) {
  const Names names{rule->name};
  std::map<std::string, InputPlan> by_stream;
  for (std::uint32_t index = 0; index < rule->sources.size(); ++index) {
    const Source& source = rule->sources[index];
    for (const std::string& subject : source.subjects) {
      const std::string filter = filter_of(source, subject, partition);
      const auto streams = co_await streams_with(broker, names, filter);
      if (streams.empty()) {
        throw InputUnusable(
            fmt::format("no stream holds the subject {} of source {}: create one, "
                        "or start with --create-streams",
                        with_partition(subject, std::to_string(partition)), source.name),
            true);
      }
      for (const std::string& stream : streams) {
        InputPlan& plan = by_stream[stream];
        if (plan.routes.empty() || plan.routes.back().source != index) {
          plan.routes.push_back({index, {}});
        }
        plan.routes.back().filters.push_back(filter);
        plan.filters.push_back(filter);
      }
    }
  }
  std::vector<InputPlan> plans;
  for (auto& entry : by_stream) {
    entry.second.stream = entry.first;
    entry.second.partition = partition;
    const StreamInfo info = co_await broker.stream_info(entry.first);
    complete(entry.second, info);
    plans.push_back(std::move(entry.second));
  }
  co_return plans;
}

Task<bool> has_new_stream(Broker& broker, RulePtr rule, const std::vector<InputPlan>& plans) {
  const Names names{rule->name};
  std::map<std::string, std::set<std::string>> known;
  for (const InputPlan& plan : plans) {
    for (const std::string& filter : plan.open_filters) known[filter].insert(plan.stream);
  }
  for (const auto& entry : known) {
    const auto streams = co_await streams_with(broker, names, entry.first);
    if (!std::includes(entry.second.begin(), entry.second.end(), streams.begin(), streams.end()))
      co_return true;
  }
  co_return false;
}

Task<> create_missing_inputs(Broker& broker, RulePtr rule, std::uint32_t partition,
                             std::vector<RulePtr> all_rules) {
  const Names names{rule->name};
  std::vector<std::string> missing;
  for (const Source& source : rule->sources) {
    for (const std::string& subject : source.subjects) {
      const std::string filter = filter_of(source, subject, partition);
      const auto streams = co_await streams_with(broker, names, filter);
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

Task<std::uint64_t> sequence_at(Broker& broker, StreamInfo info, Nanos time, std::uint64_t end) {
  std::uint64_t low = std::min(std::max<std::uint64_t>(info.first_sequence, 1), end);
  if (info.messages == 0 || info.last_time < time) co_return end;
  if (info.first_time >= time) co_return low;
  while (low < end) {
    const std::uint64_t middle = low + (end - low) / 2;
    const auto message = co_await broker.next_message(info.spec.name, ">", middle);
    if (message && message->time < time) {
      low = std::min(message->sequence + 1, end);
    } else {
      end = middle;
    }
  }
  co_return low;
}

}  // namespace recon
