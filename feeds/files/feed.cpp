// The files of a folder or a bucket, each once by its content.
#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <set>

#include "base/temp_file.h"
#include "base/terminal.h"
#include "base/text.h"
#include "engine/stored.h"
#include "feeds/files/due.h"
#include "feeds/files/fetched_file.h"
#include "formats/files/compression.h"
#include "formats/files/file_messages.h"
#include "proto/copy.pb.h"
#include "runtime/blocking_loop.h"

namespace recon {
namespace {

constexpr Nanos kListingPeriod = 500 * kMillisecond;
constexpr Nanos kRestForListing = 10;  // times as long as it took
constexpr Nanos kWritingPatience = 5 * kSecond;

class ShelfFeed {
 public:
  explicit ShelfFeed(FeedPort& port) : port_(port), shelf_(open_shelf(port)) {
    position_.ParseFromString(port.request().position);
    port.position = [this] { return position_.SerializeAsString(); };
    for (const std::string& note : port.request().notes)
      remember(parse_stored<pb::FileNote>(note, "the note of a file"));
  }

  void run() {
    if (!port_.follows()) {
      shelf_->list();
      return;
    }
    for (std::optional<Nanos> probe;;) {
      if (!probe) probe = port_.take_probe();
      const Nanos began = BlockingLoop::now();
      const Shelf::Listing listing = shelf_->list();
      const Nanos rest_until =
          BlockingLoop::now() + std::clamp(kRestForListing * (BlockingLoop::now() - began),
                                           shelf_->shortest_pause(), 2 * kSecond);
      const bool is_whole = take_all(listing, probe.has_value());
      if (probe && is_whole) answer(*std::exchange(probe, std::nullopt));
      port_.flush();
      for (Nanos now = BlockingLoop::now();
           now < rest_until || (now < began + kListingPeriod && !port_.has_probe());
           now = BlockingLoop::now()) {
        port_.wait((now < rest_until ? rest_until : began + kListingPeriod) - now + kMillisecond);
      }
    }
  }

 private:
  void remember(const pb::FileNote& note) {
    pb::FileNote& known = by_digest_[note.digest()];
    if (note.state() == pb::FileNote::REDRIVEN) {
      if (known.state() == pb::FileNote::REFUSED) known.set_state(pb::FileNote::REDRIVEN);
      has_redriven_ = true;
      return;
    }
    known = by_name_[note.name()] = note;
  }

  void keep(pb::FileNote note) {
    stamp(note);
    remember(note);
    port_.note(note.SerializeAsString());
  }

  [[nodiscard]] bool is_done(const std::string& digest) const {
    const auto known = by_digest_.find(digest);
    return known != by_digest_.end() && known->second.state() < pb::FileNote::REDRIVEN;
  }

  [[nodiscard]] bool is_known(const ShelvedFile& file) const {
    const auto known = by_name_.find(file.name);
    return known != by_name_.end() && known->second.version() == file.version &&
           is_done(known->second.digest());
  }

  // An empty mount point, or another node's own folder, would pass for one where no file has come.
  void require_same_folder(const Shelf::Listing& listing) {
    const std::uint32_t version = port_.request().rule->version;
    const auto was_read = [this](const ShelvedFile& file) { return by_name_.contains(file.name); };
    if (position_.folder() != 0 && position_.folder() != listing.folder &&
        position_.folder_version() == version && std::ranges::none_of(listing.files, was_read)) {
      throw Error(
          "the folder is not the one that was read before; mount that on every node, or raise the "
          "rule's version to go on with this one");
    }
    if (by_name_.empty()) return;
    position_.set_folder(listing.folder);
    position_.set_folder_version(version);
  }

  // Whether all is taken that was there when the open probe came. A file that begins later does not
  // hold that probe, or a steady trickle of files would hold them all.
  bool take_all(const Shelf::Listing& listing, bool is_probing) {
    require_same_folder(listing);
    std::vector<ShelvedFile> files = listing.oldest_first();
    const auto open = std::ranges::find(files, position_.open().name(), &ShelvedFile::name);
    if (open != files.end()) std::rotate(files.begin(), open, open + 1);
    std::set<std::string> unfinished;
    bool is_held_up = false;  // by the rest of the open file, which comes first
    for (const ShelvedFile& file : files) {
      if (is_known(file) || (file.is_complete && !is_held_up && take(file))) continue;
      unfinished.insert(file.name);
      is_held_up = is_held_up || file.name == position_.open().name();
    }
    if (position_.has_open() && unfinished.empty()) abandon_open_file();
    if (unfinished.empty() && std::exchange(has_redriven_, false)) refuse_those_gone();
    if (is_probing && !awaited_) {
      awaited_ = unfinished;
      awaited_since_ = BlockingLoop::now();
    }
    // One that is gone may have been given another name.
    const auto is_there = [&listing](const std::string& name) {
      return std::ranges::binary_search(listing.files, name, {}, &ShelvedFile::name);
    };
    if (awaited_ && !std::ranges::all_of(*awaited_, is_there)) awaited_ = unfinished;
    if (awaited_)
      std::erase_if(*awaited_, [&](const std::string& name) { return !unfinished.contains(name); });
    TapStatus status{fmt::format("{} file{} taken", with_thousands(by_digest_.size()),
                                 by_digest_.size() == 1 ? "" : "s")};
    if (awaited_ && !awaited_->empty() && BlockingLoop::now() - awaited_since_ > kWritingPatience)
      status.problem = fmt::format("{} is still being written", *awaited_->begin());
    port_.report(std::move(status));
    return awaited_ && awaited_->empty() && !position_.has_open();
  }

