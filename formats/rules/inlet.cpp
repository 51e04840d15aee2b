#include "formats/rules/inlet.h"

#include <absl/strings/str_replace.h>

#include "formats/rules/environment.h"
#include "formats/rules/file.h"

namespace recon {
namespace {

std::vector<std::string> deferred_texts_of(const Source& source) {
  std::vector<std::string> texts;
  const auto add = [&texts](const S3Settings& s3) {
    texts.insert(texts.end(), {s3.endpoint, s3.region, s3.access_key, s3.secret_key});
  };
  if (const auto& own = source.inlet_settings) {
    texts = {own->address, own->name, own->publication, own->slot};
    for (const auto& option : own->options) texts.push_back(option.second);
    add(own->s3);
  }
  if (const auto& lookups = source.lookups) {
    texts.push_back(lookups->registry);
    texts.insert(texts.end(), lookups->buckets.begin(), lookups->buckets.end());
    add(lookups->s3);
  }
  return texts;
}

}  // namespace

std::string inlet_in_words(const Source& source) {
  if (!source.is_copied()) return {};
  if (source.inlet == Inlet::kFiles) return "files " + source.inlet_settings->address;
  return (source.inlet == Inlet::kKafka ? "topic " : "table ") + source.inlet_settings->name;
}

void require_inlet_environment(const Source& source) {
  for (const std::string& text : deferred_texts_of(source)) expand_environment(text);
}

std::string without_secrets(std::string text, const Source& source) {
  // A shorter value is no secret, and turns up in any word.
  constexpr std::size_t kShortestSecret = 4;
  std::vector<std::pair<std::string, std::string>> replacements;
  for (const std::string& setting : deferred_texts_of(source)) {
    for (const std::string& name : variables_in(setting)) {
      const char* const value = std::getenv(name.c_str());
      if (value != nullptr && std::string_view(value).size() >= kShortestSecret)
        replacements.emplace_back(value, "${" + name + "}");
    }
  }
  absl::StrReplaceAll(replacements, &text);
  return text;
}

}  // namespace recon
