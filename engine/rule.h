#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "base/decimal.h"
#include "base/time.h"
#include "engine/calendar.h"
#include "engine/casework.h"
#include "engine/edition.h"
#include "engine/margin.h"
#include "engine/status.h"

namespace recon {

inline constexpr std::size_t kMaxSources = 32;
inline constexpr std::size_t kMaxFields = 256;  // of one source
inline constexpr std::size_t kMaxActions = 64;
inline constexpr std::size_t kMaxNearFields = 4;  // of one pass
inline constexpr std::uint32_t kMaxActionTimes = 1000;
inline constexpr std::uint32_t kMaxShards = 1024;
inline constexpr std::uint32_t kDefaultMaxEvents = 1'000'000;

// These belong to formats/, and are immutable.
class BinarySchema;
class JsonSchema;
class Refinement;
struct CsvLayout;
struct InletSettings;
struct LookupSettings;
struct NotationSettings;

// How a value is read from a record. The engine never looks inside; formats/ compiles it.
struct Expression {
  enum class Kind : std::uint8_t { kPath, kNumber, kSum, kProduct, kFirst, kRefined };
  Kind kind = Kind::kPath;
  std::string text;  // the path or the number
  std::vector<Expression> terms;
  std::shared_ptr<const Refinement> refinement;  // of the first term; it may read the others
  std::string refinement_text;                   // equal for refinements that do the same
};

// Holds when the path is of this kind for one of the values. Values may hold ${NAME}.
struct PathTest {
  enum class Kind : std::uint8_t { kEquals, kExists, kPrefix, kAbove, kAtLeast, kBelow, kAtMost };
  std::string path;
  std::vector<std::string> values;
  Kind kind = Kind::kEquals;
  bool negated = false;
};

// Holds when a field of another source equals one of the values as text.
struct Condition {
  std::size_t source = 0;
  std::size_t field = 0;  // in that source's `fields`
  std::vector<std::string> values;
};

enum class FieldType : std::uint8_t { kText, kDecimal, kTime };

struct Field {
  std::string name;
  Expression expression;
  FieldType type = FieldType::kText;  // as it is compared, or decimal if it is a key's worth
};

enum class Expect : std::uint8_t { kOne, kLatest, kMany };
enum class Format : std::uint8_t { kUnset, kJson, kCsv, kProtobuf, kAvro };

// Where a source's events are. A connector copies all but the first into NATS.
enum class Inlet : std::uint8_t { kSubjects, kPostgres, kKafka, kFiles };

struct Source {
  std::string name;
  Expect expect = Expect::kOne;
  bool required = true;
  std::vector<Condition> required_if;  // all must hold; only with `required`
  std::vector<Field> fields;
  bool delta = false;                            // a field that an event lacks keeps its value
  std::uint32_t max_events = kDefaultMaxEvents;  // that one key remembers of this source
  std::optional<Span> within;                    // in place of the rule's
  std::optional<std::size_t> after;  // the source from whose first event that counts; no circle
  std::shared_ptr<const Calendar> booking_zone;  // of its booking dates, if not the rule's

  std::vector<std::string> subjects;  // may hold ${NAME}
  std::string stream;                 // the one to read them from; empty if they tell
  std::vector<Expression> key;        // several parts make a compound key
  std::optional<Expression> id;
  std::optional<Expression> item;
  std::optional<Expression> order_by;
  std::optional<Expression> time;
  std::vector<PathTest> where;
  std::vector<PathTest> deleted;
  Format format = Format::kUnset;
  std::vector<std::string> columns;
  std::string each;            // the path of the records in a message; empty if it is one
  bool filters_empty = false;  // an empty message is filtered, not rejected

  // Each is null where the rule has none of its settings.
  std::shared_ptr<const BinarySchema> schema;
  std::shared_ptr<const JsonSchema> json_schema;
  std::shared_ptr<const CsvLayout> layout;
  std::shared_ptr<const NotationSettings> notation;

  bool is_paired = false;  // its rule has passes, so a record may lack a key
  bool overlaps = false;   // its files may hold the same records
  // Only `recon match` without a rule file: a key's rows neither repeat nor replace each other.
  bool is_multiset = false;

  Inlet inlet = Inlet::kSubjects;
  std::shared_ptr<const InletSettings> inlet_settings;  // null for subjects
  std::shared_ptr<const LookupSettings> lookups;        // null if its messages are whole

  [[nodiscard]] bool is_copied() const { return inlet != Inlet::kSubjects; }
  // Whether it stands for the rows that a table holds now, and not for what was ever put there.
  [[nodiscard]] bool holds_rows() const {
    return inlet == Inlet::kPostgres && expect != Expect::kOne;
  }
  // Whether a record without an `id` is told by all that it holds.
  [[nodiscard]] bool names_records() const { return is_paired || overlaps; }
};

// A difference that is as it should be, such as a discount or a fee.
struct Allowance {
  std::string name;
  std::size_t source = 0;  // whose amount is short, or over
  bool is_over = false;
  Margin least;
  Margin most;
  std::string text;  // of both, as a rule file has them
};

// Applies to the sources that have a field of this name.
struct Comparison {
  std::string field;
  FieldType type = FieldType::kText;
  Tolerance tolerance;
  bool ignore_case = false;
  bool nulls_equal = false;
  std::vector<Allowance> allowances;
  std::optional<std::size_t> at_most;  // the source whose amount no other may exceed
};

// The order in which sources have to report.
struct Sequence {
  static constexpr std::string_view kName = "sequence";  // of the difference

