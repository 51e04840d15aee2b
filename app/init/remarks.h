#pragma once

#include <string>
#include <vector>

#include "app/init/fields.h"

// What the user is told about a rule: sentences, with counts.
namespace recon::init {

// Such as `[date, payee] of bank and [day, name] of books`.
std::string describe_key(const Study& study, const Key& key);

std::vector<std::string> remarks_on_key(const Study& study, const Key& key);

// How it is worked out, how often it differs, and what would make it agree. Empty for a field that
// is plain and agrees.
std::string remark_on_field(const Study& study, const Pairing& pairing, const SharedField& field,
                            const std::string& name);

// Those that are not `taken`, or whose notation is in doubt.
std::vector<std::string> remarks_on_columns(const Side& side, const std::vector<bool>& taken);

// The columns and rows that the rule passes over, or could.
std::vector<std::string> remarks_on_the_rest(const Study& study, const Key& key,
                                             const FieldChoice& choice);

// The first few, and how many more there are.
std::string listed(const std::vector<std::string>& names);

}  // namespace recon::init
