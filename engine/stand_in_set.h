#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <set>
#include <string>
#include <string_view>
#include <utility>

namespace recon {

// An event from the answer to a repair request, which stands in for the real one.
struct StandIn {
  std::uint64_t index = 0;   // among the source's events
  std::uint64_t values = 0;  // a digest
  std::string content;
};

// The stand-ins of one source. An answer may hold thousands, so none is found by a search through
// all. Where several fit, the earliest is meant; null means none.
class StandIns {
 public:
  [[nodiscard]] bool empty() const { return size() == 0; }
  [[nodiscard]] std::size_t size() const { return all_ ? all_->by_index.size() : 0; }

  void add(StandIn stand_in);
  // Takes out one that was found here.
  StandIn take(const StandIn& stand_in);
  void drop_item(std::string_view item);
  void clear() { all_.reset(); }

  [[nodiscard]] const StandIn* first() const;
  [[nodiscard]] const StandIn* with_id(std::string_view id) const;
  [[nodiscard]] const StandIn* with_item(std::string_view item) const;
  [[nodiscard]] const StandIn* with_values(std::uint64_t values, bool may_have_id,
                                           bool may_have_item) const;

  template <typename Visit>
  void for_each(const Visit& visit) const {
    if (!all_) return;
    for (const auto& [index, stand_in] : all_->by_index) visit(stand_in);
  }

 private:
  struct All {
    std::map<std::uint64_t, StandIn> by_index;
    std::set<std::pair<std::string, std::uint64_t>> by_name;  // to the index
  };

  [[nodiscard]] const StandIn* named(const std::string& name) const;

  std::unique_ptr<All> all_;  // few histories have any
};

}  // namespace recon
