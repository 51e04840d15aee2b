#include "tests/system/harness/mock_kafka.h"

#include <librdkafka/rdkafka_mock.h>

#include <array>

#include "base/error.h"
#include "tests/support/eventually.h"

namespace recon::test {
namespace {

void require_done(rd_kafka_resp_err_t error) {
  if (error != RD_KAFKA_RESP_ERR_NO_ERROR) throw Error(rd_kafka_err2str(error));
}

}  // namespace

MockKafka::Handle MockKafka::open(
    const std::vector<std::pair<std::string, std::string>>& settings) {
  rd_kafka_conf_t* const conf = rd_kafka_conf_new();
  std::array<char, 256> problem{};
  for (const auto& [name, value] : settings)
    rd_kafka_conf_set(conf, name.c_str(), value.c_str(), problem.data(), problem.size());
  Handle handle(rd_kafka_new(RD_KAFKA_PRODUCER, conf, problem.data(), problem.size()),
                rd_kafka_destroy);
  if (!handle) throw Error(problem.data());
  return handle;
}

MockKafka::MockKafka()
    : host_(open({{"log_level", "0"}})),
      cluster_(rd_kafka_mock_cluster_new(host_.get(), kBrokers)),
      producer_(open({{"bootstrap.servers", brokers()},
                      {"log_level", "0"},
                      {"enable.idempotence", "true"},
                      {"message.max.bytes", "4000000"},
                      {"reconnect.backoff.max.ms", "200"},
                      {"queue.buffering.max.messages", "10000000"}})) {}

MockKafka::~MockKafka() {
  producer_.reset();
  rd_kafka_mock_cluster_destroy(cluster_);
}

std::string MockKafka::brokers() const { return rd_kafka_mock_cluster_bootstraps(cluster_); }

void MockKafka::create_topic(const std::string& topic, int partitions) {
  require_done(rd_kafka_mock_topic_create(cluster_, topic.c_str(), partitions, kBrokers));
}

void MockKafka::produce(const std::string& topic, const std::vector<Record>& records) {
  const auto bytes = [](const auto& text) { return text ? text->data() : nullptr; };
  const auto size = [](const auto& text) { return text ? text->size() : std::size_t{0}; };
  for (const Record& record : records) {
    rd_kafka_headers_t* const headers = rd_kafka_headers_new(record.headers.size());
    for (const auto& [name, value] : record.headers)
      rd_kafka_header_add(headers, name.c_str(), -1, value.data(), std::ssize(value));
    require_done(rd_kafka_producev(
        producer_.get(), RD_KAFKA_VTYPE_TOPIC, topic.c_str(), RD_KAFKA_VTYPE_PARTITION,
        record.partition, RD_KAFKA_VTYPE_MSGFLAGS, RD_KAFKA_MSG_F_COPY, RD_KAFKA_VTYPE_KEY,
        bytes(record.key), size(record.key), RD_KAFKA_VTYPE_VALUE, bytes(record.value),
        size(record.value), RD_KAFKA_VTYPE_HEADERS, headers, RD_KAFKA_VTYPE_END));
  }
  require_done(rd_kafka_flush(producer_.get(), static_cast<int>(kPatience.count())));
}

void MockKafka::set_leader(const std::string& topic, int partition, int broker) {
  require_done(rd_kafka_mock_partition_set_leader(cluster_, topic.c_str(), partition, broker));
}

void MockKafka::set_running(bool is_running) {
  for (int broker = 1; broker <= kBrokers; ++broker) {
    require_done(is_running ? rd_kafka_mock_broker_set_up(cluster_, broker)
                            : rd_kafka_mock_broker_set_down(cluster_, broker));
  }
}

}  // namespace recon::test
