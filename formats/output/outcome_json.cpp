#include "formats/output/outcome_json.h"

#include <algorithm>
#include <utility>

#include "base/text.h"
#include "engine/scope.h"
#include "formats/output/body_writer.h"

namespace recon {
namespace {

using namespace std::string_view_literals;

// When a body does not fit: the most of one value, and the room that each source's name, count and
// brackets can need whatever else is left out.
constexpr std::size_t kShortValueBytes = 64;
constexpr std::size_t kSourceFrameBytes = 256;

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
    body_.close(outcome_.truncated || short_ ||
                outcome_.reason.size() > BodyWriter::kMaxReasonBytes);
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

}  // namespace recon
