#include "formats/output/outcome_json.h"

#include <absl/strings/escaping.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <utility>

#include "base/json_text.h"
#include "base/text.h"
#include "engine/activity.h"
#include "engine/scope.h"
#include "formats/json/index.h"

namespace recon {
namespace {

using namespace std::string_view_literals;

constexpr std::size_t kMaxReasonBytes = 4096;  // also of a stream's or a file's name

// When a body does not fit: the most of one value, and the room that each source's name, count and
// brackets can need whatever else is left out.
constexpr std::size_t kShortValueBytes = 64;
constexpr std::size_t kSourceFrameBytes = 256;

// Appends to a string in many small pieces, without the library call that each would cost. The
// string has its right size again once this is destroyed.
class Appender {
 public:
  explicit Appender(std::string& text) : text_(text), size_(text.size()) {}
  Appender(const Appender&) = delete;
  Appender& operator=(const Appender&) = delete;
  ~Appender() { text_.erase(size_); }

  [[nodiscard]] std::size_t size() const { return size_; }
  void cut_to(std::size_t size) { size_ = size; }

  void operator+=(char letter) { *extend(1) = letter; }
  [[gnu::always_inline]] void operator+=(std::string_view piece) {
    piece.copy(extend(piece.size()), piece.size());
  }

  void json_string(std::string_view value) {
    const std::size_t start = size_;
    char* to = extend(value.size() + 2);
    *to++ = '"';
    bool is_plain = true;
    for (const char letter : value) {
      is_plain &= kIsPlainInJson[static_cast<unsigned char>(letter)];
      *to++ = letter;
    }
    *to = '"';
    if (is_plain) return;
    text_.erase(start);
    append_json_string(text_, value);
    size_ = text_.size();
  }

 private:
  [[gnu::always_inline]] char* extend(std::size_t bytes) {
    constexpr std::size_t kStepBytes = 768;
    if (size_ + bytes > text_.size()) [[unlikely]] {
      text_.resize(size_ + bytes + kStepBytes);
    }
    return text_.data() + std::exchange(size_, size_ + bytes);
  }

  std::string& text_;
  std::size_t size_;
};

// Appends the parts that all bodies have. `before` is the JSON text up to the member's value.
class BodyWriter {
 public:
  BodyWriter(std::string& out, const BodyContext& context) : out_(out), context_(context) {}

  Appender& out() { return out_; }

  [[gnu::always_inline]] void raw(std::string_view json) { out_ += json; }
  [[gnu::always_inline]] void text(std::string_view before, std::string_view value) {
    raw(before);
    out_.json_string(value);
  }
  // A record that has no key is named by a text, even where the others have compound keys.
  [[gnu::always_inline]] void key_name(std::string_view before, std::string_view name) {
    if (!name.starts_with('[') || key_parts(context_.rule) <= 1 || !is_utf8(name))
      return text(before, name);
    raw(before);
    raw(name);
  }
  [[gnu::always_inline]] void key(std::string_view before, std::string_view value) {
    const KeyName key = split_key(context_.rule, value);
    key_name(before, key.name);
    if (key.scope.empty()) return;
    raw(R"(,"scope":)");
    raw(key.scope_values());
  }
  // True if it was cut.
  bool bounded_text(std::string_view before, std::string_view value) {
    text(before, utf8_prefix(value, kMaxReasonBytes));
    return value.size() > kMaxReasonBytes;
  }
  void number(std::string_view before, std::uint64_t value, int base = 10) {
    std::array<char, 20> digits;
    const char* const end =
        std::to_chars(digits.data(), digits.data() + digits.size(), value, base).ptr;
    raw(before);
    out_ += std::string_view(digits.data(), end);
  }
  void time(std::string_view before, Nanos value) {
    raw(before);
    out_ += '"';
    thread_local std::string written;
    written.clear();
    append_time(written, value);
    out_ += written;
    out_ += '"';
  }
  void names(std::string_view before, const std::vector<std::string>& all) {
    raw(before);
    out_ += '[';
    for (const std::string& name : all) text(&name == all.data() ? ""sv : ","sv, name);
    out_ += ']';
  }

