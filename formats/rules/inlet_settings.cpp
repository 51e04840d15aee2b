#include <absl/strings/match.h>
#include <absl/time/civil_time.h>
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <array>

#include "formats/extract/path.h"
#include "formats/rules/inlet.h"
#include "formats/rules/notation_settings.h"
#include "formats/rules/setting_group.h"
#include "formats/rules/timing.h"

namespace recon {
namespace {

constexpr std::array<std::string_view, 6> kInletNames = {"postgres", "kafka", "files",
                                                         "due",      "s3",    "pointers"};
// Exactly once rests on these.
constexpr std::array<std::string_view, 7> kOwnKafkaOptions = {
    "isolation.level", "auto.offset.reset", "enable.partition.eof",    "enable.auto.commit",
    "group.id",        "bootstrap.servers", "allow.auto.create.topics"};

std::string filled_text(const Setting& setting, std::string_view what) {
  std::string text = setting.deferred_text(what);
  if (text.empty()) setting.fail_expecting(what);
  return text;
}

std::string text_if_set(const Settings& settings, std::string_view name,
                        std::string otherwise = {}) {
  const Setting* const setting = settings.find(name);
  return setting != nullptr ? filled_text(*setting, "a text") : std::move(otherwise);
}

void read_postgres(const Setting& setting, InletSettings& inlet) {
  const Settings settings(setting, {"url", "table", "publication", "slot"});
  inlet.address =
      filled_text(settings.require("url", R"(give the database, as in url: "${DB}")"), "a URL");
  inlet.name = filled_text(settings.require("table", "give the table, as in public.orders"),
                           "a table's name");
  inlet.publication = text_if_set(settings, "publication", "recon");
  inlet.slot = text_if_set(settings, "slot");
}

void read_kafka(const Setting& setting, InletSettings& inlet) {
  const Settings settings(setting, {"brokers", "topic", "options"});
  std::vector<std::string> brokers;
  for (const Setting& each :
       settings.require("brokers", "give some, as in host:9092").one_or_more("brokers"))
    brokers.push_back(filled_text(each, "host:port"));
  inlet.address = fmt::to_string(fmt::join(brokers, ","));
  inlet.name = filled_text(settings.require("topic", "give the topic's name"), "a topic's name");
  const Setting* const options = settings.find("options");
  if (options == nullptr) return;
  for (const Setting& option : options->entries("a map of librdkafka's settings")) {
    if (std::ranges::count(kOwnKafkaOptions, option.name()) > 0)
      option.fail("recon sets this itself, and joins no consumer group; leave it out");
    inlet.options.emplace_back(option.name(), option.deferred_text("a value"));
  }
}

S3Settings read_s3(const Setting& setting) {
  const Settings settings(setting, {"endpoint", "region", "access_key", "secret_key"});
  return {text_if_set(settings, "endpoint"), text_if_set(settings, "region"),
          text_if_set(settings, "access_key"), text_if_set(settings, "secret_key")};
}

Due read_due_time(const Setting& setting) {
  constexpr std::string_view kWhat = R"(a time of day such as "06:00", or a duration such as 1h)";
  const std::string text = setting.text(kWhat);
  if (const auto every = parse_duration(text); every && *every > 0) return {.every = *every};
  absl::CivilMinute time;
  if (!absl::ParseCivilTime("2000-01-01T" + text, &time)) setting.fail_expecting(kWhat);
  return {.minute = 60 * time.hour() + time.minute()};
}

Due read_due(const Setting& setting) {
  if (!setting.is_map()) return read_due_time(setting);
  const Settings settings(setting, {"at", "timezone", "days"});
  const Setting& at = settings.require("at", R"(give a time of day, as in at: "06:00")");
  Due due = read_due_time(at);
  if (due.every != 0) at.fail_expecting(R"(a time of day such as "06:00")");
  if (const Setting* zone = settings.find("timezone")) due.timezone = read_time_setting(*zone);
  if (const Setting* days = settings.find("days")) {
    due.days = 0;
    for (const Setting& day : days->one_or_more("days such as [mon, tue]"))
      due.days |= static_cast<std::uint8_t>(1 << day.choice<int>(kDayNames));
  }
  return due;
}

void read_pointers(const Setting& setting, LookupSettings& lookups) {
  const Settings settings(setting, {"buckets", "path"});
  for (const Setting& bucket :
       settings.require("buckets", "list those that events may point into").one_or_more("buckets"))
    lookups.buckets.push_back(filled_text(bucket, "a bucket's name"));
  const Setting* const path = settings.find("path");
  if (path == nullptr) return;
  lookups.pointer = path->text("a path such as detail.location");
  if (lookups.pointer.empty() || lookups.pointer.starts_with('$') ||
      parse_path(lookups.pointer).has_wildcard())
    path->fail_expecting("a path to one member, such as detail.location");
}

void check_table_settings(const Settings& settings) {
  for (const char* name :
       {"format", "columns", "each", "delta", "order_by", "registry", "pointers"}) {
    if (const Setting* setting = settings.find(name))
      setting->fail(
          "a table's records are its rows, in the order of their commits; leave this out");
  }
}

void read_inlet_settings(const Settings& settings, Source& source) {
  InletSettings inlet;
  LookupSettings lookups;
  if (const Setting* s3 = settings.find("s3")) inlet.s3 = lookups.s3 = read_s3(*s3);
  if (const Setting* postgres = settings.find("postgres")) {
    read_postgres(*postgres, inlet);
    check_table_settings(settings);
  }
  if (const Setting* kafka = settings.find("kafka")) read_kafka(*kafka, inlet);
  if (const Setting* files = settings.find("files"))
    inlet.address =
        filled_text(*files, "a pattern such as statements/*.xml or s3://bucket/in/*.csv");
  if (const Setting* due = settings.find("due")) {
    if (source.inlet != Inlet::kFiles) due->fail("due is for a source with `files`");
    inlet.due = read_due(*due);
  }
  if (const Setting* pointers = settings.find("pointers")) read_pointers(*pointers, lookups);
  if (const Setting* registry = settings.find("registry");
      registry != nullptr && !registry->is_map()) {
    constexpr std::string_view kWhat =
        "a registry's URL, or a map from each schema's id to its file";
    lookups.registry = filled_text(*registry, kWhat);
    if (!absl::StartsWithIgnoreCase(lookups.registry, "http") &&
        !lookups.registry.starts_with("${"))
      registry->fail_expecting(kWhat);
  }
  if (source.inlet == Inlet::kFiles && !lookups.registry.empty()) {
    settings.require("registry", "")
        .fail("a file's records carry no ids of a registry; give its schema as `schema`");
  }
  if (source.is_copied())
    source.inlet_settings = std::make_shared<const InletSettings>(std::move(inlet));
  if (!lookups.registry.empty() || !lookups.buckets.empty())
    source.lookups = std::make_shared<const LookupSettings>(std::move(lookups));
}

void set_if_any(const SettingWriter& out, const char* name, const std::string& text) {
  if (!text.empty()) out.set(name, string_text(text));
}

void write_due(const SettingWriter& out, const Due& due) {
  if (due.every != 0) return out.set("due", format_duration(due.every));
  out.in("due").set("at", fmt::format("\"{:02}:{:02}\"", due.minute / 60, due.minute % 60));
  out.in("due").set("timezone", string_text(due.timezone));
  std::vector<std::string> days;
  for (std::size_t day = 0; day < kDayNames.size(); ++day) {
    if ((due.days >> day & 1) != 0) days.emplace_back(kDayNames.at(day));
  }
  out.in("due").set("days", days);
}

void write_inlet_settings(const SettingWriter& out, const Source& source) {
  const InletSettings inlet = source.inlet_settings ? *source.inlet_settings : InletSettings();
  if (source.inlet == Inlet::kPostgres) {
    set_if_any(out.in("postgres"), "url", inlet.address);
    set_if_any(out.in("postgres"), "table", inlet.name);
    set_if_any(out.in("postgres"), "publication", inlet.publication);
    set_if_any(out.in("postgres"), "slot", inlet.slot);
  } else if (source.inlet == Inlet::kKafka) {
    set_if_any(out.in("kafka"), "brokers", inlet.address);
    set_if_any(out.in("kafka"), "topic", inlet.name);
    for (const auto& [name, value] : inlet.options)
      out.in("kafka").in("options").set(name, string_text(value));
  } else {
    set_if_any(out, "files", inlet.address);
  }
  if (inlet.due) write_due(out, *inlet.due);
  if (source.lookups) {
    set_if_any(out, "registry", source.lookups->registry);
    out.in("pointers").set("buckets", source.lookups->buckets);
    set_if_any(out.in("pointers"), "path", source.lookups->pointer);
  }
  const S3Settings& s3 = source.lookups ? source.lookups->s3 : inlet.s3;
  set_if_any(out.in("s3"), "endpoint", s3.endpoint);
  set_if_any(out.in("s3"), "region", s3.region);
  set_if_any(out.in("s3"), "access_key", s3.access_key);
  set_if_any(out.in("s3"), "secret_key", s3.secret_key);
}

}  // namespace

const SettingGroup kInletSettings{kInletNames, read_inlet_settings, write_inlet_settings};

}  // namespace recon
