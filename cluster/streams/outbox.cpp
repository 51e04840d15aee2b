#include "cluster/streams/outbox.h"

#include <algorithm>

#include "engine/activity.h"

namespace recon {
namespace {

constexpr std::size_t kMaxBytes = std::size_t{512} << 10;
constexpr std::size_t kHeaderRoom = 256;

std::string topic_of(const Outcome& outcome) {
  if (outcome.heading.is_action) return "action." + outcome.action;
  const Status status = outcome.heading.status;
  return std::string(is_settled(status) ? "settled." : "break.").append(name_of(status));
}

bool ends_with_outcome(std::string_view message, const Outbox::Message& outcome) {
  if (!outcome.batched) return message == outcome.body;
  return message.ends_with(']') && message.substr(0, message.size() - 1).ends_with(outcome.body);
}

}  // namespace

// Half a message leaves room for base64, in which it is read back, and for a parked copy. The first
// edition's bodies must be computed as they were.
std::size_t Outbox::max_body(const Rule& rule) const {
  return std::min(kMaxBodyBytes, rule.edition > 1 ? max_payload_ / 2 : max_payload_ - kHeaderRoom);
}

void Outbox::add(Message message) {
  if (message.number < first_wanted() || is_deceived_) return;
  if (trusted_) {
    is_deceived_ = !ends_with_outcome(trusted_->body, message);
    if (!is_deceived_) mark_published(ChainHead(trusted_->head));
    return;
  }
  bytes_ += message.body.size();
  messages_.push_back(std::move(message));
}

ChainHead Outbox::head_at(std::size_t index) {
  for (; linked_ <= index; ++linked_) {
    const Digest& before = linked_ == 0 ? published_.link : messages_[linked_ - 1].link;
    messages_[linked_].link = next_link(before, messages_[linked_].body);
  }
  return {messages_[index].number, messages_[index].link};
}

void Outbox::mark_published(const ChainHead& head) {
  if (head.number <= published_.number) return;
  const std::uint64_t index = head.number - published_.number - 1;
  const bool keeps_links = index < linked_ && messages_[index].link == head.link;
  linked_ = keeps_links ? linked_ - index - 1 : 0;
  published_ = head;
  drop_through(head.number);
  if (trusted_ && !is_deceived_ && trusted_->head.number <= head.number) trusted_.reset();
}

bool Outbox::accept_stored(const ChainHead& head, std::string_view body) {
  if (head.number <= published_.number || trusted_) return true;
  const std::uint64_t index = head.number - published_.number - 1;
  if (index >= messages_.size()) {
    trusted_ = {head, std::string(body)};
    linked_ = 0;
    drop_through(head.number);
    return true;
  }
  if (!ends_with_outcome(body, messages_[index])) return false;
  mark_published(head);
  return true;
}

void Outbox::drop_through(std::uint64_t number) {
  for (; !messages_.empty() && messages_.front().number <= number; messages_.pop_front()) {
    bytes_ -= messages_.front().body.size();
  }
}

bool Outbox::full() const { return bytes_ >= kMaxBytes; }

bool Outbox::has_ample_room() const { return bytes_ < kMaxBytes / 2; }

void Outbox::on_outcome(const Outcome& outcome) {
  const RulePtr rule = rule_();
  const BodyContext context = context_of(*rule);
  body_.clear();
  append_outcome_json(body_, context, outcome);
  if (body_.size() > max_body(*rule)) {
    body_.clear();
    Outcome brief = outcome;
    drop_values(brief);
    append_outcome_json(body_, context, brief);
  }
  const OutcomeHeading& heading = outcome.heading;
  const bool batched = rule->matched == MatchedMode::kBatch && heading.status == Status::kMatched &&
                       !heading.follows_alarm;
  add({heading.number, topic_of(outcome), body_, batched});
}

void Outbox::on_rejected(std::uint64_t number, Nanos time, const Rejected& rejected,
                         std::string_view place) {
  if (number < first_wanted()) return;
  const RulePtr rule = rule_();
  for (Rejected shown = rejected;; shown.truncated = true) {
    body_.clear();
    append_rejected_json(body_, context_of(*rule), number, time, shown, place);
    if (body_.size() <= max_body(*rule) || shown.payload.empty()) break;
    shown.payload.resize(shown.payload.size() / 2);
  }
  add({number, "rejected." + rejected.source, body_});
}

void Outbox::on_gap(std::uint64_t number, Nanos time, const Gap& gap) {
  body_.clear();
  append_gap_json(body_, context_of(*rule_()), number, time, gap);
  add({number, gap.kind == Gap::Kind::kOverdue ? "notice.overdue" : "notice.gap", body_});
}

void Outbox::on_rule(std::uint64_t number, Nanos time, const Rule& rule) {
  body_.clear();
  append_rule_json(body_, context_of(rule), number, time);
  add({number, "notice.rule", body_});
}

void Outbox::on_deed(std::uint64_t number, const Activity& deed) {
  const RulePtr rule = rule_();
  body_.clear();
  append_deed_json(body_, context_of(*rule), number, deed);
  if (body_.size() > max_body(*rule) && deed.proposal != nullptr) {
    Proposal brief = *deed.proposal;
    brief.keys.clear();
    Activity shorter = deed;
    shorter.proposal = &brief;
    body_.clear();
    append_deed_json(body_, context_of(*rule), number, shorter);
  }
  add({number, "notice." + std::string(name_of(deed.kind)), body_});
}

void restore_outbox(Outbox& outbox, const pb::ShardSnapshot& snapshot) {
  outbox.mark_published(stored_head(snapshot.published(), snapshot.chain()));
  for (const pb::UnpublishedMessage& message : snapshot.unpublished()) {
    outbox.add({message.number(), message.topic(), message.body(), message.batched()});
  }
}

}  // namespace recon
