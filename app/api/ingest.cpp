#include "app/api/ingest.h"

#include <absl/strings/ascii.h>
#include <absl/strings/numbers.h>
#include <absl/strings/str_split.h>
#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "app/api/access.h"
#include "app/api/cross_site.h"
#include "app/api/posted_file.h"
#include "base/json_text.h"
#include "base/text.h"
#include "cluster/streams/chain.h"
#include "formats/csv/messages.h"
#include "formats/extract/limits.h"
#include "formats/extract/source_paths.h"
#include "formats/files/compression.h"
#include "formats/json/index.h"
#include "runtime/together.h"

namespace recon {
namespace {

// So that posts take at most 48 of the server's calls, and leave some to the console.
constexpr std::size_t kLeastReservedBytes = std::size_t{1} << 20;
constexpr std::size_t kMaxIdempotencyKeyBytes = 256;
constexpr std::size_t kMaxInFlight = 128;
constexpr Nanos kDestinationLifetime = 2 * kSecond;
constexpr std::string_view kTooLargeWords = "unpacks to more than";  // as decompress words it
constexpr std::string_view kHeaderFrame = "NATS/1.0\r\n\r\n";

constexpr std::array<std::string_view, 7> kLinesTypes = {
    "application/x-ndjson",  "application/ndjson",    "application/jsonl",
    "application/x-jsonl",   "application/jsonlines", "application/x-jsonlines",
    "application/json-lines"};

struct Message {
  std::string_view body;
  std::uint32_t line = 0;       // 0 if it is the whole body
  std::uint32_t number = line;  // tells it from the others, where several may share a line
  std::uint32_t partition = 0;
  std::string_view headers;  // its own

  [[nodiscard]] std::string place() const {
    return line == 0 ? "the body" : fmt::format("line {}", line);
  }
};

// All that is to be published for one request.
struct Parcel {
  std::vector<Message> messages;
  std::vector<Destination> to;  // by partition
  std::string headers;
  std::string id;  // of the request; empty without an Idempotency-Key

