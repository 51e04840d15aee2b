#include "cluster/nats/denials.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>

namespace recon {
namespace {

constexpr std::chrono::seconds kMemory{5};
constexpr std::array<std::string_view, 5> kOwnPrefixes = {"$JS.", "_recon.", "recon.",
                                                          "recon-live.", "_INBOX.recon."};

bool is_recent(Denials::Clock::time_point time) { return Denials::Clock::now() - time < kMemory; }

// The name of a reader's consumer and a question's inbox are random, so only a wildcard grants
// them.
std::string grant_for(std::string_view subject) {
  const std::size_t last = subject.rfind('.') + 1;
  const bool is_random =
      subject.substr(0, last) == "_INBOX.recon." ||
      (subject.starts_with("$JS.") && subject.substr(last).starts_with("recon_"));
  return is_random ? std::string(subject.substr(0, last)) + "*" : std::string(subject);
}

}  // namespace

// Such as: Permissions Violation for Publish to "a.b"
void Denials::note(std::string_view error) {
  const std::size_t open = error.find('"');
  if (!error.starts_with("Permissions Violation") || open == std::string_view::npos) return;
  const bool is_publish = error.substr(0, open).find("Publish") != std::string_view::npos;
  error.remove_prefix(open + 1);
  std::string subject(error.substr(0, error.find('"')));
  const std::lock_guard lock(mutex_);
  std::erase_if(latest_, [](const auto& each) { return !is_recent(each.second); });
  latest_[{is_publish ? Verb::kPublish : Verb::kSubscribe, std::move(subject)}] = Clock::now();
}

bool Denials::empty() const {
  const std::lock_guard lock(mutex_);
  return latest_.empty();
}

bool Denials::has(Verb verb, std::string_view subject, Clock::time_point since) const {
  const std::lock_guard lock(mutex_);
  if (latest_.empty()) return false;
  const auto is_noted = [&](std::string as_checked) {
    const auto found = latest_.find({verb, std::move(as_checked)});
    return found != latest_.end() && found->second >= since && is_recent(found->second);
  };
  // A server of the domain itself takes the domain out before it checks.
  return is_noted(std::string(subject)) ||
         (subject.starts_with(api_prefix_) &&
          is_noted(fmt::format("{}{}", kApiPrefix, subject.substr(api_prefix_.size()))));
}

std::string Denials::complaint() const {
  const std::lock_guard lock(mutex_);
  for (const auto& [denied, time] : latest_) {
    const auto is_prefix = [&subject = denied.second](auto own) {
      return subject.starts_with(own);
    };
    if (is_recent(time) && std::ranges::any_of(kOwnPrefixes, is_prefix)) {
      return complaint(denied.first, denied.second);
    }
  }
  return {};
}

std::string Denials::complaint(Verb verb, std::string_view subject) {
  return fmt::format("the NATS user is not permitted to {} to {}; add that to its permissions",
                     verb == Verb::kPublish ? "publish" : "subscribe", grant_for(subject));
}

}  // namespace recon
