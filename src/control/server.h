#pragma once

#include <future>
#include <list>
#include <memory>
#include <string>
#include <thread>

#include "control/socket.h"
#include "millrace/options/pipeline_options.h"
#include "runner/job.h"

namespace millrace::control {

/// Answers the `millrace` command for one job. Each request has a thread of its own, since a savepoint may take long.
class Server {
 public:
  /// Throws `std::system_error`.
  Server(std::shared_ptr<runner::Job> job, PipelineOptions options, bool is_stream);
  Server(const Server&) = delete;
  Server& operator=(const Server&) = delete;

  /// Waits for the replies that are under way, so the job must have ended.
  ~Server();

 private:
  void accept_requests();
  void serve(const Socket& connection) const;
  Message answer(const Message& request) const;
  Message stop(const std::string& savepoint) const;
  std::string await_end() const;
  std::string state() const;

  const std::shared_ptr<runner::Job> job_;
  const PipelineOptions options_;
  const bool is_stream_;
  const std::string checkpoint_folder_;
  const Socket listener_;
  std::list<std::future<void>> requests_;  // Only the acceptor uses it.
  std::thread acceptor_;
};

}  // namespace millrace::control
