#include "engine/recovery/restore.h"

#include <algorithm>
#include <utility>

#include "engine/lanes/exchange.h"
#include "engine/plan/lineage.h"
#include "engine/recovery/restore_watermarks.h"
#include "state/batch_codec.h"

namespace millrace::engine {
namespace {

class Restorer {
 public:
  Restorer(const RestoredParts& job, checkpoint::Store& store, bool was_draining, Restored& restored)
      : job_(job),
        spec_(job.spec),
        store_(store),
        was_draining_(was_draining),
        restored_(restored),
        file_(spec_.options().temp_location) {}

  void restore(const StateMatch& match) {
    if (match.saved->role == checkpoint::Role::kKeyed) return restore_runs(match);
    if (match.saved->role != checkpoint::Role::kImpulse) restore_batches(match);
  }

 private:
  Extent download(const checkpoint::Blob& blob) {
    Interruptions& interruptions = job_.interruptions;
    store_.read(blob, [&](std::string_view piece) {
      interruptions.store_watchdog().note_progress();
      if (interruptions.aborted().stop_requested() || interruptions.should_abandon_restore()) throw Interrupted();
      file_.append(piece);
    });
    Extent extent = file_.finish();
    restored_.saved.emplace(extent, blob);
    return extent;
  }

  void restore_runs(const StateMatch& match) {
    const StageId id = match.holder->stage;
    const auto owner_of = [&](std::size_t key_group) -> KeyGroupLane& {
      return job_.lanes.key_group_lane(id, job_.lanes.index_of(id, key_group));
    };
    for (const checkpoint::Part& part : match.saved->parts)
      owner_of(part.key_group).restore({part.key_group, download(part.blob), part.kind}, match.evolutions, file_);
    for (const checkpoint::Hold& hold : match.saved->holds) owner_of(hold.key_group).restore(hold);
    for (std::size_t lane = 0; lane < job_.lanes.of(id).size(); ++lane)
      job_.lanes.key_group_lane(id, lane).finish_restore(match.evolutions, file_);
  }

  void restore_batches(const StateMatch& match) {
    const StageId id = match.holder->stage;
    const PlannedStage& stage = spec_.stage(id);
    const auto evolution = match.evolutions.find(StateHolder::kElements);
    const bool is_unchanged = evolution == match.evolutions.end();

    // A lane may now have the key groups of several. The watermarks in each of those never fell, so sorting by them
    // keeps each key's order.
    std::vector<checkpoint::Part> parts = match.saved->parts;
    std::ranges::stable_sort(parts, {}, &checkpoint::Part::watermark);
    for (const checkpoint::Part& part : parts) {
      const Timestamp watermark = part.watermark.value_or(restored_.stages[id].received);
      const Extent stored = download(part.blob);
      stage::Batch batch = state::load_batch(stored, *stage.queued_type, is_unchanged ? nullptr : &evolution->second);
      refuse_changed_files(id, batch);
      if (!stage.is_keyed()) {
        enqueue(id, 0, std::move(batch), kMinTimestamp, is_unchanged ? stored : Extent{});
        continue;
      }
      Exchange exchange(
          keys_of(spec_.graph(), stage), *stage.queued_type, spec_.budget(),
          [&](std::size_t lane, stage::Batch&& share) { enqueue(id, lane, std::move(share), watermark, {}); });
      exchange.add(batch);
      exchange.flush();
    }
  }

  void refuse_changed_files(StageId id, stage::Batch& restrictions) {
    const PlannedStage& stage = spec_.plan().stages[id];
    const std::optional<std::string> change = job_.input_files.find_change(stage, restrictions);
    if (!change) return;
    const StageId impulse = *impulses_of(spec_.graph(), spec_.plan(), id).begin();
    throw std::runtime_error(refuse_changed_input(
        *change, spec_.graph().steps[spec_.plan().stages[impulse].head].stored_name, spec_.plan()));
  }

  /// The batch waits on disk, unless it is restrictions, which are dealt out one by one.
  void enqueue(StageId id, std::size_t lane, stage::Batch&& batch, Timestamp watermark, Extent stored) {
    job_.counters.note_restrictions(id, batch.values);
    QueuedBatch queued = QueuedBatch::of(std::move(batch));
    queued.stored = std::move(stored);
    queued.watermark = watermark;
    // The drain may have closed every window, so what a source would read now must wait for the next run.
    if (was_draining_ && spec_.stage(id).is_unbounded_source)
      return restored_.stages[id].retired.push_back(std::move(queued));
    if (spec_.stage(id).root != Root::kSplittable) {
      queued.store(file_);
      queued.batch.reset();
    }
    job_.queues[id].push_back_held(lane, std::move(queued));
  }

  const RestoredParts& job_;
  const JobSpec& spec_;
  checkpoint::Store& store_;
  bool was_draining_;
  Restored& restored_;
  SpillWriter file_;
};

}  // namespace

Restored restore_state(const RestoredParts& job, checkpoint::Store& store, const std::vector<StateMatch>& matches,
                       bool was_draining) {
  for (const StateMatch& match : matches) {
    if (match.files) job.input_files.start_list(match.holder->stage, *match.files);
  }
  Restored restored{.saved = {}, .stages = restore_watermarks(job.spec, matches, job.joining_sources)};
  Restorer restorer(job, store, was_draining, restored);
  for (const StateMatch& match : matches) {
    try {
      restorer.restore(match);
    } catch (...) {
      throw match.holder->step->error("cannot resume: " + detail::current_exception_message());
    }
  }
  for (const StateMatch& match : matches) {
    if (match.saved->role == checkpoint::Role::kImpulse && !match.files && !job.spec.plan().streaming)
      job.input_files.start_list_from_pattern(match.holder->stage);
  }
  return restored;
}

void fire_impulses(const SavedParts& job, const std::vector<StateMatch>& matches) {
  for (StageId id = 0; id < job.spec.plan().stages.size(); ++id) {
    if (!job.spec.head_of(id).is<graph::Impulse>()) continue;
    if (std::ranges::any_of(matches, [id](const StateMatch& match) { return match.holder->stage == id; })) continue;
    job.input_files.start_list(id, {});
    stage::Batch batch(detail::element_type<Bytes>());
    batch.values.reserve(1);
    batch.values.emplace<Bytes>();
    batch.stamps.extend(1, {});
    job.queues[id].push_back_held(0, QueuedBatch::of(std::move(batch)));
  }
}

}  // namespace millrace::engine
