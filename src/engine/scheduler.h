#pragma once

#include <atomic>
#include <chrono>
#include <condition_variable>
#include <cstddef>
#include <cstdint>
#include <deque>
#include <mutex>
#include <optional>
#include <vector>

#include "engine/back_pressure.h"
#include "engine/stage_progress.h"

namespace millrace::engine {

struct Task {
  enum class Kind : std::uint8_t {
    kProcess,       ///< Run `input` through the stage's steps.
    kAbsorb,        ///< Add `input` to the lane's state.
    kFire,          ///< Emit some of the lane's state that `watermark` has passed.
    kSpill,         ///< Write some of the lane's state to disk.
    kFinishBundle,  ///< End this worker's bundle, which holds the watermark back.
    kClose,         ///< The same, then tear its steps down.
  };

  Kind kind = Kind::kProcess;
  StageId stage = 0;
  std::size_t lane = 0;
  std::vector<Parcel> input{};
  Timestamp watermark{};

  bool runs_steps() const { return kind != Kind::kAbsorb && kind != Kind::kSpill; }
  bool holds_lane() const { return kind == Kind::kAbsorb || kind == Kind::kFire || kind == Kind::kSpill; }
};

/// How a task left its worker and its lane.
struct Outcome {
  bool has_executor = false;
  bool in_bundle = false;
  std::size_t state_bytes = 0;
  bool fired_all = false;
  std::optional<std::chrono::duration<double>> time_per_row{};
};

/// Decides what each worker does next, and moves watermarks. It prefers the stage furthest downstream, which keeps
/// queues short. Thread-safe, under one lock that is taken a few times for each batch and never held over user code.
class Scheduler {
 public:
  Scheduler(const graph::Graph& graph, const Plan& plan, const Budget& budget);

  /// Sleeps until there is a task. Empty once the job is complete or stopped.
  std::optional<Task> next(std::size_t worker);
  void finish(std::size_t worker, const Task& task, const Outcome& outcome);

  /// Whether a parcel for this lane should go to disk first.
  bool should_store(StageId stage, std::size_t lane) const;

  /// Never blocks. Returns whether the lane is now full.
  bool push(StageId stage, std::size_t lane, Parcel parcel);

  /// A task that would shorten a full lane's queue, for its producer to run in the middle of its own.
  std::optional<Task> relief(std::size_t worker, StageId stage, std::size_t lane);

  bool is_held_back(StageId stage);

  /// Queues work for the stage whose task `worker` is running, under that task's watermark hold.
  void hand_back(std::size_t worker, StageId stage, std::size_t lane, Parcel parcel);

  /// Whether a splittable stage has too few restrictions left for all workers, and little output on offer to them.
  bool wants_shared_output(StageId stage) const;

  /// Returns false if the job was complete or stopped already.
  bool stop();
  const std::atomic<bool>& stopped() const { return stopped_; }

  /// Frees what is left in the queues, once no worker is running.
  void discard_queues();

 private:
  std::optional<Task> pick(std::size_t worker);
  std::optional<Task> pick_spill();
  std::optional<Task> pick_bundle_end(std::size_t worker, StageId id);
  std::optional<Task> pick_from_lane(std::size_t worker, StageId id, std::size_t lane);
  std::size_t rows_for_one_task(StageId id, std::size_t lane) const;
  void assess();
  void advance(StageId id);
  void wake();

  const Plan& plan_;
  const Budget& budget_;
  mutable std::mutex mutex_;
  std::condition_variable work_appeared_;
  std::size_t sleepers_ = 0;
  std::atomic<bool> stopped_ = false;
  QueueTotals queued_;
  std::size_t keyed_bytes_ = 0;
  std::size_t view_bytes_ = 0;
  std::deque<StageProgress> stages_;
  std::vector<Flow> flows_;
  std::size_t incomplete_;
};

}  // namespace millrace::engine
