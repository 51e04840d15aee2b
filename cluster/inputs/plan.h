#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "cluster/inputs/stream_finder.h"
#include "engine/rule.h"

namespace recon {

// A source's subject is in no stream, or in one that cannot be read.
class InputUnusable : public Error {
 public:
  InputUnusable(const std::string& what, bool is_absent) : Error(what), is_absent_(is_absent) {}
  [[nodiscard]] bool is_absent() const { return is_absent_; }

 private:
  bool is_absent_;
};

// One stream, with all that one partition of a rule reads from it.
struct InputPlan {
  struct Route {
    std::uint32_t source = 0;
    std::vector<std::string> filters;            // of subjects as they are stored
    std::vector<std::string> skipped_origins{};  // streams that the source is read from directly
    bool operator==(const Route&) const = default;

    [[nodiscard]] bool matches(std::string_view subject) const;
    // Whether a message with these headers was copied from one of `skipped_origins`.
    [[nodiscard]] bool skips(std::string_view headers) const;
  };

  std::string stream;
  std::uint32_t partition = 0;
  std::vector<Route> routes;
  std::vector<std::string> filters;  // for a reader; none if the routes take the whole stream
  // The routes' filters that reach beyond this stream, so that a new one may come under them.
  std::vector<std::string> open_filters;
  bool needs_hold = false;  // it keeps only what some consumer has yet to acknowledge
  bool hold_expires = false;
  std::vector<CopyStep> steps{};  // by which the routes' messages come from other streams
  // The stream's settings that all this follows from.
  std::vector<std::string> subjects{};
  Inflow inflow{};
  bool is_copy = false;  // a connector fills it, for the one route
  bool operator==(const InputPlan&) const = default;
};

InputPlan plan_of_copy(const Rule& rule, std::uint32_t source);

// Sorted by stream. Throws InputUnusable.
Task<std::vector<InputPlan>> plan_inputs(Broker& broker, RulePtr rule, std::uint32_t partition);

// The streams that one of a source's subjects is read from, sorted: the one that it names; else
// those that take the subject; else those that store it by copying or renaming.
Task<std::vector<std::string>> streams_of(StreamFinder& finder, const Rule& rule,
                                          const Source& source, std::string filter);

// Whether a stream that none of the plans reads has come under one of their filters.
Task<bool> has_new_stream(Broker& broker, RulePtr rule, const std::vector<InputPlan>& plans);

// Puts a partition's subjects that are in no stream into one. Streams cannot overlap, so a subject
// is widened to take in what the other rules read of it.
Task<> create_missing_inputs(Broker& broker, RulePtr rule, std::uint32_t partition,
                             std::vector<RulePtr> all_rules);

}  // namespace recon
