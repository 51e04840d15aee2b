#include "app/cli/cli.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <poll.h>
#include <unistd.h>

#include <CLI/CLI.hpp>
#include <algorithm>
#include <csignal>
#include <cstdio>
#include <iostream>
#include <sstream>

#include "app/cli/command.h"
#include "app/cli/completion.h"
#include "app/cli/nats_options.h"
#include "base/error.h"
#include "base/nearest_name.h"
#include "base/terminal.h"
#include "base/text.h"

namespace recon {

namespace {

// What a shell reports for a program that SIGPIPE ended.
constexpr int kExitOutputClosed = 128 + SIGPIPE;

constexpr const char* kSummary = "recon checks that streams or files of events agree, key by key.";
constexpr const char* kExamples =
    "recon demo\n"
    "recon match orders.csv payments.csv --key order_id --compare amount\n"
    "recon serve -c recon.yaml\n"
    "recon help match";

std::vector<Command> all_commands() {
  std::vector<Command> commands;
  for (const auto make :
       {demo_command,    init_command,     match_command,   check_command,  serve_command,
        send_command,    load_command,     status_command,  breaks_command, explain_command,
        watch_command,   rejected_command, parked_command,  assign_command, comment_command,
        resolve_command, approve_command,  decline_command, reopen_command, link_command,
        unlink_command,  redrive_command,  verify_command,  report_command, replay_command,
        apply_command,   remove_command,   login_command,   logout_command, token_command}) {
    commands.push_back(make());
  }
  commands.push_back(completion_command(all_commands));
  return commands;
}

std::string introduction(const std::string& summary, const std::string& examples) {
  if (examples.empty()) return summary + "\n";
  std::string text = summary + "\n\nExamples:\n";
  std::istringstream lines(examples);
  const char* const indent = examples.starts_with(' ') ? "" : "  ";
  for (std::string line; std::getline(lines, line);) text += indent + line + "\n";
  return text;
}

std::string overview(const std::vector<Command>& commands) {
  std::string text = introduction(kSummary, kExamples);
  text += "\nUsage: recon COMMAND [OPTIONS]\n\nCommands:\n";
  for (const Command& command : commands) {
    text += fmt::format("  {:<10}  {}\n", command.name, command.summary);
  }
  return text +
         "\nOptions:\n"
         "  -h,--help  Show this help, or after a command its own\n"
         "  --version  Show the version\n"
         "\nExit status: 0 fine, 1 findings, or a request that waits for approval, 2 could not do "
         "the "
         "job.\n";
}

// CLI11 would split an argument such as ["a","b"], which is a compound key, into a list. A leading
// NUL, which no argument can hold, gets it through whole.
std::string shielded(const std::string& argument) {
  return argument.starts_with('[') || argument.starts_with('{') ? '\0' + argument : argument;
}
std::string unshielded(const std::string& argument) {
  return argument.substr(argument.starts_with('\0') ? 1 : 0);
}

CLI::Option* add_option(CLI::App& app, const Option& option) {
  if (bool* const* flag = std::get_if<bool*>(&option.value)) {
    return app.add_flag(option.names, **flag, option.help);
  }
  CLI::Option* added = nullptr;
  const bool positional = !option.names.starts_with('-');
  if (std::string* const* text = std::get_if<std::string*>(&option.value)) {
    added = app.add_option(option.names, **text, option.help);
  } else {
    added = app.add_option(option.names, *std::get<std::vector<std::string>*>(option.value),
                           option.help);
    // One value each time, so that the positional arguments after it stay theirs.
    if (!positional) added->allow_extra_args(false);
  }
  added->transform(unshielded);
  return added->type_name(positional || !option.value_name.empty() ? option.value_name : "VALUE");
}

[[noreturn]] void fail_unexpected(const CLI::App& app, const std::string& argument) {
  std::vector<std::string> names;
  for (const CLI::Option* option : app.get_options()) {
    for (const std::string& name : option->get_lnames()) names.push_back("--" + name);
  }
  if (!argument.starts_with("--")) {
    throw Error(fmt::format("unexpected argument \"{}\"; see {} --help", argument, app.get_name()));
  }
  const std::vector<std::string_view> known(names.begin(), names.end());
  const std::string typed = argument.substr(0, argument.find('='));
  throw Error(fmt::format("unknown option {}; did you mean {}? See {} --help", typed,
                          nearest_name(typed, known), app.get_name()));
}

// A shell gives one for an unset variable. Taken as absent, a filter would select everything.
void refuse_blank_values(const CLI::App& app) {
  const auto is_blank = [](const std::string& value) { return trim(value).empty(); };
  for (const CLI::Option* option : app.get_options()) {
    if (!option->nonpositional() || std::ranges::none_of(option->results(), is_blank)) continue;
    throw Error(fmt::format("{} is empty; give it a value, or leave it out", option->get_name()));
  }
}

int run_command(const Command& command, const std::vector<std::string>& arguments) {
  CLI::App app(introduction(command.summary, command.examples), "recon " + command.name);
  app.set_help_flag("-h,--help", "Show this help");
  app.get_formatter()->label("Positionals", "Arguments");
  app.get_formatter()->label("REQUIRED", "(required)");
  app.get_formatter()->column_width(34);
  for (const Option& option : command.options) {
    CLI::Option* const added = add_option(app, option)->required(option.required);
    if (!option.environment.empty()) added->envname(option.environment);
    if (!option.is_listed) added->group("");
  }
  std::vector<std::string> reversed;
  std::transform(arguments.rbegin(), arguments.rend(), std::back_inserter(reversed), shielded);
  try {
    app.parse(reversed);
  } catch (const CLI::CallForHelp&) {
    write_output(app.help());
    return kExitFine;
  } catch (const CLI::ParseError& error) {
    // A mistyped option is the cause of whatever else went wrong.
    for (const std::string& argument : app.remaining()) {
      if (argument != "--") fail_unexpected(app, unshielded(argument));
    }
    for (const CLI::Option* option : app.get_options()) {
      if (option->get_expected_max() == 1 && option->count() > 1) {
        throw Error(fmt::format("{} is given more than once; keep one", option->get_name()));
      }
    }
    throw Error(fmt::format("{}; see {} --help", error.what(), app.get_name()));
  }
  refuse_blank_values(app);
  return command.run();
}

const Command& find_command(const std::vector<Command>& commands, const std::string& name) {
  const auto found = std::ranges::find(commands, name, &Command::name);
  if (found != commands.end()) return *found;
  if (name.starts_with('-')) {
    throw Error(fmt::format("a command must come before {}; see recon --help",
                            name.substr(0, name.find('='))));
  }
  std::vector<std::string_view> known;
  known.reserve(commands.size());
  for (const Command& command : commands) {
    // A guess is followed without much thought, and this one deletes.
    if (command.name != "remove") known.emplace_back(command.name);
  }
  throw Error(fmt::format(R"(unknown command "{}"; did you mean "{}"? See recon --help)", name,
                          nearest_name(name, known)));
}

int dispatch(const std::vector<std::string>& arguments) {
  const std::vector<Command> commands = all_commands();
  if (arguments.empty()) {
    std::cerr << overview(commands);
    return kExitFailed;
  }
  const std::string& first = arguments.front();
  if (first == "--version" || first == "version") {
    write_output("recon " RECON_VERSION "\n");
    return kExitFine;
  }
  if (first == "--help" || first == "-h" || first == "help") {
    if (arguments.size() > 1 && arguments[1] == "nats") {
      write_output(nats_help());
      return kExitFine;
    }
    if (arguments.size() > 1 && !arguments[1].starts_with('-')) {
      return run_command(find_command(commands, arguments[1]), {"--help"});
    }
    write_output(overview(commands));
    return kExitFine;
  }
  return run_command(find_command(commands, first), {arguments.begin() + 1, arguments.end()});
}

// A closed standard stream would hand its number, and what is written to it, to the next file or
// socket that is opened. Writes to this stand-in fail, as they should.
void occupy_standard_streams() {
  for (const int stream : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) {
    if (::fcntl(stream, F_GETFD) == -1) ::open("/dev/null", O_RDONLY);
  }
}

bool output_has_no_reader() {
  pollfd output{.fd = STDOUT_FILENO};
  return ::poll(&output, 1, 0) == 1 && (output.revents & (POLLERR | POLLHUP)) != 0;
}

// A message may list things on indented lines of its own. Any other line break came from input.
void report_error(std::string_view message) {
  std::string text = "recon: ";
  for (std::size_t end = 0; (end = message.find("\n  ")) != std::string_view::npos;) {
    text += printable(message.substr(0, end)) + "\n";
    message.remove_prefix(end + 1);
  }
  std::cerr << text + printable(message) + "\n";
}

}  // namespace

int run_command_line(int argc, const char* const* argv) {
  occupy_standard_streams();
  // A peer that closes its socket must not end the process. Writers see EPIPE instead.
  static_cast<void>(std::signal(SIGPIPE, SIG_IGN));
  try {
    const int status = dispatch({argv + std::min(argc, 1), argv + argc});
    flush_output();
    if (std::ferror(stdout) != 0) throw Error("cannot write to standard output");
    return status;
  } catch (const OutputClosed&) {
    return kExitOutputClosed;
  } catch (const std::bad_alloc&) {
    report_error("out of memory");
  } catch (const std::exception& error) {
    if (std::ferror(stdout) != 0 && output_has_no_reader()) return kExitOutputClosed;
    report_error(error.what());
  }
  return kExitFailed;
}

}  // namespace recon
