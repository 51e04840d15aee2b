#pragma once

#include <nlohmann/json_fwd.hpp>
#include <string>

#include "app/ops/breaks.h"
#include "app/ops/linker.h"
#include "app/ops/parked.h"
#include "app/ops/rejections.h"
#include "app/ops/resolver.h"
#include "app/ops/rule_change.h"
#include "app/print/exit_status.h"
#include "cluster/membership/overview.h"

// What the commands print, whether they have gone to NATS themselves or a node does it for them.
// Each returns the exit status.
namespace recon {

int print_status(const Overview& overview, bool json);
// `format` is table, jsonl or csv.
int print_breaks(ClusterClient& client, const RulePtr& rule, const BreaksRequest& request,
                 const std::string& format, bool all);
int print_explanation(const nlohmann::ordered_json& explanation, bool json);

// What a deed is about to be done to.
int print_found(const ResolveResult& result);
int print_resolved(const Rule& rule, const ResolveResult& result, bool has_named_keys, bool json);
int print_linked(const LinkResult& result, bool json);

int print_rejected(ClusterClient& client, const RulePtr& rule, const RejectedRequest& request,
                   bool json);
int print_redriven(const RedriveResult& result, bool json);
int print_parked(ClusterClient& client, const RulePtr& rule, const ParkedRequest& request,
                 bool json);
int print_retried(const Retried& result, bool json);
int print_discarded(const Discarded& result, bool json);
int print_dropped(const Dropped& result, bool json);

int print_verification(const Rule& rule, const Verification& result, bool json);
// `format` is text, json, html or xlsx.
int print_report(const Rule& rule, const PeriodReport& report, const std::string& format);
int print_replay(const Rule& rule, const Replay& replay, bool json);
void print_plan(const RuleChange& change);
int print_change(const RuleChange& change, bool json);
int print_ended(const EndedChange& ended, bool json);

}  // namespace recon
