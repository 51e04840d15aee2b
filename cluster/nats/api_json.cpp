#include "cluster/nats/api_json.h"

#include <absl/strings/escaping.h>
#include <fmt/format.h>

#include <algorithm>
#include <nlohmann/json.hpp>

#include "base/text.h"
#include "cluster/nats/link.h"

namespace recon {
namespace {

using Json = nlohmann::json;
using Kind = BrokerError::Kind;

constexpr int kNoSuitablePeers = 10005;

Kind kind_of(int code, std::string_view description) {
  switch (code) {
    case 10071:  // wrong last sequence
    case 10158:  // a duplicate is being stored
    case 10164:  // another conditional append is being stored
      return Kind::kConflict;
    case 10059:
      return Kind::kNoStream;
    case 0:      // the replication layer gives no code
    case 10004:  // the cluster is incomplete
    case kNoSuitablePeers:
    case 10008:  // there is no leader
    case 10009:  // this server is not the leader
    case 10118:  // the stream is offline
    case 10119:  // the consumer is offline
    case 10167:  // the ingest queue has overflowed
      return Kind::kUnavailable;
    default:  // a server that is shutting down reports its closed store under several codes
      return description.ends_with("closed") ? Kind::kUnavailable : Kind::kRefused;
  }
}

const char* advice_for(int code) {
  switch (code) {
    case kNoSuitablePeers:
      return "; start more NATS servers, or lower `replicas`";
    case static_cast<int>(ApiCode::kTooManyConsumers):
      return "; raise max_consumers of the stream or account: recon needs a consumer for each "
             "reader, and another to hold an interest stream's messages";
    default:
      return "";
  }
}

[[noreturn]] void throw_api_error(const Json& error, std::string_view about) {
  const int code = error.value("err_code", 0);
  const std::string description = error.value("description", "no reason given");
  const char* const advice = advice_for(code);
  throw ApiError(kind_of(code, description), code,
                 fmt::format("{}: {} (NATS error {}){}", about, description, code, advice));
}

// All the numbers that we read are whole. The library would cast any other, even out of range.
Json parse_without_floats(std::string_view text) {
  Json root = Json::parse(text);
  for (std::vector<Json*> open = {&root}; !open.empty();) {
    Json& value = *open.back();
    open.pop_back();
    if (value.is_number_float()) value = nullptr;
    if (!value.is_structured()) continue;
    for (Json& inner : value) {
      if (inner.is_structured() || inner.is_number_float()) open.push_back(&inner);
    }
  }
  return root;
}

template <typename Read>
auto read_answer(std::string_view answer, std::string_view about, Read read) {
  try {
    const Json json = parse_without_floats(answer);
    if (json.contains("error")) throw_api_error(json.at("error"), about);
    return read(json);
  } catch (const Json::exception&) {
    throw try_again(fmt::format("{}: the answer is not JetStream's", about));
  }
}

// A time that is not set comes as the year 1, and is 0 here.
Nanos time_at(const Json& json, const char* name) {
  return parse_time(json.value(name, "")).value_or(0);
}

std::string from_base64(std::string_view text) {
  std::string bytes;
  if (!absl::Base64Unescape({text.data(), text.size()}, &bytes))
    throw try_again("NATS sent a stored message that is not base64");
  return bytes;
}

// A leader that is cut off goes on answering for seconds and still calls its followers `current`.
// Only their `active` times show it.
std::optional<Nanos> quorum_silence(const Json& info, int configured_replicas) {
  const Json cluster = info.value("cluster", Json::object());
  const Json followers = cluster.value("replicas", Json::array());
  const std::size_t members =
      std::max(followers.size() + 1, static_cast<std::size_t>(configured_replicas));
  if (members == 1) return 0;

  const std::string leader = cluster.value("leader", "");
  if (leader.empty()) return std::nullopt;
  std::vector<Nanos> silences;
  for (const Json& follower : followers) {
    // A server lists the others, so one that lists the leader is not the leader.
    if (follower.value("name", "") == leader) return std::nullopt;
    const Nanos active = follower.value("active", Nanos{0});
    if (active > 0) silences.push_back(active);  // 0 is never
  }
  const std::size_t needed = members / 2;
  if (silences.size() < needed) return std::nullopt;
  std::ranges::sort(silences);
  return silences[needed - 1];
}

StreamLimits limits_of(const Json& config) {
  const auto limit = [&config](const char* name) {  // -1 is none
    return static_cast<std::uint64_t>(
        std::max<std::int64_t>(config.value(name, std::int64_t{0}), 0));
  };
  StreamLimits limits;
  if (config.value("discard", "") != "new") {
    limits.messages = limit("max_msgs");
    limits.bytes = limit("max_bytes");
  }
  if (!config.value("discard_new_per_subject", false)) {
    limits.per_subject = limit("max_msgs_per_subject");
  }
  limits.has_unmarked_ttls =
      config.value("allow_msg_ttl", false) && limit("subject_delete_marker_ttl") == 0;
  return limits;
}

// A mirror keeps its origin's sequences.
bool is_filtered_mirror(const Inflow& inflow) {
  return inflow.is_mirror && inflow.upstreams.front().transforms.front().from != ">";
}

SubjectTransform transform_of(const Json& json) {
  const std::string from = json.value("src", "");
  return {from.empty() ? ">" : from, json.value("dest", "")};
}

// The mirror or the sources, of a stream's configuration or of its state.
Json upstreams_in(const Json& json) {
  return json.contains("mirror") ? Json::array({json.at("mirror")})
                                 : json.value("sources", Json::array());
}

std::string api_of(const Json& upstream) {
  return upstream.value("external", Json::object()).value("api", "");
}

Inflow inflow_of(const Json& config) {
  Inflow inflow;
  inflow.is_mirror = config.contains("mirror");
  if (config.contains("subject_transform")) {
    inflow.transform = transform_of(config.at("subject_transform"));
  }
  for (const Json& json : upstreams_in(config)) {
    Upstream upstream{json.at("name"), api_of(json), {}};
    for (const Json& transform : json.value("subject_transforms", Json::array())) {
      upstream.transforms.push_back(transform_of(transform));
    }
    if (upstream.transforms.empty()) upstream.transforms = {{json.value("filter_subject", ">")}};
    inflow.upstreams.push_back(std::move(upstream));
  }
  return inflow;
}

std::vector<UpstreamContact> contacts_of(const Json& info) {
  std::vector<UpstreamContact> contacts;
  for (const Json& json : upstreams_in(info)) {
    UpstreamContact contact{json.at("name"), api_of(json)};
    if (const Nanos active = json.value("active", Nanos{-1}); active >= 0) contact.silence = active;
    contact.lag = json.value("lag", std::uint64_t{0});
    contact.error = json.value("error", Json::object()).value("description", "");
    contacts.push_back(std::move(contact));
  }
  return contacts;
}

// Changes only members that are there, since a server refuses those that it does not know.
Json keeping_all(Json config) {
  const Json safe = {{"retention", "limits"},
                     {"discard", "new"},
                     {"max_msgs_per_subject", -1},
                     {"discard_new_per_subject", false},
                     {"max_msg_size", -1},
                     {"allow_rollup_hdrs", false},
                     {"no_ack", false},
                     {"subject_delete_marker_ttl", 0}};
  for (const auto& setting : safe.items()) {
    if (config.contains(setting.key())) config[setting.key()] = setting.value();
  }
  config.erase("subject_transform");
  config.erase("sources");
  return config;
}

std::string unfit_setting_of(const Json& config) {
  if (config.value("storage", "") == "memory") return "storage: memory";
  if (config.value("retention", "") == "workqueue") return "retention: workqueue";
  if (config.value("persist_mode", "") == "async") return "persist_mode: async";
  if (config.contains("mirror")) return "mirror";
  for (const char* flag : {"sealed", "allow_msg_counter"}) {
    if (config.value(flag, false)) return flag;
  }
  return "";
}

StreamInfo stream_info_of(const Json& json) {
  const Json& config = json.at("config");
  const Json& state = json.at("state");
  StreamInfo info;
  info.spec = {config.at("name"), config.value("subjects", std::vector<std::string>()),
               config.value("max_age", Nanos{0}), config.value("num_replicas", 1)};
  const std::string retention = config.value("retention", "");
  if (retention == "interest") info.retention = Retention::kInterest;
  if (retention == "workqueue") info.retention = Retention::kWorkQueue;
  info.created = time_at(json, "created");
  info.messages = state.at("messages");
  info.bytes = state.at("bytes");
  info.first_sequence = state.at("first_seq");
  info.last_sequence = state.at("last_seq");
  info.first_time = time_at(state, "first_ts");
  info.last_time = time_at(state, "last_ts");
  info.now = time_at(json, "ts");
  info.quorum_silence = quorum_silence(json, info.spec.replicas);
  info.limits = limits_of(config);
  info.initial_sequence = std::max<std::uint64_t>(config.value("first_seq", std::uint64_t{0}), 1);
  info.inflow = inflow_of(config);
  info.contacts = contacts_of(json);
  info.skips_sequences = info.retention == Retention::kInterest || is_filtered_mirror(info.inflow);
  info.expires_consumers =
      config.value("consumer_limits", Json::object()).value("inactive_threshold", Nanos{0}) > 0;
  info.spec.keeps_all = keeping_all(config) == config;
  info.spec.is_compressed = config.value("compression", "none") != "none";
  info.unfit_setting = unfit_setting_of(config);
  info.denies_purge = config.value("deny_purge", false);
  info.denies_delete = config.value("deny_delete", false);
  info.holes = state.value("deleted", std::vector<std::uint64_t>());
  return info;
}

std::string consumer_request(const ConsumerSpec& spec, Json config) {
  config["name"] = spec.name;
  config["deliver_policy"] = "by_start_sequence";
  config["opt_start_seq"] = std::max<std::uint64_t>(spec.from, 1);
  if (spec.filters.size() == 1) config["filter_subject"] = spec.filters.front();
  if (spec.filters.size() > 1) config["filter_subjects"] = spec.filters;
  return request_body({{"stream_name", spec.stream}, {"config", std::move(config)}});
}

}  // namespace

// The duplicate window is left out, and the server then keeps it within max_age.
std::string create_stream_request(const StreamSpec& spec) {
  return request_body({{"name", spec.name},
                       {"subjects", spec.subjects},
                       {"storage", "file"},
                       {"retention", "limits"},
                       {"discard", "new"},
                       {"max_age", spec.max_age},
                       {"compression", spec.is_compressed ? "s2" : "none"},
                       {"num_replicas", spec.replicas}});
}

std::string update_stream_request(const StreamSpec& spec, std::string_view info) {
  return read_answer(info, "stream " + spec.name, [&spec](const Json& json) {
    Json config = spec.keeps_all ? keeping_all(json.at("config")) : json.at("config");
    config["subjects"] = spec.subjects;
    config["max_age"] = spec.max_age;
    if (spec.is_compressed) config["compression"] = "s2";
    if (spec.replicas != 0) config["num_replicas"] = spec.replicas;
    // The server refuses a duplicate window that is longer than max_age.
    if (spec.max_age != 0 && config.value("duplicate_window", Nanos{0}) > spec.max_age) {
      config["duplicate_window"] = spec.max_age;
    }
    return request_body(config);
  });
}

std::string request_body(const Json& json) {
  return json.dump(-1, ' ', false, Json::error_handler_t::replace);
}

// Without an inactive_threshold it gets the stream's limit, or else 5 s.
std::string reader_request(const ConsumerSpec& spec, int replicas) {
  return consumer_request(
      spec, {{"ack_policy", "none"}, {"mem_storage", true}, {"num_replicas", replicas}});
}

std::string hold_request(const ConsumerSpec& spec) {
  return consumer_request(spec, {{"durable_name", spec.name},
                                 {"ack_policy", "explicit"},
                                 {"description", "Keeps messages until recon has read them"}});
}

void check_answer(std::string_view answer, std::string_view about) {
  read_answer(answer, about, [](const Json&) {});
}

StreamInfo parse_stream_info(std::string_view answer, std::string_view about) {
  return read_answer(answer, about, stream_info_of);
}

SubjectCounts parse_subjects(std::string_view info, std::string_view about) {
  return read_answer(info, about, [](const Json& json) {
    return json.at("state").value("subjects", SubjectCounts());
  });
}

StoredMessage parse_stored_message(std::string_view answer, std::string_view about) {
  // The body is nearly all of the answer, and is slow to go through the JSON library.
  constexpr std::string_view kMember = R"("data":")";
  std::string_view body;
  std::string rest;
  if (const std::size_t at = answer.find(kMember); at != std::string_view::npos) {
    body = answer.substr(at + kMember.size());
    body = body.substr(0, body.find('"'));
    rest.append(answer.data(), body.data()).append(body.data() + body.size(), answer.end());
    answer = rest;
  }
  return read_answer(answer, about, [body](const Json& json) {
    const Json& message = json.at("message");
    const std::string block = from_base64(message.value("hdrs", ""));
    Delivery parts;
    read_header_block(block, parts);
    return StoredMessage{message.at("seq"), time_at(message, "time"), message.at("subject"),
                         std::string(parts.headers), from_base64(body)};
  });
}

