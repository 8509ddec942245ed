#include "beam/flink/flink_job.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <atomic>
#include <chrono>
#include <mutex>
#include <optional>
#include <thread>
#include <utility>

#include "base/json_text.h"
#include "beam/flink/deployment.h"
#include "beam/flink/saved_state.h"
#include "beam/portable/error_text.h"
#include "beam/submit/failure.h"
#include "millrace/base/log.h"
#include "millrace/base/mutex.h"
#include "millrace/fs/file_system.h"
#include "runner/end_state.h"

namespace millrace::flink {
namespace {

using namespace std::chrono_literals;
using Clock = std::chrono::steady_clock;

constexpr std::chrono::milliseconds kPollPeriod = 200ms;

/// How long a request to end the job is tried again. Flink takes no savepoint while a job starts or restarts.
constexpr std::chrono::seconds kPatienceWithEnding = 120s;

/// What this process has been asked to do with the job.
enum class Wish : std::uint8_t { kNone, kDetach, kDrain, kStop, kCancel };

class FlinkJob final : public runner::Job {
 public:
  explicit FlinkJob(SubmittedJob job)
      : program_(std::move(job.program)),
        cluster_(std::move(job.cluster)),
        id_(std::move(job.id)),
        environment_(std::move(job.environment)),
        watcher_([this] { watch(); }) {}

  ~FlinkJob() override { wish_for(Wish::kDetach); }

  JobState wait(std::optional<std::chrono::milliseconds> timeout) override { return state_.wait(timeout); }

  bool cancel() override { return wish_for(Wish::kCancel); }
  void stop() override { wish_for(has_folder() ? Wish::kStop : Wish::kCancel); }

  void detach() override {
    if (options().cluster.environment() == EnvironmentKind::kLoopback) return stop();
    wish_for(Wish::kDetach);
  }

  void drain() override {
    if (!program_->target().unbounded) return;
    require_folder("a drain");
    if (const graph::Step* step = find_unchained_publisher()) {
      throw step->error(
          "Flink ends this step before the drain's last checkpoint could release its input. Stop the job instead");
    }
    wish_for(Wish::kDrain);
  }

  std::uint64_t take_savepoint(const std::string& folder, runner::SavepointAt when) override {
    require_folder("a savepoint");
    try {
      if (!file_system_for(folder)->list(as_path(folder) + "/").empty()) throw std::runtime_error("it is not empty");
      if (when == runner::SavepointAt::kNow) {
        save(as_uri(folder), SavepointKind::kGoOn);
      } else {
        stop_and_copy(as_path(folder));
      }
      const std::optional<SavedState> saved = find_saved_state(as_path(folder));
      if (!saved) throw std::runtime_error("the cluster has written it, but does not share that folder");
      return saved->number;
    } catch (const std::exception& error) {
      throw PipelineError({.cause = fmt::format("cannot take a savepoint in {}: {}", folder, error.what())});
    }
  }

  void shut_down() override {
    cancel();
    std::call_once(joined_, [this] { watcher_.join(); });
  }

  PipelineError error() const override { return error_.value_or(PipelineError({})); }

  MetricResults metrics() const override {
    try {
      return cluster_.metrics(id_);
    } catch (const std::exception& error) {
      log(LogLevel::kInfo, fmt::format("cannot fetch the job's metrics: {}", error.what()));
      return {};
    }
  }

  std::string progress(bool as_json) override {
    const std::string state = cluster_.state(id_);
    std::string text = fmt::format("Flink's job {} is {}", id_, state);
    std::vector<std::string> fields;
    const auto add = [&](const auto& metric, std::int64_t value) {
      const std::string name = metric.name_space + "." + metric.name;
      text += fmt::format(", {} {}", name, value);
      fields.push_back(fmt::format(R"({{"step":{},"name":{},"value":{}}})", detail::as_json_string(metric.step),
                                   detail::as_json_string(name), value));
    };
    const MetricResults now = metrics();
    for (const auto& counter : now.counters) add(counter, counter.value);
    for (const auto& gauge : now.gauges) add(gauge, gauge.value.value);
    if (!as_json) return text;
    return fmt::format(R"({{"flink_job":"{}","flink_state":"{}","metrics":[{}]}})", id_, state, fmt::join(fields, ","));
  }

  const void* collected(graph::StepId) const override { return nullptr; }

