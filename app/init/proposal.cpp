#include "app/init/proposal.h"

#include <fmt/format.h>

#include <algorithm>
#include <span>

#include "app/init/choice.h"
#include "app/init/passes.h"
#include "app/init/remarks.h"
#include "app/init/repeats.h"
#include "app/init/rule_text.h"
#include "app/init/trial.h"
#include "base/error.h"
#include "base/terminal.h"
#include "formats/rules/text.h"

namespace recon::init {
namespace {

constexpr std::size_t kMaxJoined = 8;
constexpr std::size_t kMaxRemarkedFields = 24;

std::string name_for(const Study& study, const SharedField& field) {
  for (const SeriesPtr& part : field.parts) {
    const Side& side = study.sides[part->side];
    const Term& term = part->term;
    if (!side.input->has_header || term.form != Term::Form::kColumn || term.minor_digits > 0)
      continue;
    const std::string& path = side.path(term.column());
    std::string name = plain_name(side.input->is_csv() ? path : path.substr(path.rfind('.') + 1));
    if (!name.empty() && path.find('#') == std::string::npos) return name;
  }
  const Series& first = *field.parts.front();
  return study.is_amount(first) ? "amount"
                                : plain_name(study.sides[first.side].path(first.term.column()));
}

Nanos usual_delay(const Study& study, const Pairing& pairing) {
  std::vector<Nanos> delays;
  for (std::size_t key = 0; key < pairing.keys(); ++key) {
    std::vector<Nanos> firsts;
    for (const Side& side : study.sides) {
      const auto rows = pairing.rows(side.index, key);
      if (!rows.empty()) firsts.push_back(side.stored[rows.front()]);
    }
    if (firsts.size() > 1) delays.push_back(std::ranges::max(firsts) - std::ranges::min(firsts));
  }
  std::ranges::sort(delays);
  return delays.empty() ? 0 : delays[delays.size() * 99 / 100];
}

// Its first column of times that a clock can hold, and that no row lacks.
SeriesPtr clock_of(const Side& side) {
  for (const Column& column : side.columns) {
    const auto fits = [](const Decimal& time) { return time.units > 0 && time.units < kNever / 2; };
    if (column.typed && column.typed->type() == FieldType::kTime &&
        std::ranges::all_of(column.typed->numbers, fits)) {
      return column.typed;
    }
  }
  return nullptr;
}

void note_limits(const Side& side, const std::vector<bool>& taken,
                 std::vector<std::string>& remarks) {
  const Input& input = *side.input;
  if (!input.has_header) {
    remarks.push_back(fmt::format(
        "{} has no header: its first line is a record. If not, give `header_line`.", input.origin));
  }
  if (input.overlapping > 0) {
    remarks.push_back(
        fmt::format("Left out as downloaded again: {} of {} that an earlier file has too.",
                    counted(input.overlapping, "record"), input.name));
  }
  if (!input.is_whole) {
    remarks.push_back(fmt::format("Only {} of {} were looked at.", counted(side.records, "record"),
                                  input.origin));
  }
  // Those of a file are told with its other rejections.
  if (input.is_subject && input.unreadable > 0) {
    remarks.push_back(fmt::format("Left out as unreadable: {} of {}.",
                                  counted(input.unreadable, "message"), input.origin));
  }
  if (input.has_pathless_members) {
    remarks.push_back(fmt::format(
        "Not compared: members of {} that lie too deep, or that no path can name.", input.origin));
  }
  if (input.has_more_paths) {
    remarks.push_back(fmt::format("Not compared: all but the first {} paths of {}.",
                                  with_thousands(kMaxJsonPaths), input.origin));
  }
  for (std::size_t i = 0; i < side.columns.size(); ++i) {
    const auto misread = input.misread.find(i);
    if (misread == input.misread.end()) continue;
    if (taken[i]) throw Error(misread->second);
    remarks.push_back(misread->second + ".");
  }
}

// Puts what has been chosen into the words of a rule.
class Proposer {
 public:
  explicit Proposer(Choice choice)
      : choice_(std::move(choice)),
        study_(*choice_.study),
        repeats_(choose_repeats(study_, choice_.key, choice_.fields)) {}

