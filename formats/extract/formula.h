#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "engine/rule.h"
#include "formats/extract/captures.h"
#include "formats/extract/path_trie.h"
#include "formats/notation/reader.h"

namespace recon {

// As a rule file would have it: `price`, or `sum(price, tax)`.
std::string describe(const Expression& expression);

// An object of `units` and `nanos` as a number; any other value as it is.
Captured money_as_number(const Captured& value, Captures& captures);

class Formula;

// What a formula does with the value at one node.
struct NodeUse {
  std::uint32_t node = 0;
  FieldType type = FieldType::kText;
  std::vector<const Refinement*> maps;  // what these list is not read as that type
  // If set, what this makes of the text is read in its place, and `node` is its first path.
  std::shared_ptr<const Formula> part;
  const Refinement* days = nullptr;  // which takes the part for a calendar day

  [[nodiscard]] bool is_mapped(const Captured& value) const;
};

// An expression whose paths have their places in a trie. Immutable.
class Formula {
 public:
  // Adds the expression's paths to `trie`. Throws Error for terms of unrelated arrays.
  // `type` is what the result is taken for.
  Formula(const Expression& expression, PathTrie& trie, FieldType type = FieldType::kText);

  // From the values as written. Lasts until the next formula is evaluated. A refinement may throw
  // UnreadableValue.
  [[nodiscard]] const Captured& evaluate(Captures& captures) const {
    if (is_plain_path_) [[likely]] {
      const Captured& whole = captures.slots[place_.whole].value;
      return whole.kind != Captured::Kind::kAbsent ? whole : captures.slots[place_.leaf].value;
    }
    return captures.calculated = evaluate(captures, {captures.repeated, 0, true});
  }

  // The same, with numbers and times read in the record's notation, which may throw too.
  [[nodiscard]] const Captured& read(Captures& captures) const {
    if (is_plain_path_) [[likely]] {
      const Captured& value = evaluate(captures);
      if (captures.notation == nullptr || type_ == FieldType::kText ||
          captures.notation->passes(type_, value)) [[likely]] {
        return value;
      }
    }
    return captures.calculated = evaluate(captures, {captures.repeated, 0, false});
  }

  // Adds those of `read`, or of `evaluate` if `as_written`. They last as long as the expression.
  void collect_uses(std::vector<NodeUse>& uses, bool as_written) const {
    collect_uses(uses, as_written, {});
  }

  // Of a NodeUse::part: what its notation is to read, or null if that is nothing.
  [[nodiscard]] Captured written_part(Captures& captures) const;

  // Whether a record says anything about the paths. A null does, also that of an object around
  // them; constants and defaults do not. kPartial is for a calculation that lacks some of its
  // terms.
  enum class Presence : std::uint8_t { kConstant, kAbsent, kPresent, kPartial };
  [[nodiscard]] Presence presence(const Captures& captures, bool blank_is_absent) const;

  [[nodiscard]] const std::string& description() const { return description_; }
  [[nodiscard]] std::uint32_t first_node() const { return first_node_; }
  // Null unless it is refined.
  [[nodiscard]] const Refinement* steps() const { return refinement_.get(); }

 private:
  // The part of the record that is being read: all of it, or one element of an array.
  struct Scope {
    std::span<const Captures::Repeated> values;
    std::size_t depth = 0;  // how many [*] it is inside
    bool as_written = false;
  };

  [[nodiscard, gnu::noinline]] Captured evaluate(Captures& captures, Scope scope) const;
  [[nodiscard]] Captured in_notation(std::uint32_t node, const Captured& value, Captures& captures,
                                     Scope scope) const;
  [[nodiscard]] Captured add_up_elements(Captures& captures, Scope scope) const;
  [[nodiscard]] Captured combine_terms(Captures& captures, Scope scope) const;
  [[nodiscard]] Captured first_term(Captures& captures, Scope scope) const;
  [[nodiscard]] Captured refine(Captures& captures, Scope scope) const;
  [[nodiscard]] bool is_path_present(const Captures& captures, bool blank_is_absent) const;

  void collect_uses(std::vector<NodeUse>& uses, bool as_written, NodeUse use) const;
  void collect_paths(std::vector<const Formula*>& paths) const;
  [[nodiscard]] bool has_typed_term() const;
  void pair_up_arrays();
  void follow_refined_term();

  struct Array {
    std::uint32_t node = 0;
    std::uint32_t each = 0;
    bool operator==(const Array&) const = default;
  };

  Expression::Kind kind_;
  FieldType type_;
  std::string description_;
  PathTrie::Place place_;
  bool is_plain_path_ = false;
  std::uint32_t first_node_ = PathTrie::kRoot;  // of its first path
  std::vector<Array> arrays_;  // over whose elements the value is added up, outermost first
  std::vector<std::uint32_t> holders_;  // the nodes that a path leads through, outside any [*]
  std::vector<Formula> terms_;
  std::shared_ptr<const Refinement> refinement_;
};

}  // namespace recon
