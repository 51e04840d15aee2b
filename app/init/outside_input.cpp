// Tables, topics and buckets, each named by one word.
#include <absl/strings/ascii.h>
#include <absl/strings/str_replace.h>
#include <fmt/format.h>

#include <deque>

#include "app/init/input.h"
#include "app/init/term.h"
#include "app/ops/outside.h"
#include "base/temp_file.h"
#include "formats/rules/inlet.h"

namespace recon::init {
namespace {

constexpr std::string_view kKafkaScheme = "kafka://";

// Whatever holds a login stays out of the rule.
std::string url_for_rule(const std::string& url, const std::string& source) {
  const std::string_view authority = std::string_view(url).substr(url.find("//") + 2);
  const bool has_password =
      url.find("password=") != std::string::npos ||
      (authority.find('@') != std::string_view::npos && authority.find(':') < authority.rfind('@'));
  if (!has_password || url.starts_with("${")) return url;
  return "${" + absl::AsciiStrToUpper(absl::StrReplaceAll(source, {{"-", "_"}})) + "_URL}";
}

std::string inlet_in_yaml(const Source& source) {
  const InletSettings& own = *source.inlet_settings;
  if (source.inlet == Inlet::kFiles) return "files: " + yaml_text(own.address);
  if (source.inlet == Inlet::kKafka) {
    return fmt::format("kafka: {{brokers: {}, topic: {}}}", yaml_text(own.address),
                       yaml_text(own.name));
  }
  return fmt::format("postgres: {{url: {}, table: {}}}",
                     yaml_text(url_for_rule(own.address, source.name)), yaml_text(own.name));
}

}  // namespace

std::optional<Source> outside_source(const std::string& word) {
  InletSettings own;
  Source source;
  if (word.starts_with("s3://")) {
    source.inlet = Inlet::kFiles;
    own.address = word;
  } else if (word.starts_with(kKafkaScheme)) {
    const std::size_t slash = word.find('/', kKafkaScheme.size());
    if (slash == std::string::npos) throw Error("name a topic as kafka://BROKERS/TOPIC");
    source.inlet = Inlet::kKafka;
    own.address = word.substr(kKafkaScheme.size(), slash - kKafkaScheme.size());
    own.name = word.substr(slash + 1);
  } else if (word.starts_with("postgres://") || word.starts_with("postgresql://") ||
             word.starts_with("${")) {
    const std::size_t hash = word.rfind('#');
    if (hash == std::string::npos) throw Error("name a table as URL#TABLE, or as '${DB}#TABLE'");
    source.inlet = Inlet::kPostgres;
    source.expect = Expect::kOne;  // no key is known yet that rows could repeat
    own.address = word.substr(0, hash);
    own.name = word.substr(hash + 1);
  } else {
    return std::nullopt;
  }
  source.inlet_settings = std::make_shared<const InletSettings>(std::move(own));
  return source;
}

Input Input::of_outside(const Source& outside, const Source& given) {
  const auto rule = std::make_shared<Rule>();
  rule->sources = {outside};
  const bool is_shelf = outside.inlet == Inlet::kFiles;
  const auto copies = std::make_shared<std::deque<TempFile>>();
  std::vector<std::string> paths;
  std::vector<std::string> names;
  for (const ReadFile& file :
       read_outside(rule, 0, usual_room(), is_shelf ? UINT64_MAX : kMaxFileRecords + 1)) {
    copies->emplace_back(usual_temp_folder()).append(file.content.file().bytes());
    paths.push_back(fmt::format("/proc/self/fd/{}", copies->back().descriptor()));
    names.push_back(is_shelf ? file.path : inlet_in_words(outside));
  }
  Input input = of_files(paths, given, names);
  input.scan_ = [copies, scan = input.scan_](Input& self, Visit visit) { scan(self, visit); };
  input.inlet = outside.inlet;
  // Unlike in a column's name, a variable here is meant as one.
  input.inlet_setting = absl::StrReplaceAll(inlet_in_yaml(outside), {{"$${", "${"}});
  if (!is_shelf) input.format = outside.inlet == Inlet::kKafka ? "JSON" : "rows";
  return input;
}

}  // namespace recon::init