  RuleProposal proposal() && {
    tell(remarks_on_key(study_, choice_.key));
    if (const auto& other = choice_.runner_up) {
      tell({fmt::format("Runner-up: {} would pair {}.", describe_key(study_, *other),
                        counted(other->pairing.shared(), "key"))});
    }
    tell(study_.remarks);
    for (const Side& side : study_.sides) add_keyed_source(side);
    add_clocks();
    add_fields();
    tell(repeats_.remarks);
    tell(choice_.fields.remarks);
    tell(remarks_on_the_rest(study_, choice_.key, choice_.fields));
    out_.usual_delay = usual_delay(study_, choice_.key.pairing);
    return std::move(out_);
  }

 private:
  void tell(const std::vector<std::string>& remarks) {
    out_.remarks.insert(out_.remarks.end(), remarks.begin(), remarks.end());
  }

  void add_keyed_source(const Side& side) {
    std::vector<std::string> parts;
    for (const Term& term : choice_.key.parts[side.index]) parts.push_back(side.yaml(term));
    const std::string key =
        parts.size() == 1 ? parts[0] : fmt::format("[{}]", fmt::join(parts, ", "));
    add_source(side, {{"key", key}}, choice_.fields.taken[side.index], out_);
    YamlSettings& settings = out_.sources.back().settings;
    const YamlSettings& repeats = repeats_.settings[side.index];
    settings.insert(settings.end(), repeats.begin(), repeats.end());
    if (side.input->overlapping > 0) settings.emplace_back("overlap", "true");
  }

  // They order the events of files, which matters only where those have times of day.
  void add_clocks() {
    std::vector<SeriesPtr> clocks;
    for (const Side& side : study_.sides) clocks.push_back(clock_of(side));
    const std::vector<Expect>& expect = choice_.key.pairing.expect;
    if (std::ranges::count(expect, Expect::kLatest) > 0 ||
        std::ranges::count(clocks, nullptr) > 0 ||
        (study_.is_copy() && study_.are_namesakes(*clocks[0], *clocks[1])) ||
        std::ranges::none_of(clocks, &Series::has_fractions)) {
      return;
    }
    for (const SeriesPtr& clock : clocks) {
      out_.sources[clock->side].settings.emplace_back("time",
                                                      study_.sides[clock->side].yaml(clock->term));
    }
  }

  void add_fields() {
    std::vector<SharedField> fields = choice_.fields.fields;
    const std::size_t room = kMaxFields - (repeats_.counts_records ? 1 : 0);
    std::size_t single = fields.size();
    if (fields.size() > room) {
      std::ranges::stable_partition(fields, [this](const SharedField& field) {
        return field.agreement.differing() > 0 || !can_be_joined(field);
      });
      const std::size_t joined = (fields.size() - room + kMaxJoined - 2) / (kMaxJoined - 1);
      single = room - std::min(joined, room);
    }
    std::vector<std::string> unremarked;
    std::size_t remarked = 0;
    for (const SharedField& field : std::span(fields).first(single)) {
      const std::string name = add_field(field);
      if (remarked == kMaxRemarkedFields) {
        if (field.agreement.differing() > 0) unremarked.push_back(name);
      } else if (auto remark = remark_on_field(study_, choice_.key.pairing, field, name);
                 !remark.empty()) {
        tell({std::move(remark)});
        ++remarked;
      }
    }
    if (!unremarked.empty()) {
      tell({fmt::format("Differences are also in {}: {}.", counted(unremarked.size(), "more field"),
                        listed(unremarked))});
    }
    add_joined(std::span(fields).subspan(single), room - single);
    if (!repeats_.counts_records) return;
    const std::string name = yaml_text(names_.take("records"));
    for (RuleProposal::Source& source : out_.sources)
      source.fields.emplace_back(name, "{sum: [1]}");
    out_.comparisons.emplace_back(name, "{type: decimal}");
  }

  std::string add_field(const SharedField& field) {
    const std::string wanted = name_for(study_, field);
    std::string name = yaml_text(names_.take(wanted.empty() ? "value" : wanted));
    for (const SeriesPtr& part : field.parts) {
      out_.sources[part->side].fields.emplace_back(name, study_.sides[part->side].yaml(part->term));
    }
    const bool has_nulls =
        std::ranges::all_of(field.parts, [](const SeriesPtr& part) { return part->nulls > 0; });
    out_.comparisons.emplace_back(
        name,
        fmt::format("{{type: {}{}{}}}", kFieldTypeNames[static_cast<std::size_t>(field.type())],
                    field.ignores_case ? ", ignore_case: true" : "",
                    has_nulls ? ", nulls: equal" : ""));
    return name;
  }

