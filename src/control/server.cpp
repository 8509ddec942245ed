#include "control/server.h"

#include <fmt/format.h>
#include <unistd.h>

#include <stdexcept>
#include <system_error>
#include <utility>

#include "base/process_name.h"
#include "control/absolute_folder.h"
#include "control/protocol.h"
#include "millrace/base/log.h"
#include "runner/state_name.h"

namespace millrace::control {
namespace {

constexpr std::chrono::milliseconds kAtOnce{0};

}  // namespace

Server::Server(std::shared_ptr<runner::Job> job, PipelineOptions options, bool is_stream)
    : job_(std::move(job)),
      options_(std::move(options)),
      is_stream_(is_stream),
      checkpoint_folder_(absolute_folder(options_.checkpoint_dir)),
      listener_(Socket::listen_at({::geteuid(), detail::random_token()})),
      acceptor_([this] { accept_requests(); }) {}

Server::~Server() {
  listener_.close();
  acceptor_.join();
}

void Server::accept_requests() {
  while (true) {
    try {
      std::optional<Socket> connection = listener_.accept_owner();
      if (!connection) return;
      requests_.remove_if(
          [](const std::future<void>& each) { return each.wait_for(kAtOnce) == std::future_status::ready; });
      // The future keeps its function, so the connection is moved out of that, and closes with the request.
      requests_.push_back(std::async(
          std::launch::async, [this, own = *std::move(connection)]() mutable { serve(Socket(std::move(own))); }));
    } catch (const std::exception& error) {
      log(LogLevel::kWarning, fmt::format("cannot answer the millrace command: {}", error.what()));
    }
  }
}

/// If the other end has gone, this throws into a future that nobody reads. What it asked for is done all the same.
void Server::serve(const Socket& connection) const {
  constexpr int kPatienceSeconds = 5;
  connection.set_timeout(kPatienceSeconds);
  const Message request = connection.receive();
  Message reply;
  try {
    reply = answer(request);
    reply.emplace(reply.begin(), kOk);
  } catch (const std::exception& error) {
    reply = {std::string(kError), options_.redact(error.what())};
  }
  connection.send(reply);
}

Message Server::answer(const Message& request) const {
  const std::string verb = request.empty() ? "" : request[0];
  const std::string folder = request.size() > 1 ? request[1] : "";
  if (verb == kDescribe) return {options_.redact(options_.job_name), state(), options_.redact(checkpoint_folder_)};
  if (verb == kProgress) return {state(), job_->progress(false), job_->progress(true)};
  if (verb == kSavepoint) return {std::to_string(job_->take_savepoint(folder, runner::SavepointAt::kNow))};
  if (verb == kStop) return stop(folder);
  if (verb != kDrain) throw std::runtime_error("the job was built with a release of Millrace that cannot do that");
  if (!is_stream_) throw std::runtime_error("a batch job ends by itself, and cannot be drained");
  log(LogLevel::kWarning, "draining, as the millrace command has asked");
  job_->drain();
  return {await_end()};
}

Message Server::stop(const std::string& savepoint) const {
  std::string checkpoint;
  if (savepoint.empty()) {
    job_->stop();
  } else {
    checkpoint = std::to_string(job_->take_savepoint(savepoint, runner::SavepointAt::kStop));
  }
  return {await_end(), checkpoint};
}

std::string Server::await_end() const {
  if (job_->wait(std::nullopt) == JobState::kFailed)
    throw std::runtime_error(fmt::format("the job has failed: {}", job_->error().what()));
  return state();
}

std::string Server::state() const {
  if (const JobState state = job_->wait(kAtOnce); state != JobState::kRunning)
    return std::string(runner::name_of(state));
  return job_->status().phase == runner::JobStatus::Phase::kAwaitingLease ? "standby" : "running";
}

}  // namespace millrace::control
