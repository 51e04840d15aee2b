#include "tests/support/process.h"

#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <condition_variable>
#include <csignal>
#include <deque>
#include <fstream>
#include <future>
#include <mutex>
#include <sstream>
#include <system_error>

namespace recon::test {
namespace fs = std::filesystem;
namespace {

constexpr int kCannotRun = 127;

// The kernel sends the parent-death signal when the forking *thread* ends, so every child is forked
// by this one, which lasts as long as the process.
class ForkingThread {
 public:
  static pid_t run(std::packaged_task<pid_t()> task) {
    static auto* const instance = new ForkingThread;  // never destroyed, as its thread never ends
    auto result = task.get_future();
    {
      const std::lock_guard lock(instance->mutex_);
      instance->tasks_.push_back(std::move(task));
    }
    instance->wake_.notify_one();
    return result.get();
  }

 private:
  ForkingThread() { std::thread(&ForkingThread::serve, this).detach(); }

  [[noreturn]] void serve() {
    std::unique_lock lock(mutex_);
    for (;;) {
      wake_.wait(lock, [this] { return !tasks_.empty(); });
      tasks_.front()();
      tasks_.pop_front();
    }
  }

  std::mutex mutex_;
  std::condition_variable wake_;
  std::deque<std::packaged_task<pid_t()>> tasks_;
};

std::vector<std::string> environment_with(const std::map<std::string, std::string>& added) {
  std::vector<std::string> entries;
  for (char** entry = environ; *entry != nullptr; ++entry) {
    const std::string text = *entry;
    const std::string name = text.substr(0, text.find('='));
    if (!name.starts_with("NATS_") && name != "RECON_SERVER" && !added.contains(name))
      entries.push_back(text);
  }
  for (const auto& [name, value] : added) entries.emplace_back(name).append("=").append(value);
  return entries;
}

std::vector<char*> pointers_to(std::vector<std::string>& strings) {
  std::vector<char*> pointers;
  pointers.reserve(strings.size() + 1);
  for (std::string& text : strings) pointers.push_back(text.data());
  pointers.push_back(nullptr);
  return pointers;
}

// Prepared before the fork, since the child of a threaded process must not allocate.
struct Launch {
  std::vector<char*> argv;
  std::vector<char*> envp;
  fs::path directory, in, out, err;
  pid_t parent = getpid();
};

void redirect(int target, const fs::path& path, int flags) {
  const int file = open(path.c_str(), flags);
  if (file < 0 || dup2(file, target) < 0) _exit(kCannotRun);
  if (file != target) close(file);
}

[[noreturn]] void become(const Launch& launch) {
  setpgid(0, 0);
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  if (getppid() != launch.parent) _exit(kCannotRun);

  // A shell starts its background jobs with SIGINT ignored, and that would be inherited.
  for (const int number : {SIGINT, SIGQUIT, SIGTERM, SIGHUP, SIGPIPE}) std::signal(number, SIG_DFL);
  sigset_t none;
  sigemptyset(&none);
  sigprocmask(SIG_SETMASK, &none, nullptr);

  redirect(STDIN_FILENO, launch.in, O_RDONLY);
  redirect(STDOUT_FILENO, launch.out, O_WRONLY | O_APPEND);
  redirect(STDERR_FILENO, launch.err, O_WRONLY | O_APPEND);
  closefrom(STDERR_FILENO + 1);
  if (launch.directory.empty() || chdir(launch.directory.c_str()) == 0) {
    execvpe(launch.argv[0], launch.argv.data(), launch.envp.data());
  }
  _exit(kCannotRun);
}

// The parent of a living process.
std::optional<pid_t> parent_of(const fs::path& proc_entry) {
  std::string stat;
  std::getline(std::ifstream(proc_entry / "stat"), stat);
  const std::size_t name_end = stat.rfind(')');
  if (name_end == std::string::npos) return std::nullopt;
  char state = 0;
  pid_t parent = 0;
  std::istringstream(stat.substr(name_end + 1)) >> state >> parent;
  if (state == 'Z' || state == 'X') return std::nullopt;
  return parent;
}

}  // namespace

Process::Process(std::vector<std::string> args, const ProcessOptions& options) {
  std::vector<std::string> environment = environment_with(options.env);
  const Launch launch{.argv = pointers_to(args),
                      .envp = pointers_to(environment),
                      .directory = options.directory,
                      .in = files_.write("in", options.input),
                      .out = files_.write("out", ""),
                      .err = files_.write("err", "")};
  pid_ = ForkingThread::run(std::packaged_task<pid_t()>([&launch] {
    const pid_t pid = fork();
    if (pid < 0) throw std::system_error(errno, std::generic_category(), "fork");
    if (pid == 0) become(launch);
    setpgid(pid, pid);  // on both sides, so that the group exists whichever runs first
    return pid;
  }));
}

Process::~Process() {
  signal_group(SIGKILL);
  kill();
}

bool Process::running() {
  reap(WNOHANG);
  return !status_;
}

void Process::signal(int number) {
  if (!running()) return;
  ::kill(pid_, number);
  if (number != SIGSTOP) return;
  // On a busy machine its other threads go on working until one of them has taken the signal.
  siginfo_t info{};
  waitid(P_PID, static_cast<id_t>(pid_), &info, WSTOPPED | WEXITED | WNOWAIT);
}

void Process::signal_group(int number) {
  if (running()) ::kill(-pid_, number);
}

std::optional<int> Process::wait(std::chrono::milliseconds timeout) {
  return eventually([this] { return !running(); }, timeout) ? status_ : std::nullopt;
}

std::optional<int> Process::stop(std::chrono::milliseconds timeout) {
  signal(SIGTERM);
  signal(SIGCONT);
  return wait(timeout);
}

void Process::kill() {
  signal(SIGKILL);
  reap(0);
}

std::string Process::out() const { return read_file(files_ / "out"); }

std::string Process::err() const { return read_file(files_ / "err"); }

void Process::reap(int wait_flags) {
  int status = 0;
  if (status_ || TEMP_FAILURE_RETRY(waitpid(pid_, &status, wait_flags)) != pid_) return;
  status_ = WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
}

RunResult run(const std::vector<std::string>& args, const ProcessOptions& options,
              std::chrono::milliseconds timeout) {
  Process process(args, options);
  const std::optional<int> status = process.wait(timeout);
  if (!status) throw std::runtime_error(args[0] + " did not end in time:\n" + process.err());
  return {.status = *status, .out = process.out(), .err = process.err()};
}

bool is_alive(pid_t pid) { return parent_of(fs::path("/proc") / std::to_string(pid)).has_value(); }

std::vector<pid_t> children_of(pid_t parent) {
  std::vector<pid_t> children;
  for (const fs::directory_entry& entry : fs::directory_iterator("/proc")) {
    const std::string name = entry.path().filename();
    const bool is_process = name.find_first_not_of("0123456789") == std::string::npos;
    if (is_process && parent_of(entry) == parent) children.push_back(std::stoi(name));
  }
  return children;
}

}  // namespace recon::test
