#pragma once

#include <nlohmann/json_fwd.hpp>

#include "app/render/report_sheet.h"

// A report's money, as sections and as JSON.
namespace recon {

std::vector<ReportSheet::Section> money_sections(const Rule& rule, const PeriodReport& report);
// Each of them, which may be many.
ReportSheet::Section open_items_section(const Rule& rule, const PeriodReport& report);
nlohmann::ordered_json money_json(const Rule& rule, const PeriodReport& report);

// Why its figures by booking date may be wrong, in a sentence each.
std::vector<std::string> doubts_about_booking(const Books& books);
std::string booking_period_text(const BookingDays& days);
// The name, with "(typed)" unless it is proved.
std::string author_text(const std::string& name, bool is_proved);

}  // namespace recon
