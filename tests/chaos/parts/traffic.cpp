#include "tests/chaos/parts/traffic.h"

#include <fmt/core.h>

#include <array>

namespace recon::chaos {
namespace {

// As a producer would compute it, without the engine's code.
std::uint32_t partition_of(std::uint64_t key, std::uint32_t partitions) {
  std::uint32_t hash = 0x811c9dc5;
  for (const unsigned char byte : fmt::format("k{}", key)) hash = (hash ^ byte) * 0x01000193;
  return hash % partitions;
}

}  // namespace

std::vector<Traffic::Message> Traffic::until(Nanos time) {
  while (start_ <= time) {
    const std::size_t before = planned_.size();
    if (variant_.receivables) {
      plan_affair(*variant_.receivables);
    } else if (dice_.one_in(30)) {
      plan_garbage();
    } else {
      plan_key();
    }
    start_ += spacing_ * static_cast<Nanos>(planned_.size() - before);
  }
  std::vector<Message> due;
  while (!planned_.empty() && planned_.begin()->first <= time) {
    due.push_back(std::move(planned_.extract(planned_.begin()).mapped()));
  }
  return due;
}

void Traffic::plan_key() {
  ++key_;
  const std::size_t cents = 100 + dice_.below(100'000);
  const std::size_t first = dice_.below(2);
  const std::size_t second = 1 - first;
  const Nanos soon = dice_.between(0, kWithin / 3);
  const Nanos some_time = dice_.between(soon, kWithin + kExpire + variant_.remember() + kSecond);
  plan(0, first, cents);
  switch (dice_.below(20)) {
    case 0:  // never answered
      break;
    case 1:  // answered after an action, the deadline, the expiry, or being forgotten
    case 2:
      plan(some_time, second, cents);
      break;
    case 3:
    case 4:
      plan(kWithin + dice_.between(-10 * kMillisecond, 10 * kMillisecond), second, cents);
      break;
    case 5:
      plan(kWithin - dice_.between(0, 500 * kMillisecond), second, cents);
      break;
    case 6:  // a mismatch, which the payment may correct
      plan(soon, second, cents + 1);
      if (dice_.one_in(2)) plan(some_time, kPayments, first == kOrders ? cents : cents + 1);
      break;
    case 7:  // a match undone by a conflict or a correction
    case 8:
      plan(soon, second, cents);
      plan(some_time, dice_.below(2), cents + 1);
      break;
    case 9:  // a redelivery
      plan(soon, second, cents);
      plan(some_time, first, cents);
      break;
    case 10:
      plan(soon / 2, kPayments, cents + 1, "authorisation");
      [[fallthrough]];
    default:
      plan(soon, second, cents);
  }
}

void Traffic::plan_affair(const test::Receivables& receivables) {
  const test::Affair affair = receivables.affair(++key_);
  for (const test::Posting& posting : affair.postings) {
    planned_.emplace(start_ + posting.offset, Message{posting.source, posting.json()});
  }
}

void Traffic::plan_garbage() {
  static constexpr std::array kGarbage = {"",
                                          "\xff\xfe\x01",
                                          R"({"type":"capture","key":"cut)",
                                          "<order/>",
                                          R"({"type":"capture","amount":"1.00"})",
                                          R"({"type":"capture","key":"","amount":"1.00"})"};
  planned_.emplace(start_, Message{dice_.below(2), kGarbage[dice_.below(kGarbage.size())],
                                   partition_of(key_, variant_.partitions)});
}

void Traffic::plan(Nanos after, std::size_t source, std::size_t cents, const char* type) {
  std::string body = fmt::format(R"({{"type":"{}","key":"k{}","amount":"{}.{:02}"}})", type, key_,
                                 cents / 100, cents % 100);
  planned_.emplace(start_ + after,
                   Message{source, std::move(body), partition_of(key_, variant_.partitions)});
}

}  // namespace recon::chaos
