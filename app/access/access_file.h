#pragma once

#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "app/access/openid.h"
#include "app/access/roles.h"
#include "app/access/signatures.h"
#include "cluster/streams/chain.h"

namespace recon {

// Who people are, and what they may do. Names are in lower case.
struct AccessFile {
  struct Grant {
    std::vector<std::string> people;
    std::vector<std::string> groups;
    Roles roles = 0;
    std::vector<std::string> reconciliations;
  };

  std::optional<OpenIdSettings> openid;
  std::map<Digest, std::string> tokens;  // names, by their tokens' hashes
  std::vector<Grant> grants;
  std::map<std::pair<std::string, std::string>, WebhookSigner>
      signers;  // by reconciliation and source

  [[nodiscard]] Caller caller_of(const Author& person,
                                 const std::vector<std::string>& groups) const;
};

inline constexpr std::string_view kTokenHashPrefix = "sha256:";

// Reads the environment. Throws Error with the line and the setting, and never with a secret.
AccessFile parse_access_file(std::string_view yaml, std::string_view file_name);

}  // namespace recon
