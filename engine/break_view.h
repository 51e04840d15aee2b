#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "engine/breaks.h"
#include "engine/gaps.h"
#include "engine/holding.h"
#include "engine/key_state.h"

namespace recon {

// Says what the keys of one version of a rule are worth. For one thread at a time.
class Appraiser {
 public:
  struct Value {
    std::optional<Decimal> amount;
    Decimal at_risk;
    bool is_whole = true;       // false if more is at risk, in events that conflict
    std::string_view currency;  // lasts as long as the key, and until the next call
  };

  // The fields are those that the latest rule names, where the key's own has them.
  Appraiser(Terms terms, const Worth& latest);

  [[nodiscard]] const Terms& terms() const { return terms_; }
  Value appraise(const KeyState& key);
  Break describe(std::string_view name, const KeyState& key, const Gaps& gaps);

  // These two are empty unless every amount in the key can be read, and is in one currency.
  [[nodiscard]] std::optional<Decimal> largest_amount(const KeyState& key) const;
  [[nodiscard]] std::optional<Decimal> exposure(const KeyState& key) const;

  void hold(std::string_view name, const KeyState& key, Holding& holding);
  [[nodiscard]] std::int64_t last_booking_day(const KeyState& key);

 private:
  static std::optional<Decimal> amount_of(const Content& content, Terms::Member member);
  [[nodiscard]] std::vector<Terms::Member> members_of(const std::string& field) const;
  [[nodiscard]] std::optional<Decimal> amount_in(const KeyState& key, Terms::Member member) const;
  // Empty also if it leaves out some of a sum's events, or they are in several currencies.
  [[nodiscard]] std::optional<Decimal> sure_amount_in(const KeyState& key,
                                                      Terms::Member member) const;
  // The events that conflict with the one that a source holds.
  struct Rivals {
    std::vector<Content> further;  // another payment, say
    std::vector<Content> instead;  // with an id that has come before
    bool is_whole = true;          // only the first few are kept
  };
  [[nodiscard]] Rivals rivals_in(const KeyState& key, std::size_t source) const;
  // The most that its own amount and its rivals' can come to, without their signs.
  struct Size {
    Decimal known;
    bool is_whole = true;
  };
  [[nodiscard]] Size with_rivals(const KeyState& key, Terms::Member member,
                                 const Decimal& own) const;
  [[nodiscard]] std::string_view currency_in(const Content& content, std::size_t source) const;
  std::string_view as_shown(std::string_view currency);
  void add_rivals(const KeyState& key, Terms::Member member, std::vector<Holding::Item>& items);
  void add_items(const KeyState& key, std::vector<Holding::Item>& items);
  void add_allowed(std::string_view name, const KeyState& key, Holding& holding);
  [[nodiscard]] bool differs_in_amount_alone(const KeyState& key) const;
  [[nodiscard]] std::optional<Decimal> spread_of(const KeyState& key) const;
  // Among the amounts in the currency of `source`.
  void raise_to_largest(const KeyState& key, std::size_t source, Value& value);
  std::string_view currency_of(const KeyState& key, std::optional<std::size_t> amount_source);

  Terms terms_;
  std::vector<Terms::Member> amounts_;
  std::vector<Terms::Member> currencies_;
  const Comparison* amount_comparison_ = nullptr;
  bool folds_currency_ = false;
  std::string folded_;
};

// A shard's breaks at one moment. It shares nothing with its engine, but a segment that it names
// may have left the store by the time it is read.
class BreakView {
 public:
  // Either a segment of cold keys or, with `records`, a copy of some keys in memory.
  struct Part {
    std::uint64_t segment = 0;
    std::string dead;
    std::string records;  // each after its length
  };

  std::uint32_t rule_version = 0;
  std::vector<std::unique_ptr<Appraiser>> appraisers;  // by KeyHead::terms; null without keys
  std::vector<Part> parts;
  Gaps gaps;
};

}  // namespace recon
