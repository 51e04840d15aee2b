#include "app/http/channel.h"

#include <fmt/format.h>

#include <boost/asio/post.hpp>
#include <boost/asio/ssl.hpp>

#include "base/error.h"
#include "formats/files/input_file.h"

namespace recon::http_detail {
namespace {

constexpr std::size_t kMaxPemBytes = std::size_t{1} << 20;

std::string read_pem(std::string_view flag, const std::string& path) try {
  return read_file_start(path, kMaxPemBytes);
} catch (const std::system_error& error) {
  throw Error(fmt::format("cannot read {} {}: {}", flag, path, error.code().message()));
}

}  // namespace

struct Certificate::Loaded {
  Loaded(std::string own_chain, std::string own_key)
      : chain(std::move(own_chain)), key(std::move(own_key)) {
    SSL_CTX_set_min_proto_version(context.native_handle(), TLS1_2_VERSION);
    SSL_CTX_set_options(context.native_handle(), SSL_OP_NO_RENEGOTIATION);
    // Otherwise OpenSSL would ask the terminal for a passphrase.
    context.set_password_callback([](std::size_t, auto) { return std::string(); });
    error_code error;
    context.use_certificate_chain(asio::buffer(chain), error);
    if (error) throw Error("--http-cert holds no certificate in PEM");
    context.use_private_key(asio::buffer(key), asio::ssl::context::pem, error);
    if (error || SSL_CTX_check_private_key(context.native_handle()) != 1)
      throw Error("--http-key is not that certificate's key in PEM, without a passphrase");
  }

  std::string chain;
  std::string key;
  asio::ssl::context context{asio::ssl::context::tls_server};
};

Certificate::Certificate(HttpTls files)
    : files_(std::move(files)),
      loaded_(std::make_unique<Loaded>(read_pem("--http-cert", files_.certificate),
                                       read_pem("--http-key", files_.key))) {}

Certificate::~Certificate() = default;

// Reading two small files costs far less than the handshake that follows.
void Certificate::follow_files() try {
  std::string chain = read_pem("--http-cert", files_.certificate);
  std::string key = read_pem("--http-key", files_.key);
  if (chain != loaded_->chain || key != loaded_->key)
    loaded_ = std::make_unique<Loaded>(std::move(chain), std::move(key));
  refused_.clear();
} catch (const Error& error) {
  if (std::exchange(refused_, error.what()) != error.what())
    files_.warn(fmt::format("the earlier certificate stays in use: {}", error.what()));
}

struct Channel::Layers {
  Socket socket;
  std::optional<asio::ssl::stream<Socket&>> secure{};
};

Channel::Channel(Socket socket, Certificate* certificate) : layers_(new Layers{std::move(socket)}) {
  if (certificate == nullptr) return;
  certificate->follow_files();
  layers_->secure.emplace(layers_->socket, certificate->loaded_->context);
}

Channel::Channel(Channel&&) noexcept = default;
Channel::~Channel() = default;

Socket& Channel::socket() { return layers_->socket; }

void Channel::shake_hands(Done done) {
  if (!layers_->secure) return done({});
  layers_->secure->async_handshake(asio::ssl::stream_base::server, std::move(done));
}

void Channel::read(const std::vector<asio::mutable_buffer>& room, Moved done) {
  layers_->secure ? layers_->secure->async_read_some(room, std::move(done))
                  : layers_->socket.async_read_some(room, std::move(done));
}

void Channel::write(const std::vector<asio::const_buffer>& bytes, Moved done) {
  layers_->secure ? layers_->secure->async_write_some(bytes, std::move(done))
                  : layers_->socket.async_write_some(bytes, std::move(done));
}

}  // namespace recon::http_detail
