#include "telemetry/metrics.h"

#include <prometheus/metric_family.h>
#include <prometheus/text_serializer.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <ctime>
#include <filesystem>
#include <fstream>
#include <limits>

#include "formats/json/index.h"

namespace recon {
namespace {

using prometheus::MetricType;
using Labels = std::vector<prometheus::ClientMetric::Label>;

double seconds(Nanos span) { return static_cast<double>(span) / kSecond; }

// One answer to a scrape. Copies add to the same answer.
class Page {
 public:
  explicit Page(std::vector<prometheus::MetricFamily>& families) : families_(families) {}

  // A page whose series have this label too.
  [[nodiscard]] Page with(const char* name, std::string_view value) const {
    Page page = *this;
    page.labels_.push_back({name, std::string(value)});
    std::ranges::sort(page.labels_, {}, &Labels::value_type::name);
    return page;
  }

  void counter(const char* name, const char* help, auto value) const {
    add(name, help, MetricType::Counter).counter.value = static_cast<double>(value);
  }
  void gauge(const char* name, const char* help, auto value) const {
    add(name, help, MetricType::Gauge).gauge.value = static_cast<double>(value);
  }
  void histogram(const char* name, const char* help, const Spans& spans) const {
    auto& histogram = add(name, help, MetricType::Histogram).histogram;
    histogram.sample_sum = static_cast<double>(spans.sum_microseconds) / 1e6;
    for (std::size_t bucket = 0; bucket < spans.counts.size(); ++bucket) {
      histogram.sample_count += spans.counts[bucket];
      const double bound = bucket < Spans::kBounds.size() ? seconds(Spans::kBounds[bucket])
                                                          : std::numeric_limits<double>::infinity();
      histogram.bucket.push_back({histogram.sample_count, bound});
    }
  }

 private:
  prometheus::ClientMetric& add(const char* name, const char* help, MetricType type) const {
    auto family = std::ranges::find(families_, name, &prometheus::MetricFamily::name);
    if (family == families_.end()) family = families_.insert(family, {name, help, type, {}});
    prometheus::ClientMetric& metric = family->metric.emplace_back();
    metric.label = labels_;
    return metric;
  }

