#include "cluster/protocol/notary.h"

#include <absl/strings/escaping.h>
#include <fmt/format.h>
#include <openssl/evp.h>

#include <array>

#include "cluster/streams/chain.h"
#include "proto/command.pb.h"

namespace recon {
namespace {

constexpr std::string_view kSignerHeader = "Recon-Signer";
constexpr std::string_view kSignatureHeader = "Recon-Signature";
constexpr std::size_t kSignatureBytes = 64;
// A copy that somebody stores again later is only typed.
constexpr Nanos kVoucherLife = kMinute;

using OwnedKey = std::unique_ptr<EVP_PKEY, decltype(&EVP_PKEY_free)>;
using Signing = std::unique_ptr<EVP_MD_CTX, decltype(&EVP_MD_CTX_free)>;

const unsigned char* bytes_of(std::string_view text) {
  return static_cast<const unsigned char*>(static_cast<const void*>(text.data()));
}

std::string signer_subject(const Names& names, const Digest& key) {
  return names.note("signer." + to_hex(key));
}

bool has_signed(const Digest& signer, std::string_view signature, std::string_view body) {
  const OwnedKey key(
      EVP_PKEY_new_raw_public_key(EVP_PKEY_ED25519, nullptr, signer.data(), signer.size()),
      EVP_PKEY_free);
  const Signing check(EVP_MD_CTX_new(), EVP_MD_CTX_free);
  return key && EVP_DigestVerifyInit(check.get(), nullptr, nullptr, nullptr, key.get()) == 1 &&
         EVP_DigestVerify(check.get(), bytes_of(signature), signature.size(), bytes_of(body),
                          body.size()) == 1;
}

}  // namespace

struct Notary::Key {
  OwnedKey pair{EVP_PKEY_Q_keygen(nullptr, nullptr, "ED25519"), EVP_PKEY_free};
  Digest public_half{};

  [[nodiscard]] std::string signature_of(std::string_view body) const {
    const Signing signing(EVP_MD_CTX_new(), EVP_MD_CTX_free);
    std::array<unsigned char, kSignatureBytes> signature{};
    std::size_t size = signature.size();
    if (EVP_DigestSignInit(signing.get(), nullptr, nullptr, nullptr, pair.get()) != 1 ||
        EVP_DigestSign(signing.get(), signature.data(), &size, bytes_of(body), body.size()) != 1) {
      throw Error("OpenSSL cannot sign with Ed25519");
    }
    return absl::Base64Escape(std::string(signature.begin(), signature.end()));
  }
};

Notary::Notary() {
  auto key = std::make_shared<Key>();
  std::size_t size = key->public_half.size();
  if (!key->pair ||
      EVP_PKEY_get_raw_public_key(key->pair.get(), key->public_half.data(), &size) != 1)
    throw Error("OpenSSL cannot make an Ed25519 key");
  key_ = std::move(key);
}

Task<Append> Notary::sign(Broker& broker, Names names, pb::Command command) const {
  const std::string subject = signer_subject(names, key_->public_half);
  const auto known = co_await broker.last_message(names.state_stream(), subject);
  const Append announcement{subject, "", "", std::nullopt};
  if (!known) co_await broker.append(announcement);
  const StreamInfo commands = co_await broker.stream_info(names.history_stream());
  command.mutable_voucher()->set_time(commands.now);
  Append message{.body = command.SerializeAsString()};
  message.headers = fmt::format("{}: {}\r\n{}: {}\r\n", kSignerHeader, to_hex(key_->public_half),
                                kSignatureHeader, key_->signature_of(message.body));
  co_return message;
}

Task<bool> is_vouched_for(Broker& broker, Names names, MessageBatch::Message message,
                          Nanos signed_at) {
  const auto signer = digest_from_hex(find_header(message.headers, kSignerHeader).value_or(""));
  const std::string written(find_header(message.headers, kSignatureHeader).value_or(""));
  std::string signature;
  if (!signer || signed_at < message.time - kVoucherLife ||
      !absl::Base64Unescape(written, &signature) || !has_signed(*signer, signature, message.body)) {
    co_return false;
  }
  const auto known =
      co_await broker.last_message(names.state_stream(), signer_subject(names, *signer));
  co_return known.has_value();
}

}  // namespace recon
