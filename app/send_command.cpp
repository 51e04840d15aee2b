#include <absl/strings/str_replace.h>
#include <absl/strings/str_split.h>
#include <fmt/format.h>

#include <algorithm>
#include <filesystem>

#include "app/cluster_client.h"
#include "app/terminal.h"
#include "cluster/nats/bulk_publisher.h"
#include "formats/decoder.h"
#include "formats/file_messages.h"
#include "formats/json_text.h"
#include "formats/rule_file.h"
#include "formats/subject.h"

namespace recon {
namespace {

// A script may send right after it has started a node.
constexpr Nanos kStartPatience = 4 * kSecond;
constexpr const char* kFiller = "send";

struct SendOptions {
  ClusterOptions cluster;
  std::string name;
  std::string source;
  std::string file;
  std::string subject;

  [[nodiscard]] std::string place(std::uint64_t line) const {
    return fmt::format("{}, line {}", file == "-" ? "standard input" : file, line);
  }
};

struct Destination {
  std::string stream;
  std::string subject;
  std::uint64_t records = 0;
};

// Finds the partition of a message's key. One without a key goes to the first, to be rejected.
class Partitioner {
 public:
  Partitioner(const Rule& rule, const Source& source, std::string subject)
      : partitions_(rule.partitions), subject_(std::move(subject)) {
    if (partitions_ == 1) return;
    // The sender need not have the environment that the cluster's conditions read.
    const auto unconditional = std::make_shared<Rule>(rule);
    unconditional->sources = {source};
    unconditional->sources[0].where.clear();
    unconditional->sources[0].deleted.clear();
    decoder_.emplace(unconditional, 0);
  }

  std::uint32_t partition_of(std::string_view body) {
    if (!decoder_) return 0;
    padded_.assign(body).append(kPayloadPadding, '\0');
    records_.bytes.clear();
    records_.entries.clear();
    decoder_->decode({.subject = subject_, .payload = {padded_.data(), body.size()}}, records_);
    return records_.entries.front().shard % partitions_;
  }

