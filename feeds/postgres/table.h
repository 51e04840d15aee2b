#pragma once

#include <cstdint>
#include <set>
#include <string>
#include <vector>

#include "feeds/postgres/row_json.h"
#include "feeds/postgres/session.h"

namespace recon::postgres {

// What the catalog says of a source's table.
struct Table {
  std::string name;  // as SQL writes it
  std::vector<Column> columns;
  std::set<std::uint32_t> relations;  // its own oid, and those of its partitions and children
  std::vector<std::size_t> order;     // the columns of an index by which a snapshot can resume
  bool may_have_twins = false;        // it has no such index, so all that is read names a row
  // It changes with whatever can change what the rule reads of the rows, unseen by a slot.
  std::uint64_t signature = 0;

  // Quoted, with commas between them.
  [[nodiscard]] std::string listed(const Session& session,
                                   const std::vector<std::size_t>& some) const;
  // All of them for null.
  [[nodiscard]] std::vector<std::size_t> columns_that(bool Column::*flag) const;
};

// Throws Error if the rule cannot read it. With `needs_changes` the error also names all that
// following it lacks, with the SQL that mends that.
Table inspect_table(Session& session, const FeedPort& port, bool needs_changes);

}  // namespace recon::postgres
