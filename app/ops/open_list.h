#pragma once

#include <nlohmann/json_fwd.hpp>
#include <string>
#include <vector>

#include "app/ops/cluster_client.h"

namespace recon {

struct OpenRequest {
  std::string scope;  // a JSON array of its values
  std::string text;
  std::size_t limit = kUsualPage;  // of each source

  std::vector<Option> options();
};

// The records of both sources that wait for a link, as the API gives them. Throws BadRequest.
nlohmann::ordered_json list_open(ClusterClient& client, const RulePtr& rule,
                                 const OpenRequest& request);

}  // namespace recon