 private:
  std::uint32_t partitions_;
  std::string subject_;
  std::optional<MessageDecoder> decoder_;
  std::string padded_;
  DecodedRecords records_;
};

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

const Source& find_source(const Rule& rule, const std::string& name) {
  if (const auto index = index_of(rule.sources, name)) return rule.sources[*index];
  std::vector<std::string> known;
  known.reserve(rule.sources.size());
  for (const Source& source : rule.sources) known.push_back(source.name);
  throw Error(
      fmt::format("{} has no source \"{}\"; it has {}", rule.name, name, fmt::join(known, ", ")));
}

// A variable's value may be a secret, so such a subject is shown as the rule writes it.
std::string shown_subject(const Source& source, const std::string& subject) {
  for (const std::string& written : source.subjects) {
    const std::string filter = expand_environment(written);
    if (filter != written && filter_covers(with_partition(filter, "*"), subject)) return written;
  }
  return subject;
}

// Where the records may go, the best first.
std::vector<std::string> candidate_filters(const Source& source, const std::string& chosen) {
  std::vector<std::string> filters;
  filters.reserve(source.subjects.size());
  for (const std::string& subject : source.subjects) filters.push_back(expand_environment(subject));
  std::stable_partition(filters.begin(), filters.end(), is_literal);
  if (chosen.empty()) return filters;

  const auto covers = [&chosen](const std::string& wide) { return filter_covers(wide, chosen); };
  if (!is_valid_filter(chosen) || !is_literal(chosen) || std::ranges::none_of(filters, covers)) {
    throw Error(fmt::format("--subject {} is not one subject that source {} reads; it reads {}",
                            chosen, source.name, fmt::join(source.subjects, ", ")));
  }
  return {chosen};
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
                             std::uint32_t partition) {
  std::vector<std::string> filters = candidate_filters(source, chosen);
  for (std::string& filter : filters) filter = with_partition(filter, std::to_string(partition));
  const Nanos deadline = BlockingLoop::now() + kStartPatience;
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

std::vector<Destination> find_destinations(ClusterClient& client, const Rule& rule,
                                           const Source& source, const std::string& chosen) {
  std::vector<Destination> destinations;
  for (std::uint32_t partition = 0; partition < rule.partitions; ++partition) {
    destinations.push_back(find_destination(client, source, chosen, partition));
  }
  return destinations;
}

void publish_file(const SendOptions& options, const Rule& rule, const Source& source,
                  std::vector<Destination>& to, BulkPublisher& publisher) {
  Partitioner partitioner(rule, source, to.front().subject);
  const auto check_size = [&](std::string_view body, std::uint64_t line) {
    if (body.size() <= publisher.largest_body()) return;
    publisher.finish();
    throw Error(fmt::format(
        "{}: the record has {} bytes, and NATS takes {} at most; shorten it or raise the server's "
        "max_payload. Records stored: {}",
        options.place(line), with_thousands(body.size()), with_thousands(publisher.largest_body()),
        publisher.stored()));
  };
  // A file that can be read twice is sent whole or not at all.
  if (std::filesystem::is_regular_file(options.file == "-" ? "/dev/stdin" : options.file)) {
    for_each_message(options.file, source, check_size);
  }
  for_each_message(options.file, source, [&](std::string_view body, std::uint64_t line) {
    check_size(body, line);
    const std::uint32_t partition = partitioner.partition_of(body);
    publisher.add(body, line, partition);
    ++to[partition].records;
  });
  publisher.finish();
}

std::string json_members(std::uint64_t records, const Destination& destination) {
  std::string text = fmt::format(R"("records":{},"stream":)", records);
  append_json_string(text, destination.stream);
  text += R"(,"subject":)";
  append_json_string(text, destination.subject);
  return text;
}

void report(const SendOptions& options, const std::vector<Destination>& to, std::uint64_t records) {
  if (!options.cluster.json) {
    for (const Destination& each : to) {
      if (each.records == 0 && (records > 0 || &each != &to.front())) continue;
      write_output(fmt::format("Stored {} record{} on {} in stream {}\n",
                               with_thousands(each.records), each.records == 1 ? "" : "s",
                               printable(each.subject), printable(each.stream)));
    }
    return;
  }
  std::string text = fmt::format(R"({{"reconciliation":"{}","source":"{}",{})", options.name,
                                 options.source, json_members(records, to.front()));
  if (to.size() > 1) {
    text += R"(,"partitions":[)";
    for (const Destination& each : to) text += "{" + json_members(each.records, each) + "},";
    text.back() = ']';
  }
  write_output(text + "}\n");
}

int run_send(const SendOptions& options) {
  if (std::error_code error;
      options.file != "-" && !exists(std::filesystem::status(options.file, error))) {
    throw Error(fmt::format("cannot read {}: {}", options.file, error.message()));
  }
  NatsSettings settings = options.cluster.settings("send");
  settings.gather_writes = true;
  ClusterClient client(settings, kStartPatience);
  const RulePtr rule = client.require_rule(options.name, kStartPatience);
  const Source& source = find_source(*rule, options.source);
  std::vector<Destination> to = find_destinations(client, *rule, source, options.subject);

  BulkPublisher publisher(client.nats(), to.front().stream, to.front().subject);
  for (std::size_t i = 1; i < to.size(); ++i) publisher.add_subject(to[i].stream, to[i].subject);
  try {
    publish_file(options, *rule, source, to, publisher);
  } catch (const BulkPublisher::Failure& failure) {
    std::string cause = failure.what();
    for (const Destination& each : to) {
      absl::StrReplaceAll({{each.subject, shown_subject(source, each.subject)}}, &cause);
    }
    throw Error(fmt::format("{}: {}. The {} records before it are stored, and later ones may be",
                            options.place(failure.label()), cause,
                            with_thousands(publisher.stored())));
  }
  if (publisher.reordered()) {
    tell("warning: NATS was away for a moment, and some records are stored out of order");
  }
  for (Destination& each : to) each.subject = shown_subject(source, each.subject);
  report(options, to, publisher.stored());
  return kExitFine;
}

}  // namespace

Command send_command() {
  const auto options = std::make_shared<SendOptions>();
  return {
      "send", "Publish a file's records as events of one source",
      "recon send checkout orders orders.csv\n"
      "echo '{\"order_id\": \"A-1\", \"total\": \"9.90\"}' | recon send checkout orders -",
      options->cluster.after({
          {.names = "NAME",
           .value = &options->name,
           .help = "The reconciliation",
           .required = true},
          {.names = "SOURCE", .value = &options->source, .help = "Its source", .required = true},
          {.names = "FILE",
           .value = &options->file,
           .help = "CSV, JSON Lines or a JSON array; - for standard input",
           .required = true},
          {"--subject", &options->subject, "Which of the source's subjects to use", "SUBJECT"},
      }),
      [options] { return run_send(*options); }};
}

}  // namespace recon
