#include "app/serve/webhook_client.h"

#include <absl/cleanup/cleanup.h>
#include <curl/curl.h>

#include <algorithm>
#include <atomic>
#include <map>
#include <thread>

#include "actors/courier/webhook_request.h"
#include "base/error.h"
#include "base/guarded.h"

namespace recon {
namespace {

constexpr std::size_t kMaxHeaderBytes = std::size_t{64} << 10;
constexpr int kIdleWaitMs = 60'000;

bool is_loopback(const std::string& host) {
  return host == "localhost" || host == "127.0.0.1" || host == "[::1]";
}

// One request. But for the promise and the flag, it is the pump's once it has been handed over.
class Transfer {
 public:
  explicit Transfer(WebhookRequest request) : request_(std::move(request)) {}

  const Promise<WebhookResponse> promise;
  std::atomic<bool> is_given_up = false;

  // Null if libcurl has no memory.
  CURL* open() {
    handle_.reset(curl_easy_init());
    if (!handle_) return nullptr;
    for (const std::string& header : request_.headers) add_header(header);
    // Else a large body waits for a go-ahead that many never send. A signature would name it.
    if (request_.body) add_header("Expect:");
    set(CURLOPT_URL, request_.url.c_str());
    set(CURLOPT_PROTOCOLS_STR, "http,https");
    set(CURLOPT_PATH_AS_IS, 1L);
    set(CURLOPT_HTTPHEADER, headers_.get());
    set(CURLOPT_USERAGENT, "recon/" RECON_VERSION);
    set(CURLOPT_TIMEOUT_MS, static_cast<long>(request_.timeout / kMillisecond));
    set(CURLOPT_NOSIGNAL, 1L);
    // Without this, giving up on a slow name lookup waits for it, and with it every transfer.
    set(CURLOPT_QUICK_EXIT, 1L);
    if (is_loopback(host_of_url(request_.url))) set(CURLOPT_PROXY, "");
    if (!request_.ca_file.empty()) {
      set(CURLOPT_CAINFO, request_.ca_file.c_str());
      set(CURLOPT_CAPATH, static_cast<const char*>(nullptr));  // else the system's still count
    }
    if (!request_.s3_login.empty()) {
      set(CURLOPT_AWS_SIGV4, ("aws:amz:" + request_.s3_region + ":s3").c_str());
      set(CURLOPT_USERPWD, request_.s3_login.c_str());
    }
    set(CURLOPT_WRITEFUNCTION, &Transfer::take_body);
    set(CURLOPT_WRITEDATA, this);
    set(CURLOPT_HEADERFUNCTION, &Transfer::take_header);
    set(CURLOPT_HEADERDATA, &response_);
    if (request_.body) {
      set(CURLOPT_POSTFIELDSIZE_LARGE, static_cast<curl_off_t>(request_.body->size()));
      set(CURLOPT_POSTFIELDS, request_.body->c_str());
    }
    return handle_.get();
  }

  void finish(CURLcode result) {
    if (result == CURLE_OK || response_.is_cut) {
      long status = 0;
      curl_off_t seconds = 0;  // libcurl reads both a number and a date
      curl_easy_getinfo(handle_.get(), CURLINFO_RESPONSE_CODE, &status);
      curl_easy_getinfo(handle_.get(), CURLINFO_RETRY_AFTER, &seconds);
      response_.status = static_cast<int>(status);
      response_.retry_after = std::clamp<curl_off_t>(seconds, 0, kDay / kSecond) * kSecond;
    } else {
      response_.error = curl_easy_strerror(result);  // the longer text would name the host
    }
    close();
    promise.set(std::move(response_));
  }

  void close() { handle_.reset(); }

 private:
  template <typename Value>
  void set(CURLoption option, Value value) {
    curl_easy_setopt(handle_.get(), option, value);
  }

  void add_header(const std::string& line) {
    curl_slist* const list = curl_slist_append(headers_.get(), line.c_str());
    if (!headers_) headers_.reset(list);
  }

