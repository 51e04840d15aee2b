#include "engine/tie.h"

namespace recon {
namespace {

constexpr std::uint8_t kTieLinked = 1;
constexpr std::uint8_t kTieDiffers = 2;
constexpr std::uint8_t kTieByHand = 4;
constexpr std::uint8_t kTieHinted = 8;
constexpr std::uint8_t kTieParted = 16;

// Each kind of part lists its members once, for both directions.
class TiePacker {
 public:
  explicit TiePacker(ByteWriter& out) : out_(out) {}

  void take(const std::string& text) { out_.sized(text); }
  void take(std::uint32_t number) { out_.varint(number); }
  void take(std::uint64_t hash) { out_.fixed(hash); }
  void take(const Decimal& number) { take(number.text()); }
  template <typename Part>
  void take(const std::optional<Part>& part) {
    out_.fixed(part.has_value());
    if (part) take(*part);
  }
  template <typename Part>
  void take(const std::vector<Part>& parts) {
    out_.varint(parts.size());
    for (const Part& part : parts) take(part);
  }
  template <typename Part>
  void take(const Part& part) {
    std::apply([this](const auto&... members) { (this->take(members), ...); }, Part::members(part));
  }

 private:
  ByteWriter& out_;
};

class TieUnpacker {
 public:
  explicit TieUnpacker(ByteReader& in) : in_(in) {}

  void take(std::string& text) { text = in_.sized(); }
  void take(std::uint32_t& number) { number = static_cast<std::uint32_t>(in_.varint()); }
  void take(std::uint64_t& hash) { hash = in_.fixed<std::uint64_t>(); }
  void take(Decimal& number) {
    const auto read = Decimal::parse(in_.sized());
    if (!read) ByteReader::fail();
    number = *read;
  }
  template <typename Part>
  void take(std::optional<Part>& part) {
    part.reset();
    if (in_.fixed<std::uint8_t>() != 0) take(part.emplace());
  }
  template <typename Part>
  void take(std::vector<Part>& parts) {
    const std::uint64_t count = in_.varint();
    if (count > in_.rest().size()) ByteReader::fail();
    parts.resize(count);
    for (Part& part : parts) take(part);
  }
  template <typename Part>
  void take(Part& part) {
    std::apply([this](auto&... members) { (this->take(members), ...); }, Part::members(part));
  }

 private:
  ByteReader& in_;
};

template <typename SomeTie, typename Coder>
void code_tie(SomeTie& tie, std::uint8_t flags, Coder coder) {
  const auto take_if = [&](std::uint8_t flag, auto&... parts) {
    if ((flags & flag) != 0) (coder.take(parts), ...);
  };
  auto& link = tie.link;
  take_if(kTieLinked, link.id, link.pass, link.size, link.permille, link.keys);
  take_if(kTieDiffers, tie.differences, tie.allowed, tie.at_risk);
  take_if(kTieByHand, link.by, link.reason);
  take_if(kTieHinted, tie.suggestions, tie.unfinished);
  take_if(kTieParted, tie.apart);
}

}  // namespace

[[gnu::noinline]] void Tie::loosen() {
  link.size = 0;
  link.keys.clear();
  link.by.clear();
  link.reason.clear();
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
      (apart.empty() ? 0 : kTieParted));
  out.fixed(flags);
  code_tie(*this, flags, TiePacker(out));
}

[[gnu::noinline]] void Tie::unpack(ByteReader& in) {
  code_tie(*this, in.fixed<std::uint8_t>(), TieUnpacker(in));
  if (is_linked() && link.keys.empty()) ByteReader::fail();
}

void Tie::append_verdict(ByteWriter& out) const {
  out.fixed(link.id);
  out.fixed(link.size);
  out.sized(link.pass);
  TiePacker(out).take(differences);
  TiePacker(out).take(allowed);
}

}  // namespace recon
