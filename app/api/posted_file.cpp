#include "app/api/posted_file.h"

#include <fmt/format.h>

#include "app/ops/request.h"
#include "formats/csv/layout.h"
#include "formats/extract/limits.h"
#include "formats/files/file_messages.h"
#include "formats/files/text_encoding.h"
#include "formats/statements/statement_file.h"
#include "formats/workbook/sheet_table.h"

namespace recon {
namespace {

constexpr std::size_t kMaxPostedFileBytes = std::size_t{256} << 20;  // unpacked

}  // namespace

bool is_posted_file(std::string_view body, const Source& source) {
  if (source.format == Format::kProtobuf || source.format == Format::kAvro) return false;
  return is_workbook(body) || is_old_workbook(body) ||
         (source.format != Format::kCsv && is_statement(body));
}

PostedFile read_posted_file(std::string_view body, std::string_view charset, const Source& source) {
  PipeRoom room = usual_room();
  room.most = kMaxPostedFileBytes;
  const std::string_view encoding =
      layout_of(source).encoding.empty() ? known_encoding(charset) : "";
  PostedFile posted;
  bool is_too_large = false;
  try {
    const FileMessages messages("the body", FileContent::of_bytes(body, room), source, {encoding});
    messages.for_each([&](const FileMessage& message) {
      posted.bytes += message.body.size();
      is_too_large =
          posted.records.size() == kMaxRecordsInMessage || posted.bytes > kMaxExpandedBytes;
      if (is_too_large) {
        throw Error(fmt::format("the body makes more than {} events or {} MiB; use recon send",
                                kMaxRecordsInMessage, kMaxExpandedBytes >> 20));
      }
      posted.records.push_back(
          {std::string(message.body), std::string(message.headers), message.line});
    });
    posted.findings = statement_findings({&messages.file()});
  } catch (const Error& error) {
    is_too_large |= dynamic_cast<const TooLarge*>(&error) != nullptr;
    throw BadRequest(fmt::format("{}. Nothing is stored", error.what()), is_too_large ? 413 : 400);
  }
  return posted;
}

}  // namespace recon
