#pragma once

#include <functional>
#include <string>
#include <vector>

#include "app/ops/request.h"
#include "app/print/exit_status.h"

// A command describes itself with these, so that one file alone includes the CLI library.
namespace recon {

struct Command {
  std::string name;
  std::string summary;
  std::string examples;
  std::vector<Option> options;  // their values are owned by `run`
  // Returns the exit status. An exception is printed as one message, with status 2.
  std::function<int()> run;
};

Command approve_command();
Command assign_command();
Command breaks_command();
Command comment_command();
Command decline_command();
Command login_command();
Command logout_command();
Command reopen_command();
Command token_command();
Command check_command();
Command demo_command();
Command explain_command();
Command init_command();
Command link_command();
Command load_command();
Command match_command();
Command parked_command();
Command redrive_command();
Command rejected_command();
Command remove_command();
Command replay_command();
Command apply_command();
Command report_command();
Command resolve_command();
Command send_command();
Command serve_command();
Command status_command();
Command unlink_command();
Command verify_command();
Command watch_command();

}  // namespace recon
