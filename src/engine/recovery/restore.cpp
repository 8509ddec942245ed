#include "engine/recovery/restore.h"

#include <algorithm>
#include <utility>

#include "engine/execute/exchange.h"
#include "engine/plan/lineage.h"
#include "engine/recovery/restore_watermarks.h"
#include "state/batch_codec.h"

namespace millrace::engine {
namespace {

class Restorer {
 public:
  Restorer(JobContext& job, checkpoint::Store& store, bool was_draining)
      : job_(job), store_(store), was_draining_(was_draining), file_(job.options().temp_location) {}

  void restore(const StateMatch& match) {
    if (match.saved->role == checkpoint::Role::kKeyed) return restore_runs(match);
    if (match.saved->role != checkpoint::Role::kImpulse) restore_batches(match);
  }

  SavedExtents saved() && { return std::move(saved_); }

 private:
  Extent download(const checkpoint::Blob& blob) {
    store_.read(blob, [this](std::string_view piece) {
      job_.store_watchdog().note_progress();
      if (job_.scheduler().stopped() || job_.should_abandon_restore()) throw Interrupted();
      file_.append(piece);
    });
    Extent extent = file_.finish();
    saved_.emplace(extent, blob);
    return extent;
  }

  void restore_runs(const StateMatch& match) {
    const StageId id = match.holder->stage;
    const auto& lanes = job_.lanes(id);
    const auto owner_of = [&lanes](std::size_t key_group) -> KeyGroupLane& {
      std::size_t lane = 0;
      while (first_key_group(lane + 1, lanes.size()) <= key_group) ++lane;
      return static_cast<KeyGroupLane&>(*lanes.at(lane));
    };
    for (const checkpoint::Part& part : match.saved->parts) {
      owner_of(part.key_group).restore({part.key_group, download(part.blob), part.kind}, match.evolutions, file_);
    }
    for (const checkpoint::Hold& hold : match.saved->holds) owner_of(hold.key_group).restore(hold);
    for (std::size_t lane = 0; lane < lanes.size(); ++lane) {
      job_.scheduler().stage(id).lanes[lane].queue.raise_watermark(match.saved->watermark.value_or(kMinTimestamp));
      job_.scheduler().set_status(id, lane, lanes[lane]->status());
    }
  }

  void restore_batches(const StateMatch& match) {
    const StageId id = match.holder->stage;
    const PlannedStage& stage = job_.plan().stages[id];
    const auto evolution = match.evolutions.find(StateHolder::kElements);
    const bool is_unchanged = evolution == match.evolutions.end();
    for (const checkpoint::Part& part : match.saved->parts) {
      const Extent stored = download(part.blob);
      stage::Batch batch = state::load_batch(stored, *stage.queued_type, is_unchanged ? nullptr : &evolution->second);
      refuse_changed_files(id, batch);
      if (!stage.is_keyed()) {
        enqueue(id, 0, std::move(batch), is_unchanged ? stored : Extent{});
        continue;
      }
      Exchange exchange(keys_of(job_.graph(), stage), *stage.queued_type, job_.budget(),
                        [&](std::size_t lane, stage::Batch&& share) { enqueue(id, lane, std::move(share), {}); });
      exchange.add(batch);
      exchange.flush();
    }
  }

  void refuse_changed_files(StageId id, stage::Batch& restrictions) {
    const PlannedStage& stage = job_.plan().stages[id];
    const std::optional<std::string> change = job_.input_files().find_change(stage, restrictions);
    if (!change) return;
    const StageId impulse = *impulses_of(job_.graph(), job_.plan(), id).begin();
    throw std::runtime_error(
        refuse_changed_input(*change, job_.graph().steps[job_.plan().stages[impulse].head].stored_name, job_.plan()));
  }

  /// On disk, unless it is restrictions, which are dealt out one by one.
  void enqueue(StageId id, std::size_t lane, stage::Batch&& batch, Extent stored) {
    job_.tallies().note_restrictions(id, batch.values);
    QueuedBatch parcel = QueuedBatch::of(std::move(batch));
    parcel.stored = std::move(stored);
    // The drain may have closed every window, so what a source would read now must wait for the next run.
    if (was_draining_ && job_.plan().stages[id].is_unbounded_source)
      return job_.scheduler().stage(id).parked.retire(std::move(parcel));
    if (job_.plan().stages[id].root != Root::kSplittable) {
      parcel.store(file_);
      parcel.batch.reset();
    }
    job_.scheduler().stage(id).lanes[lane].queue.push(std::move(parcel));
  }

  JobContext& job_;
  checkpoint::Store& store_;
  bool was_draining_;
  SpillWriter file_;
  SavedExtents saved_;
};

}  // namespace

SavedExtents restore_state(JobContext& job, checkpoint::Store& store, const std::vector<StateMatch>& matches,
                           bool was_draining) {
  for (const StateMatch& match : matches) {
    if (match.files) job.input_files().start_list(match.holder->stage, *match.files);
  }
  Restorer restorer(job, store, was_draining);
  for (const StateMatch& match : matches) {
    try {
      restorer.restore(match);
    } catch (...) {
      throw match.holder->step->error("cannot resume: " + detail::current_exception_message());
    }
  }
  for (const StateMatch& match : matches) {
    if (match.saved->role == checkpoint::Role::kImpulse && !match.files && !job.plan().streaming)
      job.input_files().start_list_from_pattern(match.holder->stage);
  }
  restore_watermarks(job, matches);
  return std::move(restorer).saved();
}

void fire_impulses(JobContext& job, const std::vector<StateMatch>& matches) {
  for (StageId id = 0; id < job.plan().stages.size(); ++id) {
    if (!job.graph().steps[job.plan().stages[id].head].is<graph::Impulse>()) continue;
    if (std::ranges::any_of(matches, [id](const StateMatch& match) { return match.holder->stage == id; })) continue;
    job.input_files().start_list(id, {});
    stage::Batch batch(detail::element_type<Bytes>());
    batch.values.reserve(1);
    batch.values.emplace<Bytes>();
    batch.stamps.extend(1, {});
    QueuedBatch parcel = QueuedBatch::of(std::move(batch));
    parcel.hold = kMinTimestamp;
    job.scheduler().stage(id).lanes.front().queue.push(std::move(parcel));
  }
}

}  // namespace millrace::engine
