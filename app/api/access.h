#pragma once

#include <optional>
#include <string>
#include <vector>

#include "app/access/access_file.h"
#include "app/api/api.h"
#include "app/http/message.h"
#include "base/guarded.h"
#include "cluster/streams/chain.h"

namespace recon {

struct AccessOptions {
  std::string read_token;
  std::string read_token_file;
  std::string act_token;
  std::string act_token_file;
  std::string ingest_token;
  std::string ingest_token_file;
  std::vector<std::string> hosts;  // each perhaps several, with commas
  std::string file = {};

  // The flags, which write into this.
  std::vector<Option> options();
};

// Who may use the API and the console. It keeps only the tokens' hashes, and follows the access
// file. Thread-safe. Each `require` throws BadRequest with the status to answer.
class AccessPolicy {
 public:
  using Warn = std::function<void(const std::string&)>;
  // The first throws MustWait if it needs the provider. The last is for a request that has passed.
  enum class Check : std::uint8_t { kAtOnce, kWaiting, kAgain };

  // `bound_host` is as --http gave it. Throws Error for an option that is wrong.
  AccessPolicy(const AccessOptions& options, const std::string& bound_host, bool is_loopback,
               Warn warn = {});

  [[nodiscard]] bool needs_token() const {
    return !is_loopback_ || read_ || act_ || ingest_ || !path_.empty();
  }
  // A token is needed and none can read, so nobody sees anything.
  [[nodiscard]] bool is_locked() const {
    return needs_token() && !read_ && !act_ && current()->file.grants.empty();
  }
  static constexpr const char* kLockedText =
      "the API and the console are closed, since the node needs tokens and none may read. Start it "
      "with "
      "an access file that has grants, or with --read-token and --act-token, or RECON_READ_TOKEN "
      "and "
      "RECON_ACT_TOKEN";

  // Without a token, that is somebody with no role. Throws BadRequest for a token that is no good.
  [[nodiscard]] Caller identify(const HttpRequest& request, Check check,
                                bool is_ingest = false) const;
  // Any one of the roles will do. Without a name, it may be in any reconciliation.
  [[nodiscard]] Caller require(const HttpRequest& request, Roles roles, std::string_view name,
                               Check check) const;
  // Empty if this source's posts are not signed, or this one has a token.
  [[nodiscard]] std::optional<WebhookSigner> signer_of(const HttpRequest& request,
                                                       const std::string& name,
                                                       const std::string& source) const;
  // Null if there is none.
  [[nodiscard]] std::shared_ptr<OpenIdProvider> provider() const { return current()->provider; }

  // Stops a page of another site from reaching the node by a name that its owner points here.
  void require_own_host(const HttpRequest& request) const;

 private:
  struct Loaded {
    std::string text;
    AccessFile file;
    std::shared_ptr<OpenIdProvider> provider;
  };
  struct Following {
    std::shared_ptr<const Loaded> loaded = std::make_shared<Loaded>();
    Nanos read_at = 0;
    std::string failure;
  };

  void load(Following& state) const;
  [[nodiscard]] std::shared_ptr<const Loaded> current() const;
  [[nodiscard]] std::string what_a_shared_token_lacks(const Caller& caller, Roles roles) const;

  std::optional<Digest> read_;
  std::optional<Digest> act_;
  std::optional<Digest> ingest_;
  std::vector<std::string> hosts_;  // in lower case
  bool is_loopback_;
  std::string path_;
  Warn warn_;
  mutable Guarded<Following> following_;
};

}  // namespace recon
