#pragma once

#include <string_view>

#include "formats/statements/entry_writer.h"

// One reader for each format, of UTF-8 text. Each throws Error, with the line, for what it cannot
// read. The tests of a file's start take any bytes.
namespace recon {

// "camt.053" and so on, or nothing.
std::string_view camt_name(std::string_view start);
void read_camt(std::string_view text, EntryWriter& out);

std::string_view mt940_name(std::string_view start);
void read_mt940(std::string_view text, EntryWriter& out);
// Adds what field 86 says to an entry, from its lines.
void read_mt940_information(std::string_view lines, Entry& entry);

std::string_view bai2_name(std::string_view start);
void read_bai2(std::string_view text, EntryWriter& out);

std::string_view ofx_name(std::string_view start);
void read_ofx(std::string_view text, EntryWriter& out);

}  // namespace recon
