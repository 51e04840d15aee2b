#include "cluster/protocol/query_wire.h"

#include <algorithm>

#include "base/error.h"
#include "base/packing.h"

namespace recon {
namespace {

constexpr std::size_t kMaxKeyBytesOfAnswer = std::size_t{256} << 10;

std::string text_of(const std::optional<Decimal>& number) { return number ? number->text() : ""; }

template <typename Enum>
Enum enum_of(std::uint32_t value, Enum last) {
  if (value > static_cast<std::uint32_t>(last)) throw Damaged("a query is damaged");
  return static_cast<Enum>(value);
}

}  // namespace

pb::BreakQuestion to_proto(const BreakQuery& query) {
  const BreakFilter& filter = query.filter;
  pb::BreakQuestion question;
  for (const Status status : filter.statuses) {
    question.add_statuses(static_cast<std::uint32_t>(status));
  }
  question.set_missing(filter.missing);
  if (filter.older_than) question.set_older_than(*filter.older_than);
  if (filter.newer_than) question.set_newer_than(*filter.newer_than);
  if (filter.decided_by) question.set_decided_by(*filter.decided_by);
  question.set_min_amount(text_of(filter.min_amount));
  question.set_max_amount(text_of(filter.max_amount));
  question.set_min_at_risk(text_of(filter.min_at_risk));
  question.set_max_at_risk(text_of(filter.max_at_risk));
  if (filter.owner) question.set_owner(*filter.owner);
  if (filter.awaiting) question.set_awaiting(*filter.awaiting);
  question.set_currency(filter.currency);
  question.set_order(static_cast<std::uint32_t>(query.order));
  question.set_limit(static_cast<std::uint32_t>(std::min(query.limit, kMaxRowsOfAnswer)));
  if (query.after) {
    pb::BreakRank& after = *question.mutable_after();
    after.set_amount(text_of(query.after->amount));
    after.set_first_seen(query.after->first_seen);
    after.set_key_hash(query.after->key_hash);
  }
  question.set_wants_totals(query.wants_totals);
  return question;
}

BreakQuery from_proto(const pb::BreakQuestion& question) {
  BreakQuery query;
  BreakFilter& filter = query.filter;
  for (const std::uint32_t status : question.statuses()) {
    filter.statuses.push_back(enum_of(status, Status::kResolved));
  }
  filter.missing = question.missing();
  if (question.has_older_than()) filter.older_than = question.older_than();
  if (question.has_newer_than()) filter.newer_than = question.newer_than();
  if (question.has_decided_by()) filter.decided_by = question.decided_by();
  filter.min_amount = Decimal::parse(question.min_amount());
  filter.max_amount = Decimal::parse(question.max_amount());
  filter.min_at_risk = Decimal::parse(question.min_at_risk());
  filter.max_at_risk = Decimal::parse(question.max_at_risk());
  if (question.has_owner()) filter.owner = question.owner();
  if (question.has_awaiting()) filter.awaiting = question.awaiting();
  filter.currency = question.currency();
  query.order = enum_of(question.order(), BreakOrder::kAtRisk);
  query.limit = std::min<std::size_t>(question.limit(), kMaxRowsOfAnswer);
  if (question.has_after()) {
    const pb::BreakRank& after = question.after();
    query.after = BreakRank{Decimal::parse(after.amount()), after.first_seen(), after.key_hash()};
  }
  query.wants_totals = question.wants_totals();
  return query;
}

pb::BreakRow to_proto(const Break& one) {
  pb::BreakRow row;
  row.set_key(one.key);
  row.set_status(static_cast<std::uint32_t>(one.status));
  row.set_revision(one.revision);
  for (const std::string& source : one.missing) row.add_missing(source);
  for (const std::string& field : one.differences) row.add_differences(field);
  row.set_amount(text_of(one.amount));
  row.set_at_risk(text_of(one.at_risk));
  row.set_currency(one.currency);
  row.set_first_seen(one.first_seen);
  row.set_deadline(one.deadline);
  row.set_decided(one.decided);
  row.set_held_digest(one.held_digest);
  row.set_uncertain(one.uncertain);
  row.set_link_id(one.link_id);
  row.set_link_pass(one.link_pass);
  row.set_link_size(one.link_size);
  row.set_suggestions(one.suggestions);
  for (const std::string& pass : one.unfinished) row.add_unfinished(pass);
  row.set_owner(one.owner);
  if (one.proposal) row.set_proposal(pack_parts(one.proposal));
  row.mutable_deeds()->Add(one.deeds.begin(), one.deeds.end());
  return row;
}

Break from_proto(const pb::BreakRow& row) {
  return {.key = row.key(),
          .status = enum_of(row.status(), Status::kResolved),
          .revision = row.revision(),
          .missing = {row.missing().begin(), row.missing().end()},
          .differences = {row.differences().begin(), row.differences().end()},
          .amount = Decimal::parse(row.amount()),
          .at_risk = Decimal::parse(row.at_risk()),
          .currency = row.currency(),
          .first_seen = row.first_seen(),
          .deadline = row.deadline(),
          .decided = row.decided(),
          .held_digest = row.held_digest(),
          .uncertain = row.uncertain(),
          .link_id = row.link_id(),
          .link_pass = row.link_pass(),
          .link_size = row.link_size(),
          .suggestions = row.suggestions(),
          .unfinished = {row.unfinished().begin(), row.unfinished().end()},
          .owner = row.owner(),
          .proposal = unpack_parts<std::optional<Proposal>>(row.proposal()),
          .deeds = {row.deeds().begin(), row.deeds().end()}};
}

pb::FoundOpen to_proto(const OpenRecords::Side& side) {
  pb::FoundOpen sent;
  sent.set_count(side.count);
  for (const OpenRecord& record : side.first) {
    pb::FoundOpen::Record& added = *sent.add_first();
    added.set_key(record.key);
    added.set_first_seen(record.first_seen);
    added.set_has_suggestions(record.has_suggestions);
  }
  return sent;
}

OpenRecords::Side from_proto(const pb::FoundOpen& sent) {
  OpenRecords::Side side{.count = sent.count()};
  for (const pb::FoundOpen::Record& record : sent.first()) {
    side.first.push_back({record.key(), record.first_seen(), record.has_suggestions()});
  }
  return side;
}

pb::FoundBreaks to_proto(const FoundBreaks& found) {
  pb::FoundBreaks sent;
  sent.set_has_more(found.has_more);
  std::size_t key_bytes = 0;
  for (const Break& one : found.breaks) {
    if ((key_bytes += one.key.size()) > kMaxKeyBytesOfAnswer) {
      sent.set_has_more(true);
      break;
    }
    *sent.add_rows() = to_proto(one);
  }
  sent.set_count(found.totals.count);
  sent.set_oldest(found.totals.oldest.value_or(0));
  for (const auto& [currency, value] : found.totals.at_risk) {
    pb::ValueAtRisk& at_risk = *sent.add_at_risk();
    at_risk.set_currency(currency);
    at_risk.set_amount(text_of(value.amount));
    at_risk.set_count(value.count);
  }
  sent.set_in_other_currencies(found.totals.in_other_currencies);
  return sent;
}

FoundBreaks from_proto(const pb::FoundBreaks& sent) {
  FoundBreaks found;
  found.breaks.reserve(static_cast<std::size_t>(sent.rows_size()));
  for (const pb::BreakRow& row : sent.rows()) found.breaks.push_back(from_proto(row));
  found.has_more = sent.has_more();
  if (sent.count() > 0) found.totals.add_breaks(sent.count(), sent.oldest());
  for (const pb::ValueAtRisk& each : sent.at_risk()) {
    found.totals.add_at_risk(each.currency(), {Decimal::parse(each.amount()), each.count()});
  }
  found.totals.in_other_currencies += sent.in_other_currencies();
  return found;
}

}  // namespace recon
