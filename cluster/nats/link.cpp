#include "cluster/nats/link.h"

#include <absl/container/flat_hash_map.h>
#include <fmt/format.h>
#include <nats/nats.h>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <cstring>
#include <mutex>
#include <random>

#include "base/guarded.h"
#include "base/text.h"
#include "cluster/nats/api_json.h"
#include "cluster/nats/approach.h"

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
  throw try_again(fmt::format("the connection to NATS failed: {}", natsStatus_GetText(status)));
}

// nats.c writes a subject into the protocol as it is.
void check_subject(std::string_view subject) {
  const auto splits_line = [](unsigned char letter) { return letter <= ' '; };
  if (subject.empty() || subject.size() > kLongestSubject ||
      std::ranges::any_of(subject, splits_line)) {
    throw BrokerError(Kind::kRefused, "a subject is empty, too long, or has white space in it");
  }
}

// An error may be reported after its link has gone, even while the process ends. So the handler
// owns nothing, and this is never destroyed.
using DenialsByConnection = absl::flat_hash_map<natsConnection*, std::shared_ptr<Denials>>;
Guarded<DenialsByConnection>& all_denials() {
  static auto* const kAll = new Guarded<DenialsByConnection>;
  return *kAll;
}

void note_error(natsConnection* connection, natsSubscription*, natsStatus status, void*) {
  const char* const error = nats_GetLastError(nullptr);
  if (status != NATS_NOT_PERMITTED || error == nullptr) return;
  all_denials().with([&](DenialsByConnection& all) {
    if (const auto found = all.find(connection); found != all.end()) found->second->note(error);
  });
}

// The callbacks run only while connecting, which the login must outlast.
void set_login(natsOptions* options, Login& login) {
  // nats.c escapes none of these in its JSON.
  if (!login.user.empty()) {
    check(natsOptions_SetUserInfo(options, json_escaped(login.user).c_str(),
                                  json_escaped(login.password).c_str()));
  }
  if (!login.token.empty()) check(natsOptions_SetToken(options, json_escaped(login.token).c_str()));
  const natsSignatureHandler sign = [](char**, unsigned char** signature, int* size,
                                       const char* nonce, void* closure) {
    // A server that knows no keys sends nothing to sign, which would crash the library's handler.
    const char* const signed_text = nonce != nullptr && *nonce != '\0' ? nonce : "-";
    return nats_Sign(static_cast<Login*>(closure)->seed.c_str(), signed_text, signature, size);
  };
  const natsUserJWTHandler give_jwt = [](char** jwt, char**, void* closure) {
    *jwt = strdup(static_cast<Login*>(closure)->jwt.c_str());
    return *jwt != nullptr ? NATS_OK : NATS_NO_MEMORY;
  };
  if (!login.jwt.empty()) {
    check(natsOptions_SetUserCredentialsCallbacks(options, give_jwt, &login, sign, &login));
  } else if (!login.seed.empty()) {
    check(natsOptions_SetNKey(options, login.public_key.c_str(), sign, &login));
  }
}

// A server's own reason follows the place in nats.c where it was read.
std::string cause_of(natsStatus status) {
  const char* const text = nats_GetLastError(nullptr);
  const char* const reason = text != nullptr ? std::strstr(text, "): ") : nullptr;
  if (status != NATS_ERR || reason == nullptr) return natsStatus_GetText(status);
  return fmt::format("it says \"{}\"", reason + 3);
}

OwnedOptions options_for(const std::string& url, const NatsSettings& settings, Login& login) {
  // By default a thread spins for a lock, whose holder may be writing to the socket.
  [[maybe_unused]] static const natsStatus kOpened = nats_Open(/*lockSpinCount=*/0);
  natsOptions* options = nullptr;
  check(natsOptions_Create(&options));
  OwnedOptions owned(options, natsOptions_Destroy);
  check(natsOptions_SetName(options, json_escaped(settings.name).c_str()));
  check(natsOptions_SetURL(options, url.c_str()));
  set_login(options, login);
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
  // Otherwise each subscription has a thread, and each shard has three.
  check(natsOptions_UseGlobalMessageDelivery(options, true));
  check(natsOptions_SetErrorHandler(options, note_error, nullptr));
  return owned;
}

