#include "beam/portable/subprocess.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <csignal>
#include <cstring>
#include <string_view>

#include "base/descriptor.h"

namespace millrace::portable {
namespace {

std::vector<char*> pointers_to(const std::vector<std::string>& texts) {
  std::vector<char*> pointers;
  pointers.reserve(texts.size());
  for (const std::string& text : texts) pointers.push_back(const_cast<char*>(text.c_str()));
  return pointers;
}

}  // namespace

Subprocess::Subprocess(const Command& command) {
  // All is made ready first, since the child of a process with threads may not allocate.
  std::vector<char*> arguments = pointers_to(command.arguments);
  std::vector<char*> variables = pointers_to(command.variables);
  for (char** each = environ; *each != nullptr; ++each) {
    const std::string_view name(*each, std::strcspn(*each, "=") + 1);
    if (std::ranges::none_of(command.variables, [name](const std::string& own) { return own.starts_with(name); }))
      variables.push_back(*each);
  }
  arguments.push_back(nullptr);
  variables.push_back(nullptr);
  const std::string failure = fmt::format(
      "cannot execute {}: it is missing, may not be run from there, or is for "
      "another kind of machine\n",
      command.arguments.front());

  std::array<int, 2> ends{};
  if (::pipe2(ends.data(), O_CLOEXEC) != 0) detail::throw_errno("start", command.arguments.front());
  id_ = ::fork();
  if (id_ == 0) {
    constexpr int kCannotExecute = 127;
    ::prctl(PR_SET_PDEATHSIG, SIGKILL);
    ::dup2(ends[1], STDERR_FILENO);
    if (command.joins_output) ::dup2(ends[1], STDOUT_FILENO);
    [[maybe_unused]] const int moved = ::chdir(command.folder.c_str());
    ::execvpe(arguments.front(), arguments.data(), variables.data());
    [[maybe_unused]] const ssize_t written = ::write(STDERR_FILENO, failure.data(), failure.size());
    ::_exit(kCannotExecute);
  }
  ::close(ends[1]);
  errors_ = ends[0];
  if (id_ > 0) return;
  ::close(errors_);
  detail::throw_errno("start", command.arguments.front());
}

Subprocess::~Subprocess() {
  if (!ended_) {
    ::kill(id_, SIGKILL);
    ::waitpid(id_, nullptr, 0);
  }
  ::close(errors_);
}

std::string Subprocess::read_line() {
  std::string line;
  for (char next = 0; next != '\n' && TEMP_FAILURE_RETRY(::read(errors_, &next, 1)) == 1;) line += next;
  return line;
}

std::string Subprocess::read_last_lines() {
  constexpr std::size_t kMostKept = 3000;
  std::string said;
  for (std::string line; !(line = read_line()).empty();) {
    said += line;
    if (said.size() > kMostKept) said.erase(0, said.size() - kMostKept);
  }
  return said;
}

void Subprocess::interrupt() const { ::kill(id_, SIGINT); }

std::string Subprocess::wait() {
  int status = 0;
  TEMP_FAILURE_RETRY(::waitpid(id_, &status, 0));
  ended_ = true;
  if (WIFSIGNALED(status)) return fmt::format("was killed by signal {}", WTERMSIG(status));
  return WEXITSTATUS(status) == 0 ? "" : fmt::format("exited with status {}", WEXITSTATUS(status));
}

}  // namespace millrace::portable
