#include "cluster/input_batch.h"

#include <algorithm>

#include "formats/subject.h"

namespace recon {

InputDecoder::InputDecoder(const RulePtr& rule, const InputPlan& plan, std::uint32_t place)
    : place_(place) {
  for (const InputPlan::Route& route : plan.routes) {
    routes_.push_back({route.filters, MessageDecoder(rule, route.source, plan.partition)});
  }
}

void InputDecoder::decode(InputBatch& batch) const {
  std::vector<const MessageDecoder*> decoders;
  std::string_view subject;
  Nanos time = batch.first_time;
  batch.stamps.reserve(batch.messages.size());
  batch.records.entries.reserve(batch.messages.size());
  for (std::size_t index = 0; index < batch.messages.size(); ++index) {
    const MessageBatch::Message message = batch.messages[index];
    if (message.subject != subject) select(subject = message.subject, decoders);
    time = std::max(time, message.time);  // a broker's clock can step back
    for (const MessageDecoder* decoder : decoders) {
      decoder->decode({subject, message.headers, message.body, {place_, message.sequence}, time},
                      batch.records);
    }
    while (batch.stamps.size() < batch.records.entries.size()) {
      batch.stamps.push_back({message.sequence, time});
    }
  }
  batch.messages = {};
  batch.decoded = true;
}

void InputDecoder::select(std::string_view subject,
                          std::vector<const MessageDecoder*>& decoders) const {
  decoders.clear();
  for (const Route& route : routes_) {
    if (std::any_of(route.filters.begin(), route.filters.end(),
                    [&](const std::string& filter) { return filter_covers(filter, subject); })) {
      decoders.push_back(&route.decoder);
    }
  }
}

}  // namespace recon
