#include "engine/tie.h"

#include "base/packing.h"

namespace recon {
namespace {

constexpr std::uint8_t kTieLinked = 1;
constexpr std::uint8_t kTieDiffers = 2;
constexpr std::uint8_t kTieByHand = 4;
constexpr std::uint8_t kTieHinted = 8;
constexpr std::uint8_t kTieParted = 16;
constexpr std::uint8_t kTieDated = 32;

template <typename SomeTie, typename Coder>
void code_tie(SomeTie& tie, std::uint8_t flags, Coder coder) {
  const auto take_if = [&](std::uint8_t flag, auto&... parts) {
    if ((flags & flag) != 0) (coder.take(parts), ...);
  };
  auto& link = tie.link;
  take_if(kTieLinked, link.id, link.pass, link.size, link.permille, link.keys);
  take_if(kTieDiffers, tie.differences, tie.allowed, tie.at_risk);
  take_if(kTieByHand, link.by, link.reason, link.sanction);
  take_if(kTieHinted, tie.suggestions, tie.unfinished);
  take_if(kTieParted, tie.apart);
  take_if(kTieDated, tie.last_day);
}

}  // namespace

[[gnu::noinline]] void Tie::loosen() {
  link.size = 0;
  link.keys.clear();
  link.by.clear();
  link.reason.clear();
  link.sanction = {};
  last_day.reset();
  differences.clear();
  allowed.clear();
  at_risk.reset();
  suggestions.clear();
  unfinished.clear();
}

[[gnu::noinline]] void Tie::pack(ByteWriter& out) const {
  const auto flags = static_cast<std::uint8_t>(
      (is_linked() ? kTieLinked : 0) | (differences.empty() && allowed.empty() ? 0 : kTieDiffers) |
      (link.by.empty() ? 0 : kTieByHand) | (has_hints() ? kTieHinted : 0) |
      (apart.empty() ? 0 : kTieParted) | (last_day ? kTieDated : 0));
  out.fixed(flags);
  code_tie(*this, flags, Packer(out));
}

[[gnu::noinline]] void Tie::unpack(ByteReader& in) {
  code_tie(*this, in.fixed<std::uint8_t>(), Unpacker(in));
  if (is_linked() && link.keys.empty()) ByteReader::fail();
}

void Tie::append_verdict(ByteWriter& out) const {
  out.fixed(link.id);
  out.fixed(link.size);
  out.sized(link.pass);
  Packer(out).take(differences);
  Packer(out).take(allowed);
}

}  // namespace recon
