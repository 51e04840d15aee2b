#include "cluster/audit/stream.h"

#include <algorithm>
#include <type_traits>

#include "base/text.h"
#include "formats/output/published.h"

namespace recon {
namespace {

static_assert(std::is_trivially_copyable_v<StoredOutcome>);

class StockTaker {
 public:
  StockTaker(Audit& audit, std::uint32_t shards)
      : name_(audit.rule->name), prefix_("recon." + name_ + "."), heads_(shards, ChainHead()) {
    stock.shards.resize(shards, Spool(audit.scratch));
  }

  void take(const MessageBatch::Message& message) {
    if (!stock.from) stock.from = message.time;
    stock.to = message.time;
    std::string_view topic;
    if (const auto shard = shard_of(message.subject, topic)) return take(message, *shard, topic);
    if (stock.strays++ > 0) return;
    stock.first_stray = message.sequence;
    stock.first_stray_subject = message.subject;
  }

  StreamStock stock;

 private:
  std::optional<std::uint32_t> shard_of(std::string_view subject, std::string_view& topic) const {
    if (!subject.starts_with(prefix_)) return std::nullopt;
    subject.remove_prefix(prefix_.size());
    if (std::ranges::count(subject, '.') != 2) return std::nullopt;
    topic = subject.substr(0, subject.rfind('.'));
    const std::string_view digits = subject.substr(topic.size() + 1);
    const auto shard = static_cast<std::uint32_t>(leading_number(digits));
    if (shard >= heads_.size() || digits != std::to_string(shard)) return std::nullopt;
    return shard;
  }

  void take(const MessageBatch::Message& message, std::uint32_t number, std::string_view topic) {
    std::optional<ChainHead>& head = heads_[number];
    const bool is_batch = split_bodies(message.body, objects_);
    const std::optional<ChainHead> claimed = head_in_headers(message.headers);
    for (const std::string_view& object : objects_) {
      StoredOutcome outcome{message.sequence,         message.time,  0, 0,
                            form_of(topic, is_batch), sha256(object)};
      if (const IdParts id = id_in(object, name_); id.shard == number) {
        outcome.number = id.number;
        outcome.era = id.era;
      }
      if (head && head->number + 1 == outcome.number) {
        outcome.link = next_link(head->link, object);
      }
      if (&object == &objects_.back()) check_headers(claimed, outcome);
      head.reset();
      if (outcome.link) head = {outcome.number, *outcome.link};
      stock.shards[number].write({reinterpret_cast<const char*>(&outcome), sizeof outcome});
    }
  }

  static void check_headers(const std::optional<ChainHead>& claimed, StoredOutcome& last) {
    last.has_bad_headers = !claimed || claimed->number != last.number;
    if (!claimed) return;
    if (last.number == 0) last.number = claimed->number;
    last.breaks_chain = last.link && *last.link != claimed->link;
    last.link = claimed->link;
  }

  std::string name_;
  std::string prefix_;
  std::vector<std::optional<ChainHead>> heads_;  // of each shard so far, where that is known
  std::vector<std::string_view> objects_;
};

}  // namespace

std::uint64_t form_of(std::string_view topic, bool is_batched) {
  return hash_bytes(topic, is_batched ? 1 : 0);
}

Task<StreamStock> take_stock(Audit& audit) {
  const std::string stream = audit.names().outcome_stream();
  const StreamInfo info = co_await fresh_info(audit, stream);
  Lineage lineage = co_await read_lineage(audit);
  StockTaker taker(audit, std::ranges::max(lineage.shard_counts));
  taker.stock.lineage = std::move(lineage);
  StreamScan scan(audit.loop, audit.broker, stream, {}, info.first_sequence, info.last_sequence);
  for (bool has_more = true; has_more;) {
    audit.progress("Outcomes", scan.share_done());
    has_more = co_await read_on(audit, scan);
    for (const MessageBatch::Message& message : scan.messages()) taker.take(message);
  }
  co_return std::move(taker.stock);
}

const StoredOutcome* StoredOutcomes::peek(std::size_t ahead) {
  for (std::string part; read_.size() <= ahead && spool_->read(next_part_, part); ++next_part_) {
    for (ByteReader in(part); !in.done();) read_.push_back(in.fixed<StoredOutcome>());
  }
  return ahead < read_.size() ? &read_[ahead] : nullptr;
}

}  // namespace recon
