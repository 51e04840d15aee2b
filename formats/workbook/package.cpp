#include "formats/workbook/package.h"

#include <absl/cleanup/cleanup.h>
#include <fmt/format.h>
#include <zip.h>

#include "base/error.h"
#include "base/temp_file.h"
#include "formats/files/input_file.h"

namespace recon {
namespace {

[[noreturn]] void fail_as_damaged(std::string_view cause) {
  throw Error(fmt::format("the workbook is damaged or cut short ({}); get it again", cause));
}

}  // namespace

Package::Package(std::string_view bytes, std::size_t most)
    : archive_(nullptr, zip_discard), most_(most) {
  zip_error_t error;
  zip_error_init(&error);
  const absl::Cleanup release = [&error] { zip_error_fini(&error); };
  zip_source_t* const source = zip_source_buffer_create(bytes.data(), bytes.size(), 0, &error);
  if (source != nullptr) archive_.reset(zip_open_from_source(source, ZIP_RDONLY, &error));
  if (archive_) return;
  zip_source_free(source);
  fail_as_damaged(zip_error_strerror(&error));
}

bool Package::has(const std::string& part) const {
  return zip_name_locate(archive_.get(), part.c_str(), ZIP_FL_NOCASE) >= 0;
}

void Package::read(const std::string& part, XmlHandler& handler) {
  const std::unique_ptr<zip_file_t, int (*)(zip_file_t*)> file(
      zip_fopen(archive_.get(), part.c_str(), ZIP_FL_NOCASE), zip_fclose);
  zip_stat_t stated;
  if (!file || zip_stat(archive_.get(), part.c_str(), ZIP_FL_NOCASE, &stated) != 0) {
    fail_as_damaged(fmt::format("{}: {}", part, zip_strerror(archive_.get())));
  }
  if (stated.size > most_ - unpacked_) throw TooLarge(most_);
  std::string buffer(64 * std::size_t{1024}, '\0');
  const auto next = [&] {
    const zip_int64_t count = zip_fread(file.get(), buffer.data(), buffer.size());
    if (count < 0) fail_as_damaged(zip_file_strerror(file.get()));
    unpacked_ += static_cast<std::size_t>(count);
    if (unpacked_ > most_) throw TooLarge(most_);
    return std::string_view(buffer).substr(0, static_cast<std::size_t>(count));
  };
  try {
    read_xml({.next = next}, handler);
  } catch (const TooLarge&) {
    throw;
  } catch (const TempFileFailure&) {
    throw;
  } catch (const Error& error) {
    throw Error(fmt::format("{}: {}", part, error.what()));
  }
}

}  // namespace recon
