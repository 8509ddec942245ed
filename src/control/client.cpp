#include "control/client.h"

#include <fmt/format.h>

#include <algorithm>
#include <filesystem>
#include <stdexcept>
#include <system_error>

#include "control/protocol.h"

namespace millrace::control {
namespace {

std::optional<Message> exchange(const Socket& socket, const Message& request, std::size_t fields) {
  socket.send(request);
  Message reply = socket.receive();
  if (reply.size() > 1 && reply[0] == kError) throw std::runtime_error(reply[1]);
  if (reply.size() <= fields) return std::nullopt;
  reply.erase(reply.begin());
  return reply;
}

std::optional<RunningJob> describe(const Address& address) {
  constexpr int kPatienceSeconds = 5;
  const std::optional<Socket> socket = Socket::connect_to(address);
  if (!socket) return std::nullopt;
  RunningJob job{address, socket->peer_process()};
  socket->set_timeout(kPatienceSeconds);
  try {
    const std::optional<Message> reply = exchange(*socket, {std::string(kDescribe)}, 3);
    if (!reply || ((*reply)[1] != "running" && (*reply)[1] != "standby")) return std::nullopt;
    job.name = (*reply)[0];
    job.state = (*reply)[1];
    job.checkpoint_folder = (*reply)[2];
  } catch (const std::system_error&) {
    // One process that is paused must not hide the others.
    job.state = "silent";
  }
  return job;
}

/// A standby's folder need not exist yet.
std::filesystem::path resolved(const std::string& folder) {
  if (folder.find("://") != std::string::npos) return std::filesystem::path(folder) / "";
  std::error_code unreadable;
  const std::filesystem::path real = std::filesystem::weakly_canonical(std::filesystem::absolute(folder), unreadable);
  return (unreadable ? std::filesystem::path(folder) : real) / "";
}

std::string listed(const std::vector<RunningJob>& jobs) {
  std::string text;
  for (const RunningJob& job : jobs)
    text += fmt::format("{}{:?} (process {})", text.empty() ? "" : ", ", job.name, job.process);
  return text;
}

}  // namespace

std::optional<Message> RunningJob::try_to_ask(const Message& request, std::size_t fields) const {
  const std::optional<Socket> socket = Socket::connect_to(address);
  if (!socket) return std::nullopt;
  try {
    return exchange(*socket, request, fields);
  } catch (const std::system_error& error) {
    if (error.code() != std::errc::broken_pipe) throw;
    return std::nullopt;
  }
}

Message RunningJob::ask(const Message& request, std::size_t fields) const {
  std::optional<Message> reply = try_to_ask(request, fields);
  if (!reply) throw std::runtime_error(fmt::format("the job's process, {}, ended before it could answer", process));
  return *std::move(reply);
}

std::vector<RunningJob> find_jobs() {
  std::vector<RunningJob> jobs;
  for (const Address& address : list_addresses()) {
    if (std::optional<RunningJob> job = describe(address)) jobs.push_back(*std::move(job));
  }
  std::ranges::stable_sort(jobs, {}, &RunningJob::process);
  return jobs;
}

RunningJob find_job(const std::string& wanted) {
  const std::vector<RunningJob> all = find_jobs();
  std::vector<RunningJob> found = all;
  std::erase_if(found, [&wanted](const RunningJob& job) {
    return wanted.empty() || (job.name != wanted && std::to_string(job.process) != wanted &&
                              (job.checkpoint_folder.empty() || resolved(job.checkpoint_folder) != resolved(wanted)));
  });
  const auto is_standby = [](const RunningJob& job) { return job.state == "standby"; };
  if (!std::ranges::all_of(found, is_standby)) std::erase_if(found, is_standby);
  if (found.size() == 1) return found.front();
  if (!found.empty()) {
    throw std::runtime_error(
        fmt::format("{:?} fits several jobs: {}. Give a process id or a checkpoint folder", wanted, listed(found)));
  }
  if (all.empty()) {
    throw std::runtime_error(
        "no job of yours is running here. Run this command as the job's user, and in its container if it has one");
  }
  throw std::runtime_error(fmt::format(
      "no job has the name, process id or checkpoint folder {:?}. These are running: {}", wanted, listed(all)));
}

}  // namespace millrace::control
