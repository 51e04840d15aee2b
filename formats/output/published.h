#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "engine/outcome.h"
#include "engine/rule.h"

// Reads back what outcome_json.h writes. Anybody who may publish can store a message in the outcome
// stream, so no body makes these throw. Unknown members are passed over.
namespace recon {

// An outcome, an action or a key's state. It needs only its key, which is as the engine holds it.
// What no body says, such as `heading.number`, stays 0.
struct PublishedOutcome : Outcome {
  std::string id;        // empty in a key's state, and for a match that is only counted
  std::string key_json;  // a string, or an array for a compound key
  std::vector<KeyReport::Timer> next;
};

struct PublishedRejection {
  std::string id;
  std::string source;
  std::string stream;
  std::uint64_t sequence = 0;
  std::uint32_t record = 0;  // as in Origin
  Nanos time = 0;
  std::string reason;
  std::string payload;  // decoded
  bool truncated = false;
};

struct PublishedNotice {
  std::string kind;  // "gap", "rule", a deed or a later release's
  Nanos time = 0;
  std::string stream;  // of a gap, as is the reason
  std::string reason;
  std::uint64_t version = 0;  // of the rule
  std::string key = {};       // these are of a deed, whose reason may be its text
  std::string by = {};
  std::string owner = {};
};

// The first stands for a body that is not ours.
using Published =
    std::variant<std::monostate, PublishedOutcome, PublishedRejection, PublishedNotice>;
Published read_published(std::string_view body);

// Empty for any other body.
template <typename Body>
std::optional<Body> read_published_as(std::string_view body) {
  Published read = read_published(body);
  Body* const found = std::get_if<Body>(&read);
  return found != nullptr ? std::optional(std::move(*found)) : std::nullopt;
}

// Sets `bodies` to the members of a batch, or else to the whole message and returns false. Only an
// array written exactly as a shard writes one is taken apart, so an audit leaves no byte unchecked.
bool split_bodies(std::string_view message, std::vector<std::string_view>& bodies);

// A JSON array without spaces, as a compound key and several values of a field are written.
std::string json_list(const std::vector<std::optional<std::string>>& texts);

// NAME-ERA-SHARD-NUMBER, or without the era if that is 0.
std::string outcome_id(const Rule& rule, std::uint32_t shard, std::uint64_t number,
                       std::uint64_t era);

// What the id at the start of a body says, however damaged the rest is. All 0 unless it is one of
// this reconciliation's.
struct IdParts {
  std::uint64_t era = 0;
  std::uint32_t shard = 0;
  std::uint64_t number = 0;
};
IdParts id_in(std::string_view body, std::string_view reconciliation);

}  // namespace recon