  void author(std::string_view name, bool is_proved) {
    bounded_text(R"(,"by":)", name);
    // The first edition's bodies must be computed as they were.
    if (context_.rule.edition > 1) raw(is_proved ? R"(,"proved":true)"sv : R"(,"proved":false)"sv);
  }
  void author(std::string_view name, const Sanction& sanction) {
    author(name, sanction.is_proved);
    if (!sanction.code.empty()) text(R"(,"code":)", sanction.code);
    if (!sanction.approver.empty()) text(R"(,"approved_by":)", sanction.approver);
  }
  void first_keys(std::span<const std::string> keys, std::size_t size) {
    number(R"(,"size":)", size);
    raw(R"(,"keys":[)");
    for (const std::string& key : keys.first(std::min(keys.size(), Proposal::kKeysInEach)))
      key_name(&key == keys.data() ? ""sv : ","sv, split_key(context_.rule, key).name);
    out_ += ']';
  }
  void proposal(const Proposal& own) {
    number(R"(,"proposal":{"id":")", own.id, 16);
    text(R"(","to":)", own.is_link ? "link" : "resolve");
    author(own.by.name, Sanction{own.by.is_proved, own.code});
    time(R"(,"asked":)", own.asked);
    bounded_text(R"(,"reason":)", own.reason);
    own.at_risk ? text(R"(,"at_risk":)", own.at_risk->text()) : raw(R"(,"at_risk":null)");
    first_keys(own.keys, own.size);
    out_ += '}';
  }

  void open_without_id() { text(R"({"reconciliation":)", context_.rule.name); }
  void open(std::uint64_t body_number) {
    text(R"({"id":)", context_.rule.name);
    out_.cut_to(out_.size() - 1);  // the id goes on inside the quotes
    if (context_.era != 0) number("-", context_.era, 16);
    number("-", context_.shard);
    number("-", body_number);
    text(R"(","reconciliation":)", context_.rule.name);
  }
  void origin(std::string_view place, std::uint64_t position, std::uint32_t record) {
    bounded_text(context_.for_files ? R"("file":)"sv : R"("stream":)"sv, place);
    number(context_.for_files ? R"(,"line":)"sv : R"(,"sequence":)"sv, position);
    if (record != 0) number(R"(,"record":)"sv, record);
  }
  void close(bool truncated) { raw(truncated ? R"(,"truncated":true})"sv : "}"sv); }

 private:
  Appender out_;
  const BodyContext& context_;
};

// Writes one outcome, whole if it fits. Otherwise it is written again with short values, and with a
// share of the room for the differences and for each source, so that all of them show something.
class OutcomeWriter {
 public:
  // With `report`, it is a key's present state and no message.
  OutcomeWriter(std::string& out, const BodyContext& context, const Outcome& outcome,
                const KeyReport* report = nullptr)
      : body_(out, context),
        out_(body_.out()),
        context_(context),
        outcome_(outcome),
        report_(report),
        start_(out_.size()) {}

  void write() {
    write_once();
    if (!left_out_ && out_.size() - start_ <= max_bytes()) [[likely]] {
      return;
    }
    out_.cut_to(start_);
    short_ = true;
    write_once();
  }

 private:
  // A file's outcome may be numbered afterwards, so what it shows must not depend on its number.
  [[nodiscard]] std::size_t max_bytes() const {
    constexpr std::size_t kMaxDigits = 20;
    if (!context_.for_files) return kMaxBodyBytes;
    return kMaxBodyBytes - kMaxDigits + std::to_string(outcome_.heading.number).size();
  }

