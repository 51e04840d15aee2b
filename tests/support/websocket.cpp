#include "tests/support/websocket.h"

#include <poll.h>

#include <algorithm>
#include <cstdint>
#include <utility>

namespace recon::test {
namespace {

constexpr int kText = 1;
constexpr int kClose = 8;
constexpr int kPing = 9;
constexpr int kPong = 10;
constexpr int kLastFrame = 0x80;
constexpr int kMasked = 0x80;
// In place of a size, these say how many bytes of size follow.
constexpr std::size_t kTwoBytes = 126;
constexpr std::size_t kEightBytes = 127;

std::size_t big_endian(std::string_view bytes) {
  std::size_t value = 0;
  for (const char byte : bytes) value = value << 8U | static_cast<std::uint8_t>(byte);
  return value;
}

std::size_t size_bytes(std::size_t code) {
  if (code == kEightBytes) return 8;
  return code == kTwoBytes ? 2 : 0;
}

}  // namespace

WebSocket::WebSocket(int port, std::string_view path, const std::vector<std::string>& headers)
    : socket_(port) {
  std::vector<std::string> lines = {"Connection: Upgrade", "Upgrade: websocket",
                                    "Sec-WebSocket-Version: 13",
                                    "Sec-WebSocket-Key: cmVjb24gdGVzdCBub25jZQ=="};
  lines.insert(lines.end(), headers.begin(), headers.end());
  socket_.send(http_request_text(port, "GET", path, lines));
  handshake_ = socket_.read_reply();
  if (handshake_.status == 101) {
    take_frames();
  } else {
    socket_.close();
  }
}

WebSocket::~WebSocket() { send_frame(kClose, {}); }

bool WebSocket::send(std::string_view text) { return send_frame(kText, text); }

bool WebSocket::send_frame(int opcode, std::string_view payload) {
  const std::size_t size = payload.size();
  const std::size_t code = size > UINT16_MAX ? kEightBytes : std::min(size, kTwoBytes);
  std::string frame = {static_cast<char>(kLastFrame | opcode), static_cast<char>(kMasked | code)};
  for (std::size_t left = size_bytes(code); left > 0; --left) {
    frame += static_cast<char>(size >> (8 * (left - 1)));
  }
  frame.append(4, '\0');  // a mask of zeros leaves the payload as it is
  return socket_.send(frame.append(payload));
}

std::optional<std::string> WebSocket::receive(Wait wait) {
  const auto deadline = std::chrono::steady_clock::now() + wait;
  while (messages_.empty()) {
    const auto left = std::chrono::ceil<Wait>(deadline - std::chrono::steady_clock::now());
    if (!socket_.read(std::max(left, Wait(0)))) return std::nullopt;
    take_frames();
  }
  std::string message = std::move(messages_.front());
  messages_.pop_front();
  return message;
}

void WebSocket::take_frames() {
  std::string_view rest = socket_.unread();
  while (rest.size() >= 2) {
    const std::size_t code = big_endian(rest.substr(1, 1));
    const std::size_t start = 2 + size_bytes(code);
    if (rest.size() < start) break;
    const std::size_t size = start == 2 ? code : big_endian(rest.substr(2, start - 2));
    if (rest.size() < start + size) break;
    take_frame(static_cast<std::uint8_t>(rest[0]), rest.substr(start, size));
    rest.remove_prefix(start + size);
  }
  socket_.unread().erase(0, socket_.unread().size() - rest.size());
}

void WebSocket::take_frame(int first_byte, std::string_view payload) {
  const int opcode = first_byte & 0x0F;
  if (opcode == kPing) {
    ++pings_;
    send_frame(kPong, payload);
  } else if (opcode == kClose) {
    const std::string_view code = payload.substr(0, 2);
    close_code_ = static_cast<int>(big_endian(code));
    close_reason_ = payload.substr(code.size());
    send_frame(kClose, code);
    socket_.close();
  } else if (opcode != kPong) {
    partial_ += payload;
    if ((first_byte & kLastFrame) != 0) messages_.push_back(std::exchange(partial_, {}));
  }
}

std::vector<std::size_t> WebSocket::poll(std::span<WebSocket* const> sockets, Wait wait) {
  std::vector<pollfd> watched;
  for (const WebSocket* const each : sockets) {
    watched.push_back({.fd = each->socket_.handle(), .events = POLLIN, .revents = 0});
    if (!each->messages_.empty()) wait = Wait(0);
  }
  ::poll(watched.data(), watched.size(), static_cast<int>(wait.count()));
  std::vector<std::size_t> ready;
  for (std::size_t i = 0; i < sockets.size(); ++i) {
    if (watched[i].revents != 0 || !sockets[i]->messages_.empty()) ready.push_back(i);
  }
  return ready;
}

}  // namespace recon::test