  static std::size_t take_body(char* data, std::size_t /*one*/, std::size_t size, void* into) {
    Transfer& transfer = *static_cast<Transfer*>(into);
    WebhookResponse& response = transfer.response_;
    response.is_cut = response.body.size() + size > transfer.request_.most_bytes;
    if (response.is_cut) return 0;
    response.body.append(data, size);
    return size;
  }

  static std::size_t take_header(char* data, std::size_t /*one*/, std::size_t size, void* into) {
    std::string& headers = static_cast<WebhookResponse*>(into)->headers;
    if (headers.size() + size > kMaxHeaderBytes) return 0;
    headers.append(data, size);
    return size;
  }

  WebhookRequest request_;
  WebhookResponse response_;
  std::unique_ptr<curl_slist, decltype(&curl_slist_free_all)> headers_{nullptr,
                                                                       curl_slist_free_all};
  std::unique_ptr<CURL, decltype(&curl_easy_cleanup)> handle_{nullptr, curl_easy_cleanup};
};

}  // namespace

class WebhookClient::Pump {
 public:
  Pump() {
    static const CURLcode kStarted = curl_global_init(CURL_GLOBAL_DEFAULT);
    if (kStarted == CURLE_OK) multi_.reset(curl_multi_init());
    if (!multi_) throw Error("libcurl cannot be started");
    thread_ = std::thread([this] { run(); });
  }

  ~Pump() {
    is_stopping_ = true;
    wake();
    thread_.join();
  }

  void add(std::shared_ptr<Transfer> transfer) {
    arrived_.with([&transfer](auto& all) { all.push_back(std::move(transfer)); });
    wake();
  }

  void wake() { curl_multi_wakeup(multi_.get()); }

 private:
  void run() {
    while (!is_stopping_) {
      start_arrived();
      drop_unwanted();
      int running = 0;
      curl_multi_perform(multi_.get(), &running);
      finish_done();
      curl_multi_poll(multi_.get(), nullptr, 0, kIdleWaitMs, nullptr);
    }
    drop_unwanted();
  }

  void start_arrived() {
    for (auto& transfer : arrived_.with([](auto& all) { return std::exchange(all, {}); })) {
      CURL* const handle = transfer->open();
      if (handle != nullptr && curl_multi_add_handle(multi_.get(), handle) == CURLM_OK) {
        active_.emplace(handle, std::move(transfer));
      } else {
        transfer->finish(CURLE_OUT_OF_MEMORY);
      }
    }
  }

  void finish_done() {
    int left = 0;
    while (const CURLMsg* const message = curl_multi_info_read(multi_.get(), &left)) {
      const CURLcode result = message->data.result;
      const auto entry = active_.extract(message->easy_handle);
      curl_multi_remove_handle(multi_.get(), entry.key());
      entry.mapped()->finish(result);
    }
  }

  void drop_unwanted() {
    std::erase_if(active_, [&](const auto& entry) {
      if (!is_stopping_ && !entry.second->is_given_up) return false;
      curl_multi_remove_handle(multi_.get(), entry.first);
      entry.second->close();
      return true;
    });
  }

  std::unique_ptr<CURLM, decltype(&curl_multi_cleanup)> multi_{nullptr, curl_multi_cleanup};
  Guarded<std::vector<std::shared_ptr<Transfer>>> arrived_;
  std::map<CURL*, std::shared_ptr<Transfer>> active_;
  std::atomic<bool> is_stopping_ = false;
  std::thread thread_;
};

WebhookClient::WebhookClient() = default;
WebhookClient::~WebhookClient() = default;

Task<WebhookResponse> WebhookClient::send(Loop& loop, WebhookRequest request) {
  std::call_once(started_, [this] { pump_ = std::make_unique<Pump>(); });
  const auto transfer = std::make_shared<Transfer>(std::move(request));
  pump_->add(transfer);
  auto give_up = absl::MakeCleanup([pump = pump_.get(), given = transfer.get()] {
    given->is_given_up = true;
    pump->wake();
  });
  std::optional<WebhookResponse> response = co_await transfer->promise.get(loop);
  std::move(give_up).Cancel();
  co_return std::move(response).value_or(WebhookResponse());
}

}  // namespace recon