  [[nodiscard]] bool can_be_joined(const SharedField& field) const {
    return field.parts.size() == study_.sides.size() &&
           std::ranges::none_of(field.parts, [this](const SeriesPtr& part) {
             return part->term.is_negated || part->term.form == Term::Form::kSum ||
                    part->term.has_reversed_debits() ||
                    is_through_array(study_.sides[part->side].path(part->term.column()));
           });
  }

  // A rule has only so many fields, so the columns past them share some.
  void add_joined(std::span<const SharedField> fields, std::size_t room) {
    if (fields.empty()) return;
    std::vector<const SharedField*> joined;
    std::vector<std::string> left_out;
    for (const SharedField& field : fields) {
      if (can_be_joined(field) && joined.size() < room * kMaxJoined) {
        joined.push_back(&field);
      } else {
        left_out.push_back(yaml_text(name_for(study_, field)));
      }
    }
    for (std::size_t at = 0; at < joined.size(); at += kMaxJoined) {
      const auto group = std::span(joined).subspan(at, std::min(kMaxJoined, joined.size() - at));
      const std::string name =
          yaml_text(names_.take(name_for(study_, *group.front()) + "_and_more"));
      std::vector<std::vector<std::string>> items(study_.sides.size());
      for (const SharedField* field : group) {
        for (const SeriesPtr& part : field->parts) {
          Term term = part->term;
          if (term.type != FieldType::kText && term.steps.empty()) {
            term.steps.emplace_back(term.type == FieldType::kTime ? "as: time" : "as: decimal");
          }
          items[part->side].push_back(study_.sides[part->side].yaml(term));
        }
      }
      for (std::size_t side = 0; side < items.size(); ++side) {
        out_.sources[side].fields.emplace_back(name,
                                               fmt::format("[{}]", fmt::join(items[side], ", ")));
      }
      out_.comparisons.emplace_back(name, "{type: text, nulls: equal}");
    }
    tell({fmt::format("A rule has at most {} fields, so {} are compared {} to a field.", kMaxFields,
                      counted(joined.size(), "column"), kMaxJoined)});
    if (!left_out.empty()) {
      tell({fmt::format("Not compared, since even so there is no room: {}: {}.",
                        counted(left_out.size(), "column"), listed(left_out))});
    }
  }

  Choice choice_;
  const Study& study_;
  Repeats repeats_;
  UniqueNames names_;
  RuleProposal out_;
};

}  // namespace

void add_source(const Side& side, YamlSettings identity, const std::vector<bool>& taken,
                RuleProposal& proposal) {
  const Input& input = *side.input;
  RuleProposal::Source& source = proposal.sources.emplace_back();
  source.about = fmt::format("{}: {}, {}{}", input.origin, input.format,
                             counted(side.records, "record"), input.is_whole ? "" : " (a part)");
  if (input.unreadable > 0)
    source.about += fmt::format(", {} unreadable", with_thousands(input.unreadable));
  YamlSettings& settings = source.settings = std::move(identity);
  settings.insert(settings.end(), side.settings.begin(), side.settings.end());
  if (!side.tests.empty()) settings.emplace_back("where", side.where());
  note_limits(side, taken, proposal.remarks);
}

RuleProposal propose(std::vector<Input>& inputs) {
  KeySearch search = choose_key(inputs);
  const std::optional<std::uint64_t> least = links_to_beat(search);
  std::optional<RuleProposal> linked = least ? propose_passes(*search.study) : std::nullopt;
  if (least && linked && try_passes(inputs, *linked) >= *least) {
    const std::optional<Choice>& best = search.best;
    const std::string reason = best ? fmt::format("The best key, {}, would pair too few records",
                                                  describe_key(*best->study, best->key))
                                    : "The records share no key";
    linked->remarks.insert(linked->remarks.begin(), reason + ", so passes link them.");
    return std::move(*linked);
  }
  if (!search.best) refuse_as_apart(*search.study);
  return Proposer(std::move(*search.best)).proposal();
}

}  // namespace recon::init
