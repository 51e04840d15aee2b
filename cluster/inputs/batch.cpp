#include "cluster/inputs/batch.h"

#include <fmt/format.h>

#include <algorithm>

#include "engine/partition.h"
#include "formats/extract/subject.h"

namespace recon {
namespace {

constexpr std::size_t kGrowthAhead = 6;  // plain messages stay below it, even if all are rejected
// A reader that has met huge messages brings huge batches.
constexpr std::size_t kMaxBytesAhead = std::size_t{24} << 20;
constexpr std::size_t kAwaitedSliceBytes = std::size_t{2} << 20;

}  // namespace

InputDecoder::InputDecoder(const RulePtr& rule, const InputPlan& plan, std::uint32_t place)
    : rule_(rule), partition_(plan.partition), filters_(plan.filters), place_(place) {
  for (const InputPlan::Route& route : plan.routes) {
    routes_.push_back({route, MessageDecoder(rule, route.source, plan.partition)});
  }
}

void InputDecoder::decode(InputBatch& batch) const {
  std::vector<const Route*> routes;
  std::string_view subject;
  bool is_stray = false;
  Nanos time = batch.first_time;
  batch.stamps.reserve(batch.messages.size());
  batch.records.entries.reserve(batch.messages.size());
  std::size_t allowance = batch.is_awaited
                              ? kAwaitedSliceBytes
                              : std::min(kGrowthAhead * batch.message_bytes, kMaxBytesAhead);
  std::size_t index = batch.next_message;
  for (; index < batch.messages.size(); ++index) {
    const MessageBatch::Message message = batch.messages[index];
    if (message.subject != subject) is_stray = !select(subject = message.subject, routes);
    time = std::max(time, message.time);  // a broker's clock can step back
    const bool is_earlier =
        message.sequence <= batch.look_back.through && message.time < batch.look_back.start;
    const Nanos own_time = is_earlier ? message.time : time;
    InputMessage input{
        subject, message.headers, message.body, {place_, message.sequence}, own_time};
    input.latest = message.latest;
    const auto fits = [&](const Route* route) {
      return route->plan.skips(input.headers) ||
             route->decoder.decode_within(allowance, input, batch.records);
    };
    if (is_stray) {
      reject_stray(input, batch.records);
    } else if (batch.is_awaited && index == batch.next_message) {
      for (const Route* route : routes) {
        if (!route->plan.skips(input.headers)) route->decoder.decode(input, batch.records);
      }
    } else if (!std::ranges::all_of(routes, fits)) {
      batch.records.entries.resize(batch.stamps.size());  // another source may have taken it
      break;
    }
    while (batch.stamps.size() < batch.records.entries.size()) {
      batch.stamps.push_back({message.sequence, time, is_earlier});
    }
  }
  batch.next_message = index;
  batch.next_time = time;
  if (index == batch.messages.size()) batch.messages = {};
  batch.decoded = true;
}

bool InputDecoder::select(std::string_view subject, std::vector<const Route*>& routes) const {
  routes.clear();
  for (const Route& route : routes_) {
    if (route.plan.matches(subject)) routes.push_back(&route);
  }
  // Filters that overlap were widened, and so bring other people's subjects too.
  return !routes.empty() || any_covers(filters_, subject);
}

void InputDecoder::reject_stray(const InputMessage& message, DecodedRecords& out) const {
  const std::uint32_t source = routes_.front().plan.source;
  const std::string reason = fmt::format(
      "it is stored under the subject {}, which no source has; the stream may have had other "
      "subjects or another transform then. Redrive it if it is an event of this source",
      message.subject);
  const std::size_t start = out.bytes.size();
  write_rejected(out.bytes, message.time, rule_->sources[source].name, message.origin, reason,
                 message.payload);
  out.entries.push_back({RecordKind::kRejected, source,
                         shard_of_origin(*rule_, partition_, message.origin),
                         static_cast<std::uint32_t>(out.bytes.size() - start)});
}

}  // namespace recon