  std::vector<prometheus::MetricFamily>& families_;
  Labels labels_;
};

void add_process(const Page& page, const ProcessFacts& process) {
  page.with("version", process.version).gauge("recon_build_info", "Always 1.", 1);
  page.with("node_name", process.node).gauge("recon_node_info", "Always 1.", 1);
  page.gauge("process_start_time_seconds", "When the process started, in Unix time.",
             seconds(process.started_at));
  page.counter("process_cpu_seconds_total", "User and system CPU time spent.",
               static_cast<double>(std::clock()) / CLOCKS_PER_SEC);
  std::uint64_t mapped = 0;
  std::uint64_t resident = 0;
  std::uint64_t of_files = 0;
  if (std::ifstream("/proc/self/statm") >> mapped >> resident >> of_files) {
    const auto page_bytes = static_cast<std::uint64_t>(sysconf(_SC_PAGESIZE));
    page.gauge("process_resident_memory_bytes", "Resident memory, with the pages of mapped files.",
               resident * page_bytes);
    page.gauge("recon_memory_bytes", "Resident memory without mapped files, which --memory bounds.",
               (resident - of_files) * page_bytes);
  }
  std::error_code error;
  const std::filesystem::space_info space = std::filesystem::space(process.data_folder, error);
  if (error) return;
  page.gauge("recon_disk_size_bytes", "Size of the data folder's file system.", space.capacity);
  page.gauge("recon_disk_available_bytes", "Room left on the data folder's file system.",
             space.available);
}

void add_node(const Page& page, const NodeFigures& figures) {
  const NodeHealth& health = figures.health;
  page.gauge("recon_ready", "1 if /readyz answers 200.", health.not_ready.empty());
  page.gauge("recon_nats_connected", "1 if the node is connected to NATS.", health.is_connected);
  page.gauge("recon_disk_queue_bytes", "Written, but not yet committed to the data folder.",
             health.disk_queue_bytes);
  page.gauge("recon_peers", "Other nodes that this one hears.", health.peers);
  for (const std::string& name : health.lost_peers) {
    // Prometheus drops a whole scrape for one label that is not UTF-8.
    if (!is_utf8(name)) continue;
    page.with("node_name", name)
        .gauge("recon_lost_peer_info", "A node that fell silent without saying goodbye.", 1);
  }
  for (const auto& [actor, count] : figures.restarts) {
    page.with("actor", actor)
        .counter("recon_actor_restarts_total", "Actors restarted after a failure.", count);
  }
}

void add_rule(const Page& page, const Measurement& latest) {
  page.gauge("recon_rule_version", "The newest version of the rule.", latest.rule_version);
  page.gauge("recon_rule_shards", "Shards of the whole reconciliation.", latest.shard_count);
  page.gauge("recon_rule_within_seconds", "The time from a key's first event to its last deadline.",
             seconds(latest.within));
  if (latest.calendar_end) {
    page.gauge("recon_calendar_end_timestamp_seconds", "When the last year with holidays ends.",
               seconds(*latest.calendar_end));
  }
  for (const std::string& source : latest.sources) {
    page.with("source", source).gauge("recon_source_info", "A source of the newest rule.", 1);
  }
}

void add_source(const Page& page, const EventCounts& events, const Punctuality& punctuality) {
  for (std::size_t result = 0; result < events.size(); ++result) {
    page.with("result", kEventResultNames[result])
        .counter("recon_events_total", "Records of a source, by what became of them.",
                 events[result]);
  }
  page.counter("recon_source_on_time_total", "Keys that a source reported by their deadline.",
               punctuality.on_time);
  page.counter("recon_source_missed_total", "Deadlines that passed without a required source.",
               punctuality.missed);
  page.counter("recon_source_repaired_total", "Answers to repair requests that were taken.",
               punctuality.repaired);
  page.histogram("recon_source_delay_seconds",
                 "From a key's first event to a source's first event for it.", punctuality.delay);
}

void add_results(const Page& page, const Totals& counted, const StatusCounts& held) {
  for (const auto& [source, events] : counted.events) {
    const auto found = counted.punctuality.find(source);
    add_source(page.with("source", source), events,
               found == counted.punctuality.end() ? Punctuality() : found->second);
  }
  std::uint64_t remembered = 0;
  for (std::size_t index = 0; index < kStatusNames.size(); ++index) {
    const auto status = static_cast<Status>(index);
    const Page of_status = page.with("status", name_of(status));
    if (status != Status::kWaiting) {
      of_status.counter("recon_outcomes_total", "Outcomes decided, by status.",
                        counted.outcomes[index]);
    }
    if (is_settled(status)) {
      remembered += held[index];
    } else {
      of_status.gauge("recon_open_keys", "Keys that are not settled, by status.", held[index]);
    }
  }
  page.gauge("recon_remembered_keys", "Settled keys that have not been forgotten yet.", remembered);
  page.counter("recon_redriven_events_total", "Rejected events that were fed in again.",
               counted.redriven);
  page.histogram("recon_time_to_match_seconds", "From the start of a key's round to its match.",
                 counted.time_to_match);
}

// Currencies come from events, so only those with the most breaks get a label.
void add_breaks(const Page& page, const BreakTotals& breaks) {
  if (breaks.oldest) {
    page.gauge("recon_oldest_break_timestamp_seconds",
               "The first event of the oldest break among this node's shards, in Unix time.",
               seconds(*breaks.oldest));
  }
  struct Sum {
    std::string_view currency;
    Decimal amount;
    std::uint64_t count = 0;
  };
  std::vector<Sum> sums;
  std::uint64_t left_out = breaks.in_other_currencies;
  for (const auto& [currency, value] : breaks.at_risk) {
    left_out += value.count;
    if (value.amount && is_utf8(currency)) sums.push_back({currency, *value.amount, value.count});
  }
  std::ranges::stable_sort(sums, std::ranges::greater(), &Sum::count);
  sums.resize(std::min(sums.size(), kMaxCurrencyLabels));
  for (const Sum& sum : sums) {
    left_out -= sum.count;
    // The exact sum is rounded here and only here, since the format has nothing but doubles.
    page.with("currency", sum.currency)
        .gauge("recon_value_at_risk", "What the open breaks put at risk, in their currency.",
               std::strtod(sum.amount.text().c_str(), nullptr));
  }
  page.gauge("recon_unvalued_breaks", "Breaks whose amounts recon_value_at_risk leaves out.",
             left_out);
}

void add_flow(const Page& page, const ReconciliationFigures& figures) {
  const Measurement& latest = figures.latest;
  page.gauge("recon_shards_owned", "Shards that this node serves.", latest.shards_owned);
  page.gauge("recon_routers_owned", "Routers that this node runs.", latest.routers_owned);
  page.gauge("recon_unpublished_outcomes", "Messages that wait for the outcome stream.",
             latest.unpublished);
  // A node without shards has no clock, and a stale one would look stalled.
  if (const Nanos clock = latest.oldest_clock.value_or(0); clock > 0) {
    page.gauge("recon_clock_timestamp_seconds", "The oldest clock among this node's shards.",
               seconds(clock));
  }
  for (const auto& [stream, messages] : latest.backlog) {
    page.with("stream", stream)
        .gauge("recon_input_backlog_messages",
               "Input that this node's routers have yet to log; an estimate.", messages);
  }
  for (const auto& [source, connector] : latest.connectors) {
    auto of_source = page.with("source", source);
    of_source.gauge("recon_connector_lag_seconds",
                    "Since the source was last known to be copied whole.", seconds(connector.lag));
    of_source.gauge("recon_connector_backlog_records",
                    "What a topic holds that its connector has yet to copy.", connector.backlog);
    of_source.gauge("recon_connector_problem", "1 while the source cannot be read.",
                    connector.has_problem ? 1 : 0);
    if (connector.held_bytes)
      of_source.gauge("recon_connector_held_bytes", "The WAL that its slot makes PostgreSQL keep.",
                      *connector.held_bytes);
  }
  page.counter("recon_input_gaps_total", "Times that input was lost before it could be read.",
               figures.gaps);
  page.counter("recon_shard_takeovers_total", "Shards taken over from another node.",
               figures.takeovers);
}

void add_storage(const Page& page, const ReconciliationFigures& figures) {
  page.gauge("recon_cold_keys", "Keys, open or remembered, that are on disk and not in memory.",
             figures.latest.cold_keys);
  for (const auto& [from, count] : figures.loads) {
    page.with("from", from)
        .counter("recon_shard_loads_total", "Shards loaded, by where their state came from.",
                 count);
  }
  page.counter("recon_journal_bytes_total", "Written to the shards' journals.",
               figures.journal_bytes);
  page.counter("recon_snapshot_bytes_total", "Snapshots taken, without their cold keys.",
               figures.snapshot_bytes);
  page.counter("recon_snapshot_failures_total", "Snapshots that could not be stored in NATS.",
               figures.snapshot_failures);
  page.histogram("recon_snapshot_duration_seconds", "Attempts to store a snapshot in NATS.",
                 figures.snapshot_times);
}

void add_deliveries(const Page& of_target, const DeliveryCounts& counts) {
  for (const auto& [result, count] : {std::pair{"delivered", counts.delivered},
                                      {"failed_attempt", counts.failed_attempts},
                                      {"parked", counts.parked}}) {
    of_target.with("result", result)
        .counter("recon_deliveries_total", "Webhooks and repair requests, by what came of them.",
                 count);
  }
  const Nanos now = wall_time();
  of_target.gauge("recon_delivery_wait_seconds",
                  "The age of the oldest message that is neither delivered nor parked.",
                  seconds(now - std::min(counts.waiting_since, now)));
  of_target.gauge("recon_delivery_unusable", "1 if this node should deliver and lacks a variable.",
                  counts.is_unusable);
}

}  // namespace

std::string expose_metrics(const ProcessFacts& process, const NodeFigures& figures) {
  std::vector<prometheus::MetricFamily> families;
  const Page page(families);
  add_process(page, process);
  add_node(page, figures);
  for (const auto& [name, each] : figures.reconciliations) {
    const Page own = page.with("reconciliation", name);
    add_rule(own, each.latest);
    add_results(own, each.counted, each.latest.held_keys);
    add_breaks(own, each.latest.breaks);
    for (const auto& [pass, links] : each.latest.links) {
      own.with("pass", pass).gauge("recon_links", "Links that stand, by what made them.", links);
    }
    add_flow(own, each);
    add_storage(own, each);
    for (const auto& [target, counts] : each.deliveries) {
      add_deliveries(own.with("target", target.first).with("kind", target.second), counts);
    }
  }
  return prometheus::TextSerializer().Serialize(families);
}

}  // namespace recon
