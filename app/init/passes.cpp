#include "app/init/passes.h"

#include <fmt/format.h>

#include <span>

#include "app/init/clues.h"
#include "app/init/links.h"
#include "app/init/remarks.h"

namespace recon::init {
namespace {

class PassProposer {
 public:
  PassProposer(const Study& study, const Clues& clues) : study_(study), clues_(clues) {
    for (const Side& side : study.sides) taken_.emplace_back(side.columns.size());
  }

  std::optional<RuleProposal> proposal() && {
    add_fields();
    add_passes();
    if (out_.passes.empty()) return std::nullopt;
    out_.passes.insert(out_.passes.end(), suggesting_.begin(), suggesting_.end());
    out_.remarks = study_.remarks;
    out_.remarks.push_back(fmt::format("The passes read {}.", fmt::join(readings_, "; ")));
    for (const Side& side : study_.sides) {
      const YamlSettings id = id_of(side);
      add_source(side, id, taken_[side.index], out_);
      out_.sources.back().fields = fields_[side.index];
      for (std::string& remark : remarks_on_columns(side, taken_[side.index]))
        out_.remarks.push_back(std::move(remark));
    }
    return std::move(out_);
  }

 private:
  void add_field(const std::string& name, std::span<const SeriesPtr> parts,
                 const std::string& step = {}) {
    if (!parts.front()) return;
    std::vector<std::string> words;
    for (const SeriesPtr& part : parts) {
      const Term term = step.empty() ? part->term : part->term.with(step);
      fields_[part->side].emplace_back(name, study_.sides[part->side].yaml(term));
      for (const std::size_t column : term.columns()) taken_[part->side][column] = true;
      words.push_back(study_.describe(*part));
    }
    readings_.push_back(fmt::format("{} from {}", name, fmt::join(words, " and ")));
  }

  void add_fields() {
    add_field("amount", clues_.amounts);
    add_field("currency", clues_.currencies);
    add_field("party", clues_.parties);
    add_field("date", clues_.dates);
    if (const auto& reference = clues_.reference) {
      add_field("reference", {&reference->value, 1}, reference->is_cut ? R"(regex: '(\d.*)')" : "");
      add_field("details", {&reference->text, 1});
    }
    if (clues_.dates[0]) add_field("text", clues_.texts);
    out_.comparisons.emplace_back("amount", "{type: decimal}");
    if (clues_.currencies[0])
      out_.comparisons.emplace_back("currency", "{type: text, ignore_case: true}");
  }

  // `same` are the fields beside the currency.
  void add_pass(std::string_view name, std::vector<std::string_view> same, std::string_view more,
                bool is_sure) {
    if (clues_.currencies[0]) same.emplace_back("currency");
    (is_sure ? out_.passes : suggesting_)
        .push_back(
            fmt::format("{{name: {}{}{}{}}}", name,
                        same.empty() ? "" : fmt::format(", same: [{}]", fmt::join(same, ", ")),
                        more, is_sure ? "" : ", then: suggest"));
  }

  [[nodiscard]] std::string window() const {
    return fmt::format(fmt::runtime(clues_.direction == 0  ? "date: {}d"
                                    : clues_.direction > 0 ? "date: [0d, {}d]"
                                                           : "date: [-{}d, 0d]"),
                       clues_.days);
  }

  void add_passes() {
    // `similar` learns what is alike from the records that are left to it.
    constexpr std::size_t kEnoughToLearnFrom = 200;
    const bool has_dates = clues_.dates[0] != nullptr;
    const std::string near = has_dates ? fmt::format(", near: {{{}}}", window()) : "";
    std::vector<std::string_view> party;
    if (clues_.parties[0]) party.emplace_back("party");
    if (const auto& reference = clues_.reference) {
      const auto field_of = [this](const Series& series, const char* field) {
        return yaml_text(study_.sides[series.side].input->name + field);
      };
      add_pass("by-reference", party,
               fmt::format(", mentions: {{{}: {}}}", field_of(*reference->text, ".details"),
                           field_of(*reference->value, ".reference")),
               true);
    }
    // An equal amount must not explain a wrong reference away.
    const bool may_link = !clues_.reference || !clues_.reference->is_contradicted;
    if (clues_.has_small_parties || (has_dates && !clues_.may_meet_by_chance)) {
      std::vector<std::string_view> same = party;
      same.emplace_back("amount");
      add_pass("by-amount", same, near, may_link);
    }
    if (clues_.has_small_parties) add_pass("by-sum", party, near + ", adds_up: amount", may_link);
    if (has_dates && clues_.texts[0]) {
      add_pass("by-text", party,
               fmt::format(", near: {{amount: 20%, {}}}, similar: [text]", window()),
               may_link && clues_.unequal_records >= kEnoughToLearnFrom);
    }
    add_pass("amount-alone", {"amount"},
             has_dates ? fmt::format(", near: {{date: {}d}}", 2 * clues_.days) : "", false);
  }

  // The number of a row would mean another record in the next export.
  YamlSettings id_of(const Side& side) {
    if (side.input->is_statement) return {{"id", "id"}};
    for (std::size_t i = 0; i < side.columns.size(); ++i) {
      const Column& column = side.columns[i];
      const bool is_reference = clues_.reference && clues_.reference->value == column.text;
      const bool is_named = column.name.has(Meaning::kIdentifier) && !taken_[side.index][i];
      if ((is_reference || is_named) && may_be_in_key(side, i) && column.filled == side.rows() &&
          !counts_rows(column) &&
          distinct(column.text->hashes(&Datum::loose)).size() == side.rows()) {
        taken_[side.index][i] = true;
        return {{"id", yaml_text(side.path(i))}};
      }
    }
    return {};
  }

  const Study& study_;
  const Clues& clues_;
  TakenColumns taken_;
  std::array<YamlSettings, 2> fields_;
  std::vector<std::string> readings_;    // of the fields, in words
  std::vector<std::string> suggesting_;  // passes
  RuleProposal out_;
};

}  // namespace

std::optional<RuleProposal> propose_passes(const Study& study) {
  const std::optional<Clues> clues = find_clues(study);
  return clues ? PassProposer(study, *clues).proposal() : std::nullopt;
}

}  // namespace recon::init
