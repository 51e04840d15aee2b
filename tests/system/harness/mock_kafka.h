#pragma once

#include <librdkafka/rdkafka.h>

#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

struct rd_kafka_mock_cluster_s;

namespace recon::test {

// librdkafka's mock cluster of three brokers, numbered from 1, with a producer. It keeps 5 MiB of a
// partition. Whatever fails throws.
class MockKafka {
 public:
  static constexpr int kBrokers = 3;

  struct Record {
    std::optional<std::string> key{};
    std::optional<std::string> value{};  // none for a tombstone
    std::vector<std::pair<std::string, std::string>> headers{};
    int partition = RD_KAFKA_PARTITION_UA;
  };

  MockKafka();
  ~MockKafka();
  MockKafka(const MockKafka&) = delete;
  MockKafka& operator=(const MockKafka&) = delete;

  [[nodiscard]] std::string brokers() const;
  void create_topic(const std::string& topic, int partitions);
  // Returns once all are acknowledged, each once.
  void produce(const std::string& topic, const std::vector<Record>& records);
  void set_leader(const std::string& topic, int partition, int broker);
  void set_running(bool is_running);

 private:
  using Handle = std::unique_ptr<rd_kafka_t, decltype(&rd_kafka_destroy)>;
  static Handle open(const std::vector<std::pair<std::string, std::string>>& settings);

  Handle host_;
  rd_kafka_mock_cluster_s* cluster_;
  Handle producer_;
};

}  // namespace recon::test
