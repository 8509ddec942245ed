#pragma once

#include <cstddef>
#include <memory>
#include <optional>
#include <vector>

#include "engine/execute/scrambler.h"
#include "engine/job_context.h"
#include "fs/spill_file.h"

namespace millrace::engine {

class StageHost;

/// One thread's loop over the scheduler's tasks.
class Worker {
 public:
  Worker(JobContext& job, std::size_t index);
  Worker(const Worker&) = delete;
  Worker& operator=(const Worker&) = delete;
  ~Worker();

  /// Returns when the job is complete or stopped.
  void run();

  /// Also called from within a task, but only for a stage downstream of it, or to spill.
  void perform(Task& task);

  std::size_t index() const { return index_; }
  SpillWriter& spill_writer() { return spill_writer_; }
  Scrambler* scrambler() { return scrambler_ ? &*scrambler_ : nullptr; }

 private:
  void work(Task& task, StageHost& host, Outcome& outcome);

  JobContext& job_;
  std::size_t index_;
  SpillWriter spill_writer_;
  std::optional<Scrambler> scrambler_;
  std::vector<std::unique_ptr<StageHost>> hosts_;  // By stage, made when first needed.
};

}  // namespace millrace::engine
