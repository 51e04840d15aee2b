#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "app/http/message.h"
#include "base/time.h"

namespace recon {

// How a provider, which cannot send our token, signs the events that it posts.
class WebhookSigner {
 public:
  enum class Scheme : std::uint8_t { kStripe, kStandard, kHmac };
  static constexpr std::array<std::string_view, 3> kSchemeNames = {"stripe", "standard", "hmac"};

  // Several secrets have spaces between them. Throws Error if one is unusable.
  WebhookSigner(Scheme scheme, const std::string& secrets, const std::string& header);

  // Both throw BadRequest with status 401. The first needs no body.
  void require_signature(const HttpRequest& request) const;
  // Returns what tells a repeat of this post, if the scheme has that.
  [[nodiscard]] std::string check(const HttpRequest& request, Nanos now) const;

 private:
  Scheme scheme_;
  std::vector<std::string> keys_;
  std::string header_;
};

}  // namespace recon
