#include "tests/fuzz/parts/samples.h"

#define ZLIB_CONST
#include <zlib.h>
#include <zstd.h>

#include <algorithm>

#include "base/error.h"
#include "formats/files/source_file.h"
#include "formats/json/index.h"
#include "formats/rules/file.h"
#include "tests/fuzz/parts/target.h"
#include "tests/support/files.h"

namespace recon::fuzz {
namespace {

namespace fs = std::filesystem;

std::vector<fs::path> files_under(const fs::path& folder) {
  std::vector<fs::path> files;
  for (const auto& entry : fs::recursive_directory_iterator(folder)) {
    if (entry.is_regular_file()) files.push_back(entry.path());
  }
  std::sort(files.begin(), files.end());
  return files;
}

bool has_events(const fs::path& file, const Source& source) {
  try {
    return count_events(file, source) > 0;
  } catch (const Error&) {
    return false;
  }
}

std::vector<SampleSource> find_sources() {
  std::vector<SampleSource> all;
  for (const fs::path& rule_file : sample_rule_files()) {
    for (const RulePtr& rule : load_rule_file(rule_file, RuleUse::kFiles)) {
      for (std::uint32_t index = 0; index < rule->sources.size(); ++index) {
        SampleSource& sample = all.emplace_back(SampleSource{rule, index, {}});
        sample.files = files_under(rule_file.parent_path());
        std::erase_if(sample.files,
                      [&](const fs::path& file) { return !has_events(file, sample.source()); });
      }
    }
  }
  require(all.size() <= 256, "one byte can choose any source");
  return all;
}

}  // namespace

std::vector<fs::path> sample_rule_files() {
  std::vector<fs::path> found;
  for (const char* folder : {"tests/fuzz/samples", "examples"}) {
    for (const fs::path& file : files_under(test::source_dir() / folder)) {
      if (file.extension() == ".yaml") found.push_back(file);
    }
  }
  return found;
}

const std::vector<SampleSource>& sample_sources() {
  static const std::vector<SampleSource> all = find_sources();
  return all;
}

std::size_t count_events(const fs::path& file, const Source& source) {
  const SourceFile opened(file, source, Reading::kFiles);
  std::size_t events = 0;
  Extraction extraction;
  const auto records = opened.records();
  for (RawRecord record; records->next(record);) {
    opened.read(record, extraction, [&](std::string_view /*bytes*/, std::uint32_t /*number*/) {
      if (extraction.kind == RecordKind::kRejected) {
        require(!extraction.reason.empty(), "a rejection has a reason");
      }
      if (extraction.kind != RecordKind::kEvent) return;
      ++events;
      const std::string_view key = extraction.event.key;
      require((source.is_paired || !key.empty()) && is_utf8(key), "a key is text");
      for (const auto& value : extraction.event.values) {
        require(is_utf8(value.value_or("")), "a value is text");
      }
    });
  }
  return events;
}

std::string gzipped(const std::string& bytes) {
  z_stream stream{};
  deflateInit2(&stream, Z_BEST_SPEED, Z_DEFLATED, MAX_WBITS + 16, 8, Z_DEFAULT_STRATEGY);
  std::string packed(deflateBound(&stream, bytes.size()), '\0');
  stream.next_in = reinterpret_cast<const Bytef*>(bytes.data());
  stream.avail_in = static_cast<uInt>(bytes.size());
  stream.next_out = reinterpret_cast<Bytef*>(packed.data());
  stream.avail_out = static_cast<uInt>(packed.size());
  require(deflate(&stream, Z_FINISH) == Z_STREAM_END, "a seed can be packed");
  packed.resize(stream.total_out);
  deflateEnd(&stream);
  return packed;
}

std::string zstd_packed(const std::string& bytes) {
  std::string packed(ZSTD_compressBound(bytes.size()), '\0');
  packed.resize(ZSTD_compress(packed.data(), packed.size(), bytes.data(), bytes.size(), 1));
  return packed;
}

}  // namespace recon::fuzz
