#include "app/cli/asking.h"

#include <poll.h>
#include <unistd.h>

#include <iostream>

#include "base/terminal.h"
#include "base/text.h"

namespace recon {

std::string ask_user(std::string_view question) {
  constexpr int kPipePatienceMs = 3000;
  const bool asking = is_terminal(stdin);
  if (asking) std::cerr << question << ' ';
  pollfd input{.fd = STDIN_FILENO, .events = POLLIN, .revents = 0};
  std::string typed;
  if (asking || poll(&input, 1, kPipePatienceMs) == 1) std::getline(std::cin, typed);
  return std::string(trim(typed));
}

}  // namespace recon
