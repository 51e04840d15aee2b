#include "cluster/inputs/split_message.h"

#include <algorithm>

#include "cluster/inputs/peek.h"
#include "cluster/inputs/queue.h"

namespace recon {
namespace {

// Subject by subject, since some of the rule's are in no usable stream.
Task<InputPlan> plan_of_stream(Broker& broker, RulePtr rule, std::uint32_t partition,
                               std::string stream) {
  InputPlan whole{.stream = stream, .partition = partition};
  for (std::uint32_t source = 0; source < rule->sources.size(); ++source) {
    if (rule->sources[source].lookups) continue;  // its messages are not whole as they are stored
    if (InputPlan copy = plan_of_copy(*rule, source); copy.stream == stream) co_return copy;
    for (const std::string& subject : rule->sources[source].subjects) {
      const auto alone = std::make_shared<Rule>(*rule);
      alone->sources.assign(1, rule->sources[source]);
      alone->sources[0].subjects.assign(1, subject);
      std::vector<InputPlan> plans;
      try {
        plans = co_await plan_inputs(broker, alone, partition);
      } catch (const InputUnusable&) {
        continue;
      }
      const auto plan = std::ranges::find(plans, stream, &InputPlan::stream);
      if (plan == plans.end()) continue;
      if (whole.routes.empty() || whole.routes.back().source != source) {
        whole.routes.push_back({source, {}});
      }
      std::ranges::copy(plan->routes[0].filters, std::back_inserter(whole.routes.back().filters));
    }
  }
  co_return whole;
}

Task<> append_frame(LogWriter& log, FrameBuilder& builder, int index, const pb::Cursor& cursor) {
  *log.frame().mutable_cursors(index) = cursor;
  log.frame().set_clock(std::max(log.frame().clock(), cursor.time()));
  builder.move_into(log.frame());
  co_await log.append();
}

Task<> finish(Broker& broker, LogWriter& log, RulePtr rule, std::uint32_t partition, int index) {
  pb::Cursor cursor = log.frame().cursors(index);
  const std::uint64_t sequence = cursor.sequence() + 1;
  const InputPlan plan = co_await plan_of_stream(broker, rule, partition, cursor.stream());
  std::optional<StoredMessage> message;
  if (!plan.routes.empty()) message = co_await peek_at(broker, cursor.stream(), "", sequence);

  FrameBuilder builder(rule, partition);
  if (message && message->sequence == sequence && message->time <= cursor.anchor() &&
      std::ranges::any_of(plan.routes,
                          [&](const auto& route) { return route.matches(message->subject); })) {
    MessageBatch messages;
    messages.add({sequence, message->time, message->subject, message->headers, message->body});
    InputQueue queue(cursor, log.frame().clock(), log.frame().inputs_from());
    const std::shared_ptr<InputBatch> batch = queue.push(std::move(messages));
    batch->is_awaited = true;
    InputDecoder(rule, plan, cursor.place()).decode(*batch);
    while (!queue.empty()) {
      builder.set_room(broker.connection().max_payload, log.frame());
      queue.drain(kNever, builder);
      co_await append_frame(log, builder, index, queue.cursor());
    }
    co_return;
  }
  Gap gap;
  gap.stream = cursor.stream();
  for (const Source& source : rule->sources) gap.sources.push_back(source.name);
  gap.reason = "the rest of a message that was partly read can no longer be read";
  gap.first_sequence = gap.last_sequence = sequence;
  gap.from = gap.to = cursor.time();
  builder.add_gap(std::max(log.frame().clock(), cursor.time()), gap);
  cursor.set_sequence(sequence);
  cursor.set_records(0);
  co_await append_frame(log, builder, index, cursor);
}

}  // namespace

Task<> finish_split_messages(Broker& broker, LogWriter& log, RulePtr rule,
                             std::uint32_t partition) {
  for (int index = 0; index < log.frame().cursors_size(); ++index) {
    if (log.frame().cursors(index).records() > 0)
      co_await finish(broker, log, rule, partition, index);
  }
}

}  // namespace recon
