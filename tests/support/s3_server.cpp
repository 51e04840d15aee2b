#include "tests/support/s3_server.h"

#include <absl/strings/str_replace.h>
#include <fmt/core.h>

#include <stdexcept>

namespace recon::test {
namespace {

constexpr const char* kSeaweed = RECON_BUILD_DIR "/deps/sources/bin/weed";
constexpr const char* kIdentities = R"({"identities": [{"name": "test", "actions": ["Admin"],
  "credentials": [{"accessKey": "tester", "secretKey": "s3-secret-word"}]}]})";

}  // namespace

bool S3Server::is_installed() { return std::filesystem::exists(kSeaweed); }

S3Server::S3Server() {
  std::vector<std::string> command = {
      kSeaweed,
      "server",
      "-ip=127.0.0.1",
      "-master.telemetry=false",
      "-master.volumeSizeLimitMB=64",
      "-volume.max=0",
      "-dir=" + folder_.path().string(),
      "-s3",
      "-filer.localSocket=filer",
      "-s3.localSocket=s3",
      "-s3.config=" + folder_.write("s3.json", kIdentities).string(),
      fmt::format("-s3.port={}", port_)};
  for (const char* port : {"master.port", "master.port.grpc", "volume.port", "volume.port.grpc",
                           "filer.port", "filer.port.grpc", "s3.port.grpc", "s3.port.iceberg"})
    command.push_back(fmt::format("-{}={}", port, free_port()));
  Process& process = process_.emplace(command, ProcessOptions{.directory = folder_.path()});
  if (!eventually([&] { return !process.running() || try_put("drop", ""); }) || !process.running())
    throw std::runtime_error("SeaweedFS did not start:\n" + process.err());
}

bool S3Server::try_put(const std::string& path, const std::string& body) const {
  return run({"curl", "--silent", "--fail", "--noproxy", "*", "--aws-sigv4", "aws:amz:us-east-1:s3",
              "--user", "tester:s3-secret-word", "-H", "x-amz-content-sha256: UNSIGNED-PAYLOAD",
              "-H", "Content-Type: application/octet-stream", "-X", "PUT", "--data-binary", "@-",
              fmt::format("http://127.0.0.1:{}/{}", port_, path)},
             {.input = body})
             .status == 0;
}

void S3Server::put(const std::string& key, const std::string& body) const {
  const std::string path =
      "drop/" + absl::StrReplaceAll(url_encoded(key), {{"%2F", "/"}, {"%2E", "."}, {"%2D", "-"}});
  if (!eventually([&] { return try_put(path, body); }))
    throw std::runtime_error("cannot put " + key + ":\n" + process_.value().err());
}

std::map<std::string, std::string> S3Server::environment() const {
  return {{"AWS_ENDPOINT_URL_S3", fmt::format("http://127.0.0.1:{}", port_)},
          {"AWS_REGION", "us-east-1"},
          {"AWS_ACCESS_KEY_ID", "tester"},
          {"AWS_SECRET_ACCESS_KEY", "s3-secret-word"},
          {"AWS_SESSION_TOKEN", ""}};
}

}  // namespace recon::test