  void abandon_open_file() {
    port_.announce(CopiedKind::kLost,
                   fmt::format("{} was changed or removed when {} of its records had been read",
                               position_.open().name(), position_.open().records()));
    pb::FileNote part = position_.open();
    part.set_state(pb::FileNote::ABANDONED);
    position_.clear_open();
    keep(part);
  }

  // A redrive has taken their rejections off the list. Another file under the name stands for one.
  void refuse_those_gone() {
    for (auto& [digest, note] : by_digest_) {
      if (note.state() != pb::FileNote::REDRIVEN) continue;
      if (by_name_.at(note.name()).digest() != digest) continue;
      refuse(note.name(), digest,
             note.name() + " is gone; put it or a mended one there, and redrive this again");
      note.set_state(pb::FileNote::REFUSED);
      keep(note);
    }
  }

  void refuse(const std::string& name, const std::string& digest, std::string_view reason) {
    const std::string headers =
        fmt::format("{}{}: {}\r\n", refusal_headers(reason), kFileHeader, digest);
    port_.add({name, headers, name});
  }

  // False if it has changed since it was listed.
  bool take(const ShelvedFile& file) {
    const auto named = by_name_.find(file.name);
    const pb::FileNote before = named != by_name_.end() ? named->second : pb::FileNote();
    std::optional<FetchedFile> fetched = fetch_file(*shelf_, file, before.size());
    if (!fetched) return false;
    if (position_.has_open() && position_.open().digest() != fetched->digest &&
        !is_done(fetched->digest))
      abandon_open_file();
    pb::FileNote note =
        by_digest_.contains(fetched->digest) ? by_digest_.at(fetched->digest) : pb::FileNote();
    if (position_.open().digest() == fetched->digest) note = position_.open();
    // Of a file that has only grown, what was read stands.
    if (note.digest().empty() && before.records() > 0 && fetched->prefix_digest == before.digest())
      note = before;
    note.set_digest(fetched->digest);
    note.set_name(file.name);
    note.set_version(file.version);
    note.set_size(file.size);
    if (!is_done(fetched->digest)) {
      *position_.mutable_open() = note;
      const bool is_read = copy_records(file.name, std::move(*fetched));
      note = position_.open();
      note.set_state(is_read ? pb::FileNote::TAKEN : pb::FileNote::REFUSED);
      if (is_read) position_.set_has_new_file(true);
      position_.clear_open();
    } else if (note.state() == pb::FileNote::TAKEN && note.records() == 0) {
      position_.set_has_new_file(true);  // one day without entries is like another
    }
    keep(note);
    port_.flush();
    return true;
  }

  // False if it was refused.
  bool copy_records(const std::string& name, FetchedFile fetched) {
    const std::string place = name + ", line";
    std::uint64_t count = 0;
    pb::FileNote& open = *position_.mutable_open();
    const auto add = [&](const FileMessage& message) {
      // The last that was copied may have been cut short.
      const std::uint64_t hash = ++count < open.records() ? 0 : hash_bytes(trim(message.body));
      if (count < open.records() || (count == open.records() && hash == open.last_record())) return;
      CopiedRecord record{message.body, message.headers, place, message.line};
      // A document that `each` takes apart is one message, which a node unpacks.
      const std::size_t most = port_.request().most_bytes - message.headers.size();
      const std::string packed = record.body.size() > most ? packed_by_zstd(record.body) : "";
      if (packed.size() > most && !port_.source().each.empty())
        throw Error(name + " is too large for one message; split it, or raise NATS's max_payload");
      if (!packed.empty() && packed.size() <= most) record.body = packed;
      port_.add(record);
      open.set_records(count);
      open.set_last_record(hash);
    };
    try {
      if (!fetched.content) throw Error(fmt::format("{}: {}", name, fetched.fault));
      const FileMessages messages(name, std::move(*fetched.content), port_.source());
      messages.for_each(add);
      for (const std::string& finding : statement_findings({&messages.file()})) {
        const std::string headers = refusal_headers(finding);
        port_.add({name, headers, name});
      }
      return true;
    } catch (const TempFileFailure&) {
      throw;
    } catch (const Error& error) {
      refuse(name, fetched.digest, error.what());
      return false;
    }
  }

  void answer(Nanos probe) {
    awaited_.reset();
    if (const std::optional<Due>& due = port_.settings().due) {
      const bool is_first = position_.due_checked() == 0;
      const bool has_news = is_first || position_.has_new_file();
      if (is_first) position_.set_due_checked(probe);
      if (position_.has_new_file() || (is_first && due->every != 0)) position_.set_last_file(probe);
      position_.clear_has_new_file();
      const auto missed = missed_time(*due, position_.last_file(), position_.due_checked(), probe);
      if (missed)
        port_.announce(CopiedKind::kOverdue, fmt::format("a file was due by {}, and none has come",
                                                         format_time(*missed)));
      if (missed || has_news) {
        position_.set_due_checked(probe);
        port_.commit();
      }
    }
    port_.mark(probe);
  }

  FeedPort& port_;
  std::unique_ptr<Shelf> shelf_;
  pb::FilesPosition position_;
  std::map<std::string, pb::FileNote> by_digest_;
  std::map<std::string, pb::FileNote> by_name_;
  std::optional<std::set<std::string>> awaited_;  // the files that hold the open probe
  Nanos awaited_since_ = 0;
  bool has_redriven_ = false;
};

}  // namespace

void run_files_feed(FeedPort& port) { ShelfFeed(port).run(); }

}  // namespace recon