 private:
  const PipelineOptions& options() const { return program_->options(); }
  bool has_folder() const { return !options().checkpoint_dir.empty(); }

  void require_folder(std::string_view action) const {
    if (!has_folder()) throw PipelineError({.cause = fmt::format("on Flink, {} needs a --checkpoint_dir", action)});
  }

  const graph::Step* find_unchained_publisher() const {
    const std::vector<graph::Step>& steps = program_->graph().steps;
    const auto found = std::ranges::find_if(
        steps, [](const graph::Step& step) { return step.has_stable_input() && !submit::is_chained_to_hold(step); });
    return found == steps.end() ? nullptr : &*found;
  }

  /// A wish gives way only to a stronger one.
  bool wish_for(Wish wish) {
    if (wait(0ms) != JobState::kRunning) return false;
    for (Wish former = wish_; former < wish;) {
      if (wish_.compare_exchange_weak(former, wish)) return former == Wish::kNone;
    }
    return false;
  }

  /// Returns where the savepoint is.
  std::string save(const std::string& folder, SavepointKind kind) const {
    const std::string request = cluster_.request_savepoint(id_, folder, kind);
    std::optional<SavepointOutcome> outcome;
    while (!(outcome = cluster_.savepoint_outcome(id_, request))) {
      if (wish_ == Wish::kCancel) throw std::runtime_error("the job is being cancelled");
      std::this_thread::sleep_for(kPollPeriod);
    }
    if (outcome->location.empty()) throw std::runtime_error(submit::root_cause(outcome->failure));
    return outcome->location;
  }

  /// The job's own folder gets the savepoint too, since the next run looks there.
  void stop_and_copy(const std::string& folder) {
    const std::string probe = temporary_path_beside(folder + "/probe");
    file_system_for(probe)->create(probe)->close();
    file_system_for(probe)->remove(probe);
    stop();
    wait(std::nullopt);
    if (last_savepoint_.empty()) throw std::runtime_error("the job has ended without one");
    copy_savepoint(as_path(last_savepoint_), folder);
  }

  void watch() {
    std::optional<JobState> end;
    for (bool was_reachable = true; !end; std::this_thread::sleep_for(kPollPeriod)) {
      try {
        end = look();
        was_reachable = true;
      } catch (const std::exception& error) {
        end = judge_lost_touch(error, std::exchange(was_reachable, false));
      }
    }
    environment_.reset();
    state_.set(*end);
  }

  /// The job may well be running, so only Flink's word or the user's wish ends the wait.
  std::optional<JobState> judge_lost_touch(const std::exception& error, bool is_news) {
    const auto* rejection = dynamic_cast<const Rejection*>(&error);
    const std::string cause = submit::root_cause(error.what());
    if (rejection != nullptr && rejection->status == 404) return fail({"Flink no longer has the job: " + cause});
    if (wish_ == Wish::kDetach) return JobState::kDetached;
    if (wish_ != Wish::kNone && has_run_out_of_patience())
      return fail({fmt::format("cannot end job {}, which may still be running: {}", id_, cause)});
    if (is_news) log(LogLevel::kWarning, fmt::format("cannot follow job {}, and will keep trying: {}", id_, cause));
    return std::nullopt;
  }

  bool has_run_out_of_patience() {
    if (!wished_at_) wished_at_ = Clock::now();
    return Clock::now() - *wished_at_ > kPatienceWithEnding;
  }

  JobState fail(const std::string& cause) {
    error_ = PipelineError({.cause = options().redact(cause)});
    return JobState::kFailed;
  }

  /// Returns how the job has ended, if it has.
  std::optional<JobState> look() {
    const std::string state = cluster_.state(id_);
    if (state == "FINISHED" || state == "CANCELED" || state == "FAILED") {
      if (cluster_.recorded_state(id_) != state) return std::nullopt;
      return judge_end(state);
    }
    if (wish_ == Wish::kDetach) return JobState::kDetached;
    if (wish_ == Wish::kCancel || error_) {
      if (state != "CANCELLING") cluster_.cancel(id_);
    } else if (wish_ != Wish::kNone) {
      if (!finished_as_) end_at_savepoint(state);
    } else if (state != "INITIALIZING" && state != "CREATED" && is_under_way() && options().cluster.detach) {
      return JobState::kDetached;
    }
    return std::nullopt;
  }

