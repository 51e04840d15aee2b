#pragma once

#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

#include "engine/rule.h"

namespace recon {

// Serving needs each source's `subject`, and `within` and two sources unless the only one is
// `latest`. Files do not.
enum class RuleUse : std::uint8_t { kFiles, kServe };

// Every reconciliation of a rule file, in its order. Throws Error with the file and the line.
std::vector<RulePtr> load_rule_file(const std::filesystem::path& file, RuleUse use);
std::vector<RulePtr> parse_rules(std::string_view yaml, std::string_view file_name, RuleUse use);
// For rules from someone who may not see this process's environment. ${NAME} stays as it is
// written.
std::vector<RulePtr> parse_foreign_rules(std::string_view yaml, std::string_view file_name,
                                         bool is_definition = false);

// Builds a rule again from Rule::definition, without reading the environment. Thread-safe.
RulePtr compile_definition(std::string_view definition);

// Replaces each ${NAME}. Throws Error, naming the variable, if one is not set.
std::string expand_environment(std::string_view text);

}  // namespace recon