  [[nodiscard]] std::string headers_of(const Message& message) const {
    const std::string all = std::string(message.headers) + headers;
    return id.empty() ? all : fmt::format("{}Nats-Msg-Id: {}-{}\r\n", all, id, message.number);
  }
};

bool holds_lines(const HttpRequest& request) {
  return std::ranges::count(kLinesTypes, media_type(request)) > 0;
}

Compression declared_compression(const HttpRequest& request) {
  const std::string name = absl::AsciiStrToLower(std::string(request.header("content-encoding")));
  if (name.empty() || name == "identity") return Compression::kNone;
  if (name == "gzip" || name == "x-gzip") return Compression::kGzip;
  if (name == "zstd") return Compression::kZstd;
  throw BadRequest(fmt::format(R"(the Content-Encoding "{}" is not known; use gzip, zstd or none)",
                               echoed(name)),
                   415);
}

void check_type(const HttpRequest& request, const Source& source) {
  const bool reads_json = source.format == Format::kUnset || source.format == Format::kJson;
  if (holds_lines(request) && !reads_json) {
    throw BadRequest(fmt::format("source {} does not read JSON; post one message in its format, as "
                                 "text/csv or application/octet-stream",
                                 source.name),
                     415);
  }
  if (media_type(request) == "text/csv" && source.format != Format::kCsv) {
    throw BadRequest(fmt::format("source {} does not have `format: csv`; post what it reads, or "
                                 "give the file to recon send",
                                 source.name),
                     415);
  }
}

std::string unpacked(Compression compression, std::string_view body) {
  std::string text;
  std::string problem;
  const auto keep = [&text](std::string_view part) {
    if (text.size() > kLeastReservedBytes) text.reserve(Ingest::kMaxBodyBytes);
    text += part;
  };
  if (decompress(compression, body, Ingest::kMaxBodyBytes, keep, problem)) return text;
  if (problem.find(kTooLargeWords) == std::string::npos) throw BadRequest(problem);
  throw BadRequest(problem + "; post it in several parts", 413);
}

std::vector<Message> lines_of(std::string_view text) {
  if (text.starts_with(kByteOrderMark)) text.remove_prefix(kByteOrderMark.size());
  std::vector<Message> lines;
  for (std::uint32_t number = 1; !text.empty(); ++number) {
    std::string_view line = text.substr(0, text.find('\n'));
    text.remove_prefix(std::min(line.size() + 1, text.size()));
    if (line.ends_with('\r')) line.remove_suffix(1);
    if (trim(line).empty()) continue;
    if (lines.size() == kMaxRecordsInMessage) {
      throw BadRequest(fmt::format("the body has more than {} events; post it in several parts",
                                   kMaxRecordsInMessage),
                       413);
    }
    lines.push_back({line, number});
  }
  return lines;
}

std::string charset_of(const HttpRequest& request) {
  const std::string type(request.header("content-type"));
  for (const absl::string_view parameter : absl::StrSplit(type, ';')) {
    std::string text = absl::AsciiStrToLower(absl::StripAsciiWhitespace(parameter));
    std::erase(text, '"');
    if (text.starts_with("charset=")) return text.substr(text.find('=') + 1);
  }
  return {};
}

void settle_encoding(Ingest::Post& post, const Source& source) {
  try {
    post.body = checked_csv_message(source, std::move(post.body), charset_of(post.request));
  } catch (const Error& error) {
    throw BadRequest(
        fmt::format("{}. A post may name its encoding as the charset of its "
                    "Content-Type. Nothing is stored",
                    error.what()));
  }
}

std::vector<Message> messages_in(const Ingest::Post& post, const Source& source) {
  const bool is_lines = holds_lines(post.request);
  std::vector<Message> messages = is_lines ? lines_of(post.body) : std::vector{Message{post.body}};
  if (messages.empty() || (post.body.empty() && !source.filters_empty)) {
    throw BadRequest("the body holds no event");
  }
  return messages;
}

std::vector<Message> messages_of(const PostedFile& file) {
  std::vector<Message> messages;
  messages.reserve(file.records.size());
  for (const auto& [body, headers, line] : file.records) {
    messages.push_back({body, static_cast<std::uint32_t>(line),
                        static_cast<std::uint32_t>(messages.size() + 1), 0, headers});
  }
  return messages;
}

std::string findings_member(const PostedFile& file) {
  std::string text;
  for (const std::string& finding : file.findings) {
    append_json_string(text += text.empty() ? R"(,"findings":[)" : ",", finding);
  }
  return text.empty() ? text : text + "]";
}

// A login must not be stored, and JetStream takes Nats-* headers as orders, such as to purge.
bool may_pass(std::string_view name) {
  return name != "authorization" && name != "proxy-authorization" && name != "cookie" &&
         name != "set-cookie" && !name.starts_with("nats-");
}

std::string passed_headers(const HttpRequest& request, const Source& source) {
  std::string lines;
  for (const std::string& name : headers_read_by(source)) {
    const auto found = request.headers.find(name);
    if (found == request.headers.end() || !may_pass(name)) continue;
    lines += fmt::format("{}: {}\r\n", name, found->second);
  }
  return lines;
}

// All that is stored goes into it, so a key that is used again for other events drops none of them.
// Nodes of different releases must agree on it.
std::string request_id(const Ingest::Post& post, std::string_view headers) {
  constexpr std::size_t kKeptBytes = 16;
  const std::string_view key = post.request.header("idempotency-key");
  if (key.empty()) return {};
  std::string parts;
  for (const std::string_view part : std::initializer_list<std::string_view>{
           post.rule->name, post.source, key, post.subject, headers, post.body}) {
    std::ranges::copy(sha256(part), std::back_inserter(parts));
  }
  return "recon-" + to_hex(sha256(parts)).substr(0, 2 * kKeptBytes);
}

void check_sizes(const Parcel& parcel, std::size_t max_payload) {
  if (parcel.messages.empty()) return;
  const std::size_t overhead =
      kHeaderFrame.size() + parcel.headers_of(parcel.messages.back()).size();
  const std::size_t most = max_payload - std::min(overhead, max_payload);
  for (const Message& message : parcel.messages) {
    if (message.body.size() <= most) continue;
    throw BadRequest(fmt::format("{} has {} bytes, and NATS takes {} at most; shorten it or raise "
                                 "the server's max_payload. Nothing is stored",
                                 message.place(), message.body.size(), most),
                     413);
  }
}

void sort_into_partitions(Parcel& parcel, const Rule& rule, const Source& source) {
  Partitioner partitioner(rule, source, parcel.to.front().subject, parcel.headers);
  for (Message& message : parcel.messages) {
    const auto partition = partitioner.partition_of(message.body);
    if (!partition) {
      throw BadRequest(
          fmt::format("{}: {}. Nothing is stored", message.place(), Partitioner::kSpansText), 422);
    }
    message.partition = *partition;
  }
}

// How far the lanes that append one parcel have come.
struct Dispatch {
  std::size_t next = 0;
  std::size_t stored = 0;
  std::optional<BrokerError> failure;
};

Task<> keep_appending(Broker& broker, const Parcel& parcel, const HttpRequest& request,
                      Dispatch& all) {
  while (!all.failure && all.next < parcel.messages.size()) {
    const Message& message = parcel.messages[all.next++];
    const Append append{parcel.to[message.partition].subject, parcel.headers_of(message),
                        std::string(message.body), std::nullopt};
    try {
      co_await broker.append(append);
      ++all.stored;
    } catch (const BrokerError& error) {
      if (!all.failure) all.failure = error;
    }
    if (all.next % kMaxInFlight == 0 && all.next < parcel.messages.size() &&
        request.is_given_up()) {
      all.failure.emplace(BrokerError::Kind::kUnavailable, "this node is stopping");
    }
  }
}

// Appends the messages in their order, many at a time, and begins none after a failure.
void publish(ClusterClient& client, const Parcel& parcel, const HttpRequest& request,
             const Source& source) {
  client.host().sleep(0);  // timeouts count from the loop's last turn
  Dispatch all;
  std::vector<Task<>> lanes;
  while (lanes.size() < std::min(kMaxInFlight, parcel.messages.size())) {
    lanes.push_back(keep_appending(client.broker(), parcel, request, all));
  }
  client.host().run(run_together(client.loop(), std::move(lanes)));
  if (!all.failure) return;
  const std::string text =
      fmt::format("{}. Of {} messages, {} are stored and others may be; {}",
                  with_shown_subjects(all.failure->what(), source, parcel.to),
                  parcel.messages.size(), all.stored,
                  parcel.id.empty() ? "an Idempotency-Key would make it safe to post them again"
                                    : "post the same again, with the same Idempotency-Key");
  throw BadRequest(text, all.failure->kind() == BrokerError::Kind::kRefused ? 502 : 503);
}

}  // namespace

void Ingest::check_head(const HttpRequest& request) {
  declared_compression(request);
  const std::string_view key = request.header("idempotency-key");
  if (request.headers.contains("idempotency-key") &&
      (key.empty() || key.size() > kMaxIdempotencyKeyBytes)) {
    throw BadRequest(
        fmt::format("an Idempotency-Key must have 1 to {} bytes", kMaxIdempotencyKeyBytes));
  }
  std::size_t bytes = 0;
  if (absl::SimpleAtoi(std::string(request.header("content-length")), &bytes) &&
      bytes > kMaxBodyBytes) {
    throw BadRequest(
        fmt::format("the body is over {} MiB; post it in several parts", kMaxBodyBytes >> 20), 413);
  }
}

std::shared_ptr<void> Ingest::admit(std::size_t body_bytes) {
  return room_.take(std::max(body_bytes, kLeastReservedBytes));
}

std::string Ingest::store(ClusterClient& client, Post post) {
  const Source& source = find_source(*post.rule, post.source);
  check_chosen_subject(source, post.subject, "the subject");
  check_type(post.request, source);
  Parcel parcel;
  parcel.to = destinations(client, post, source);
  parcel.headers = passed_headers(post.request, source);

  Compression compression = declared_compression(post.request);
  // Cut into lines as it is, a packed file would be noise.
  if (compression == Compression::kNone && holds_lines(post.request)) {
    compression = compression_of(post.body);
  }
  std::shared_ptr<void> growth;
  if (compression != Compression::kNone) {
    const std::lock_guard turn(unpacking_);
    std::string text = unpacked(compression, post.body);
    const std::size_t admitted = std::max(post.body.size(), kLeastReservedBytes);
    if (text.size() > admitted) growth = room_.take(text.size() - admitted);
    post.body.swap(text);
  }
  const std::size_t max_payload = client.broker().connection().max_payload;
  PostedFile file;
  std::shared_ptr<void> room_of_file;
  if (!holds_lines(post.request) && is_posted_file(post.body, source)) {
    const std::lock_guard turn(unpacking_);
    file = read_posted_file(post.body, charset_of(post.request), source);
    room_of_file = room_.take(file.bytes);
    parcel.messages = messages_of(file);
  } else {
    if (source.format == Format::kCsv && !post.body.empty() && post.body.size() <= max_payload &&
        compression_of(post.body) == Compression::kNone) {
      settle_encoding(post, source);
    }
    parcel.messages = messages_in(post, source);
  }
  parcel.id = request_id(post, parcel.headers);
  check_sizes(parcel, max_payload);
  if (parcel.to.size() > 1) {
    const std::lock_guard turn(unpacking_);  // decoding may unpack
    sort_into_partitions(parcel, *post.rule, source);
  }
  publish(client, parcel, post.request, source);
  return fmt::format(R"({{"reconciliation":"{}","source":"{}","messages":{}{}}})", post.rule->name,
                     source.name, parcel.messages.size(), findings_member(file));
}

// Finding them costs more requests than storing an event does, so they are kept for a moment.
std::vector<Destination> Ingest::destinations(ClusterClient& client, const Post& post,
                                              const Source& source) {
  if (!post.subject.empty()) return find_destinations(client, *post.rule, source, post.subject, 0);
  const std::string name = post.rule->name + '.' + source.name;
  const Nanos now = BlockingLoop::now();
  Found found = found_.with([&name](auto& all) { return all[name]; });
  if (found.rule != post.rule || now - found.time > kDestinationLifetime) {
    found = {post.rule, now, find_destinations(client, *post.rule, source, "", 0)};
    found_.with([&](auto& all) { all[name] = found; });
  }
  return found.destinations;
}

}  // namespace recon
