#include "feeds/kafka/client.h"

#include <absl/cleanup/cleanup.h>
#include <fmt/format.h>

#include <array>
#include <span>

#include "formats/rules/file.h"

namespace recon::kafka {
namespace {

constexpr int kRequestMs = 3000;

}  // namespace

Client::Client(const InletSettings& settings, const char* isolation)
    : name_(expand_environment(settings.name)) {
  std::unique_ptr<rd_kafka_conf_t, decltype(&rd_kafka_conf_destroy)> conf(rd_kafka_conf_new(),
                                                                          rd_kafka_conf_destroy);
  std::array<char, 512> problem{};
  const auto set = [&](const std::string& name, const std::string& value) {
    if (rd_kafka_conf_set(conf.get(), name.c_str(), value.c_str(), problem.data(),
                          problem.size()) != RD_KAFKA_CONF_OK)
      throw Error(fmt::format("librdkafka refuses the option {}: {}", name, problem.data()));
  };
  set("client.id", "recon");
  set("fetch.wait.max.ms", "50");  // an end is told only in an answer to a fetch
  set("fetch.error.backoff.ms", "100");
  set("reconnect.backoff.max.ms", "1000");
  set("queued.min.messages",
      "1000000");  // the bytes bound it; at either bound it rests for a second
  for (const auto& [name, value] : settings.options) set(name, expand_environment(value));
  set("bootstrap.servers", expand_environment(settings.address));
  set("isolation.level", isolation);
  set("auto.offset.reset", "error");
  set("enable.partition.eof", "true");
  set("enable.auto.commit", "false");
  set("enable.auto.offset.store", "false");
  set("allow.auto.create.topics", "false");
  rd_kafka_conf_set_opaque(conf.get(), this);
  rd_kafka_conf_set_log_cb(conf.get(), [](const rd_kafka_t* handle, int /*level*/,
                                          const char* facility, const char* text) {
    if (std::string_view(facility) == "FAIL")
      static_cast<Client*>(rd_kafka_opaque(handle))->last_failure_.set(text);
  });
  rd_kafka_conf_set_error_cb(conf.get(), [](rd_kafka_t* /*handle*/, int /*error*/,
                                            const char* /*text*/, void* /*own*/) {});
  handle_.reset(rd_kafka_new(RD_KAFKA_CONSUMER, conf.get(), problem.data(), problem.size()));
  if (!handle_) throw Error(fmt::format("librdkafka refuses the options: {}", problem.data()));
  static_cast<void>(conf.release());
  topic_.reset(rd_kafka_topic_new(handle(), name_.c_str(), nullptr));
  if (!topic_) fail("that is no topic's name", rd_kafka_last_error());
}

void Client::fail(std::string_view what, rd_kafka_resp_err_t error) {
  const std::string cause =
      error < 0 ? last_failure_.get() : "";  // a broker's own errors say it all
  throw Error(fmt::format(
      "{}: {}", what,
      cause.empty()
          ? rd_kafka_err2str(error)
          : cause.substr(cause.find("]: ") == std::string::npos ? 0 : cause.find("]: ") + 3)));
}

std::string Client::cluster_id() {
  char* const id = rd_kafka_clusterid(handle(), kRequestMs);
  std::string text = id != nullptr ? id : "";
  rd_kafka_mem_free(handle(), id);
  return text;
}

std::size_t Client::count_partitions() {
  rd_kafka_poll(handle(), 0);  // or its errors would pile up
  const rd_kafka_metadata_t* metadata = nullptr;
  const rd_kafka_resp_err_t error = rd_kafka_metadata(handle(), 0, topic(), &metadata, kRequestMs);
  if (error != RD_KAFKA_RESP_ERR_NO_ERROR) fail("no broker answers", error);
  const absl::Cleanup destroy = [metadata] { rd_kafka_metadata_destroy(metadata); };
  const auto refusal =
      metadata->topic_cnt == 1 ? metadata->topics[0].err : RD_KAFKA_RESP_ERR_UNKNOWN_TOPIC_OR_PART;
  if (refusal != RD_KAFKA_RESP_ERR_NO_ERROR || metadata->topics[0].partition_cnt == 0)
    fail("its partitions cannot be listed", refusal);
  return static_cast<std::size_t>(metadata->topics[0].partition_cnt);
}

OffsetMarks::Offsets Client::offsets_at(std::int64_t time, std::size_t partitions) {
  const std::unique_ptr<rd_kafka_topic_partition_list_t,
                        decltype(&rd_kafka_topic_partition_list_destroy)>
      list(rd_kafka_topic_partition_list_new(static_cast<int>(partitions)),
           rd_kafka_topic_partition_list_destroy);
  for (std::size_t partition = 0; partition < partitions; ++partition)
    rd_kafka_topic_partition_list_add(list.get(), name_.c_str(), static_cast<int>(partition))
        ->offset = time;
  // Read first, or a record that comes between the two would be passed over.
  OffsetMarks::Offsets offsets =
      time >= 0 ? offsets_at(RD_KAFKA_OFFSET_END, partitions) : OffsetMarks::Offsets(partitions);
  const rd_kafka_resp_err_t error = rd_kafka_offsets_for_times(handle(), list.get(), kRequestMs);
  if (error != RD_KAFKA_RESP_ERR_NO_ERROR) fail("its offsets cannot be read", error);
  for (const rd_kafka_topic_partition_t& each : std::span(list->elems, partitions)) {
    if (each.err != RD_KAFKA_RESP_ERR_NO_ERROR || (each.offset < 0 && time < 0))
      fail(fmt::format("the offsets of partition {} cannot be read", each.partition),
           each.err != 0 ? each.err : RD_KAFKA_RESP_ERR_LEADER_NOT_AVAILABLE);
    if (each.offset >= 0) offsets.at(static_cast<std::size_t>(each.partition)) = each.offset;
  }
  return offsets;
}

}  // namespace recon::kafka
