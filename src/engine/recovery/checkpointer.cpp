#include "engine/recovery/checkpointer.h"

#include <fmt/format.h>

#include <algorithm>
#include <stdexcept>
#include <string>
#include <utility>

#include "millrace/base/log.h"

namespace millrace::engine {
namespace {

using checkpoint::Status;

/// Runs `work` on the checkpoint folder, before the job has a thread that could report a failure.
template <class Work>
auto before_start(const RestoredParts& job, const Work& work) {
  const StoreWatchdog::Watch watch(job.interruptions.store_watchdog());
  try {
    return work();
  } catch (const PipelineError&) {
    throw;
  } catch (const std::exception& error) {
    throw PipelineError({.cause = job.spec.options().redact(error.what())});
  }
}

}  // namespace

Checkpointer::Checkpointer(const RestoredParts& job, JobClock& clock, JobLeases& leases, CheckpointInfo& info)
    : job_(job),
      spec_(job.spec),
      clock_(clock),
      info_(info),
      holders_(catalog_state(spec_.graph(), spec_.plan(), spec_.options())),
      store_(before_start(job, [&] { return checkpoint::Store(spec_.options().checkpoint_dir, !leases.empty()); })),
      writer_(spec_, store_, job.counters, job.interruptions, leases),
      file_(spec_.options().temp_location) {
  resume_ = before_start(job, [&] {
    return plan_resume(match_state(store_, holders_, spec_.plan(), job.input_files, spec_.options()), holders_,
                       spec_.graph(), spec_.plan());
  });
  const checkpoint::Manifest& latest = store_.latest();
  info = {.job_id = latest.job_id, .resumed = latest.id, .generation = latest.generation};
  if (latest.clock) clock.raise_processing_time(*latest.clock);
  if (!leases.empty()) before_start(job, [this] { store_.shut_out_former_owner(); });
  if (latest.status == Status::kDraining && spec_.plan().streaming) {
    log(LogLevel::kWarning, "the job was draining, so it finishes that and ends; run it again to go on");
    job.scheduler.resume_drain();
    info.is_last_turn = true;
  }
}

void Checkpointer::resume_job() {
  const StoreWatchdog::Watch watch(job_.interruptions.store_watchdog());
  const ResumePlan resume = std::exchange(resume_, {});
  if (resume.starts_afresh) {
    // The resume handlers remove the sinks' pending files, so first no checkpoint may refer to those.
    store_.commit(next_manifest(Status::kRunning));
    info_.resumed = 0;
  }
  Restored restored = restore_state(job_, store_, resume.kept, store_.latest().status == Status::kDraining);
  writer_.set_saved(std::move(restored.saved));
  for (const auto& handler : spec_.graph().resume_handlers) handler(info_);
  fire_impulses(job_, resume.kept);
  if (!resume.kept.empty()) log(LogLevel::kInfo, fmt::format("resuming from checkpoint {}", info_.resumed));
  for (const StateMatch& match : resume.kept) job_.counters.note_restored(match.holder->stage, *match.saved);
  if (!resume.kept.empty()) job_.counters.note_resume({.checkpoint = info_.resumed, .taken_at = store_.latest().clock});
  forget_withdrawn_flags();
  job_.scheduler.start(store_.latest().id + 1, std::move(restored.stages), job_.lanes.statuses());
}

/// One start without a flag lets it have its effect again, even if that run fails before its first checkpoint.
void Checkpointer::forget_withdrawn_flags() {
  const auto keep_given = [](std::vector<std::string>& spent, const std::vector<std::string>& given) {
    return std::erase_if(spent, [&given](const std::string& value) { return std::ranges::count(given, value) == 0; });
  };
  if (store_.latest().renames.empty() && store_.latest().drops.empty()) return;
  checkpoint::Manifest manifest = store_.latest();
  const std::size_t withdrawn = keep_given(manifest.renames, spec_.options().rename_state) +
                                keep_given(manifest.drops, spec_.options().drop_state);
  if (withdrawn == 0) return;
  ++manifest.id;
  store_.commit(std::move(manifest));
}

checkpoint::Manifest Checkpointer::next_manifest(Status status) {
  const checkpoint::Manifest& latest = store_.latest();
  checkpoint::Manifest manifest{.id = latest.id + 1,
                                .job_id = latest.job_id,
                                .generation = latest.generation,
                                .status = status,
                                .clock = clock_.processing_time(),
                                .renames = spec_.options().rename_state,
                                .drops = spec_.options().drop_state};
  if (status == Status::kDrained) ++manifest.generation;
  if (status == Status::kFinished) {
    manifest.generation = 0;
    manifest.clock.reset();
  }
  return manifest;
}

void Checkpointer::begin() { job_.counters.begin_checkpoint(); }

LaneStatuses Checkpointer::capture(const PausedJob& paused) {
  captured_status_ = paused.is_draining ? Status::kDraining : Status::kRunning;
  capture_.emplace(job_, holders_, paused, file_);
  job_.counters.end_pause();
  return job_.lanes.statuses();
}

void Checkpointer::commit() {
  if (!capture_) throw std::logic_error("a checkpoint must be captured before it is committed");
  const std::vector<CapturedState> captured = std::move(*capture_).finish();
  capture_.reset();
  writer_.write(captured, next_manifest(captured_status_));
}

void Checkpointer::finish() {
  job_.counters.begin_checkpoint();
  const std::optional<PausedJob> complete = job_.scheduler.paused();
  std::vector<CapturedState> kept;
  if (complete && complete->is_draining) kept = capture_after_drain(*complete);
  const bool has_positions = std::ranges::any_of(kept, [](const CapturedState& each) {
    return each.holder->step->is_unbounded_source() && !each.state.parts.empty();
  });
  if (!has_positions) kept.clear();
  writer_.write(kept, next_manifest(has_positions ? Status::kDrained : Status::kFinished));
}

/// The next run starts with new watermarks, and collects its own results.
std::vector<CapturedState> Checkpointer::capture_after_drain(const PausedJob& complete) {
  Capture capture(job_, holders_, complete, file_);
  capture.write_snapshots(file_);
  std::vector<CapturedState> captured = std::move(capture).finish();
  for (CapturedState& each : captured) {
    if (each.holder->step->is_collected()) each.state = {};
    each.step.watermark.reset();
    each.step.output_watermark.reset();
  }
  return captured;
}

}  // namespace millrace::engine
