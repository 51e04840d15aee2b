#include <absl/strings/escaping.h>

#include "engine/activity.h"
#include "formats/output/body_writer.h"

namespace recon {

void append_rejected_json(std::string& out, const BodyContext& context, std::uint64_t number,
                          Nanos time, const Rejected& rejected, std::string_view place) {
  const std::size_t shown = std::min(rejected.payload.size(), kMaxShownPayloadBytes);
  BodyWriter body(out, context);
  body.open(number);
  body.text(R"(,"source":)", rejected.source);
  body.raw(",");
  body.origin(place, rejected.origin.position, rejected.origin.record);
  const bool cut = body.bounded_text(R"(,"reason":)", rejected.reason);
  body.text(R"(,"payload":)", absl::Base64Escape({rejected.payload.data(), shown}));
  body.time(R"(,"time":)", time);
  body.close(cut || rejected.truncated || shown < rejected.payload.size());
}

void append_gap_json(std::string& out, const BodyContext& context, std::uint64_t number, Nanos time,
                     const Gap& gap) {
  BodyWriter body(out, context);
  body.open(number);
  body.bounded_text(gap.kind == Gap::Kind::kOverdue ? R"(,"notice":"overdue","stream":)"
                                                    : R"(,"notice":"gap","stream":)",
                    gap.stream);
  body.names(R"(,"sources":)", gap.sources);
  body.bounded_text(R"(,"reason":)", gap.reason);
  body.number(R"(,"first_sequence":)", gap.first_sequence);
  body.number(R"(,"last_sequence":)", gap.last_sequence);
  body.time(R"(,"from":)", gap.from);
  body.time(R"(,"to":)", gap.to);
  body.time(R"(,"time":)", time);
  body.close(false);
}

void append_rule_json(std::string& out, const BodyContext& context, std::uint64_t number,
                      Nanos time) {
  BodyWriter body(out, context);
  body.open(number);
  body.number(R"(,"notice":"rule","version":)", context.rule.version);
  if (const Authorship& own = context.rule.authorship; !own.by.name.empty())
    body.author(own.by.name, Sanction{own.by.is_proved, "", own.approver});
  body.time(R"(,"time":)", time);
  body.close(false);
}

void append_deed_json(std::string& out, const BodyContext& context, std::uint64_t number,
                      const Activity& deed) {
  BodyWriter body(out, context);
  body.open(number);
  body.text(R"(,"notice":)", name_of(deed.kind));
  body.key(R"(,"key":)", deed.key);
  if (!deed.by.empty()) {
    body.author(deed.by, deed.sanction != nullptr && deed.sanction->is_proved);
    body.time(R"(,"asked":)", deed.asked);
  }
  if (deed.kind == Activity::Kind::kAssigned)
    deed.owner.empty() ? body.raw(R"(,"owner":null)") : body.text(R"(,"owner":)", deed.owner);
  const bool is_comment = deed.kind == Activity::Kind::kCommented;
  if (!deed.reason.empty() && deed.kind != Activity::Kind::kProposed)
    body.bounded_text(is_comment ? R"(,"text":)" : R"(,"reason":)", deed.reason);
  if (deed.proposal != nullptr) body.proposal(*deed.proposal);
  body.time(R"(,"time":)", deed.time);
  body.close(false);
}

void append_proposal(std::string& out, const Rule& rule, const Proposal& proposal) {
  BodyWriter(out, {rule}).proposal(proposal);
}

}  // namespace recon
