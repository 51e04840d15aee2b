#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <tuple>
#include <vector>

#include "base/decimal.h"
#include "base/time.h"

// What people do with a key. These are stored as base/packing.h says.
namespace recon {

struct Author {
  std::string name;
  bool is_proved = false;    // by a node, and not only typed
  std::string subject = {};  // their provider's id for them, which outlasts a change of name

  [[nodiscard]] bool is_same_person(const Author& other) const {
    return name == other.name || (!subject.empty() && subject == other.subject);
  }
  bool operator==(const Author&) const = default;
  static auto members(auto& self) { return std::tie(self.name, self.is_proved, self.subject); }
};

// What stands behind something that a person has done, beside their name and their reason.
struct Sanction {
  bool is_proved = false;
  std::string code = {};
  std::string approver = {};

  bool operator==(const Sanction&) const = default;
  static auto members(auto& self) { return std::tie(self.is_proved, self.code, self.approver); }
};

// A resolution or a link that waits for a second person. Each of its keys holds it.
struct Proposal {
  static constexpr std::size_t kKeysInEach = 20;

  std::uint64_t id = 0;
  bool is_link = false;
  Author by = {};
  std::string reason = {};
  std::string code = {};
  Nanos asked = 0;
  std::optional<Decimal> at_risk = {};  // empty if that is not known
  std::uint32_t size = 0;               // in keys
  std::vector<std::string> keys = {};   // the first lists them all, and the others the first few
  std::uint64_t state = 0;              // of this key, when it was proposed

  static auto members(auto& self) {
    return std::tie(self.id, self.is_link, self.by, self.reason, self.code, self.asked,
                    self.at_risk, self.size, self.keys, self.state);
  }
};

struct Comment {
  std::string by;
  bool is_proved = false;
  Nanos asked = 0;
  std::string text;

  bool operator==(const Comment&) const = default;
  static auto members(auto& self) {
    return std::tie(self.by, self.is_proved, self.asked, self.text);
  }
};

struct Casework {
  static constexpr std::size_t kKeptComments = 20;
  static constexpr std::size_t kKeptDeeds = 8;

  std::string owner;
  std::optional<Proposal> proposal;
  std::vector<Comment> comments;     // the latest, since a break may outlast its timeline
  Sanction sanction;                 // of its resolution, while it is resolved
  Decimal unapproved;                // the sum of what was at risk in resolutions by one person
  std::vector<std::uint64_t> deeds;  // the ids of the latest, each of which may come again

  static auto members(auto& self) {
    return std::tie(self.owner, self.proposal, self.comments, self.sanction, self.unapproved,
                    self.deeds);
  }
};

}  // namespace recon