  void write_once() {
    heading();
    allow_share(2);
    body_.raw(R"(,"differences":)");
    list('[', outcome_.differences, ']', [this](const Difference& each) { difference(each); });
    if (!outcome_.allowed.empty()) allowed();
    if (outcome_.link.size > 0) link(outcome_.link);
    if (!outcome_.suggestions.empty()) suggestions();
    if (!outcome_.unfinished.empty()) body_.names(R"(,"unfinished":)", outcome_.unfinished);
    body_.time(R"(,"first_seen":)", outcome_.first_seen);
    body_.time(R"(,"deadline":)", outcome_.deadline);
    if (report_ != nullptr && outcome_.heading.revision == 0) {
      body_.raw(R"(,"decided":null)");
    } else {
      body_.time(R"(,"decided":)", outcome_.decided);
    }
    if (report_ != nullptr) {
      timers(report_->next);
      casework(*report_);
    }
    body_.raw(R"(,"sources":{)");
    for (std::size_t i = 0; i < outcome_.sources.size(); ++i) {
      allow_share(outcome_.sources.size() - i);
      body_.text(i == 0 ? ""sv : ","sv, outcome_.sources[i].name);
      source(outcome_.sources[i]);
    }
    out_ += '}';
    if (std::any_of(outcome_.sources.begin(), outcome_.sources.end(),
                    [](const SourceReport& each) { return each.repaired; })) {
      body_.raw(R"(,"repaired":true)");
    }
    if (outcome_.backfill) body_.raw(R"(,"backfill":true)");
    if (outcome_.uncertain) body_.raw(R"(,"uncertain":true)");
    body_.close(outcome_.truncated || short_ || outcome_.reason.size() > kMaxReasonBytes);
  }

  // Lets the lists that follow fill one of `shares` equal parts of the room that is left.
  void allow_share(std::size_t shares) {
    limit_ = start_ + max_bytes();
    if (!short_) return;
    const std::size_t end = limit_ - kSourceFrameBytes * (outcome_.sources.size() + 1);
    limit_ = out_.size() + (end - std::min(end, out_.size())) / shares;
  }

  // Stops at the first element that would pass the limit.
  template <typename Element, typename Write>
  void list(char open, const std::vector<Element>& all, char close, const Write& write) {
    out_ += open;
    for (const Element& element : all) {
      const std::size_t before = out_.size();
      if (&element != all.data()) out_ += ',';
      write(element);
      if (out_.size() > limit_) [[unlikely]] {
        out_.cut_to(before);
        left_out_ = true;
        break;
      }
    }
    out_ += close;
  }

  void heading() {
    if (report_ != nullptr) {
      body_.open_without_id();
    } else {
      body_.open(outcome_.heading.number);
    }
    body_.key(R"(,"key":)", outcome_.key);
    body_.text(R"(,"status":)", name_of(outcome_.heading.status));
    if (outcome_.heading.is_action) body_.text(R"(,"action":)", outcome_.action);
    if (outcome_.firing > 0) body_.number(R"(,"firing":)", outcome_.firing);
    if (!outcome_.owner.empty()) body_.text(R"(,"owner":)", outcome_.owner);
    if (!outcome_.by.empty()) body_.author(outcome_.by, outcome_.sanction);
    if (outcome_.asked != 0) body_.time(R"(,"asked":)", outcome_.asked);
    if (!outcome_.reason.empty()) body_.bounded_text(R"(,"reason":)", outcome_.reason);
    body_.number(R"(,"revision":)", outcome_.heading.revision);
    body_.raw(outcome_.late ? R"(,"late":true)"sv : R"(,"late":false)"sv);
    body_.names(R"(,"missing":)", outcome_.missing);
  }

  void allowed() {
    body_.raw(R"(,"allowed":)");
    list('[', outcome_.allowed, ']', [this](const AllowedDifference& each) {
      body_.text(R"({"name":)", each.name);
      body_.text(R"(,"field":)", each.field);
      body_.text(R"(,"amount":)", each.amount);
      out_ += '}';
    });
  }

  void keys(const std::vector<std::string>& names) {
    body_.raw(R"(,"keys":)");
    list('[', names, ']', [this](const std::string& name) { body_.key_name("", name); });
  }

