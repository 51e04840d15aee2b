#pragma once

#include <deque>
#include <map>
#include <set>
#include <string>
#include <vector>

#include "engine/outcome.h"
#include "engine/rule.h"
#include "tests/engine/model_value.h"

namespace recon::model {

// The cases that a run came across, so that a test can tell that it was not idle.
using Reached = std::set<std::string>;

// An event by names, whatever the layout of any rule.
struct NamedEvent {
  std::string source;
  std::string key;
  EventReference reference;
  bool deleted = false;
  Text id;
  Text item;
  Text order;
  std::map<std::string, Text> fields;
};

// Every accepted event of one key. Each answer is worked out from the whole list again.
class KeyEvents {
 public:
  KeyEvents(RulePtr rule, Reached& reached) : rule_(std::move(rule)), reached_(&reached) {}

  [[nodiscard]] const Rule& rule() const { return *rule_; }

  // False for a duplicate. The rule must have the event's source.
  bool accept(NamedEvent event);

  [[nodiscard]] Status status(bool deadline_passed) const;
  [[nodiscard]] std::vector<std::string> missing() const;

  // Equal exactly when no compared value differs.
  [[nodiscard]] std::vector<std::string> compared_values() const;

  // Fills in `missing`, `differences`, `sources` and `truncated`.
  void describe(Outcome& outcome) const;

 private:
  struct Accepted : NamedEvent {
    std::map<std::string, Value> values;
    std::optional<mpq_class> rank;
    bool conflicting = false;
    std::size_t index = 0;
    std::size_t replaced_by = SIZE_MAX;
  };
  using Held = std::vector<const Accepted*>;

  [[nodiscard]] const Comparison* comparison_of(const std::string& field) const;
  [[nodiscard]] Accepted read(const Source& source, NamedEvent event) const;
  [[nodiscard]] bool same_values(const Source& source, const Accepted& left,
                                 const Accepted& right) const;
  [[nodiscard]] Held held(const Source& source) const;
  [[nodiscard]] bool is_deleted(const Source& source) const;
  [[nodiscard]] bool is_required(const Source& source) const;
  [[nodiscard]] bool takes_part(const Source& source, const Comparison& comparison) const;
  [[nodiscard]] std::vector<Value> values(const Source& source, const Comparison& comparison) const;
  [[nodiscard]] bool agrees(const Comparison& comparison) const;
  [[nodiscard]] bool deletions_differ() const;
  [[nodiscard]] Text first_spelling(const Source& source, const std::string& field,
                                    const Value& value) const;
  [[nodiscard]] std::vector<Text> shown(const Source& source, const std::string& field,
                                        bool& truncated) const;
  [[nodiscard]] SourceReport report(const Source& source, bool& truncated) const;

  RulePtr rule_;
  Reached* reached_;
  std::deque<Accepted> events_;
};

}  // namespace recon::model
