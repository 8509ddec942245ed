#include "engine/checkpointer.h"

#include <fmt/format.h>

#include <algorithm>
#include <atomic>
#include <future>
#include <string>
#include <utility>

#include "millrace/base/log.h"

namespace millrace::engine {
namespace {

using checkpoint::Status;

checkpoint::Store open_store(const JobContext& job) {
  const PipelineOptions& options = job.options();
  try {
    return {options.checkpoint_dir, !job.leases.empty()};
  } catch (const std::exception& error) {
    throw PipelineError({.cause = options.redact(error.what())});
  }
}

}  // namespace

Checkpointer::Checkpointer(JobContext& job)
    : job_(job), holders_(catalog_state(job.graph(), job.plan(), job.options())), store_(open_store(job)) {
  const checkpoint::Manifest& latest = store_.latest();
  matches_ = match_state(latest, holders_, job.options());
  job.checkpoint_info = {.job_id = latest.job_id, .resumed = latest.id, .generation = latest.generation};
  if (!job.leases.empty()) store_.shut_out_former_owner();
  while (files_.size() < job.budget().workers) files_.emplace_back(job.options().temp_location);
  if (latest.status == Status::kDraining) {
    log(LogLevel::kWarning, "the job was draining, so it finishes that and ends; run it again to go on");
    job.scheduler().request(Scheduler::Ending::kDraining);
  }
}

void Checkpointer::resume_job() {
  const std::vector<StateMatch> matches = std::exchange(matches_, {});
  saved_ = restore_state(job_, store_, matches);
  for (const auto& handler : job_.graph().resume_handlers) handler(job_.checkpoint_info);
  fire_impulses(job_, matches);
  if (!matches.empty()) log(LogLevel::kInfo, fmt::format("resuming from checkpoint {}", job_.checkpoint_info.resumed));
  job_.scheduler().start(store_.latest().id + 1);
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
    if (is_stopping) return take_checkpoint() && scheduler.stop();
  }
}

bool Checkpointer::take_checkpoint() {
  Scheduler& scheduler = job_.scheduler();
  job_.tallies().begin_checkpoint();
  if (!scheduler.pause()) return false;
  const Status status = scheduler.ending() == Scheduler::Ending::kDraining ? Status::kDraining : Status::kRunning;
  std::vector<Captured> captured = capture();
  const Callbacks finalizers = job_.take_finalizers(store_.latest().id + 1);
  scheduler.resume();
  job_.tallies().end_pause();
  commit(std::move(captured), status, finalizers);
  scheduler.note_durable(store_.latest().id);
  return true;
}

void Checkpointer::finish() {
  job_.tallies().begin_checkpoint();
  std::vector<Captured> kept;
  bool has_positions = false;
  if (job_.scheduler().ending() == Scheduler::Ending::kDraining) {
    for (Captured& each : capture()) {
      const auto holder =
          std::ranges::find(holders_, each.step.name, [](const StateHolder& known) { return known.step->stored_name; });
      has_positions = has_positions || (holder->step->unbounded && !each.state.parts.empty());
      if (holder->step->collected) each.state = {};
      each.step.watermark.reset();
      kept.push_back(std::move(each));
    }
  }
  if (!has_positions) kept.clear();
  commit(std::move(kept), has_positions ? Status::kDrained : Status::kFinished, job_.take_last_finalizers());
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
        lane.snapshot(snapshots[id][index], file);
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

std::vector<Checkpointer::Captured> Checkpointer::capture() {
  std::vector<std::vector<StateSnapshot>> lanes = snapshot_lanes();
  std::vector<Captured> captured;
  for (const StateHolder& holder : holders_) {
    StageProgress& stage = job_.scheduler().stage(holder.stage);
    if (holder.role == checkpoint::Role::kImpulse && stage.lanes.front().queue.rows() != 0) continue;
    Captured& each = captured.emplace_back(Captured{holder.stage, holder.describe(), {}});
    if (holder.role == checkpoint::Role::kImpulse) continue;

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

void Checkpointer::commit(std::vector<Captured> captured, Status status, const Callbacks& finalizers) {
  const checkpoint::Manifest& latest = store_.latest();
  checkpoint::Manifest manifest{latest.id + 1, latest.job_id, latest.generation, status, {}};
  if (status == Status::kDrained) ++manifest.generation;
  if (status == Status::kFinished) manifest.generation = 0;

  SavedExtents now_saved;
  runner::CheckpointRecord record{.id = manifest.id};
  std::vector<std::uint64_t> bytes_by_stage(job_.plan().stages.size());
  for (Captured& each : captured) {
    for (const StateSnapshot::Part& part : each.state.parts) {
      const auto before = saved_.find(part.data);
      const bool is_saved = before != saved_.end() && !store_.is_worth_moving(before->second);
      each.step.parts.push_back({part.key_group, now_saved[part.data] = is_saved ? before->second : save(part.data)});
      record.written_bytes += is_saved ? 0 : part.data.size;
      record.total_bytes += part.data.size;
      bytes_by_stage[each.stage] += part.data.size;
    }
    manifest.steps.push_back(std::move(each.step));
  }
  job_.confirm_leases();
  store_.commit(std::move(manifest));
  saved_ = std::move(now_saved);
  job_.tallies().end_checkpoint(record, std::move(bytes_by_stage));
  runner::run_callbacks(finalizers, "finalize a bundle", job_.options());
}

checkpoint::Blob Checkpointer::save(const Extent& extent) {
  static constexpr std::uint64_t kPieceBytes = std::uint64_t{256} << 10U;
  return store_.write([&extent](const auto& take) {
    std::string piece;
    for (std::uint64_t done = 0; done < extent.size; done += piece.size()) {
      piece.clear();
      extent.part(done, std::min(kPieceBytes, extent.size - done)).read(piece);
      take(piece);
    }
  });
}

}  // namespace millrace::engine
