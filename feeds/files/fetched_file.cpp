#include "feeds/files/fetched_file.h"

#include <fmt/format.h>
#include <xxhash.h>

#include "base/temp_file.h"

namespace recon {
namespace {

class Digest {
 public:
  Digest() { XXH3_128bits_reset(state_.get()); }
  void add(std::string_view bytes) {
    XXH3_128bits_update(state_.get(), bytes.data(), bytes.size());
  }
  [[nodiscard]] std::string text() const {
    const XXH128_hash_t hash = XXH3_128bits_digest(state_.get());
    return fmt::format("{:016x}{:016x}", hash.high64, hash.low64);
  }

 private:
  std::unique_ptr<XXH3_state_t, decltype(&XXH3_freeState)> state_{XXH3_createState(),
                                                                  XXH3_freeState};
};

}  // namespace

std::optional<FetchedFile> fetch_file(Shelf& shelf, const ShelvedFile& file,
                                      std::uint64_t prefix_size, std::size_t memory) {
  FetchedFile fetched;
  Digest whole;
  Digest prefix;
  std::optional<bool> is_as_listed;
  const auto produce = [&](const ByteSink& sink) {
    is_as_listed = shelf.read(file, [&](std::string_view part) {
      whole.add(part);
      prefix.add(part.substr(0, prefix_size));
      prefix_size -= std::min<std::uint64_t>(prefix_size, part.size());
      sink(part);
    });
  };
  try {
    fetched.content = FileContent::of_parts(produce, {memory, usual_temp_folder()});
  } catch (const TempFileFailure&) {
    throw;
  } catch (const FileDenied& denied) {
    fetched.fault = denied.what();
    whole.add(file.name + file.version);  // in place of its bytes
    is_as_listed = true;
  } catch (const Error& error) {
    if (!is_as_listed) throw;
    fetched.fault = error.what();
  }
  if (is_as_listed != true) return std::nullopt;
  fetched.digest = whole.text();
  fetched.prefix_digest = prefix.text();
  return fetched;
}

}  // namespace recon
