#include "cluster/nats/link.h"

#include <absl/container/flat_hash_map.h>
#include <fmt/format.h>
#include <nats/nats.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <cstdlib>
#include <mutex>
#include <random>

#include "cluster/guarded.h"
#include "engine/text.h"

namespace recon {
namespace {

// By default nats.c pings every two minutes and has no write deadline, so a frozen server would
// hold us for ever. With these it is left after three seconds at most.
constexpr int kPingIntervalMs = 750;
constexpr int kUnansweredPings = 3;
constexpr int kWriteDeadlineMs = 1500;
constexpr int kConnectTimeoutMs = 2000;
constexpr int kFlushTimeoutMs = 250;
constexpr int kBufferBytes = 256 * 1024;
constexpr std::size_t kMostSpentBytes = std::size_t{64} << 10;
// A server drops a client whose protocol line passes 4 KiB.
constexpr std::size_t kLongestSubject = 3900;

using Kind = BrokerError::Kind;
using OwnedMessage = std::unique_ptr<natsMsg, decltype(&natsMsg_Destroy)>;
using OwnedOptions = std::unique_ptr<natsOptions, decltype(&natsOptions_Destroy)>;

void check(natsStatus status) {
  if (status == NATS_OK) return;
  throw BrokerError(Kind::kUnavailable,
                    fmt::format("the connection to NATS failed: {}", natsStatus_GetText(status)));
}

// nats.c writes a subject into the protocol as it is.
void check_subject(std::string_view subject) {
  const auto splits_line = [](unsigned char letter) { return letter <= ' '; };
  if (subject.empty() || subject.size() > kLongestSubject ||
      std::ranges::any_of(subject, splits_line)) {
    throw BrokerError(Kind::kRefused, "a subject is empty, too long, or has white space in it");
  }
}

OwnedOptions options_for(const ServerUrl& url, const NatsSettings& settings) {
  // By default a thread spins for a lock, whose holder may be writing to the socket.
  [[maybe_unused]] static const natsStatus kOpened = nats_Open(/*lockSpinCount=*/0);
  natsOptions* options = nullptr;
  check(natsOptions_Create(&options));
  OwnedOptions owned(options, natsOptions_Destroy);
  // nats.c does not escape the name in its JSON.
  std::string name = settings.name;
  std::erase_if(name, [](unsigned char c) { return c < ' ' || c == '"' || c == '\\'; });
  check(natsOptions_SetName(options, name.c_str()));
  check(natsOptions_SetURL(options, url.with_login().c_str()));
  if (url.scheme == "tls") check(natsOptions_SetSecure(options, true));
  // Its own reconnection holds the lock that publishers need while it waits for a server, and
  // sends what was published meanwhile late, even after that request has timed out.
  check(natsOptions_SetAllowReconnect(options, false));
  check(natsOptions_SetTimeout(options, kConnectTimeoutMs));
  check(natsOptions_SetPingInterval(options, kPingIntervalMs));
  check(natsOptions_SetMaxPingsOut(options, kUnansweredPings));
  check(natsOptions_SetWriteDeadline(options, kWriteDeadlineMs));
  check(natsOptions_SetIOBufSize(options, kBufferBytes));
  // Otherwise every write waits a millisecond for the flusher.
  check(natsOptions_SetSendAsap(options, !settings.gather_writes));
  // The default handler prints to standard error.
  const natsErrHandler quiet = [](natsConnection*, natsSubscription*, natsStatus, void*) {};
  check(natsOptions_SetErrorHandler(options, quiet, nullptr));
  return owned;
}

// The header functions of nats.c allocate, reorder, and misread a header with an empty value. It
// keeps a received message as subject, reply, header block and data in a row, with a zero after
// each, so the block is taken from there as it came. A test pins that layout.
Delivery delivery_of(const natsMsg* message) {
  Delivery delivery;
  delivery.subject = natsMsg_GetSubject(message);
  if (const char* reply = natsMsg_GetReply(message)) delivery.reply = reply;
  delivery.body = {natsMsg_GetData(message),
                   static_cast<std::size_t>(natsMsg_GetDataLength(message))};
  const std::string_view before = delivery.reply.empty() ? delivery.subject : delivery.reply;
  const char* const start = before.data() + before.size() + 1;
  std::string_view block;
  if (start < delivery.body.data()) block = {start, delivery.body.data() - 1};
  read_header_block(block, delivery);
  delivery.size =
      delivery.subject.size() + delivery.reply.size() + block.size() + delivery.body.size();
  return delivery;
}

// nats.c wakes a thread to free each message that it is given back, so they go back in heaps.
class SpentMessages {
 public:
  void add(OwnedMessage message, std::size_t bytes) {
    messages_.push_back(std::move(message));
    bytes_ += bytes;
    if (bytes_ < kMostSpentBytes) return;
    messages_.clear();
    bytes_ = 0;
  }

