#include "app/destination.h"

#include <absl/strings/str_replace.h>
#include <absl/strings/str_split.h>
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "engine/text.h"
#include "formats/rule_file.h"
#include "formats/subject.h"

namespace recon {
namespace {

constexpr const char* kFiller = "send";
constexpr std::size_t kMaxShownBytes = 1024;

std::vector<std::string> tokens_of(const std::string& filter) {
  return absl::StrSplit(filter, '.');
}

bool is_wildcard(const std::string& token) { return token == "*" || token == ">"; }

bool is_literal(const std::string& filter) {
  return std::ranges::none_of(tokens_of(filter), is_wildcard);
}

// A subject that two overlapping filters both match.
std::string common_subject(const std::string& left, const std::string& right) {
  std::vector<std::string> tokens = tokens_of(left);
  const std::vector<std::string> others = tokens_of(right);
  tokens.resize(std::max(tokens.size(), others.size()), "*");
  for (std::size_t i = 0; i < tokens.size(); ++i) {
    if (is_wildcard(tokens[i]) && i < others.size()) tokens[i] = others[i];
    if (is_wildcard(tokens[i])) tokens[i] = kFiller;
  }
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

Task<std::optional<Destination>> destination_in(Broker& broker, std::string filter) {
  const std::vector<std::string> streams = co_await broker.find_streams(filter);
  for (const std::string& stream : streams) {
    const StreamInfo info = co_await broker.stream_info(stream);
    for (const std::string& taken : info.spec.subjects) {
      if (!filters_overlap(filter, taken)) continue;
      const Destination found{stream, common_subject(filter, taken)};
      co_return found;
    }
  }
  co_return std::nullopt;
}

Destination find_destination(ClusterClient& client, const Source& source, const std::string& chosen,
                             std::uint32_t partition, Nanos deadline) {
  std::vector<std::string> filters =
      chosen.empty() ? candidate_filters(source) : std::vector{chosen};
  for (std::string& filter : filters) filter = with_partition(filter, std::to_string(partition));
  do {
    for (const std::string& filter : filters) {
      const auto found = client.persist([&] { return destination_in(client.broker(), filter); });
      if (found) return *found;
    }
  } while (client.pause_before(deadline));
  throw Error(
      fmt::format("no stream takes {}; create one, or run recon serve with --create-streams",
                  fmt::join(chosen.empty() ? source.subjects : filters, " or ")));
}

bool reads_environment(const PathTest& test) {
  return std::ranges::any_of(
      test.values, [](const std::string& value) { return value.find("${") != std::string::npos; });
}

}  // namespace

const Source& find_source(const Rule& rule, const std::string& name) {
  if (const auto index = index_of(rule.sources, name)) return rule.sources[*index];
  std::vector<std::string> known;
  known.reserve(rule.sources.size());
  for (const Source& source : rule.sources) known.push_back(source.name);
  throw Error(
      fmt::format("{} has no source \"{}\"; it has {}", rule.name, name, fmt::join(known, ", ")));
}

void check_chosen_subject(const Source& source, const std::string& chosen,
                          std::string_view option) {
  if (chosen.empty()) return;
  const auto covers = [&chosen](const std::string& wide) { return filter_covers(wide, chosen); };
  if (!is_valid_filter(chosen) || !is_literal(chosen) ||
      std::ranges::none_of(candidate_filters(source), covers)) {
    throw Error(fmt::format("{} {} is not one subject that source {} reads; it reads {}", option,
                            utf8_prefix(chosen, kMaxShownBytes), source.name,
                            fmt::join(source.subjects, ", ")));
  }
}

std::vector<Destination> find_destinations(ClusterClient& client, const Rule& rule,
                                           const Source& source, const std::string& chosen,
                                           Nanos patience) {
  const Nanos deadline = BlockingLoop::now() + patience;
  std::vector<Destination> destinations;
  for (std::uint32_t partition = 0; partition < rule.partitions; ++partition) {
    destinations.push_back(find_destination(client, source, chosen, partition, deadline));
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
  const std::string_view padded(padded_.assign(body).append(kPayloadPadding, '\0').data(),
                                body.size());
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
