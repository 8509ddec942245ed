#include "engine/embedded_job.h"

#include <fmt/format.h>

#include <algorithm>
#include <mutex>
#include <optional>
#include <thread>
#include <utility>
#include <vector>

#include "engine/engine.h"
#include "engine/execute/worker.h"
#include "millrace/base/log.h"
#include "runner/end_state.h"

namespace millrace::engine {
namespace {

/// Runs an engine on threads of its own.
class EmbeddedJob final : public runner::Job {
 public:
  EmbeddedJob(std::shared_ptr<const graph::Graph> graph, Plan plan, PipelineOptions options)
      : engine_(std::move(graph), std::move(plan), std::move(options), clock_), first_worker_([this] { run(); }) {}
  EmbeddedJob(const EmbeddedJob&) = delete;
  EmbeddedJob& operator=(const EmbeddedJob&) = delete;
  ~EmbeddedJob() override { shut_down(); }

  JobState wait(std::optional<std::chrono::milliseconds> timeout) override { return state_.wait(timeout); }

  bool cancel() override {
    const bool was_running = engine_.scheduler().stop();
    engine_.interruptions().abort();
    return was_running;
  }

  void stop() override {
    if (spec_.takes_checkpoints()) {
      engine_.interruptions().store_watchdog().note_stop();
      end(Ending::kStopping);
    } else if (spec_.graph().has_volatile_source) {
      drain();  // Nothing could resume the job, or send its input again.
    } else if (spec_.graph().stops_in_order) {
      end(Ending::kStopping);
    } else {
      cancel();
    }
  }

  void drain() override {
    if (spec_.plan().streaming) end(Ending::kDraining);
  }

  std::uint64_t take_savepoint(const std::string& folder, runner::SavepointAt when) override {
    try {
      if (engine_.leases().is_standby()) throw std::runtime_error("this job is a standby. Ask the one that is at work");
      return engine_.savepoints().take(folder, when, [this] { stop(); });
    } catch (const std::exception& error) {
      throw PipelineError({.cause = spec_.options().redact(fmt::format("cannot take a savepoint: {}", error.what()))});
    }
  }

  void shut_down() override {
    cancel();
    std::call_once(joined_, [this] { first_worker_.join(); });
  }

  PipelineError error() const override { return engine_.failures().error().value_or(PipelineError({})); }
  MetricResults metrics() const override { return engine_.metrics(); }

  runner::JobStatus status() const override {
    runner::JobStatus status = engine_.status();
    if (engine_.leases().is_standby()) status.phase = runner::JobStatus::Phase::kAwaitingLease;
    return status;
  }

  const void* collected(graph::StepId view) const override { return engine_.collected(view); }

 private:
  void end(Ending ending) {
    engine_.scheduler().request(ending);
    engine_.interruptions().note_ending();
  }

  /// Returns whether it has stopped the job at a checkpoint.
  bool run_commit_loop() {
    const InterruptScope scope(engine_.interruptions().aborted());
    CommitLoop loop = engine_.make_commit_loop();
    loop.run();
    return loop.has_stopped_job();
  }

  /// The first worker starts the others, and ends the job after them.
  void run() {
    log(LogLevel::kInfo, fmt::format("job \"{}\" started: {} stages on {} workers", spec_.options().job_name,
                                     spec_.plan().stages.size(), spec_.budget().workers));
    bool stopped_at_checkpoint = false;
    {
      std::vector<std::jthread> others;
      guarded("cannot start", [&] {
        if (!engine_.leases().acquire() || !engine_.start()) {
          stopped_at_checkpoint = engine_.scheduler().stop();
          return;
        }
        if (CommitLoop::is_needed(spec_)) {
          others.emplace_back(
              [&] { guarded("cannot take a checkpoint", [&] { stopped_at_checkpoint = run_commit_loop(); }); });
        }
        for (std::size_t index = 1; index < spec_.budget().workers; ++index)
          others.emplace_back([this, index] { work(index); });
      });
      work(0);
    }
    engine_.savepoints().close();
    const bool is_complete = !engine_.scheduler().stopped();
    if (is_complete && !engine_.failures().error())
      guarded("cannot take a checkpoint", [this] { engine_.commit_the_end(); });
    tidy_up([this] { engine_.release(); });
    tidy_up([this] { engine_.unlock(); });

    JobState state = stopped_at_checkpoint ? JobState::kStopped : JobState::kCancelled;
    if (is_complete) state = engine_.scheduler().is_draining() ? JobState::kDrained : JobState::kDone;
    if (engine_.failures().error()) state = JobState::kFailed;
    state_.set(state);
  }

  /// A job with checkpoints does not wait long on a store that is out of reach, since its next run tidies up too.
  template <class Work>
  void tidy_up(const Work& work) {
    if (!spec_.takes_checkpoints()) return work();
    StoreWatchdog watchdog(std::chrono::seconds(10));
    watchdog.note_stop();
    const StoreWatchdog::Watch watch(watchdog);
    work();
  }

  void work(std::size_t index) {
    guarded("a worker cannot run", [&] {
      const InterruptScope scope(engine_.interruptions().aborted());
      Worker(engine_.worker_context(), index).run();
    });
  }

  /// Fails the job for what no step is to blame for, such as a thread that cannot start.
  template <class Work>
  void guarded(std::string_view failure, const Work& work) {
    try {
      work();
    } catch (const PipelineError& error) {
      engine_.failures().fail(error);
    } catch (...) {
      engine_.failures().fail(
          PipelineError({.cause = fmt::format("{}: {}", failure, detail::current_exception_message())}));
    }
  }

  JobClock clock_;
  Engine engine_;
  const JobSpec& spec_ = engine_.spec();
  runner::EndState state_;
  std::once_flag joined_;
  std::thread first_worker_;  // It is last, since it uses the rest as soon as it exists.
};

}  // namespace

std::shared_ptr<runner::Job> start_embedded_job(std::shared_ptr<const graph::Graph> graph, Plan plan,
                                                PipelineOptions options) {
  return std::make_shared<EmbeddedJob>(std::move(graph), std::move(plan), std::move(options));
}

}  // namespace millrace::engine
