#pragma once

#include <string>
#include <string_view>

#include "formats/rules/inlet.h"
#include "runtime/endpoints.h"

namespace recon {

struct S3Path {
  std::string bucket;
  std::string key;

  // Empty unless it is an s3:// URL.
  static std::optional<S3Path> of(std::string_view url);
};

// A signed GET. The query is escaped, and sorted by name. Throws Error for a variable that is not
// set.
WebhookRequest s3_request(const S3Settings& settings, const S3Path& path,
                          std::string_view query = {});

// Of an answer that brought no object.
std::string s3_failure(const WebhookResponse& answer);
// Whether waiting would not help: it is the object that is absent, archived or misnamed.
bool is_fault_of_object(const WebhookResponse& answer);

}  // namespace recon
