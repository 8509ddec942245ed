#pragma once

#include <string>
#include <vector>

#include "control/socket.h"

namespace millrace::control {

/// A job on this machine that has yet to end.
struct RunningJob {
  /// Waits for the reply, and returns its fields, of which there are at least `fields`. Throws if the job reports an
  /// error, or has gone.
  Message ask(const Message& request, std::size_t fields) const;

  /// The same, but it returns nothing if the job has gone.
  std::optional<Message> try_to_ask(const Message& request, std::size_t fields) const;

  Address address;
  pid_t process = 0;
  std::string name{};
  std::string state{};  ///< "running", "standby", or "silent" if its process does not answer.
  std::string checkpoint_folder{};
};

/// Returns them in the order of their processes.
std::vector<RunningJob> find_jobs();

/// Finds the one job with that name, process id or checkpoint folder. Throws, and lists the jobs, if there is no
/// such job or more than one. A standby counts only by its process id, or if no other job fits.
RunningJob find_job(const std::string& wanted);

}  // namespace millrace::control
