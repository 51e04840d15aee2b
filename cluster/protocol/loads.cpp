#include "cluster/protocol/loads.h"

#include "engine/stored.h"
#include "proto/command.pb.h"

namespace recon {
namespace {

constexpr std::uint32_t kFirstFormatWithLoads = 2;

}  // namespace

Task<Receipt> commit_load(Broker& broker, RulePtr rule, StagedLoad load) {
  pb::Command command;
  stamp(command, kFirstFormatWithLoads);
  command.set_reconciliation(rule->name);
  pb::LoadCommand& commit = *command.mutable_load();
  commit.set_id(load.id);
  commit.set_from(load.from);
  commit.set_messages(load.messages);
  commit.mutable_sources()->Add(load.sources.begin(), load.sources.end());
  commit.set_version(rule->version);
  commit.set_timing(static_cast<std::uint32_t>(load.timing));

  const Names names = names_of(*rule);
  const std::string subject = names.command("load." + std::to_string(load.id));
  const std::string body = command.SerializeAsString();
  const auto sequence = co_await broker.append_once(names.history_stream(), subject, body);
  if (!sequence) throw Error("another load has been committed under this one's id");
  co_return Receipt{0, *sequence};
}

pb::Load load_of(const pb::LoadCommand& command, std::uint64_t sequence) {
  pb::Load load;
  load.set_id(command.id());
  load.set_from(command.from());
  load.set_next(command.from());
  load.set_through(sequence);
  load.set_messages(command.messages());
  load.set_timing(command.timing());
  *load.mutable_sources() = command.sources();
  return load;
}

Task<std::vector<CommittedLoad>> committed_loads(Broker& broker, Names names,
                                                 std::uint64_t through) {
  const std::string filter = names.command("load.*");
  std::vector<CommittedLoad> loads;
  for (std::uint64_t from = 1;;) {
    const auto message = co_await broker.next_message(names.history_stream(), filter, from);
    if (!message || message->sequence > through) co_return loads;
    from = message->sequence + 1;
    pb::Command command;
    if (!command.ParseFromString(message->body) || !command.has_load()) continue;
    loads.push_back({load_of(command.load(), message->sequence), message->time});
  }
}

const MessageDecoder* StagedDecoders::of(std::string_view subject) {
  if (subject != subject_) {
    subject_ = subject;
    decoder_.reset();
    if (const auto source = index_of(rule_->sources, subject.substr(subject.rfind('.') + 1))) {
      decoder_.emplace(rule_, static_cast<std::uint32_t>(*source), std::nullopt, timing_);
    }
  }
  return decoder_ ? &*decoder_ : nullptr;
}

}  // namespace recon
