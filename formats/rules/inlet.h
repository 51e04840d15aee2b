#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "engine/rule.h"

// The settings by which a source reaches beyond NATS. Each text may hold ${NAME}.
namespace recon {

// Empty ones stand for the environment's, by the names that AWS's tools read.
struct S3Settings {
  std::string endpoint;
  std::string region;
  std::string access_key;
  std::string secret_key;
  bool operator==(const S3Settings&) const = default;
};

// When a source's next file must have come.
struct Due {
  Nanos every = 0;  // after the last; if 0, by a time of day
  int minute = 0;
  std::string timezone = "UTC";
  std::uint8_t days = 0x7f;  // a bit each, from Monday
};

struct InletSettings {
  std::string address;  // a database's URL, Kafka's brokers, or a pattern of files
  std::string name;     // of the table or the topic
  std::string publication;
  std::string slot;                                          // empty for one that recon names
  std::vector<std::pair<std::string, std::string>> options;  // librdkafka's
  S3Settings s3;
  std::optional<Due> due;
};

// What has to be fetched before a message can be read.
struct LookupSettings {
  std::string registry;              // a URL, or empty
  std::vector<std::string> buckets;  // that pointers may lead to; none without pointers
  std::string pointer;               // the path of an s3:// URL, beside the forms that are known
  S3Settings s3;
  bool operator==(const LookupSettings&) const = default;
};

// Such as "table public.orders". It holds no secret. Empty for subjects.
std::string inlet_in_words(const Source& source);

// Throws Error if a variable of these settings is not set.
void require_inlet_environment(const Source& source);

// With each value of those variables put back as ${NAME}.
std::string without_secrets(std::string text, const Source& source);

}  // namespace recon
