#pragma once

#include <string>
#include <vector>

#include "app/init/side.h"

namespace recon::init {

// The strictest rule that the meaning of the data supports. Values are YAML.
struct RuleProposal {
  struct Source {
    std::string about;      // its input, in words
    YamlSettings settings;  // from its key on
    YamlSettings fields;
  };

  std::vector<Source> sources;  // by input
  YamlSettings comparisons;
  std::vector<std::string> passes;
  Nanos usual_delay = 0;  // within which 99% of keys reached every subject
  // What it leaves out, allows for or could be relaxed in, with counts.
  std::vector<std::string> remarks;
};

// Without its fields. `identity` is its key or id, and `taken` are the columns that the rule reads.
// Throws Error if one of those does not fit the encoding.
void add_source(const Side& side, YamlSettings identity, const std::vector<bool>& taken,
                RuleProposal& proposal);

// Throws Error if an input has no records, or nothing in common with the others.
RuleProposal propose(std::vector<Input>& inputs);

}  // namespace recon::init