  std::vector<std::size_t> sources;  // none, or two or more
  std::string by;                    // a field of each; empty for their arrival
};

// One way of linking records that share no key. Of `mentions`, `adds_up` and `similar` it has one
// at most.
struct Pass {
  static constexpr std::uint32_t kDefaultMax = 5;
  static constexpr std::uint32_t kDefaultPermille = 950;

  // Bounds the second source's value less the first's.
  struct Near {
    std::string field;
    std::string text;  // as a rule file has it
    Margin low;
    Margin high;
    bool is_in_business_days = false;  // each of which counts as 24 hours
  };
  struct Mention {
    std::size_t source = 0;  // of the text; the value is the other's
    std::string text;
    std::string value;
  };

  std::string name;
  std::vector<std::string> same;
  std::vector<Near> near;
  std::optional<Mention> mentions;
  std::string adds_up;
  std::uint32_t max = kDefaultMax;
  std::vector<std::string> similar;
  std::uint32_t permille = kDefaultPermille;  // the least confidence
  bool only_suggests = false;
  Nanos after = 0;
};

// Stands for the pass of a link that a person has made.
inline constexpr std::string_view kManualPass = "manual";

// Where a webhook is posted, or a source is asked for a key. Each text may hold ${NAME}.
struct Endpoint {
  std::string address;  // a URL or, for a repair, a NATS subject
  std::string secret;   // signs what is sent; empty for none
  std::string body;     // a template; empty for the message itself
  std::vector<std::pair<std::string, std::string>> headers;
  std::uint32_t attempts = 10;
  std::uint32_t rate = 20;  // requests a second
  Nanos timeout = 10 * kSecond;
  Nanos backoff = kSecond;  // before the second attempt; it doubles
  std::string ca;           // whom to trust for HTTPS; empty for the system's authorities
  bool operator==(const Endpoint&) const = default;
};

struct Action {
  std::string name;
  Span after;
  std::optional<std::size_t> if_missing;  // it fires only while this source has not reported
  Span every;                             // between its firings, if `times` is above 1
  std::uint32_t times = 1;
  std::optional<Endpoint> webhook;
  std::optional<Endpoint> repair;
};

// Sends the outcomes with these statuses to a webhook.
struct Notification {
  std::string name;  // no action has it
  std::vector<Status> statuses;
  Endpoint webhook;
  Nanos digest = 0;  // if set, it sends one message for each such period, on the breaks still open
  std::optional<Decimal> min_at_risk = {};  // of a break in a digest
};

// The fields that say what a key is worth. Any may be empty.
struct Worth {
  std::string amount;
  std::string currency;
  std::string date = {};       // of booking
  bool is_date_given = false;  // and not the default
};

// Who has brought a version of the rule. It is stored as base/packing.h says.
struct Authorship {
  Author by;
  std::string approver = {};

  static auto members(auto& self) { return std::tie(self.by, self.approver); }
};

enum class MatchedMode : std::uint8_t { kEach, kBatch, kCount };

struct Start {
  enum class Kind : std::uint8_t { kAll, kNew, kTime };
  Kind kind = Kind::kAll;
  Nanos time = 0;
};

// One version of one reconciliation, already validated.
struct Rule {
  std::string name;
  std::uint32_t version = 1;
  std::uint32_t edition = kEdition;  // these three are stored beside the definition
  std::uint32_t generation = 1;      // each rebuild has its own
  Authorship authorship = {};
  std::optional<Span> within;
  Calendar calendar;
  Nanos history = 7 * kDay;
  Nanos remember = history;
  std::optional<Nanos> expire;
  MatchedMode matched = MatchedMode::kEach;
  Start start;
  std::uint32_t shards = 32;
  std::uint32_t partitions = 1;  // divides `shards`; a shard is in partition shard % partitions
  int replicas = 0;              // 0: three on a NATS cluster, else one
  std::vector<Source> sources;
  std::vector<Comparison> comparisons;
  Sequence sequence;
  std::vector<Pass> passes;        // only with two sources
  std::vector<std::string> scope;  // fields; only with passes
  std::vector<Action> actions;     // in any order; those with equal `after` fire in this one
  std::vector<Notification> notifications;
  Worth worth;
  std::optional<Decimal> approval_above = {};  // with more at risk, it takes a second person
  std::vector<std::string> codes = {};         // of which a resolution needs one, if there are any
  bool live = false;                           // each key's activity also goes to a plain subject

  // The text that is stored in the log, from which any node builds this same rule.
  std::string definition;
};

using RulePtr = std::shared_ptr<const Rule>;

RulePtr in_edition(RulePtr rule, std::uint32_t edition);
inline RulePtr with_authorship(const Rule& rule, Authorship authorship) {
  auto copy = std::make_shared<Rule>(rule);
  copy->authorship = std::move(authorship);
  return copy;
}

// About how long after its first event a key's last deadline may be. 0 if it has none.
Nanos longest_wait(const Rule& rule);

// Of what can differ, in the order of the bits that stand for them.
std::vector<std::string> names_of_checks(const Rule& rule);

// The same in every source that has a key. 0 if none has.
std::size_t key_parts(const Rule& rule);

// The position of the element with this name, among sources, fields or actions.
template <typename Named>
std::optional<std::size_t> index_of(const std::vector<Named>& all, std::string_view name) {
  for (std::size_t i = 0; i < all.size(); ++i) {
    if (all[i].name == name) return i;
  }
  return std::nullopt;
}

}  // namespace recon
