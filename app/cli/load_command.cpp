#include <fmt/format.h>

#include <algorithm>
#include <nlohmann/json.hpp>
#include <random>

#include "app/cli/nats_options.h"
#include "app/cli/outgoing_files.h"
#include "app/ops/acting.h"
#include "app/ops/destination.h"
#include "app/ops/json_value.h"
#include "base/terminal.h"
#include "cluster/nats/bulk_publisher.h"
#include "cluster/protocol/loads.h"
#include "cluster/streams/log_writer.h"
#include "formats/extract/source_paths.h"

namespace recon {
namespace {

constexpr int kMostStagings = 3;
constexpr Nanos kLoadPatience = 30 * kSecond;
constexpr Nanos kPatienceForRecord = kMillisecond / 2;

struct LoadOptions : ClusterOptions {
  std::vector<std::string> files;
  bool backfills = false;
  bool notifies = false;

  [[nodiscard]] LoadTiming timing() const {
    if (notifies && !backfills)
      throw Error("--notify goes with --backfill; any other load notifies");
    return !backfills ? LoadTiming::kOfLoad : (notifies ? LoadTiming::kOwnAloud : LoadTiming::kOwn);
  }
};

void require_loadable(const Rule& rule, const std::vector<FileArgument>& files, LoadTiming timing) {
  if (rule.partitions > 1) {
    throw Error(fmt::format(
        "{} has {} partitions, each with a clock of its own, so there is no one instant at which "
        "files could enter; use recon send",
        rule.name, rule.partitions));
  }
  if (rule.edition < kFirstEditionWithLoads) {
    throw Error(
        fmt::format("{} takes loads once all its nodes run this release; upgrade them", rule.name));
  }
  const auto is_loaded = [&](std::size_t source) {
    return std::ranges::count(files, rule.sources[source].name, &FileArgument::source) > 0;
  };
  if (timing == LoadTiming::kOfLoad && rule.sequence.by.empty() &&
      std::ranges::count_if(rule.sequence.sources, is_loaded) > 1) {
    throw Error("what enters at one instant is always in sequence; let `sequence` go `by` a field");
  }
  for (const FileArgument& file : files) {
    if (timing != LoadTiming::kOfLoad && !find_source(rule, file.source).time) {
      throw Error(fmt::format(
          "a backfill goes by each source's `time`, which '{}' lacks in the running rule",
          file.source));
    }
    for (const Path& path : paths_read_by(find_source(rule, file.source))) {
      if (path.kind != Path::Kind::kSubject && path.kind != Path::Kind::kHeader) continue;
      throw Error(fmt::format(
          "source '{}' reads $subject or $header, which a file lacks; name a path instead",
          file.source));
    }
  }
}

class Loader {
 public:
  Loader(ClusterClient& client, RulePtr rule, const std::vector<FileArgument>& files,
         LoadTiming timing)
      : client_(client), rule_(std::move(rule)), names_(names_of(*rule_)), files_(*rule_, files) {
    load_.timing = timing;
    for (const Source& source : rule_->sources) {
      if (std::ranges::count(files, source.name, &FileArgument::source) == 0) continue;
      load_.sources.push_back(source.name);
    }
  }

  int run(bool as_json) {
    std::uint32_t failed_before = 0;
    try {
      // A later record may correct an earlier one, so their order must hold.
      for (int staging = 1; !stage_in_order(); ++staging) {
        if (staging == kMostStagings) throw Error("NATS keeps changing its leader; try again");
      }
      require_same_rule();
      failed_before = newest_frame().failed_loads();
    } catch (const BulkPublisher::Failure& failure) {
      throw Error(fmt::format("{}: {}. Nothing has entered", files_.place_of(failure.label()),
                              failure.what()));
    } catch (const Error& error) {
      throw Error(fmt::format("{}. Nothing has entered", error.what()));
    }
    const bool is_applied = await_entry(commit(), failed_before);
    report(as_json, is_applied);
    const int status = files_.tell_findings();
    if (is_applied) return status;
    tell(
        "The load is committed, and not seen applied yet. It enters by itself, so do not repeat "
        "it; recon status shows what it waits for.");
    return kExitFailed;
  }

 private:
  bool stage_in_order() {
    const std::string stream = names_.history_stream();
    const Nanos deadline = BlockingLoop::now() + kStartPatience;
    const auto look = [&] { return client_.broker().info_if_any(stream); };
    while (!client_.persist(look) && client_.pause_before(deadline)) continue;
    std::random_device random;
    load_.id = std::uniform_int_distribution<std::uint64_t>()(random);
    load_.from = client_.stream_info(stream).last_sequence + 1;

    const auto subject = [this](std::size_t source) {
      return names_.staged(load_.id, rule_->sources[source].name);
    };
    BulkPublisher publisher(client_.nats(), stream, subject(0));
    for (std::size_t source = 1; source < rule_->sources.size(); ++source) {
      publisher.add_subject(stream, subject(source));
    }
    const Connection limits = client_.broker().connection();
    const std::size_t most = publisher.largest_body() - (limits.max_payload - limits.max_stored());
    counts_.assign(rule_->sources.size(), 0);
    files_.for_each(most, [&](const OutgoingFiles::Message& message) {
      publisher.add(message.body, message.label, message.source, message.headers);
      ++counts_[message.source];
    });
    publisher.finish();
    load_.messages = publisher.stored();
    return !publisher.reordered();
  }

