#pragma once

#include <nlohmann/json_fwd.hpp>
#include <string>
#include <string_view>

#include "app/ops/audit_jobs.h"
#include "app/ops/json_value.h"
#include "cluster/audit/replay.h"
#include "cluster/audit/report.h"
#include "cluster/audit/verify.h"
#include "formats/output/published.h"

// The audit's results as JSON on one line, for a terminal, and as a page.
namespace recon {

std::string verification_json(const Rule& rule, const Verification& result);
std::string report_json(const Rule& rule, const PeriodReport& report);
std::string replay_json(const Rule& rule, const Replay& replay);

std::string verification_text(const Rule& rule, const Verification& result, bool colour);
std::string report_text(const Rule& rule, const PeriodReport& report, bool colour);
std::string replay_text(const Rule& rule, const Replay& replay, bool colour);

// Self-contained, and without script.
std::string report_html(const Rule& rule, const PeriodReport& report);

// The bytes of an .xlsx file.
std::string report_workbook(const Rule& rule, const PeriodReport& report);

// The chain heads in what report_json gave. Throws BadRequest, naming `origin`, for anything else
// and for a report of another reconciliation.
VerifyRequest heads_in_report(const nlohmann::json& report, const Rule& rule,
                              std::string_view origin);

}  // namespace recon
