#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "formats/files/source_file.h"
#include "formats/json/view.h"

// For a look at a file's events before or after they are matched.
namespace recon {

// Calls `visit(event, record)` for the events of each record for whose number `wants` is true.
// Stops once `visit` has returned false.
template <typename Wants, typename Visit>
void visit_events(const SourceFile& file, const Wants& wants, const Visit& visit) {
  Extraction event;
  bool goes_on = true;
  std::uint64_t number = 0;
  const auto records = file.records();
  for (RawRecord record; goes_on && records->next(record); file.release(record.text)) {
    if (!wants(number++)) continue;
    file.read(record, event, [&](std::string_view /*bytes*/, std::uint32_t /*part*/) {
      if (goes_on && event.kind == RecordKind::kEvent) goes_on = visit(event, record);
    });
  }
}

template <typename Visit>
void visit_events(const SourceFile& file, const Visit& visit) {
  visit_events(
      file, [](std::uint64_t /*number*/) { return true; }, visit);
}

// Of an object that read_money accepts. Empty if it names none.
inline std::string currency_of_money(std::string_view object) {
  std::string code;
  JsonView(object).all_of([&code](const std::string& name, JsonView value) {
    if (name.starts_with("currency")) code += value.text();
    return true;
  });
  return code;
}

inline std::vector<std::string> parts_of_key(const Source& source, std::string_view key) {
  if (source.key.size() == 1) return {std::string(key)};
  std::vector<std::string> parts;
  JsonView(key).all_of([&parts](const std::string& /*name*/, JsonView part) {
    parts.push_back(part.text());
    return true;
  });
  return parts;
}

}  // namespace recon
