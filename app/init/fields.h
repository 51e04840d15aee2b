#pragma once

#include <string>
#include <vector>

#include "app/init/keys.h"

namespace recon::init {

// What is compared between some sides.
struct SharedField {
  std::vector<SeriesPtr> parts;  // at least two, of different sides
  Agreement agreement;           // between the first two
  bool ignores_case = false;

  [[nodiscard]] FieldType type() const { return parts.front()->type(); }
};

struct FieldChoice {
  std::vector<SharedField> fields;  // the amount first, and then in the order of the columns
  std::vector<std::string> remarks;
  TakenColumns taken;  // by the key, a field or a remark
};

// Columns are compared because they mean the same, however often they then differ.
FieldChoice choose_fields(const Study& study, const Key& key);

}  // namespace recon::init
