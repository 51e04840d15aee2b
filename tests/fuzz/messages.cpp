// Messages of every format and envelope. The first byte chooses the source.
#include "formats/decoder.h"
#include "formats/file_messages.h"
#include "tests/fuzz/parts/samples.h"
#include "tests/fuzz/parts/target.h"

namespace recon::fuzz {
namespace {

constexpr std::size_t kSeedsOfFile = 3;

std::vector<MessageDecoder> make_decoders() {
  std::vector<MessageDecoder> all;
  for (const SampleSource& sample : sample_sources()) all.emplace_back(sample.rule, sample.index);
  return all;
}

DecodedRecords decode(const MessageDecoder& decoder, std::string_view body) {
  const Padded padded(body);
  DecodedRecords out;
  decoder.decode({.subject = "shop.1.a", .headers = "Ce-Type: a\r\n", .payload = padded.view()},
                 out);
  return out;
}

}  // namespace

std::vector<std::string> seeds() {
  std::vector<std::string> all;
  char choice = 0;
  for (const SampleSource& sample : sample_sources()) {
    for (const auto& file : sample.files) {
      std::size_t taken = 0;
      for_each_message(file, sample.source(), [&](std::string_view body, auto&&... /*place*/) {
        if (++taken <= kSeedsOfFile) all.push_back(choice + std::string(body));
        if (taken != 1) return;
        all.push_back(choice + (choice % 2 == 0 ? gzipped : zstd_packed)(std::string(body)));
      });
    }
    ++choice;
  }
  return all;
}

void try_input(std::string_view input) {
  static const std::vector<MessageDecoder> decoders = make_decoders();
  if (input.empty()) return;
  const MessageDecoder& decoder = decoders[static_cast<unsigned char>(input[0]) % decoders.size()];
  const DecodedRecords first = decode(decoder, input.substr(1));
  require(!first.entries.empty(), "every message is accounted for");
  std::string_view records = first.bytes.view();
  for (const DecodedRecords::Entry& entry : first.entries) {
    if (entry.kind == RecordKind::kFiltered) continue;
    require(first_record(records).size() == entry.size, "each entry is one record");
    records.remove_prefix(entry.size);
  }
  require(records.empty(), "each record has an entry");
  // The reader may have learnt the message's shape by now, and so take another way.
  const DecodedRecords second = decode(decoder, input.substr(1));
  require(
      second.bytes.view() == first.bytes.view() && second.entries.size() == first.entries.size(),
      "a message reads the same whatever came before");
}

}  // namespace recon::fuzz
