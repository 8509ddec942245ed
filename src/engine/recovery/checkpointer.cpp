#include "engine/recovery/checkpointer.h"

#include <fmt/format.h>

#include <algorithm>
#include <stdexcept>
#include <string>
#include <utility>

#include "checkpoint/savepoint.h"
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

void refuse_folder_of_flink(const std::string& folder) {
  if (file_system_for(folder)->list(folder + "/deployments/").empty()) return;
  throw std::runtime_error(fmt::format(
      "{} has the state of a job on Flink, which the embedded engine cannot take up. Give --runner=flink, or another "
      "folder",
      folder));
}

checkpoint::Store open_store(const JobSpec& spec, bool takes_over) {
  // Nothing can start from a batch job's earlier checkpoints.
  return {spec.options().checkpoint_dir, takes_over, spec.plan().streaming ? spec.options().keep_checkpoints : 1};
}

}  // namespace

Checkpointer::Checkpointer(const RestoredParts& job, JobClock& clock, JobLeases& leases, CheckpointInfo& info)
    : job_(job),
      spec_(job.spec),
      clock_(clock),
      info_(info),
      holders_(catalog_state(spec_.graph(), spec_.plan(), spec_.options())),
      store_(before_start(job, [&] { return open_store(spec_, !leases.empty()); })),
      writer_(spec_, store_, job.counters, job.interruptions, leases),
      file_(spec_.options().temp_location) {
  before_start(job, [this] { plan(); });
  if (!leases.empty()) before_start(job, [this] { store_.shut_out_former_owner(); });
  const checkpoint::Manifest& resumed = start_ ? start_->manifest : store_.latest();
  if (resumed.status == Status::kDraining && spec_.plan().streaming) {
    log(LogLevel::kWarning, "the job was draining, so it finishes that and ends; run it again to go on");
    job.scheduler.resume_drain();
    info.is_last_turn = true;
  }
}

void Checkpointer::plan() {
  if (store_.latest().history.captured_as == 0) refuse_folder_of_flink(spec_.options().checkpoint_dir);
  start_ = find_starting_point(spec_, store_.latest());
  if (!start_ && store_.latest().steps.empty()) return;
  const ReadableCheckpoint saved = start_ ? ReadableCheckpoint{start_->manifest, start_->folder}
                                          : ReadableCheckpoint{store_.latest(), store_.list_data_files()};
  resume_ = plan_resume(match_state(saved, holders_, spec_.plan(), job_.input_files, spec_.options()), holders_,
                        spec_.graph(), spec_.plan());
  for (const std::string& warning : resume_.warnings) log(LogLevel::kWarning, warning);
}

/// Makes the starting point the folder's latest checkpoint. That comes before any step or handler runs, so that a kill
/// leaves the job either wholly where it was or wholly there.
void Checkpointer::adopt(StartingPoint& start) {
  try {
    if (!store_.holds(start.manifest)) {
      checkpoint::copy_blobs(
          start.folder, start.manifest, [this] { return store_.create_data_file(store_.reserve_data_file()); },
          [this] {
            job_.interruptions.store_watchdog().note_progress();
            if (job_.interruptions.should_abandon_restore()) throw Interrupted();
          });
    }
    follow_on(start.manifest, store_.latest(), spec_.graph(), spec_.options());
    store_.commit(start.manifest);
    store_.list_data_files();
  } catch (const std::exception& error) {
    throw PipelineError({.cause = spec_.options().redact(
                             fmt::format("cannot start from {}: {}", spec_.options().start_from, error.what()))});
  }
}

void Checkpointer::describe_run() {
  const checkpoint::Manifest& latest = store_.latest();
  const std::optional<checkpoint::NewRun>& new_run = latest.history.new_run;
  info_.job_id = latest.job_id;
  info_.resumed = new_run ? new_run->resumed : latest.history.captured_as;
  info_.generation = latest.generation;
  info_.run = latest.run();
  info_.has_gone_back = new_run && new_run->goes_back;
  if (latest.clock) clock_.raise_processing_time(*latest.clock);
}

void Checkpointer::report_resume(const ResumePlan& resume) {
  if (resume.kept.empty()) return;
  for (const StateMatch& match : resume.kept) job_.counters.note_restored(match.holder->stage, *match.saved);
  const checkpoint::Manifest& latest = store_.latest();
  runner::ResumeRecord record{.checkpoint = latest.history.captured_as, .taken_at = latest.clock};
  if (latest.history.new_run && latest.history.start_flags) record.origin = latest.history.start_flags->start_from;
  log(LogLevel::kInfo, fmt::format("resuming from checkpoint {}", record.checkpoint));
  job_.counters.note_resume(std::move(record));
}

void Checkpointer::resume_job() {
  const StoreWatchdog::Watch watch(job_.interruptions.store_watchdog());
  const ResumePlan resume = std::exchange(resume_, {});
  if (start_) adopt(*start_);
  describe_run();
  if (resume.starts_afresh) {
    // The resume handlers remove the sinks' pending files, so first no checkpoint may refer to those.
    store_.commit(next_manifest(Status::kRunning));
    info_.resumed = 0;
  }
  Restored restored = restore_state(job_, store_.reader(), resume.kept, store_.latest().status == Status::kDraining);
  writer_.set_saved(std::move(restored.saved));
  for (const auto& handler : spec_.graph().resume_handlers) handler(info_);
  fire_impulses(job_, resume.kept);
  report_resume(resume);
  start_.reset();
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
  manifest.history = {.captured_as = manifest.id,
                      .runs_added = latest.history.runs_added,
                      .first_job = latest.history.first_job,
                      .awaits_publishing = std::exchange(awaits_publishing_, false)};
  if (!spec_.options().start_from.empty()) manifest.history.start_flags = latest.history.start_flags;
  if (status == Status::kDrained) ++manifest.generation;
  if (status == Status::kFinished) {
    manifest.generation = 0;
    manifest.history.runs_added = 0;
    manifest.clock.reset();
  }
  return manifest;
}

void Checkpointer::begin() { job_.counters.begin_checkpoint(); }

LaneStatuses Checkpointer::capture(const PausedJob& paused) {
  captured_status_ = paused.is_draining ? Status::kDraining : Status::kRunning;
  awaits_publishing_ = std::ranges::any_of(holders_, [this](const StateHolder& holder) {
    return holder.step->traits().completes_output && job_.queues[holder.stage].rows() != 0;
  });
  capture_.emplace(job_, holders_, paused, file_);
  job_.counters.end_pause();
  return job_.lanes.statuses();
}

std::uint64_t Checkpointer::commit(std::set<std::uint64_t> pinned) {
  if (!capture_) throw std::logic_error("a checkpoint must be captured before it is committed");
  const std::vector<CapturedState> captured = std::move(*capture_).finish();
  capture_.reset();
  store_.set_pinned(std::move(pinned));
  writer_.write(captured, next_manifest(captured_status_));
  return store_.latest().id;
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
