#include "engine/stand_in_set.h"

#include <vector>

#include "engine/content.h"

namespace recon {
namespace {

std::string id_name(std::string_view id) { return std::string("id ").append(id); }
std::string item_name(std::string_view item) { return std::string("item ").append(item); }
std::string values_name(std::uint64_t values, bool has_id, bool has_item) {
  return std::to_string(values).append(has_id ? " id" : "").append(has_item ? " item" : "");
}

// All that it can be found by.
std::vector<std::string> names_of(const StandIn& stand_in) {
  Content marks;
  marks.unpack(stand_in.content, 0);
  std::vector<std::string> names;
  names.push_back(values_name(stand_in.values, marks.id.has_value(), marks.item.has_value()));
  if (marks.id) names.push_back(id_name(*marks.id));
  if (marks.item) names.push_back(item_name(*marks.item));
  return names;
}

}  // namespace

void StandIns::add(StandIn stand_in) {
  if (!all_) all_ = std::make_unique<All>();
  const std::uint64_t index = stand_in.index;
  if (all_->by_index.contains(index)) ByteReader::fail();
  for (std::string& name : names_of(stand_in)) all_->by_name.emplace(std::move(name), index);
  all_->by_index.emplace(index, std::move(stand_in));
}

StandIn StandIns::take(const StandIn& stand_in) {
  const std::uint64_t index = stand_in.index;
  for (std::string& name : names_of(stand_in)) all_->by_name.erase({std::move(name), index});
  return std::move(all_->by_index.extract(index).mapped());
}

void StandIns::drop_item(std::string_view item) {
  if (const StandIn* const found = with_item(item)) take(*found);
}

const StandIn* StandIns::first() const {
  return empty() ? nullptr : &all_->by_index.begin()->second;
}

const StandIn* StandIns::with_id(std::string_view id) const { return named(id_name(id)); }
const StandIn* StandIns::with_item(std::string_view item) const { return named(item_name(item)); }

const StandIn* StandIns::with_values(std::uint64_t values, bool may_have_id,
                                     bool may_have_item) const {
  const StandIn* earliest = nullptr;
  for (const bool has_id : {false, true}) {
    for (const bool has_item : {false, true}) {
      if ((has_id && !may_have_id) || (has_item && !may_have_item)) continue;
      const StandIn* const found = named(values_name(values, has_id, has_item));
      if (found != nullptr && (earliest == nullptr || found->index < earliest->index))
        earliest = found;
    }
  }
  return earliest;
}

const StandIn* StandIns::named(const std::string& name) const {
  if (!all_) return nullptr;
  const auto found = all_->by_name.lower_bound({name, 0});
  if (found == all_->by_name.end() || found->first != name) return nullptr;
  return &all_->by_index.at(found->second);
}

}  // namespace recon