 private:
  std::vector<OwnedMessage> messages_;
  std::size_t bytes_ = 0;
};

struct Recipient {
  Link::Listener listener;
  SpentMessages spent;
};

void deliver(natsConnection*, natsSubscription*, natsMsg* message, void* closure) {
  Recipient& recipient = *static_cast<Recipient*>(closure);
  OwnedMessage owned(message, natsMsg_Destroy);
  const Delivery delivery = delivery_of(message);
  recipient.listener.on_message(delivery);
  recipient.spent.add(std::move(owned), delivery.size);
}

void end_delivery(void* closure) {
  const std::unique_ptr<Recipient> recipient(static_cast<Recipient*>(closure));
  if (recipient->listener.on_end) recipient->listener.on_end();
}

natsStatus publish_with_headers(natsConnection* connection, const Outgoing& outgoing,
                                const char* reply, Guarded<SpentMessages>& spent) {
  natsMsg* message = nullptr;
  check(natsMsg_Create(&message, outgoing.subject.c_str(), reply, outgoing.body.data(),
                       static_cast<int>(outgoing.body.size())));
  OwnedMessage owned(message, natsMsg_Destroy);
  for (std::string_view rest = outgoing.headers; !rest.empty();) {
    const std::string_view line = rest.substr(0, rest.find('\n'));
    rest.remove_prefix(std::min(line.size() + 1, rest.size()));
    const std::size_t colon = line.find(':');
    if (colon == std::string_view::npos) continue;
    check(natsMsgHeader_Add(message, std::string(line.substr(0, colon)).c_str(),
                            std::string(trim(line.substr(colon + 1))).c_str()));
  }
  const natsStatus status = natsConnection_PublishMsg(connection, message);
  spent.with([&](SpentMessages& all) {
    all.add(std::move(owned), outgoing.headers.size() + outgoing.body.size());
  });
  return status;
}

}  // namespace

void read_header_block(std::string_view block, Delivery& into) {
  constexpr std::string_view kVersion = "NATS/1.0";
  const std::size_t line_end = block.find('\n');
  if (!block.starts_with(kVersion) || line_end == std::string_view::npos) return;
  into.status = trim(block.substr(kVersion.size(), line_end - kVersion.size()));
  into.headers = block.substr(line_end + 1);
  if (into.headers == "\r\n" || into.headers.ends_with("\n\r\n")) into.headers.remove_suffix(2);
}

struct Link::Handle {
  explicit Handle(natsConnection* opened) : connection(opened, natsConnection_Destroy) {}

  std::unique_ptr<natsConnection, decltype(&natsConnection_Destroy)> connection;
  Guarded<SpentMessages> sent;
  [[nodiscard]] natsConnection* get() const { return connection.get(); }
};

// The requests in flight, by the number that ends their reply subject.
class Link::Requests {
 public:
  using Callback = std::function<void(Reply)>;

  explicit Requests(std::function<void()> on_lost) : on_lost_(std::move(on_lost)) {}

  std::uint64_t add(Callback callback, bool is_lasting) {
    const std::lock_guard lock(mutex_);
    if (lost_) check(NATS_CONNECTION_CLOSED);
    waiting_.emplace(++last_number_, Waiting{std::move(callback), is_lasting});
    return last_number_;
  }

  Callback remove(std::uint64_t number) {
    const std::lock_guard lock(mutex_);
    auto entry = waiting_.extract(number);
    return entry ? std::move(entry.mapped().callback) : nullptr;
  }

  void answer(const Delivery& delivery) {
    const std::string_view digits = delivery.subject.substr(delivery.subject.rfind('.') + 1);
    std::uint64_t number = 0;
    std::from_chars(digits.data(), digits.data() + digits.size(), number);
    const Callback callback = callback_for(number);
    if (!callback) return;
    const bool unheard = delivery.status.starts_with("503");
    callback(
        {unheard ? Reply::Kind::kNoResponders : Reply::Kind::kAnswer, std::string(delivery.body)});
  }

  void lose() {
    absl::flat_hash_map<std::uint64_t, Waiting> failed;
    {
      const std::lock_guard lock(mutex_);
      if (lost_.exchange(true)) return;
      failed.swap(waiting_);
    }
    on_lost_();
    for (const auto& [number, each] : failed) each.callback({Reply::Kind::kDisconnected, {}});
  }

  [[nodiscard]] bool lost() const { return lost_; }

 private:
  struct Waiting {
    Callback callback;
    bool is_lasting = false;
  };

  Callback callback_for(std::uint64_t number) {
    const std::lock_guard lock(mutex_);
    const auto found = waiting_.find(number);
    if (found == waiting_.end()) return nullptr;
    if (found->second.is_lasting) return found->second.callback;
    return std::move(waiting_.extract(found).mapped().callback);
  }

