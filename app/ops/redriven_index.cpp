#include "app/ops/redriven_index.h"

#include <absl/strings/numbers.h>

#include <algorithm>

#include "app/ops/acting.h"
#include "cluster/streams/redrive_marks.h"

namespace recon {
namespace {

constexpr std::uint64_t kWordBits = 64;

RejectionNumber word_of(RejectionNumber number) {
  return {number.first, number.second / kWordBits};
}
std::uint64_t bit_of(RejectionNumber number) {
  return std::uint64_t{1} << (number.second % kWordBits);
}

}  // namespace

std::optional<RejectionNumber> rejection_number_in(std::string_view text, char separator) {
  const std::size_t last = text.rfind(separator);
  if (last == std::string_view::npos || last == 0) return std::nullopt;
  const std::size_t first = text.rfind(separator, last - 1) + 1;
  RejectionNumber number;
  if (!absl::SimpleAtoi(std::string(text.substr(first, last - first)), &number.first) ||
      !absl::SimpleAtoi(std::string(text.substr(last + 1)), &number.second)) {
    return std::nullopt;
  }
  return number;
}

bool RedrivenIndex::contains(RejectionNumber number) const {
  const std::lock_guard lock(mutex_);
  const auto word = bits_.find(word_of(number));
  return word != bits_.end() && (word->second & bit_of(number)) != 0;
}

void RedrivenIndex::note_run(const std::string& filter, std::uint64_t first, std::uint64_t last) {
  const std::lock_guard lock(mutex_);
  std::uint64_t& end = runs_[filter][first];
  end = std::max(end, last);
}

std::optional<std::uint64_t> RedrivenIndex::end_of_run(const std::string& filter,
                                                       std::uint64_t sequence) const {
  const std::lock_guard lock(mutex_);
  const auto runs = runs_.find(filter);
  if (runs == runs_.end()) return std::nullopt;
  auto run = runs->second.upper_bound(sequence);
  if (run == runs->second.begin() || (--run)->second < sequence) return std::nullopt;
  return run->second;
}

std::shared_ptr<RedrivenIndex> RedrivenIndexes::current(ClusterClient& client, const Rule& rule,
                                                        const std::function<void()>& check) {
  const Names names = names_of(rule);
  const StreamInfo history = client.stream_info(names.history_stream());
  const std::pair created(history.created, client.stream_info(names.outcome_stream()).created);
  std::shared_ptr<RedrivenIndex> index = kept_.with([&](auto& all) {
    Kept& kept = all[rule.name];
    // Beginning again once the stream has turned over forgets what has aged out.
    if (!kept.index || kept.created != created || history.first_sequence > kept.begun_at + 1) {
      kept = {std::make_shared<RedrivenIndex>(), created, history.last_sequence};
    }
    return kept.index;
  });
  const auto read = [&](const std::string& stream, const std::string& filter, std::uint64_t& next) {
    std::unique_lock lock(index->mutex_);
    const std::uint64_t from = next;
    lock.unlock();
    read_through(client, stream, filter, from, [&](const MessageBatch::Message& message) {
      check();
      const auto number = rejection_number_in(message.subject, '.');
      const std::lock_guard adding(index->mutex_);
      if (number) index->bits_[word_of(*number)] |= bit_of(*number);
      next = std::max(next, message.sequence + 1);
      return true;
    });
  };
  read(names.history_stream(), redrive_filter(rule), index->next_command_);
  read(names.state_stream(), redrive_marks(names), index->next_mark_);
  return index;
}

}  // namespace recon
