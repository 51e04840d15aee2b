#include "actors/telemetry.h"

#include <prometheus/counter.h>
#include <prometheus/gauge.h>
#include <prometheus/registry.h>
#include <prometheus/text_serializer.h>

namespace recon {
namespace {

using Counters = prometheus::Family<prometheus::Counter>;
using Gauges = prometheus::Family<prometheus::Gauge>;

// Every caller counts things, and a double holds such a count exactly.
double number(std::uint64_t count) { return static_cast<double>(count); }

}  // namespace

struct Telemetry::Metrics {
  Counters& counters(const char* name, const char* help) {
    return prometheus::BuildCounter().Name(name).Help(help).Register(registry);
  }
  Gauges& gauges(const char* name, const char* help) {
    return prometheus::BuildGauge().Name(name).Help(help).Register(registry);
  }

  prometheus::Registry registry;
  Counters& events = counters("recon_events_total", "Records of a source, by what became of them.");
  Counters& outcomes = counters("recon_outcomes_total", "Outcomes decided, by status.");
  Counters& gaps =
      counters("recon_input_gaps_total", "Times that input was lost before it could be read.");
  Counters& loads =
      counters("recon_shard_loads_total", "Shards loaded, by where their state came from.");
  Counters& restarts = counters("recon_actor_restarts_total", "Actors restarted after a failure.");
  Gauges& open_keys = gauges("recon_open_keys", "Keys that are not settled, by status.");
  Gauges& remembered =
      gauges("recon_remembered_keys", "Settled keys that have not been forgotten yet.");
  Gauges& cold =
      gauges("recon_cold_keys", "Keys, open or remembered, that are on disk and not in memory.");
  Gauges& shards = gauges("recon_shards_owned", "Shards that this node serves.");
  Gauges& routers = gauges("recon_routers_owned", "1 if this node runs the router.");
  Gauges& unpublished =
      gauges("recon_unpublished_outcomes", "Messages that wait for the outcome stream.");
  Gauges& clock =
      gauges("recon_clock_timestamp_seconds", "The oldest clock among this node's shards.");
};

Telemetry::Telemetry(Logger logger)
    : logger_(std::move(logger)), metrics_(std::make_unique<Metrics>()) {
  for (const char* kind : {"node", "router", "log_reader", "shard"}) {
    metrics_->restarts.Add({{"actor", kind}});
  }
}

Telemetry::~Telemetry() = default;

std::string Telemetry::exposition() const {
  return prometheus::TextSerializer().Serialize(metrics_->registry.Collect());
}

void Telemetry::log(Severity severity, std::string_view message, const LogFields& fields) {
  logger_.log(severity, message, fields);
}

void Telemetry::measured(const std::string& reconciliation, const Measurement& measurement) {
  Metrics& metrics = *metrics_;
  const prometheus::Labels labels = {{"reconciliation", reconciliation}};
  const auto with = [&labels](const char* name, std::string_view value) {
    prometheus::Labels more = labels;
    more.emplace(name, value);
    return more;
  };
  for (const auto& [source, counts] : measurement.added.events) {
    prometheus::Labels of_source = with("source", source);
    for (std::size_t result = 0; result < counts.size(); ++result) {
      of_source["result"] = kEventResultNames[result];
      metrics.events.Add(of_source).Increment(number(counts[result]));
    }
  }
  std::uint64_t remembered = 0;
  for (std::size_t index = 0; index < kStatusNames.size(); ++index) {
    const auto status = static_cast<Status>(index);
    const prometheus::Labels of_status = with("status", name_of(status));
    if (status != Status::kWaiting) {
      metrics.outcomes.Add(of_status).Increment(number(measurement.added.outcomes[index]));
    }
    if (is_settled(status)) {
      remembered += measurement.held_keys[index];
    } else {
      metrics.open_keys.Add(of_status).Set(number(measurement.held_keys[index]));
    }
  }
  metrics.remembered.Add(labels).Set(number(remembered));
  metrics.cold.Add(labels).Set(number(measurement.cold_keys));
  metrics.shards.Add(labels).Set(measurement.shards_owned);
  metrics.routers.Add(labels).Set(measurement.routers_owned);
  metrics.unpublished.Add(labels).Set(number(measurement.unpublished));
  metrics.gaps.Add(labels);
  for (const char* from : {"disk", "snapshot", "log"}) metrics.loads.Add(with("from", from));

  // A node without shards has no clock, and a stale one would look stalled.
  if (measurement.oldest_clock.value_or(0) > 0) {
    metrics.clock.Add(labels).Set(static_cast<double>(*measurement.oldest_clock) / kSecond);
  } else if (metrics.clock.Has(labels)) {
    metrics.clock.Remove(&metrics.clock.Add(labels));
  }
}

void Telemetry::gap_logged(const std::string& reconciliation, const std::string& stream) {
  metrics_->gaps.Add({{"reconciliation", reconciliation}}).Increment();
  log(Severity::kWarning, "input was lost before it could be read; see the gap notice",
      {{"reconciliation", reconciliation}, {"stream", stream}});
}

void Telemetry::shard_loaded(const std::string& reconciliation, std::string_view from) {
  metrics_->loads.Add({{"reconciliation", reconciliation}, {"from", std::string(from)}})
      .Increment();
}

void Telemetry::actor_restarted(std::string_view kind) {
  metrics_->restarts.Add({{"actor", std::string(kind)}}).Increment();
}

}  // namespace recon
