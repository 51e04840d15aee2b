#include "app/ops/destination.h"

#include <absl/strings/str_replace.h>
#include <absl/strings/str_split.h>
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "base/text.h"
#include "cluster/inputs/plan.h"
#include "formats/extract/subject.h"
#include "formats/rules/file.h"
#include "formats/rules/inlet.h"

namespace recon {
namespace {

constexpr const char* kFiller = "send";

bool is_literal(const std::string& filter) {
  return filter.find_first_of("*>") == std::string::npos;
}

std::string subject_under(const std::string& filter) {
  std::vector<std::string> tokens = absl::StrSplit(filter, '.');
  for (const std::string_view wildcard : {"*", ">"})
    std::ranges::replace(tokens, wildcard, kFiller);
  return fmt::to_string(fmt::join(tokens, "."));
}

std::string shown_subject(const Source& source, const std::string& subject) {
  for (const std::string& written : source.subjects) {
    const std::string filter = expand_environment(written);
    if (filter != written && filter_covers(with_partition(filter, "*"), subject)) return written;
  }
  return subject;
}

// Where the records may go, the best first.
std::vector<std::string> candidate_filters(const Source& source) {
  std::vector<std::string> filters;
  filters.reserve(source.subjects.size());
  for (const std::string& subject : source.subjects) filters.push_back(expand_environment(subject));
  std::stable_partition(filters.begin(), filters.end(), is_literal);
  return filters;
}

struct Search {
  std::optional<Destination> found;
  std::string read_from;  // a stream that has such subjects, though none can be published to it
};

// A source that reads a copy is sent to through the origin.
Task<Search> search_for(Broker& broker, const Rule& rule, const Source& source,
                        std::string filter) {
  StreamFinder finder(broker);
  const std::vector<std::string> read = co_await streams_of(finder, rule, source, filter);
  Search search;
  for (const std::string& input : read) {
    search.read_from = input;
    std::vector<std::string> entries = {input};
    for (const CopyStep& step : finder.share(input, {filter}).steps) {
      if (!step.origin.api.empty()) continue;
      const bool exists = co_await finder.load(step.origin.stream);
      if (exists) entries.push_back(step.origin.stream);
    }
    for (const std::string& entry : entries) {
      for (const std::string& taken : intersection(finder.info(entry).spec.subjects, {filter})) {
        const std::string subject = subject_under(taken);
        if (finder.share(input, {subject}).stored.ours.empty()) continue;
        search.found = Destination{entry, subject};
        co_return search;
      }
    }
  }
  co_return search;
}

Destination find_destination(ClusterClient& client, const Rule& rule, const Source& source,
                             const std::string& chosen, std::uint32_t partition, Nanos deadline) {
  std::vector<std::string> filters =
      chosen.empty() ? candidate_filters(source) : std::vector{chosen};
  for (std::string& filter : filters) filter = with_partition(filter, std::to_string(partition));
  const std::string shown =
      fmt::to_string(fmt::join(chosen.empty() ? source.subjects : filters, " or "));
  std::string read_from;
  do {
    for (const std::string& filter : filters) {
      const Search search =
          client.persist([&] { return search_for(client.broker(), rule, source, filter); });
      if (search.found) return *search.found;
      if (!search.read_from.empty()) read_from = search.read_from;
    }
  } while (read_from.empty() && client.pause_before(deadline));
  if (!read_from.empty()) {
    throw Error(fmt::format(
        "stream {} has {} only by copying or renaming, and no stream here takes that subject for "
        "it; publish the events where they first enter NATS",
        read_from, shown));
  }
  if (!source.stream.empty()) {
    throw Error(fmt::format("there is no stream {} that can hold {}", source.stream, shown));
  }
  throw Error(fmt::format(
      "no stream takes {}; create one, or run recon serve with --create-streams", shown));
}

bool reads_environment(const PathTest& test) {
  return std::ranges::any_of(
      test.values, [](const std::string& value) { return value.find("${") != std::string::npos; });
}

}  // namespace

const Source& find_source(const Rule& rule, const std::string& name) {
  if (const auto index = index_of(rule.sources, name)) return rule.sources[*index];
  throw BadRequest(fmt::format("{} has no source \"{}\"; it has {}", rule.name, echoed(name),
                               fmt::join(name_list(rule.sources), ", ")),
                   404);
}

void check_chosen_subject(const Source& source, const std::string& chosen,
                          std::string_view option) {
  if (chosen.empty()) return;
  const auto covers = [&chosen](const std::string& wide) { return filter_covers(wide, chosen); };
  if (!is_valid_filter(chosen) || !is_literal(chosen) ||
      std::ranges::none_of(candidate_filters(source), covers)) {
    throw BadRequest(fmt::format("{} {} is not one subject that source {} reads; it reads {}",
                                 option, echoed(chosen), source.name,
                                 fmt::join(source.subjects, ", ")));
  }
}

std::vector<Destination> find_destinations(ClusterClient& client, const Rule& rule,
                                           const Source& source, const std::string& chosen,
                                           Nanos patience) {
  if (source.is_copied())
    throw BadRequest(fmt::format("source {} is read from the {}, and has no subject to send to",
                                 source.name, inlet_in_words(source)));
  const Nanos deadline = BlockingLoop::now() + patience;
  std::vector<Destination> destinations;
  for (std::uint32_t partition = 0; partition < rule.partitions; ++partition) {
    destinations.push_back(find_destination(client, rule, source, chosen, partition, deadline));
  }
  return destinations;
}

std::string with_shown_subjects(std::string text, const Source& source,
                                const std::vector<Destination>& destinations) {
  for (const Destination& each : destinations) {
    absl::StrReplaceAll({{each.subject, shown_subject(source, each.subject)}}, &text);
  }
  return text;
}

Partitioner::Partitioner(const Rule& rule, const Source& source, std::string subject,
                         std::string headers)
    : partitions_(rule.partitions), subject_(std::move(subject)), headers_(std::move(headers)) {
  if (partitions_ == 1) return;
  // The sender need not have the environment that the cluster's conditions read.
  Rule alone = rule;
  alone.sources = {source};
  Source& copy = alone.sources[0];
  std::erase_if(copy.deleted, reads_environment);
  std::erase_if(copy.where, reads_environment);
  if (!copy.where.empty()) filtered_.emplace(std::make_shared<Rule>(alone), 0);
  copy.where.clear();
  unfiltered_.emplace(std::make_shared<Rule>(std::move(alone)), 0);
}

std::optional<std::uint32_t> Partitioner::partition_of(std::string_view body) {
  if (!unfiltered_) return 0;
  const std::string_view padded = pad(padded_.assign(body));
  const auto partition = partition_by(*unfiltered_, padded);
  // Any partition can count the records that are filtered.
  return partition || !filtered_ ? partition : partition_by(*filtered_, padded);
}

std::optional<std::uint32_t> Partitioner::partition_by(const MessageDecoder& decoder,
                                                       std::string_view padded) {
  records_.bytes.clear();
  records_.entries.clear();
  decoder.decode({.subject = subject_, .headers = headers_, .payload = padded}, records_);
  std::optional<std::uint32_t> found;
  for (const DecodedRecords::Entry& entry : records_.entries) {
    if (entry.kind != RecordKind::kEvent) continue;
    if (found && *found != entry.shard % partitions_) return std::nullopt;
    found = entry.shard % partitions_;
  }
  return found.value_or(0);
}

}  // namespace recon
