#include <absl/strings/str_replace.h>
#include <fmt/format.h>

#include <optional>

#include "app/cli/nats_options.h"
#include "app/cli/outgoing_files.h"
#include "app/ops/destination.h"
#include "base/json_text.h"
#include "base/terminal.h"
#include "cluster/nats/bulk_publisher.h"
#include "formats/files/text_encoding.h"

namespace recon {
namespace {

struct SendOptions : ClusterOptions {
  std::string source;
  std::vector<std::string> files;
  std::string subject;
  std::string encoding;
  std::string sheet;
};

// Returns how many went to each destination.
std::vector<std::uint64_t> publish_files(const OutgoingFiles& files, const Rule& rule,
                                         const Source& source, const std::vector<Destination>& to,
                                         BulkPublisher& publisher) {
  Partitioner partitioner(rule, source, to.front().subject);
  const auto checked_partition = [&](const OutgoingFiles::Message& message) {
    const auto partition = partitioner.partition_of(message.body);
    if (partition) return *partition;
    throw Error(fmt::format("{}: {}", files.place_of(message.label), Partitioner::kSpansText));
  };
  try {
    files.for_each(publisher.largest_body(), checked_partition);
  } catch (const Error& error) {
    throw Error(fmt::format("{}. Nothing is stored", error.what()));
  }
  std::vector<std::uint64_t> counts(to.size());
  try {
    files.for_each(publisher.largest_body(), [&](const OutgoingFiles::Message& message) {
      const std::uint32_t partition = checked_partition(message);
      publisher.add(message.body, message.label, partition, message.headers);
      ++counts[partition];
    });
    publisher.finish();
  } catch (const BulkPublisher::Failure& failure) {
    const std::string cause = with_shown_subjects(failure.what(), source, to);
    throw Error(fmt::format("{}: {}. The {} records before it are stored, and later ones may be",
                            files.place_of(failure.label()), cause,
                            with_thousands(publisher.stored())));
  }
  return counts;
}

std::string json_members(std::uint64_t records, const Destination& destination) {
  std::string text = fmt::format(R"("records":{},"stream":)", records);
  append_json_string(text, destination.stream);
  text += R"(,"subject":)";
  append_json_string(text, destination.subject);
  return text;
}

void report(const SendOptions& options, const std::vector<Destination>& to,
            const std::vector<std::uint64_t>& counts, std::uint64_t records) {
  if (!options.json) {
    for (std::size_t i = 0; i < to.size(); ++i) {
      if (counts[i] == 0 && (records > 0 || i > 0)) continue;
      write_output(fmt::format("Stored {} record{} on {} in stream {}\n", with_thousands(counts[i]),
                               counts[i] == 1 ? "" : "s", printable(to[i].subject),
                               printable(to[i].stream)));
    }
    return;
  }
  std::string text = fmt::format(R"({{"reconciliation":"{}","source":"{}",{})", options.name,
                                 options.source, json_members(records, to.front()));
  if (to.size() > 1) {
    text += R"(,"partitions":[)";
    for (std::size_t i = 0; i < to.size(); ++i) text += "{" + json_members(counts[i], to[i]) + "},";
    text.back() = ']';
  }
  write_output(text + "}\n");
}

int run_send(const SendOptions& options) {
  std::vector<FileArgument> paths;
  paths.reserve(options.files.size());
  for (const std::string& path : options.files) paths.push_back({options.source, path});
  paths = existing_files(paths);
  if (!options.encoding.empty() && known_encoding(options.encoding).empty()) {
    throw Error(fmt::format("--encoding is '{}'; give one of {}", options.encoding,
                            fmt::join(encoding_names(), ", ")));
  }
  NatsSettings settings = options.nats.for_command("send");
  settings.gather_writes = true;
  ClusterClient client(settings, kStartPatience);
  const RulePtr rule = client.require_rule(options.name, kStartPatience);
  const Source& source = find_source(*rule, options.source);
  check_chosen_subject(source, options.subject, "--subject");
  std::vector<Destination> to =
      find_destinations(client, *rule, source, options.subject, kStartPatience);

  BulkPublisher publisher(client.nats(), to.front().stream, to.front().subject);
  for (std::size_t i = 1; i < to.size(); ++i) publisher.add_subject(to[i].stream, to[i].subject);
  std::vector<std::uint64_t> counts;
  std::optional<OutgoingFiles> files;
  try {
    files.emplace(*rule, paths, FileSettings{options.encoding, options.sheet});
    counts = publish_files(*files, *rule, source, to, publisher);
  } catch (const Error& error) {
    throw Error(
        absl::StrReplaceAll(error.what(), {{"`encoding`", "--encoding or the source's `encoding`"},
                                           {"`sheet`", "--sheet or the source's `sheet`"}}));
  }
  if (publisher.reordered()) {
    tell("warning: NATS was away for a moment, and some records are stored out of order");
  }
  for (Destination& each : to) each.subject = with_shown_subjects(each.subject, source, {each});
  report(options, to, counts, publisher.stored());
  return files->tell_findings();
}

}  // namespace

Command send_command() {
  const auto options = std::make_shared<SendOptions>();
  options->needs_nats = true;
  return {
      "send", "Publish the records of files as events of one source",
      "recon send checkout orders orders.csv\n"
      "recon send payouts bank 'statements/*.xml'\n"
      "echo '{\"order_id\": \"A-1\", \"total\": \"9.90\"}' | recon send checkout orders -",
      options->around({
          {.names = "SOURCE", .value = &options->source, .help = "Its source", .required = true},
          {.names = "FILES",
           .value = &options->files,
           .help = "Any files or patterns that recon match reads; - for standard input",
           .required = true},
          {"--subject", &options->subject, "Which of the source's subjects to use", "SUBJECT"},
          {"--encoding", &options->encoding,
           "The file's, such as windows-1250, in place of the source's", "NAME"},
          {"--sheet", &options->sheet, "Of a workbook, by its name or number; likewise", "NAME"},
      }),
      [options] { return run_send(*options); }};
}

}  // namespace recon
