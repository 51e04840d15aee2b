#include "app/nats_options.h"

namespace recon {

void ConnectOptions::add_to(std::vector<Option>& options, std::string help) {
  options.push_back({"--nats", &urls, std::move(help), "URLS", "NATS_URL"});
}

}  // namespace recon
