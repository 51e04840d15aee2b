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
  std::set<std::string> absent;  // of a delta; these are null in `fields`
};

// Those of Event::absent.
std::vector<std::uint32_t> absent_fields(const Source& source, const NamedEvent& event);

// Every accepted event of one key. Each answer is worked out from the whole list again.
class KeyEvents {
 public:
  KeyEvents(RulePtr rule, Reached& reached) : rule_(std::move(rule)), reached_(&reached) {}

  [[nodiscard]] const Rule& rule() const { return *rule_; }

  enum class Effect : std::uint8_t { kDuplicate, kConfirmed, kChanged, kTooMany };

  // The rule must have the source. `answered` is true of the events of a repair.
  Effect accept(NamedEvent event, bool answered, std::size_t max_events);
  [[nodiscard]] std::vector<NamedValues> fields_of(NamedEvent event) const;
  [[nodiscard]] bool has_reported(const std::string& source) const;
  [[nodiscard]] bool has_real_event(const std::string& source) const;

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
    bool answered = false;
    bool withdrawn = false;  // answered, and then its real event came
    // Among the events that outcomes list. A real event is listed where its stand-in was.
    std::optional<std::size_t> position;
    std::size_t index = 0;
    std::size_t replaced_by = SIZE_MAX;
  };
  using Held = std::vector<const Accepted*>;

  [[nodiscard]] const Comparison* comparison_of(const std::string& field) const;
  [[nodiscard]] Accepted read(const Source& source, NamedEvent event) const;
  [[nodiscard]] bool same_values(const Source& source, const Accepted& left,
                                 const Accepted& right) const;
  [[nodiscard]] bool same_fields(const Source& source, const Accepted& left,
                                 const Accepted& right) const;
  // `present` is what the event would replace if there had been no repair.
  [[nodiscard]] const Accepted* stand_in_for(const Source& source, const Accepted& event,
                                             const Accepted* present) const;
  Effect replace(const Source& source, Accepted& stand_in, const Accepted* present, Accepted event);
  Effect accept_delta(const Source& source, const Accepted* present, Accepted event,
                      std::size_t max_events);
  // The source's deltas with this one in its place.
  [[nodiscard]] std::vector<Accepted> deltas_with(const Accepted& event) const;
  [[nodiscard]] Accepted merge(const std::vector<Accepted>& deltas) const;
  // From now on the source holds its merged deltas in the name of `last`.
  void keep_delta(const Accepted& event, const Accepted& last);
  [[nodiscard]] bool is_too_many(const Source& source, const Accepted& event,
                                 const Accepted* present, std::size_t max_events) const;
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
  std::map<std::string, std::vector<Accepted>> deltas_;  // by source, in the order that is meant
  std::map<std::string, Accepted> merged_;
  std::size_t listed_ = 0;
};

}  // namespace recon::model
