#pragma once

#include <set>
#include <string>
#include <vector>

#include "app/init/proposal.h"

namespace recon::init {

// For sources and fields.
class UniqueNames {
 public:
  // Shortened and numbered as needed.
  std::string take(const std::string& wanted);

 private:
  std::set<std::string> taken_;
};

// The rule file, under these comments.
std::string rule_text(const std::vector<Input>& inputs, const RuleProposal& proposal,
                      const std::vector<std::string>& comments);

}  // namespace recon::init
