#pragma once

#include <filesystem>

namespace recon {

// The nats-server to embed: the one beside this program, else RECON_NATS_SERVER, else one on PATH.
// Throws Error if there is none.
std::filesystem::path find_nats_server();

// Throws Error unless the program is a nats-server of a version that is safe to use.
void check_nats_server(const std::filesystem::path& binary);

}  // namespace recon