  void link(const KeyLink& link) {
    body_.number(R"(,"link":{"id":")", link.id, 16);
    body_.text(R"(","pass":)", link.pass);
    body_.raw(R"(,"confidence":)");
    body_.raw(Decimal{link.permille, 3}.reduced().text());
    body_.number(R"(,"size":)", link.size);
    if (!link.by.empty()) body_.author(link.by, link.sanction);
    if (!link.reason.empty()) body_.bounded_text(R"(,"reason":)", link.reason);
    if (!link.grounds.empty()) body_.names(R"(,"reasons":)", link.grounds);
    keys(link.keys);
    out_ += '}';
  }

  void suggestions() {
    body_.raw(R"(,"suggestions":)");
    list('[', outcome_.suggestions, ']', [this](const Suggestion& each) {
      body_.text(R"({"pass":)", each.pass);
      keys(each.keys);
      body_.names(R"(,"reasons":)", each.reasons);
      out_ += '}';
    });
  }

  void timers(const std::vector<KeyReport::Timer>& all) {
    body_.raw(R"(,"next":[)");
    for (const KeyReport::Timer& timer : all) {
      body_.time(&timer == all.data() ? R"({"time":)"sv : R"(,{"time":)"sv, timer.time);
      body_.text(R"(,"what":)", kTimerNames.at(static_cast<std::size_t>(timer.kind)));
      if (!timer.action.empty()) body_.text(R"(,"action":)", timer.action);
      out_ += '}';
    }
    out_ += ']';
  }

  void casework(const KeyReport& report) {
    if (report.proposal) body_.proposal(*report.proposal);
    if (report.comments.empty()) return;
    body_.raw(R"(,"comments":)");
    list('[', report.comments, ']', [this](const Comment& each) {
      body_.text(R"({"text":)", each.text);
      body_.author(each.by, each.is_proved);
      body_.time(R"(,"asked":)", each.asked);
      out_ += '}';
    });
  }

  void value(const std::optional<std::string>& text) {
    if (!text) {
      body_.raw("null");
    } else {
      out_.json_string(short_ ? utf8_prefix(*text, kShortValueBytes) : *text);
    }
  }

  void values(const std::vector<NamedValues>& all) {
    list('{', all, '}', [this](const NamedValues& named) {
      out_.json_string(named.name);
      out_ += ':';
      if (named.values.empty()) {
        body_.raw("null");
      } else if (named.values.size() == 1) {
        value(named.values.front());
      } else {
        list('[', named.values, ']', [this](const auto& each) { value(each); });
      }
    });
  }

  void difference(const Difference& difference) {
    body_.text(R"({"field":)", difference.field);
    body_.raw(R"(,"values":)");
    values(difference.by_source);
    out_ += '}';
  }

  void event(const EventReference& reference) {
    out_ += '{';
    body_.origin(reference.place, reference.position, reference.record);
    out_ += '}';
  }

  void conflict(const ConflictingEvent& conflict) {
    body_.raw(R"({"event":)");
    event(conflict.event);
    body_.raw(R"(,"fields":)");
    values(conflict.fields);
    out_ += '}';
  }

  void source(const SourceReport& report) {
    body_.number(R"(:{"count":)", report.count);
    if (report.deleted) body_.raw(R"(,"deleted":true)");
    if (report.repaired) body_.raw(R"(,"repaired":true)");
    body_.raw(R"(,"fields":)");
    values(report.fields);
    body_.raw(R"(,"events":)");
    list('[', report.events, ']', [this](const EventReference& each) { event(each); });
    if (!report.conflicts.empty()) {
      body_.raw(R"(,"conflicts":)");
      list('[', report.conflicts, ']', [this](const ConflictingEvent& each) { conflict(each); });
    }
    out_ += '}';
  }

