#include "engine/embedded_job.h"

#include <fmt/format.h>

#include <algorithm>
#include <mutex>
#include <optional>
#include <thread>
#include <utility>
#include <vector>

#include "checkpoint/folder_lease.h"
#include "engine/execute/worker.h"
#include "engine/job_context.h"
#include "engine/recovery/checkpointer.h"
#include "engine/recovery/restore.h"
#include "engine/recovery/settler.h"
#include "millrace/base/log.h"
#include "runner/end_state.h"

namespace millrace::engine {
namespace {

std::vector<std::shared_ptr<graph::Lease>> leases_for(const JobContext& job) {
  const std::string& folder = job.options().checkpoint_dir;
  try {
    if (!job.graph().leases.empty() || folder.empty() || !file_system_for(folder)->needs_leases())
      return job.graph().leases;
  } catch (const std::invalid_argument& error) {
    throw PipelineError({.cause = error.what()});
  }
  return {std::make_shared<checkpoint::FolderLease>(folder)};
}

class EmbeddedJob final : public runner::Job {
 public:
  EmbeddedJob(std::shared_ptr<const graph::Graph> graph, Plan plan, PipelineOptions options)
      : context_(std::move(graph), std::move(plan), std::move(options)) {
    context_.leases = leases_for(context_);
    if (context_.takes_checkpoints() && context_.leases.empty()) {
      checkpointer_.emplace(context_);
    } else if (context_.takes_checkpoints()) {
      // A standby cannot open the folder yet, but should hear now of what it would be refused for.
      catalog_state(context_.graph(), context_.plan(), context_.options());
    }
    first_worker_ = std::thread([this] { run(); });
  }
  EmbeddedJob(const EmbeddedJob&) = delete;
  EmbeddedJob& operator=(const EmbeddedJob&) = delete;
  ~EmbeddedJob() override { shut_down(); }

  JobState wait(std::optional<std::chrono::milliseconds> timeout) override { return state_.wait(timeout); }

  bool cancel() override {
    const bool was_running = context_.scheduler().stop();
    context_.interrupt_waits();
    return was_running;
  }

  void stop() override {
    if (context_.takes_checkpoints()) {
      context_.store_watchdog().note_stop();
      end(Scheduler::Ending::kStopping);
    } else if (context_.graph().has_volatile_source) {
      drain();  // Nothing could resume the job, or send its input again.
    } else if (context_.graph().stops_in_order) {
      end(Scheduler::Ending::kStopping);
    } else {
      cancel();
    }
  }

  void drain() override {
    if (context_.plan().streaming) end(Scheduler::Ending::kDraining);
  }

  void shut_down() override {
    cancel();
    std::call_once(joined_, [this] { first_worker_.join(); });
  }

  PipelineError error() const override { return context_.error().value_or(PipelineError({})); }
  MetricResults metrics() const override { return context_.metrics(); }

  runner::JobStatus status() const override {
    runner::JobStatus status = context_.status();
    if (awaits_lease_) status.phase = runner::JobStatus::Phase::kAwaitingLease;
    return status;
  }

  const void* collected(graph::StepId view) const override { return context_.collected(view); }

 private:
  void end(Scheduler::Ending ending) {
    context_.scheduler().request(ending);
    context_.ending.request_stop();
  }

  bool acquire_leases() {
    awaits_lease_ = !context_.leases.empty();
    const auto acquire = [this](const auto& lease) { return lease->acquire(context_.ending.get_token()); };
    bool has_all = false;
    try {
      const StoreWatchdog::Watch watch(context_.store_watchdog());
      has_all = std::ranges::all_of(context_.leases, acquire);
    } catch (const Interrupted&) {
      if (!context_.ending.stop_requested()) throw;
    }
    awaits_lease_ = false;
    return has_all;
  }

  /// Returns false if a stop has cut the restore short, which leaves the checkpoint as it was.
  bool start_scheduler() {
    if (!context_.takes_checkpoints()) {
      fire_impulses(context_, {});
      context_.scheduler().start(0);
      return true;
    }
    try {
      if (!checkpointer_) checkpointer_.emplace(context_);
      checkpointer_->resume_job();
    } catch (const std::exception&) {
      if (context_.should_abandon_restore()) return false;
      throw;
    }
    return true;
  }

  /// The first worker starts the others, and ends the job after them.
  void run() {
    log(LogLevel::kInfo, fmt::format("job \"{}\" started: {} stages on {} workers", context_.options().job_name,
                                     context_.plan().stages.size(), context_.budget().workers));
    bool stopped_at_checkpoint = false;
    {
      std::vector<std::jthread> others;
      guarded("cannot start", [&] {
        if (!acquire_leases() || !start_scheduler()) {
          stopped_at_checkpoint = context_.scheduler().stop();
          return;
        }
        if (checkpointer_ || context_.graph().stops_in_order ||
            std::ranges::any_of(context_.graph().steps,
                                [](const graph::Step& step) { return step.traits().finalizes; })) {
          others.emplace_back([&] {
            guarded("cannot take a checkpoint", [&] {
              const InterruptScope scope(context_.aborted());
              stopped_at_checkpoint = checkpointer_ ? checkpointer_->run() : settle_until_the_end(context_);
            });
          });
        }
        for (std::size_t index = 1; index < context_.budget().workers; ++index)
          others.emplace_back([this, index] { work(index); });
      });
      work(0);
    }
    const bool is_complete = !context_.scheduler().stopped();
    if (is_complete && !context_.error()) guarded("cannot take a checkpoint", [this] { commit_the_end(); });
    tidy_up([this] { context_.release(); });
    tidy_up([this] {
      checkpointer_.reset();
      context_.leases.clear();
    });

    JobState state = stopped_at_checkpoint ? JobState::kStopped : JobState::kCancelled;
    if (is_complete) state = context_.scheduler().is_draining() ? JobState::kDrained : JobState::kDone;
    if (context_.error()) state = JobState::kFailed;
    state_.set(state);
  }

  /// A job with checkpoints does not wait long on a store that is out of reach, since its next run tidies up too.
  template <class Work>
  void tidy_up(const Work& work) {
    if (!context_.takes_checkpoints()) return work();
    StoreWatchdog watchdog(std::chrono::seconds(10));
    watchdog.note_stop();
    const StoreWatchdog::Watch watch(watchdog);
    work();
  }

  void commit_the_end() {
    if (checkpointer_) return checkpointer_->finish();
    runner::run_callbacks(context_.take_last_finalizers(), "finalize a bundle", context_.options());
  }

  void work(std::size_t index) {
    guarded("a worker cannot run", [&] { Worker(context_, index).run(); });
  }

  /// For what no step is to blame for, such as a thread that cannot start.
  template <class Work>
  void guarded(std::string_view failure, const Work& work) {
    try {
      work();
    } catch (const PipelineError& error) {
      context_.fail(error);
    } catch (...) {
      context_.fail(PipelineError({.cause = fmt::format("{}: {}", failure, detail::current_exception_message())}));
    }
  }

  JobContext context_;
  std::optional<Checkpointer> checkpointer_;
  runner::EndState state_;
  std::atomic<bool> awaits_lease_ = false;
  std::once_flag joined_;
  std::thread first_worker_;
};

}  // namespace

std::shared_ptr<runner::Job> start_embedded_job(std::shared_ptr<const graph::Graph> graph, Plan plan,
                                                PipelineOptions options) {
  return std::make_shared<EmbeddedJob>(std::move(graph), std::move(plan), std::move(options));
}

}  // namespace millrace::engine