  void require_same_rule() {
    const std::uint32_t version = client_.require_rule(rule_->name)->version;
    if (version == rule_->version) return;
    throw Error(
        fmt::format("version {} of the rule came while the files were read; try again", version));
  }

  // Giving up would leave it open whether the load enters.
  template <typename Make>
  auto insist(Make make) {
    for (const Nanos deadline = BlockingLoop::now() + kLoadPatience;;) {
      try {
        return client_.persist(make);
      } catch (const BrokerError& error) {
        if (error.kind() != BrokerError::Kind::kUnavailable || !client_.pause_before(deadline)) {
          throw;
        }
      }
    }
  }

  pb::Frame newest_frame() {
    return insist([this] { return last_frame(client_.broker(), names_); }).frame;
  }

  Receipt commit() {
    try {
      return insist([this] { return commit_load(client_.broker(), rule_, load_); });
    } catch (const BrokerError& error) {
      throw Error(fmt::format(
          "{}. The commit is not confirmed, so all of the load enters or none; see recon status "
          "before you repeat it",
          error.what()));
    }
  }

  bool await_entry(const Receipt& receipt, std::uint32_t failed_before) {
    Receipts receipts(kLoadPatience + kPatienceForRecord * static_cast<Nanos>(load_.messages));
    receipts.add(receipt);
    try {
      if (!receipts.await_applied(client_, rule_)) return false;
      // A deposed leader may answer with a frame from before the load's end.
      pb::Frame frame = newest_frame();
      for (const Nanos deadline = BlockingLoop::now() + kLoadPatience;
           frame.command_sequence() < receipt.sequence || frame.load().id() == load_.id;
           frame = newest_frame()) {
        if (!client_.pause_before(deadline)) return false;
      }
      if (frame.failed_loads() == failed_before) return true;
    } catch (const BrokerError& error) {
      tell(error.what());
      return false;
    }
    throw Error(fmt::format(
        "this load, or one beside it, has not entered whole; the gap notice in recon watch {} "
        "--all says why",
        rule_->name));
  }

  void report(bool as_json, bool is_applied) const {
    nlohmann::ordered_json json = {
        {"reconciliation", rule_->name}, {"records", load_.messages}, {"pending", !is_applied}};
    std::string text;
    for (const std::string& source : load_.sources) {
      const std::uint64_t count = counts_[index_of(rule_->sources, source).value_or(0)];
      json["sources"][source] = count;
      text += fmt::format("{} {} record{} of {}\n", is_applied ? "Loaded" : "Committed",
                          with_thousands(count), count == 1 ? "" : "s", source);
    }
    write_output(as_json ? dumped(json) + "\n" : text);
  }

  ClusterClient& client_;
  RulePtr rule_;
  Names names_;
  OutgoingFiles files_;
  StagedLoad load_;
  std::vector<std::uint64_t> counts_;  // by source
};

int run_load(const LoadOptions& options) {
  std::vector<std::string> words = {"name"};  // or a bare first file would be taken for one
  words.insert(words.end(), options.files.begin(), options.files.end());
  const std::vector<FileArgument> files = existing_files(parse_file_arguments(words).files);
  NatsSettings settings = options.nats.for_command("load");
  settings.gather_writes = true;
  ClusterClient client(settings, kStartPatience);
  const RulePtr rule = client.require_rule(options.name, kStartPatience);
  require_loadable(*rule, files, options.timing());
  return Loader(client, rule, files, options.timing()).run(options.json);
}

}  // namespace

Command load_command() {
  const auto options = std::make_shared<LoadOptions>();
  options->needs_nats = true;
  return {"load", "Enter the records of several sources' files at one instant",
          "recon load checkout orders=orders.csv payments=payments.jsonl\n"
          "recon load receivables invoices=open.xlsx bank='statements/*.xml'\n"
          "recon load checkout orders=march.csv payments=march.jsonl --backfill",
          options->around(
              {{.names = "FILES",
                .value = &options->files,
                .help = "Each as SOURCE=FILE, with any file or pattern that recon "
                        "match reads; - for standard input",
                .required = true},
               {"--backfill", &options->backfills,
                "Count each record as of its source's `time`, and page nobody"},
               {"--notify", &options->notifies, "With --backfill, send actions and webhooks too"}}),
          [options] { return run_load(*options); }};
}

}  // namespace recon
