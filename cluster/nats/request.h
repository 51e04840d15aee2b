#pragma once

#include <memory>
#include <optional>
#include <string>

#include "cluster/nats/link.h"

namespace recon {

inline constexpr Nanos kRequestTimeout = 2 * kSecond;

// Empty after the timeout, or sooner if it is not permitted. What `message` refers to must outlive
// the task.
Task<std::optional<Reply>> send_request(Loop& loop, Link& link, Outgoing message, Nanos timeout);

// The body of the answer to a request on `subject`. Throws BrokerError if there is none.
std::string answer_of(std::optional<Reply> reply, const Link& link, const std::string& subject);

// Asks the JetStream API, and returns the answer, which may describe an error.
Task<std::string> call_api(Loop& loop, std::shared_ptr<Link> link, std::string operation,
                           std::string body, Nanos timeout = kRequestTimeout);

}  // namespace recon
