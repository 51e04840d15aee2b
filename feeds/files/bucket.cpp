#include <fmt/format.h>
#include <fnmatch.h>

#include <algorithm>

#include "base/text.h"
#include "feeds/files/shelf.h"
#include "formats/extract/percent_escapes.h"
#include "formats/xml/reader.h"
#include "runtime/s3.h"

namespace recon {
namespace {

constexpr std::uint64_t kPartBytes = std::uint64_t{8} << 20;

// One answer to ListObjectsV2.
struct ListedPage final : XmlHandler {
  void open(const XmlElement& element) override {
    if (element.name == "Contents") objects.emplace_back();
  }
  void close(std::string_view name, std::string_view text) override {
    if (name == "ListBucketResult") is_whole = true;
    if (name == "IsTruncated") has_more = text == "true";
    if (name == "NextContinuationToken") token = text;
    if (objects.empty()) return;
    if (name == "Key") objects.back().name = text;
    if (name == "LastModified") objects.back().modified = parse_wide_time(text).value_or(0);
    if (name == "ETag") objects.back().version = text;
    if (name == "Size") objects.back().size = leading_number(text);
  }

  std::vector<ShelvedFile> objects;
  std::string token;
  bool has_more = false;
  bool is_whole = false;
};

// An object appears only once it is complete.
class Bucket final : public Shelf {
 public:
  Bucket(FeedPort& port, S3Path pattern) : port_(port), pattern_(std::move(pattern)) {
    if (pattern_.key.empty() || pattern_.key.ends_with('/')) pattern_.key += '*';
  }

  Listing list() override {
    Listing listing;
    const std::string prefix =
        percent_encoded(pattern_.key.substr(0, pattern_.key.find_first_of("*?[")));
    for (std::string from;;) {
      const ListedPage page =
          page_of(fmt::format("{}list-type=2{}{}", from, prefix.empty() ? "" : "&prefix=", prefix));
      for (ShelvedFile object : page.objects) {
        if (!meets_pattern(object.name) || object.name.ends_with('/') ||
            has_temporary_name(object.name))
          continue;
        object.name = fmt::format("s3://{}/{}", pattern_.bucket, object.name);
        listing.files.push_back(std::move(object));
      }
      if (!page.has_more) break;
      if (page.token.empty())
        throw Error("the bucket's server does not say where its list goes on");
      from = fmt::format("continuation-token={}&", percent_encoded(page.token));
    }
    std::ranges::sort(listing.files, {}, &ShelvedFile::name);
    return listing;
  }

  bool read(const ShelvedFile& file, const ByteSink& sink) override {
    for (std::uint64_t done = 0; done < file.size;) {
      WebhookRequest request = s3_request(port_.settings().s3, S3Path::of(file.name).value());
      request.most_bytes = std::min(kPartBytes, file.size - done);
      request.headers.push_back(
          fmt::format("Range: bytes={}-{}", done, done + request.most_bytes - 1));
      request.headers.push_back("If-Match: " + file.version);
      const WebhookResponse answer = port_.send(request);
      if (answer.status == 404 || answer.status == 412 || answer.status == 416) return false;
      if (is_fault_of_object(answer)) throw FileDenied(s3_failure(answer));
      if (answer.status / 100 != 2 || answer.is_cut || answer.body.size() != request.most_bytes)
        throw Error(fmt::format("cannot read {}: {}", file.name, s3_failure(answer)));
      sink(answer.body);
      done += answer.body.size();
    }
    return true;
  }

  [[nodiscard]] Nanos shortest_pause() const override { return kSecond; }  // each is paid for

 private:
  // Without wildcards it may be an object's name, or a folder's.
  [[nodiscard]] bool meets_pattern(const std::string& name) const {
    const auto meets = [&name](const std::string& pattern) {
      return fnmatch(pattern.c_str(), name.c_str(), FNM_PATHNAME) == 0;
    };
    return meets(pattern_.key) ||
           (pattern_.key.find_first_of("*?[") == std::string::npos && meets(pattern_.key + "/*"));
  }

  ListedPage page_of(const std::string& query) {
    WebhookRequest request = s3_request(port_.settings().s3, {pattern_.bucket, ""}, query);
    request.most_bytes = kPartBytes;
    const WebhookResponse answer = port_.send(request);
    if (answer.status != 200) throw Error(s3_failure(answer));
    std::string_view rest = answer.body;
    const auto next = [&rest] {
      return std::exchange(rest, rest.substr(std::min<std::size_t>(rest.size(), 1 << 20)))
          .substr(0, 1 << 20);
    };
    ListedPage page;
    read_xml({next}, page);
    if (!page.is_whole) throw Error("the endpoint's answer is no list of a bucket");
    return page;
  }

  FeedPort& port_;
  S3Path pattern_;
};

}  // namespace

std::unique_ptr<Shelf> open_bucket(FeedPort& port, const std::string& pattern) {
  return std::make_unique<Bucket>(port, S3Path::of(pattern).value());
}

}  // namespace recon
