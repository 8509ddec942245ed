#pragma once

#include <condition_variable>
#include <cstdint>
#include <list>
#include <optional>
#include <set>
#include <string>

#include "engine/job/interruptions.h"
#include "engine/schedule/scheduler.h"
#include "millrace/base/mutex.h"
#include "runner/job.h"

namespace millrace::engine {

/// Takes savepoints of a running job. A savepoint is a copy of one of its checkpoints, which is made once the next has
/// been committed. By then the job has published all that the first one held, so the copy depends on no sink's
/// temporary files. The thread that asks does the copying, while the job goes on. Thread-safe.
class Savepoints {
 public:
  Savepoints(const JobSpec& spec, Scheduler& scheduler, Interruptions& interruptions)
      : spec_(spec), scheduler_(scheduler), interruptions_(interruptions) {}

  /// Returns the checkpoint's number once the savepoint is whole. It calls `stop` to stop the job, if that is asked
  /// for, and only after it has found the folder usable.
  std::uint64_t take(const std::string& folder, runner::SavepointAt when, const std::function<void()>& stop);

  // These are for the commit loop.

  /// A checkpoint begins, and so is recent enough for all who have asked so far.
  void note_beginning();
  void note_commit(std::uint64_t checkpoint, bool is_last);

  /// The checkpoints that are yet to be copied.
  std::set<std::uint64_t> pinned();
  bool is_awaited_at_stop();

  /// Once the job has ended: fails the requests that it can no longer meet, and waits for the others' copies.
  void close();

 private:
  struct Request {
    runner::SavepointAt when;
    bool has_begun = false;
    std::optional<std::uint64_t> checkpoint{};
    bool is_ready = false;
  };
  using Requests = std::list<Request>;

  Requests::iterator add(runner::SavepointAt when);
  std::uint64_t await_checkpoint(const Request& request);
  void remove(Requests::iterator request);

  const JobSpec& spec_;
  Scheduler& scheduler_;
  Interruptions& interruptions_;

  detail::Mutex mutex_;
  std::condition_variable changed_;
  Requests requests_ MILLRACE_GUARDED_BY(mutex_);
  bool is_closed_ MILLRACE_GUARDED_BY(mutex_) = false;
};

}  // namespace millrace::engine
