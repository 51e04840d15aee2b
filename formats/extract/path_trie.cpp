#include "formats/extract/path_trie.h"

#include <fmt/format.h>

#include <algorithm>
#include <atomic>
#include <numeric>
#include <optional>

#include "formats/extract/copied.h"
#include "formats/extract/message_headers.h"
#include "formats/json/index.h"
#include "formats/json/padding.h"
#include "formats/json/reader.h"

namespace recon {
namespace {

std::string_view take_until(std::string_view& rest, char separator) {
  const std::string_view piece = rest.substr(0, rest.find(separator));
  rest.remove_prefix(std::min(rest.size(), piece.size() + 1));
  return piece;
}

std::optional<std::string_view> subject_token(std::string_view subject, std::size_t position) {
  for (; position > 1 && !subject.empty(); --position) take_until(subject, '.');
  if (subject.empty()) return std::nullopt;
  return position == 0 ? subject : take_until(subject, '.');
}

std::string extended(const std::string& path, const PathStep& step) {
  if (step.kind == PathStep::Kind::kEach) return path + "[*]";
  if (step.kind == PathStep::Kind::kIndex) return fmt::format("{}[{}]", path, step.index);
  return path.empty() ? step.name : fmt::format("{}.{}", path, step.name);
}

// Of a Kafka key that is JSON.
std::optional<std::string_view> member_of(std::string_view json, const std::vector<PathStep>& steps,
                                          Captures& keeper) {
  PathTrie trie;
  const std::uint32_t node = trie.add({.name = "$key", .steps = steps}).leaf;
  Captures found;
  found.reset(trie.size());
  std::string problem;
  if (!read_json_at(PathTrie::kRoot, pad(found.new_text().assign(json)), trie, found, problem) ||
      found.slots[node].value.is_null()) {
    return std::nullopt;
  }
  return keeper.new_text().assign(found.slots[node].value.text);
}

}  // namespace

std::uint32_t PathTrie::Node::member_among_many(std::string_view name) const {
  const auto found = by_name.find(absl::string_view(name.data(), name.size()));
  return found == by_name.end() ? 0 : found->second;
}

std::uint32_t PathTrie::Node::element(std::size_t index) const {
  const auto found = std::ranges::find(elements, index, &Element::index);
  return found == elements.end() ? 0 : found->node;
}

std::uint64_t PathTrie::next_serial() {
  static std::atomic<std::uint64_t> last = 0;
  return ++last;
}

PathTrie::Place PathTrie::add(const Path& path) {
  Place place;
  if (path.kind == Path::Kind::kPayload) {
    std::string_view name = path.name;
    if (path.is_in_message) {
      if (message_root_ == 0) {
        message_root_ = static_cast<std::uint32_t>(nodes_.size());
        nodes_.push_back({.path = std::string(kMessageWord)});
      }
      place.leaf = message_root_;
      name.remove_prefix(kMessageWord.size() + (name[kMessageWord.size()] == '.' ? 1 : 0));
    }
    place.whole = child(place.leaf, {.name = std::string(name)});
    for (const PathStep& step : path.steps) {
      place.leaf = child(place.leaf, step);
      if (step.kind == PathStep::Kind::kEach) place.wildcards.push_back(place.leaf);
    }
  } else {
    place.whole = place.leaf = static_cast<std::uint32_t>(nodes_.size());
    nodes_.push_back({.path = path.kind == Path::Kind::kHeader ? "$header." + path.name
                                                               : std::string("$subject")});
    if (path.name == kKeyHeader)
      nodes_.back().path =
          std::accumulate(path.steps.begin(), path.steps.end(), std::string("$key"), extended);
    envelope_.push_back({path, place.leaf});
  }
  nodes_[place.whole].is_read = nodes_[place.leaf].is_read = true;
  return place;
}

std::vector<std::uint32_t> PathTrie::add_cut_out(const std::vector<PathStep>& steps) {
  std::vector<std::uint32_t> wildcards;
  std::uint32_t id = kRoot;
  for (const PathStep& step : steps) {
    id = child(id, step);
    if (step.kind != PathStep::Kind::kEach) continue;
    nodes_[id].is_cut_out = true;
    wildcards.push_back(id);
  }
  return wildcards;
}

std::vector<std::uint32_t> PathTrie::shared_nodes() const {
  std::vector<std::uint32_t> shared;
  for (const EnvelopePath& path : envelope_) shared.push_back(path.node);
  for (std::uint32_t id = message_root_; message_root_ != 0 && id < nodes_.size(); ++id) {
    if (id == message_root_ || is_below(id, message_root_)) shared.push_back(id);
  }
  return shared;
}

bool PathTrie::is_below(std::uint32_t id, std::uint32_t above) const {
  while (id > above) {
    id = nodes_[id].parent;
    if (id == above) return true;
  }
  return false;
}

std::uint32_t PathTrie::child(std::uint32_t parent, const PathStep& step) {
  Node& from = nodes_[parent];
  from.has_steps = true;
  const auto id = static_cast<std::uint32_t>(nodes_.size());
  switch (step.kind) {
    case PathStep::Kind::kMember:
      if (const std::uint32_t known = from.member(step.name)) return known;
      from.members.push_back({step.name, id});
      from.by_name.emplace(step.name, id);
      from.marks |= Node::mark_of(step.name);
      break;
    case PathStep::Kind::kIndex:
      if (const std::uint32_t known = from.element(step.index)) return known;
      from.elements.push_back({step.index, id});
      break;
    case PathStep::Kind::kEach:
      if (from.each != 0) return from.each;
      from.each = id;
      break;
  }
  nodes_.push_back({.path = extended(from.path, step),
                    .parent = parent,
                    .is_repeated = from.is_repeated || step.kind == PathStep::Kind::kEach});
  return id;
}

bool PathTrie::capture_envelope(std::string_view subject, std::string_view headers,
                                Captures& captures, std::string& problem) const {
  for (const auto& [path, id] : envelope_) {
    const bool is_header = path.kind == Path::Kind::kHeader;
    auto text = is_header ? header_value(headers, path.name) : subject_token(subject, path.token);
    if (!text) continue;
    if (is_header) text = header_text(path.name, *text, captures);
    if (!is_utf8(*text)) {
      problem = fmt::format("{} is not valid UTF-8", nodes_[id].path);
      return false;
    }
    if (!path.steps.empty()) text = member_of(*text, path.steps, captures);
    if (text) captures.slots[id].value = {Captured::Kind::kText, *text};
  }
  return true;
}

}  // namespace recon
