#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "formats/input_file.h"

// Turns bytes into UTF-8. Encodings go by the names of encoding_names().
namespace recon {

inline constexpr std::string_view kUtf8 = "utf-8";
inline constexpr std::string_view kWindows1252 = "windows-1252";

std::span<const std::string_view> encoding_names();

// Our name for what a user calls an encoding, such as "UTF8" or "cp1252". Empty if there is none.
std::string_view known_encoding(std::string_view name);

// The encoding that a byte-order mark names, which is then removed. Empty if there is none.
std::string_view take_byte_order_mark(std::string_view& bytes);

// UTF-16 in either order, if the zeros in the first bytes show it. Otherwise empty.
std::string_view unmarked_utf16(std::string_view bytes);

enum class EncodingGuess : std::uint8_t {
  kDamagedUtf8,  // or a script that Windows-1252 does not have
  kOnly1252,
  kMostly1252,  // a few of its letters, with the punctuation after them, would pass for UTF-8
  kEither,
};

// For a file that is not valid UTF-8. May read it all.
EncodingGuess survey_encoding(const InputFile& file);

// What is not valid in the encoding becomes a byte that is not valid in UTF-8, so that whoever
// reads that place rejects it. `read` is told of each part of `bytes` that has been used.
void decode_text(std::string_view bytes, std::string_view encoding, const ByteSink& sink,
                 const ByteSink& read = {});
std::string decoded_text(std::string_view bytes, std::string_view encoding);

// False if accents are characters of their own where Unicode has a composed one.
bool is_composed(std::string_view text);

// A name without its case, spaces, underscores and hyphens, and with one form of each character.
std::string loose_name(std::string_view name);

// The text, and the same with its accents joined to their letters and apart from them, each once.
std::vector<std::string> spellings_of(const std::string& text);

}  // namespace recon