// The header functions of nats.c allocate, reorder, and misread a header with an empty value, so
// the block is taken as it came.
Delivery delivery_of(const natsMsg* message) {
  Delivery delivery;
  delivery.subject = natsMsg_GetSubject(message);
  if (const char* reply = natsMsg_GetReply(message)) delivery.reply = reply;
  delivery.body = {natsMsg_GetData(message),
                   static_cast<std::size_t>(natsMsg_GetDataLength(message))};
  int length = 0;
  const char* const start = natsMsg_GetHeaderBlock(message, &length);
  const std::string_view block(start, static_cast<std::size_t>(length));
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
  Handle(natsConnection* opened, const std::shared_ptr<Denials>& denials)
      : connection(opened, natsConnection_Destroy) {
    all_denials().with([&](DenialsByConnection& all) { all[opened] = denials; });
  }
  ~Handle() {
    all_denials().with([this](DenialsByConnection& all) { all.erase(get()); });
  }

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
    const Callback callback = callback_for(leading_number(digits));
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

Link::Link(ServerUrl url, const NatsSettings& settings, std::function<void()> on_lost)
    : url_(std::move(url)),
      domain_(settings.access.domain),
      inbox_prefix_(settings.access.inbox_prefix.empty() ? "_INBOX" : settings.access.inbox_prefix),
      denials_(std::make_shared<Denials>(api_subject(""))),
      requests_(std::make_shared<Requests>(std::move(on_lost))),
      inbox_(new_inbox() + ".") {
  Approach approach(url_, settings.access);
  greeted_with_ = std::move(approach.other_servers);
  Login login = read_login(url_, settings.access);
  const OwnedOptions options = options_for(url_.shown(), settings, login);
  natsConnection* connection = nullptr;
  const natsStatus status = natsConnection_Adopt(&connection, options.get(), approach.socket.get(),
                                                 approach.tls ? approach.tls->ssl() : nullptr,
                                                 approach.bare_greeting.c_str());
  if (status == NATS_CONNECTION_AUTH_FAILED) throw AccessRefused(login.if_refused);
  if (status == NATS_CONNECTION_CLOSED && approach.tls) approach.tls->throw_if_ended();
  if (status != NATS_OK) throw Error(cause_of(status));
  handle_ = std::make_unique<Handle>(connection, denials_);
  // A closed connection ends its subscriptions, which is how its loss is noticed.
  replies_ = subscribe(inbox_ + "*",
                       {[requests = requests_](const Delivery& reply) { requests->answer(reply); },
                        [requests = requests_] { requests->lose(); }});
  require_inbox();
  // Only now, after a second round trip: the limit of an account or user follows the first PONG.
  max_payload_ = static_cast<std::size_t>(natsConnection_GetMaxPayload(connection));
}

// Without it no request is ever answered.
void Link::require_inbox() {
  check(natsConnection_FlushTimeout(handle_->get(), kConnectTimeoutMs));
  std::array<char, 256> text{};
  if (natsConnection_ReadLastError(handle_->get(), text.data(), text.size()) ==
      NATS_NOT_PERMITTED) {
    throw AccessRefused(Denials::complaint(Denials::Verb::kSubscribe, inbox_prefix_ + ".>"));
  }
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

std::vector<ServerUrl> Link::other_servers() const {
  char** servers = nullptr;
  int count = 0;
  natsConnection_GetDiscoveredServers(handle_->get(), &servers, &count);
  const std::vector<std::string> addresses(servers, servers + count);
  std::for_each(servers, servers + count, [](char* server) { std::free(server); });
  std::free(static_cast<void*>(servers));
  return addresses.empty() ? greeted_with_ : told_of(addresses, url_, false);
}

std::string Link::api_subject(std::string_view operation) const {
  return domain_.empty() ? fmt::format("{}{}", kApiPrefix, operation)
                         : fmt::format("$JS.{}.API.{}", domain_, operation);
}

std::string Link::unique_token() {
  std::random_device random;
  return fmt::format("{:08x}{:08x}{:08x}", random(), random(), random());
}

}  // namespace recon
