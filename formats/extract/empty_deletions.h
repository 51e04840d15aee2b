#pragma once

#include <cstddef>

#include "engine/rule.h"
#include "formats/extract/document_reader.h"
#include "formats/extract/extractor.h"
#include "formats/notation/notation.h"

namespace recon {

// Reads the messages without a body that delete a key of a `latest` source: those by which a NATS
// KV bucket removes an entry, Kafka's tombstones, and those that `deleted` tells by subject and
// headers alone. Immutable, so threads may share it.
class EmptyDeletions {
 public:
  explicit EmptyDeletions(const Source& source);

  // False if the message is none of those. Otherwise `out` says what it came to.
  bool read(const Document& document, Extraction& out) const;

 private:
  // Applies those of a source's settings that need no body.
  class Reader {
   public:
    explicit Reader(const Source& settings);
    void read(const Document& document, Extraction& out) const;

   private:
    Extractor extractor_;
    Notation notation_;
  };

  Reader of_bucket_;
  Reader of_others_;
  Reader is_deleted_;  // filters what `deleted` does not take
  bool has_own_test_;
  bool is_of_kafka_;
  bool filters_empty_;
  bool is_binary_;
  std::size_t fields_;
};

}  // namespace recon
