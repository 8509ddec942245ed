#include "base/process_name.h"

#include <fmt/format.h>
#include <unistd.h>

#include <cerrno>
#include <charconv>
#include <csignal>
#include <filesystem>
#include <random>

#include "millrace/base/clock.h"
#include "millrace/base/hash.h"

namespace millrace::detail {
namespace {

/// The prefix is the same for all processes that mean the same by a process id, and for no others.
const std::string& local_prefix() {
  static const std::string prefix = [] {
    const std::string& boot = boot_id();
    std::error_code unknown;
    const std::string pids = std::filesystem::read_symlink("/proc/self/ns/pid", unknown);
    return fmt::format("{:016x}:", hash_bytes(boot.empty() || unknown ? random_token() : boot + pids));
  }();
  return prefix;
}

}  // namespace

std::string random_token() {
  std::random_device source;
  return fmt::format("{:08x}{:08x}", source(), source());
}

std::string name_this_process() { return fmt::format("{}{}:{}", local_prefix(), ::getpid(), random_token()); }

bool is_known_to_be_dead(std::string_view name) {
  if (!name.starts_with(local_prefix())) return false;
  pid_t pid = 0;
  std::from_chars(name.begin() + local_prefix().size(), name.end(), pid);
  return pid > 0 && ::kill(pid, 0) != 0 && errno == ESRCH;
}

}  // namespace millrace::detail