  std::function<void()> on_lost_;
  std::mutex mutex_;
  std::atomic<bool> lost_ = false;
  std::uint64_t last_number_ = 0;
  absl::flat_hash_map<std::uint64_t, Waiting> waiting_;
};

Link::Link(const ServerUrl& url, const NatsSettings& settings, std::function<void()> on_lost)
    : requests_(std::make_shared<Requests>(std::move(on_lost))),
      inbox_("_INBOX." + unique_token() + ".") {
  natsConnection* connection = nullptr;
  const natsStatus status = natsConnection_Connect(&connection, options_for(url, settings).get());
  if (status == NATS_CONNECTION_AUTH_FAILED) {
    throw UnusableServer(url.login.empty()
                             ? "it demands a login; write the URL as nats://USER:PASSWORD@HOST:PORT"
                             : "it refuses the login; check the user and password in the URL");
  }
  if (status != NATS_OK) throw Error(natsStatus_GetText(status));
  handle_ = std::make_unique<Handle>(connection);
  max_payload_ = static_cast<std::size_t>(natsConnection_GetMaxPayload(connection));
  // A closed connection ends its subscriptions, which is how its loss is noticed.
  replies_ = subscribe(inbox_ + "*",
                       {[requests = requests_](const Delivery& reply) { requests->answer(reply); },
                        [requests = requests_] { requests->lose(); }});
}

Link::~Link() = default;

void Link::publish(const Outgoing& message, const char* reply) {
  check_subject(message.subject);
  if (lost()) check(NATS_CONNECTION_CLOSED);
  natsStatus status = NATS_MAX_PAYLOAD;
  if (message.body.size() <= max_payload_) {
    const char* const subject = message.subject.c_str();
    const int size = static_cast<int>(message.body.size());
    if (!message.headers.empty()) {
      status = publish_with_headers(handle_->get(), message, reply, handle_->sent);
    } else if (reply != nullptr) {
      status =
          natsConnection_PublishRequest(handle_->get(), subject, reply, message.body.data(), size);
    } else {
      status = natsConnection_Publish(handle_->get(), subject, message.body.data(), size);
    }
  }
  if (status == NATS_MAX_PAYLOAD) {
    throw BrokerError(
        Kind::kRefused,
        fmt::format("a message of {} bytes for {} is over NATS's max_payload of {}",
                    message.headers.size() + message.body.size(), message.subject, max_payload_));
  }
  if (status != NATS_OK) requests_->lose();  // half a message may have been written
  check(status);
}

Link::Ticket Link::request(const Outgoing& message, std::function<void(Reply)> on_reply) {
  ReturnAddress address = new_address(std::move(on_reply), false);
  publish(message, address.subject.c_str());
  return std::move(address.ticket);
}

Link::ReturnAddress Link::await_replies(std::function<void(Reply)> on_each) {
  return new_address(std::move(on_each), true);
}

Link::ReturnAddress Link::new_address(std::function<void(Reply)> on_reply, bool is_lasting) {
  const std::uint64_t number = requests_->add(std::move(on_reply), is_lasting);
  Ticket ticket(nullptr, [requests = requests_, number](void*) { requests->remove(number); });
  return {inbox_ + std::to_string(number), std::move(ticket)};
}

Link::Ticket Link::subscribe(const std::string& filter, Listener listener) {
  check_subject(filter);
  auto owned = std::make_unique<Recipient>(Recipient{std::move(listener)});
  natsSubscription* subscription = nullptr;
  check(natsConnection_Subscribe(&subscription, handle_->get(), filter.c_str(), deliver,
                                 owned.get()));
  Ticket ticket(subscription, natsSubscription_Destroy);
  // If the connection has closed just now, nothing says when the last callback is over, and the
  // listener is never freed.
  check(natsSubscription_SetOnCompleteCB(subscription, end_delivery, owned.release()));
  // By default it drops messages beyond 65,536. Listeners never wait, so little gathers here.
  check(natsSubscription_SetPendingLimits(subscription, -1, -1));
  return ticket;
}

void Link::flush() {
  if (!lost()) natsConnection_FlushTimeout(handle_->get(), kFlushTimeoutMs);
}

void Link::close() {
  requests_->lose();
  natsConnection_Close(handle_->get());
}

bool Link::lost() const { return requests_->lost(); }

std::vector<std::string> Link::discovered_servers() const {
  char** servers = nullptr;
  int count = 0;
  if (natsConnection_GetDiscoveredServers(handle_->get(), &servers, &count) != NATS_OK) return {};
  std::vector<std::string> addresses(servers, servers + count);
  std::for_each(servers, servers + count, [](char* server) { std::free(server); });
  std::free(static_cast<void*>(servers));
  return addresses;
}

bool Link::was_denied(const std::string& subject) const {
  std::array<char, 512> text{};
  return natsConnection_ReadLastError(handle_->get(), text.data(), text.size()) ==
             NATS_NOT_PERMITTED &&
         std::string_view(text.data()).find('"' + subject + '"') != std::string_view::npos;
}

std::string Link::unique_token() {
  std::random_device random;
  return fmt::format("{:08x}{:08x}{:08x}", random(), random(), random());
}

}  // namespace recon
