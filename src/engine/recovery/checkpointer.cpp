#include "engine/recovery/checkpointer.h"

#include <fmt/format.h>

#include <algorithm>
#include <atomic>
#include <future>
#include <string>
#include <utility>

#include "engine/plan/lineage.h"
#include "engine/recovery/restore.h"
#include "millrace/base/log.h"

namespace millrace::engine {
namespace {

using checkpoint::Status;

/// Runs `work` on the checkpoint folder, before the job has a thread that could report a failure.
template <class Work>
auto before_start(JobContext& job, const Work& work) {
  const StoreWatchdog::Watch watch(job.store_watchdog());
  try {
    return work();
  } catch (const PipelineError&) {
    throw;
  } catch (const std::exception& error) {
    throw PipelineError({.cause = job.options().redact(error.what())});
  }
}

}  // namespace

Checkpointer::Checkpointer(JobContext& job)
    : job_(job), holders_(catalog_state(job.graph(), job.plan(), job.options())), store_(before_start(job, [&job] {
        return checkpoint::Store(job.options().checkpoint_dir, !job.leases.empty());
      })) {
  resume_ = before_start(job, [&] {
    return plan_resume(match_state(store_, holders_, job.plan(), job.input_files(), job.options()), holders_,
                       job.graph(), job.plan());
  });
  const checkpoint::Manifest& latest = store_.latest();
  job.checkpoint_info = {.job_id = latest.job_id, .resumed = latest.id, .generation = latest.generation};
  if (latest.clock) job.scheduler().clock().raise_to(*latest.clock);
  if (!job.leases.empty()) before_start(job, [this] { store_.shut_out_former_owner(); });
  while (files_.size() < job.budget().workers) files_.emplace_back(job.options().temp_location);
  if (latest.status == Status::kDraining && job.plan().streaming) {
    log(LogLevel::kWarning, "the job was draining, so it finishes that and ends; run it again to go on");
    job.scheduler().resume_drain();
    job.checkpoint_info.is_last_turn = true;
  }
}

void Checkpointer::resume_job() {
  const StoreWatchdog::Watch watch(job_.store_watchdog());
  const ResumePlan resume = std::exchange(resume_, {});
  if (resume.starts_afresh) {
    // The resume handlers remove the sinks' pending files, so first no checkpoint may refer to those.
    store_.commit(next_manifest(store_.latest(), job_, Status::kRunning));
    job_.checkpoint_info.resumed = 0;
  }
  writer_.set_saved(restore_state(job_, store_, resume.kept, store_.latest().status == Status::kDraining));
  for (const auto& handler : job_.graph().resume_handlers) handler(job_.checkpoint_info);
  fire_impulses(job_, resume.kept);
  if (!resume.kept.empty())
    log(LogLevel::kInfo, fmt::format("resuming from checkpoint {}", job_.checkpoint_info.resumed));
  forget_withdrawn_flags();
  job_.scheduler().start(store_.latest().id + 1);
}

/// One start without a flag lets it have its effect again, even if that run fails before its first checkpoint.
void Checkpointer::forget_withdrawn_flags() {
  const auto keep_given = [](std::vector<std::string>& spent, const std::vector<std::string>& given) {
    return std::erase_if(spent, [&given](const std::string& value) { return std::ranges::count(given, value) == 0; });
  };
  if (store_.latest().renames.empty() && store_.latest().drops.empty()) return;
  checkpoint::Manifest manifest = store_.latest();
  const std::size_t withdrawn =
      keep_given(manifest.renames, job_.options().rename_state) + keep_given(manifest.drops, job_.options().drop_state);
  if (withdrawn == 0) return;
  ++manifest.id;
  store_.commit(std::move(manifest));
}

bool Checkpointer::run() {
  Scheduler& scheduler = job_.scheduler();
  for (SteadyTime started = std::chrono::steady_clock::now();;) {
    // However long a checkpoint takes, the job gets some time to itself before the next.
    const std::chrono::milliseconds interval = job_.options().checkpoint_interval;
    if (!scheduler.await_checkpoint(std::max(started + interval, std::chrono::steady_clock::now() + (interval / 4))))
      return false;
    started = std::chrono::steady_clock::now();
    const bool is_stopping = scheduler.ending() == Scheduler::Ending::kStopping;
    if (!take_checkpoint()) return false;
    // The second records that the first's stable input was delivered, which the next run would otherwise repeat.
    if (is_stopping && !scheduler.finish_rather_than_stop()) return take_checkpoint() && scheduler.stop();
  }
}

bool Checkpointer::take_checkpoint() {
  Scheduler& scheduler = job_.scheduler();
  job_.tallies().begin_checkpoint();
  if (!scheduler.pause()) return false;
  const Status status = scheduler.is_draining() ? Status::kDraining : Status::kRunning;
  const std::vector<CapturedState> captured = capture();
  job_.joining_sources().forget_caught_up(scheduler);
  const Callbacks finalizers = job_.take_finalizers(store_.latest().id + 1);
  scheduler.resume();
  job_.tallies().end_pause();
  commit(captured, status, finalizers);
  scheduler.note_durable(store_.latest().id);
  return true;
}

void Checkpointer::finish() {
  job_.tallies().begin_checkpoint();
  std::vector<CapturedState> kept;
  bool has_positions = false;
  if (job_.scheduler().is_draining()) {
    for (CapturedState& each : capture()) {
      has_positions = has_positions || (each.holder->step->is_unbounded_source() && !each.state.parts.empty());
      if (each.holder->step->is_collected()) each.state = {};
      each.step.watermark.reset();
      each.step.output_watermark.reset();
      kept.push_back(std::move(each));
    }
  }
  if (!has_positions) kept.clear();
  commit(kept, has_positions ? Status::kDrained : Status::kFinished, job_.take_last_finalizers());
}

std::vector<std::vector<StateSnapshot>> Checkpointer::snapshot_lanes() {
  std::vector<std::vector<StateSnapshot>> snapshots(job_.plan().stages.size());
  std::vector<std::pair<StageId, std::size_t>> lanes;
  for (StageId id = 0; id < snapshots.size(); ++id) {
    snapshots[id].resize(job_.lanes(id).size());
    for (std::size_t lane = 0; lane < snapshots[id].size(); ++lane) lanes.emplace_back(id, lane);
  }

  std::atomic<std::size_t> next = 0;
  const auto work = [&](SpillWriter& file) {
    for (std::size_t taken = next++; taken < lanes.size(); taken = next++) {
      const auto [id, index] = lanes[taken];
      Lane& lane = *job_.lanes(id)[index];
      try {
        lane.begin_snapshot(snapshots[id][index], file);
        while (lane.status().is_snapshotting) lane.write_snapshot(file);
        while (lane.status().wants_compaction) lane.compact(file);
      } catch (...) {
        throw job_.graph().steps[job_.plan().stages[id].head].error("cannot save its state: " +
                                                                    detail::current_exception_message());
      }
      job_.scheduler().set_status(id, index, lane.status());
    }
  };
  // The workers are idle, so their cores are free.
  std::vector<std::future<void>> helpers;
  for (std::size_t i = 1; i < std::min(files_.size(), lanes.size()); ++i)
    helpers.push_back(std::async(std::launch::async, work, std::ref(files_[i])));
  work(files_.front());
  for (std::future<void>& helper : helpers) helper.get();
  return snapshots;
}

std::vector<CapturedState> Checkpointer::capture() {
  std::vector<std::vector<StateSnapshot>> lanes = snapshot_lanes();
  std::vector<CapturedState> captured;
  for (const StateHolder& holder : holders_) {
    StageProgress& stage = job_.scheduler().stage(holder.stage);
    if (holder.role == checkpoint::Role::kImpulse && stage.lanes.front().queue.rows() != 0) continue;
    CapturedState& each = captured.emplace_back(CapturedState{&holder, holder.describe()});
    each.step.output_watermark = stage.announced;
    if (holder.role == checkpoint::Role::kImpulse) {
      capture_input_files(each);
      continue;
    }

    if (stage.plan.is_keyed() == (holder.role == checkpoint::Role::kKeyed)) {
      for (const StateSnapshot& lane : lanes[holder.stage]) {
        each.state.parts.insert(each.state.parts.end(), lane.parts.begin(), lane.parts.end());
        each.step.holds.insert(each.step.holds.end(), lane.holds.begin(), lane.holds.end());
      }
    }
    std::vector<Extent> batches;
    for (StageProgress::LaneProgress& lane : stage.lanes) {
      if (holder.role == checkpoint::Role::kKeyed) {
        each.step.watermark = std::min(each.step.watermark.value_or(kMaxTimestamp), lane.queue.watermark());
      } else {
        lane.queue.store_all(files_.front(), batches);
      }
    }
    stage.parked.store_all(files_.front(), batches);
    for (Extent& batch : batches) each.state.parts.push_back({0, std::move(batch)});
  }
  return captured;
}

/// A stream outlives its bounded input. Once that has been read, the stream would not notice a change if it ran on,
/// and need not if it is resumed.
void Checkpointer::capture_input_files(CapturedState& impulse) {
  const auto has_taken_all = [this](StageId id) {
    return job_.plan().stages[id].streaming || job_.scheduler().stage(id).complete;
  };
  const StageId id = impulse.holder->stage;
  if (job_.plan().streaming && std::ranges::all_of(downstream_of(job_.plan(), id), has_taken_all)) return;
  if (std::optional<Extent> list = job_.input_files().snapshot(id, files_.front()))
    impulse.state.parts.push_back({0, std::move(*list)});
}

void Checkpointer::commit(const std::vector<CapturedState>& captured, Status status, const Callbacks& finalizers) {
  writer_.write(captured, status);
  runner::run_callbacks(finalizers, "finalize a bundle", job_.options());
}

}  // namespace millrace::engine