  JobState judge_end(const std::string& state) {
    if (state == "FINISHED")
      return finished_as_.value_or(program_->target().commits() ? JobState::kStopped : JobState::kDone);
    if (state == "CANCELED") return error_ ? JobState::kFailed : finished_as_.value_or(JobState::kCancelled);
    const std::vector<JobFailure> failures = cluster_.failures(id_);
    error_ = submit::explain_failure(*program_, failures.empty() ? "Flink gives no reason" : failures.back().trace);
    return JobState::kFailed;
  }

  void end_at_savepoint(const std::string& state) {
    const bool drains = wish_ == Wish::kDrain;
    std::string obstacle = "the job is " + state;
    try {
      if (state == "RUNNING") {
        last_savepoint_ = save(as_uri(options().checkpoint_dir) + "/savepoints",
                               drains ? SavepointKind::kDrain : SavepointKind::kStop);
        finished_as_ = drains ? JobState::kDrained : JobState::kStopped;
        log(LogLevel::kInfo, "the job's savepoint is " + as_path(last_savepoint_));
        return remove_orphans();
      }
    } catch (const std::runtime_error& error) {
      obstacle = submit::root_cause(error.what());
    }
    if (!has_run_out_of_patience()) return;
    log(LogLevel::kWarning,
        fmt::format("cancelling the job, whose latest checkpoint stays, since Flink takes no savepoint: {}", obstacle));
    finished_as_ = JobState::kStopped;
    wish_ = Wish::kCancel;
  }

  /// All that the savepoint holds has been published, so whatever else the sinks have prepared was left by a failure.
  void remove_orphans() const {
    if (find_unchained_publisher() != nullptr) return;
    try {
      CheckpointInfo run = run_that_took(as_path(last_savepoint_));
      run.resumed = run.next - 1;
      run.has_gone_back = false;
      for (const auto& handler : program_->graph().resume_handlers) handler(run);
    } catch (const std::exception& error) {
      log(LogLevel::kWarning, fmt::format("cannot remove the sinks' temporary files: {}", error.what()));
    }
  }

  /// Tells of restarts, and returns whether the job has shown that it works. Flink restarts a stream for ever, so one
  /// that fails from its start is cancelled, and its error given to the user who is waiting for it.
  bool is_under_way() {
    constexpr int kMostFailuresAtStart = 3;
    if (!program_->target().commits()) return true;
    if (!has_checkpoint_ && cluster_.has_completed_checkpoint(id_)) {
      has_checkpoint_ = true;
      require_shared_folder();
    }
    for (const JobFailure& failure : cluster_.failures(id_)) {
      if (failure.time <= last_failure_at_) continue;
      last_failure_at_ = failure.time;
      const PipelineError error = submit::explain_failure(*program_, failure.trace);
      log(LogLevel::kWarning, fmt::format("Flink restarts the job, since {}", error.what()));
      if (environment_ && !has_checkpoint_ && submit::is_own_fault(failure.trace) &&
          ++failures_ >= kMostFailuresAtStart)
        error_ = error;
    }
    return has_checkpoint_ && !error_;
  }

  /// A local path may name another folder on each machine, from which nothing could be restored.
  void require_shared_folder() {
    if (!environment_ || !has_folder()) return;
    const std::string folder = fmt::format("{}/checkpoints/{}/", as_path(options().checkpoint_dir), id_);
    if (!file_system_for(folder)->list(folder).empty()) return;
    fail(
        fmt::format("Flink has taken a checkpoint, but it is not in this machine's {}. Give a --checkpoint_dir that "
                    "this machine and all of the cluster's share",
                    options().checkpoint_dir));
  }

  const std::shared_ptr<const portable::Program> program_;
  const Cluster cluster_;
  const std::string id_;
  std::atomic<Wish> wish_ = Wish::kNone;
  runner::EndState state_;

  // These are the watcher's. Other threads read them only once the state is set.
  std::unique_ptr<submit::Environment> environment_;
  std::optional<PipelineError> error_;
  std::optional<JobState> finished_as_;
  std::string last_savepoint_;
  std::optional<Clock::time_point> wished_at_;
  std::int64_t last_failure_at_ = 0;
  int failures_ = 0;
  bool has_checkpoint_ = false;

  std::once_flag joined_;
  std::jthread watcher_;
};

}  // namespace

std::shared_ptr<runner::Job> follow_job(SubmittedJob job) { return std::make_shared<FlinkJob>(std::move(job)); }

}  // namespace millrace::flink
