#pragma once

#include <librdkafka/rdkafka.h>

#include <memory>
#include <string>

#include "base/guarded.h"
#include "feeds/kafka/offset_marks.h"
#include "feeds/port.h"

namespace recon::kafka {

// One of librdkafka's handles, on one topic. It joins no group and commits nothing. Throws Error.
class Client {
 public:
  Client(const InletSettings& settings, const char* isolation);

  [[nodiscard]] rd_kafka_t* handle() const { return handle_.get(); }
  [[nodiscard]] rd_kafka_topic_t* topic() const { return topic_.get(); }
  [[nodiscard]] const std::string& topic_name() const { return name_; }

  // These ask the brokers.
  std::string cluster_id();
  std::size_t count_partitions();
  // `time` is in milliseconds, or the beginning or the end. Past the last record it gives the end.
  OffsetMarks::Offsets offsets_at(std::int64_t time, std::size_t partitions);

  // With what the library has last said of its connections.
  [[noreturn]] void fail(std::string_view what, rd_kafka_resp_err_t error);

 private:
  std::string name_;
  Guarded<std::string> last_failure_;
  std::unique_ptr<rd_kafka_t, decltype(&rd_kafka_destroy)> handle_{nullptr, rd_kafka_destroy};
  std::unique_ptr<rd_kafka_topic_t, decltype(&rd_kafka_topic_destroy)> topic_{
      nullptr, rd_kafka_topic_destroy};
};

}  // namespace recon::kafka
