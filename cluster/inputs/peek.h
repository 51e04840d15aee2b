#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>

#include "runtime/broker.h"

// Single messages of the users' streams. Those may be too large for Broker::next_message, so they
// come through a reader, which takes one of the stream's consumers. Of a connector's copy they are
// the records, each with its origin.
namespace recon {

// Keeps its reader while the questions ascend by short steps. For one task at a time.
class Peeker {
 public:
  // An empty filter matches all.
  Peeker(Broker& broker, std::string stream, std::string filter = {});

  // The first message at or after `from` that matches.
  Task<std::optional<StoredMessage>> next(std::uint64_t from);
  // The last one.
  Task<std::optional<StoredMessage>> last();

 private:
  Task<std::optional<StoredMessage>> next_copied(std::uint64_t from);
  [[nodiscard]] StoredMessage current() const;

  Broker& broker_;
  std::string stream_;
  std::string filter_;
  Signal arrived_;
  std::unique_ptr<Reader> reader_;
  MessageBatch messages_;
  std::size_t index_ = 0;
  std::uint64_t from_ = 0;  // of the latest question
};

// For one question.
Task<std::optional<StoredMessage>> peek_at(Broker& broker, std::string stream, std::string filter,
                                           std::uint64_t from);

}  // namespace recon
