#include "engine/embedded_job.h"

#include <fmt/format.h>

#include <condition_variable>
#include <mutex>
#include <thread>
#include <utility>
#include <vector>

#include "engine/job_context.h"
#include "engine/worker.h"
#include "millrace/base/log.h"

namespace millrace::engine {
namespace {

class EmbeddedJob final : public runner::Job {
 public:
  EmbeddedJob(std::shared_ptr<const graph::Graph> graph, PipelineOptions options)
      : context_(std::move(graph), std::move(options)), first_worker_([this] { run(); }) {}
  EmbeddedJob(const EmbeddedJob&) = delete;
  EmbeddedJob& operator=(const EmbeddedJob&) = delete;
  ~EmbeddedJob() override { shut_down(); }

  JobState wait(std::optional<std::chrono::milliseconds> timeout) override {
    std::unique_lock lock(mutex_);
    const auto has_ended = [this] { return state_ != JobState::kRunning; };
    if (timeout) {
      ended_.wait_for(lock, *timeout, has_ended);
    } else {
      ended_.wait(lock, has_ended);
    }
    return state_;
  }

  bool cancel() override { return context_.scheduler().stop(); }

  void shut_down() override {
    cancel();
    std::call_once(joined_, [this] { first_worker_.join(); });
  }

  PipelineError error() const override { return context_.error().value_or(PipelineError({})); }
  MetricResults metrics() const override { return context_.metrics(); }
  const void* collected(graph::StepId view) const override { return context_.view(view).contents.get(); }

 private:
  /// The first worker starts the others, and ends the job after them.
  void run() {
    log(LogLevel::kInfo, fmt::format("job \"{}\" started: {} stages on {} workers", context_.options().job_name,
                                     context_.plan().stages.size(), context_.budget().workers));
    {
      std::vector<std::jthread> others;
      guarded([&] {
        for (std::size_t index = 1; index < context_.budget().workers; ++index)
          others.emplace_back([this, index] { work(index); });
      });
      work(0);
    }
    context_.release();
    JobState state = JobState::kDone;
    if (context_.scheduler().stopped()) state = context_.error() ? JobState::kFailed : JobState::kCancelled;
    const std::scoped_lock lock(mutex_);
    state_ = state;
    ended_.notify_all();
  }

  void work(std::size_t index) {
    guarded([&] { Worker(context_, index).run(); });
  }

  /// For what no step is to blame for, such as a thread that cannot start.
  template <class Work>
  void guarded(const Work& work) {
    try {
      work();
    } catch (...) {
      context_.fail(PipelineError({.cause = "a worker cannot run: " + detail::current_exception_message()}));
    }
  }

  JobContext context_;
  std::mutex mutex_;
  std::condition_variable ended_;
  JobState state_ = JobState::kRunning;
  std::once_flag joined_;
  std::thread first_worker_;
};

}  // namespace

std::shared_ptr<runner::Job> start_embedded_job(std::shared_ptr<const graph::Graph> graph, PipelineOptions options) {
  return std::make_shared<EmbeddedJob>(std::move(graph), std::move(options));
}

}  // namespace millrace::engine
