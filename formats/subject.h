#pragma once

#include <string>
#include <string_view>
#include <vector>

// NATS subject filters, with their * and > wildcards.
namespace recon {

bool is_valid_filter(std::string_view filter);

// Whether every subject that `narrow` matches is matched by `wide`. `narrow` may be a subject.
bool filter_covers(std::string_view wide, std::string_view narrow);

bool filters_overlap(std::string_view left, std::string_view right);

// Sorted filters that match all that these do, and perhaps more, no two of which overlap. JetStream
// demands that of a stream's subjects and of a consumer's filters.
std::vector<std::string> disjoint_cover(std::vector<std::string> filters);

}  // namespace recon