std::int64_t parse_figure(std::string_view answer, std::string_view about, const char* part,
                          const char* name) {
  return read_answer(answer, about,
                     [=](const Json& json) { return json.at(part).value(name, std::int64_t{0}); });
}

NamePage parse_names(std::string_view answer, std::string_view about) {
  return read_answer(answer, about, [](const Json& json) {
    NamePage page{.names = {}, .total = json.at("total")};
    for (const char* list : {"streams", "consumers"}) {
      if (json.contains(list) && json.at(list).is_array()) json.at(list).get_to(page.names);
    }
    return page;
  });
}

std::uint64_t parse_append_answer(std::string_view answer, std::string_view about) {
  // The usual answer is read without building a document.
  constexpr std::string_view kMember = "\"seq\":";
  std::uint64_t sequence = 0;
  const std::size_t at = answer.rfind(kMember);
  if (answer.starts_with("{\"stream\":") && at != std::string_view::npos) {
    sequence = leading_number(answer.substr(at + kMember.size()));
  }
  if (sequence == 0) {
    sequence = read_answer(answer, about,
                           [](const Json& json) { return json.at("seq").get<std::uint64_t>(); });
  }
  // 2.10 can answer "duplicate, sequence 0" with nothing stored.
  if (sequence == 0) {
    throw try_again(fmt::format("{}: NATS has not stored it yet", about));
  }
  return sequence;
}

std::string json_escaped(const std::string& text) {
  const std::string quoted = request_body(text);
  return quoted.substr(1, quoted.size() - 2);
}

Greeting parse_greeting(std::string_view json) {
  try {
    Json info = Json::parse(json);
    Greeting greeting;
    greeting.version = info.at("version");
    greeting.demands_tls = info.value("tls_required", false);
    greeting.offers_tls = greeting.demands_tls || info.value("tls_available", false);
    greeting.other_servers = info.value("connect_urls", std::vector<std::string>());
    info.erase("connect_urls");
    greeting.bare_json = request_body(info);
    return greeting;
  } catch (const Json::exception&) {
    throw Error("it is not a NATS server");
  }
}

}  // namespace recon