  BodyWriter body_;
  Appender& out_;
  const BodyContext& context_;
  const Outcome& outcome_;
  const KeyReport* report_;
  std::size_t start_;
  std::size_t limit_ = 0;  // the size of `out_` that no list may pass
  bool left_out_ = false;
  bool short_ = false;
};

}  // namespace

void append_outcome_json(std::string& out, const BodyContext& context, const Outcome& outcome) {
  const Rule& rule = outcome.named_by != nullptr ? *outcome.named_by : context.rule;
  OutcomeWriter(out, {rule, context.shard, context.for_files, context.era}, outcome).write();
}

void append_key(std::string& out, const Rule& rule, std::string_view key) {
  BodyWriter(out, {rule}).key("", key);
}

void drop_values(Outcome& outcome) {
  outcome.truncated = true;
  outcome.link.keys.clear();
  outcome.suggestions.clear();
  for (Difference& difference : outcome.differences) difference.by_source.clear();
  for (SourceReport& source : outcome.sources) {
    source.fields.clear();
    source.events.clear();
    source.conflicts.clear();
  }
}

void append_key_json(std::string& out, const BodyContext& context, const KeyReport& report) {
  OutcomeWriter(out, context, report.present, &report).write();
}

void append_rejected_json(std::string& out, const BodyContext& context, std::uint64_t number,
                          Nanos time, const Rejected& rejected, std::string_view place) {
  const std::size_t shown = std::min(rejected.payload.size(), kMaxShownPayloadBytes);
  BodyWriter body(out, context);
  body.open(number);
  body.text(R"(,"source":)", rejected.source);
  body.raw(",");
  body.origin(place, rejected.origin.position, rejected.origin.record);
  const bool cut = body.bounded_text(R"(,"reason":)", rejected.reason);
  body.text(R"(,"payload":)", absl::Base64Escape({rejected.payload.data(), shown}));
  body.time(R"(,"time":)", time);
  body.close(cut || rejected.truncated || shown < rejected.payload.size());
}

void append_gap_json(std::string& out, const BodyContext& context, std::uint64_t number, Nanos time,
                     const Gap& gap) {
  BodyWriter body(out, context);
  body.open(number);
  body.bounded_text(gap.kind == Gap::Kind::kOverdue ? R"(,"notice":"overdue","stream":)"
                                                    : R"(,"notice":"gap","stream":)",
                    gap.stream);
  body.names(R"(,"sources":)", gap.sources);
  body.bounded_text(R"(,"reason":)", gap.reason);
  body.number(R"(,"first_sequence":)", gap.first_sequence);
  body.number(R"(,"last_sequence":)", gap.last_sequence);
  body.time(R"(,"from":)", gap.from);
  body.time(R"(,"to":)", gap.to);
  body.time(R"(,"time":)", time);
  body.close(false);
}

void append_rule_json(std::string& out, const BodyContext& context, std::uint64_t number,
                      Nanos time) {
  BodyWriter body(out, context);
  body.open(number);
  body.number(R"(,"notice":"rule","version":)", context.rule.version);
  if (const Authorship& own = context.rule.authorship; !own.by.name.empty())
    body.author(own.by.name, Sanction{own.by.is_proved, "", own.approver});
  body.time(R"(,"time":)", time);
  body.close(false);
}

void append_deed_json(std::string& out, const BodyContext& context, std::uint64_t number,
                      const Activity& deed) {
  BodyWriter body(out, context);
  body.open(number);
  body.text(R"(,"notice":)", name_of(deed.kind));
  body.key(R"(,"key":)", deed.key);
  if (!deed.by.empty()) {
    body.author(deed.by, deed.sanction != nullptr && deed.sanction->is_proved);
    body.time(R"(,"asked":)", deed.asked);
  }
  if (deed.kind == Activity::Kind::kAssigned)
    deed.owner.empty() ? body.raw(R"(,"owner":null)") : body.text(R"(,"owner":)", deed.owner);
  const bool is_comment = deed.kind == Activity::Kind::kCommented;
  if (!deed.reason.empty() && deed.kind != Activity::Kind::kProposed)
    body.bounded_text(is_comment ? R"(,"text":)"sv : R"(,"reason":)"sv, deed.reason);
  if (deed.proposal != nullptr) body.proposal(*deed.proposal);
  body.time(R"(,"time":)", deed.time);
  body.close(false);
}

void append_proposal(std::string& out, const Rule& rule, const Proposal& proposal) {
  BodyWriter(out, {rule}).proposal(proposal);
}

}  // namespace recon
