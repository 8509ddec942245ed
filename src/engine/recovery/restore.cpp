#include "engine/recovery/restore.h"

#include <algorithm>
#include <deque>
#include <iterator>
#include <stdexcept>
#include <utility>

#include "engine/lanes/exchange.h"
#include "engine/plan/lineage.h"
#include "engine/recovery/download.h"
#include "engine/recovery/parallel_tasks.h"
#include "engine/recovery/restore_watermarks.h"
#include "state/batch_codec.h"

namespace millrace::engine {
namespace {

using checkpoint::Role;

/// Runs `restore`, and puts a failure in the name of the step whose state it is.
template <class Restore>
void restore_state_of(const StateMatch& match, const Restore& restore) {
  try {
    restore();
  } catch (...) {
    throw match.holder->step->error("cannot resume: " + detail::current_exception_message());
  }
}

/// What a checkpoint has for one lane of a keyed stage.
struct SavedLane {
  const StateMatch* match;
  KeyGroupLane* lane;
  std::vector<const checkpoint::Part*> parts{};
  std::vector<checkpoint::Hold> holds{};
};

/// What a view's lane works with while it is rebuilt, before the job has started.
class RebuildingHost final : public LaneHost {
 public:
  RebuildingHost(Timestamp watermark, SpillWriter& file) : watermark_(watermark), file_(file) {}

  Timestamp lane_watermark() const override { return watermark_; }
  void set_lane_watermark(Timestamp) override {}
  Timestamp now() const override { return kMinTimestamp; }
  Timestamp readers_watermark() const override { return kMinTimestamp; }
  SpillWriter& file() override { return file_; }

  // A view runs no steps, and finds nothing late before its first firing.
  stage::Outlet& input() override { refuse(); }
  stage::Operator& first_operator() override { refuse(); }
  void set_keys(std::span<const stage::KeyState>) override { refuse(); }
  void drop_late(std::size_t) override { refuse(); }

 private:
  [[noreturn]] static void refuse() { throw std::logic_error("a view that is being rebuilt can only take in batches"); }

  Timestamp watermark_;
  SpillWriter& file_;
};

class Restorer {
 public:
  Restorer(const RestoredParts& job, bool was_draining, Restored& restored)
      : job_(job),
        spec_(job.spec),
        was_draining_(was_draining),
        restored_(restored),
        file_(spec_.options().temp_location) {}

  void restore(const checkpoint::FolderReader& folder, const std::vector<StateMatch>& matches) {
    download(folder, matches);
    restore_lanes(matches);
    for (const StateMatch& match : matches) {
      if (match.saved->role != Role::kQueued && match.saved->role != Role::kWaiting) continue;
      const bool is_unbounded_view = !spec_.stage(match.holder->stage).readers.empty();
      if (is_unbounded_view) {
        restore_state_of(match, [&] { rebuild_view(match); });
      } else {
        restore_state_of(match, [&] { restore_batches(match); });
      }
    }
  }

 private:
  /// Any thread may call it. It throws if the restore is no longer wanted, or has failed on another thread.
  void note_progress() const {
    job_.interruptions.store_watchdog().note_progress();
    if (InterruptScope::token().stop_requested() || job_.interruptions.should_abandon_restore()) throw Interrupted();
  }

  void download(const checkpoint::FolderReader& folder, const std::vector<StateMatch>& matches) {
    std::vector<checkpoint::Blob> blobs;
    for (const StateMatch& match : matches) {
      if (match.saved->role == Role::kImpulse) continue;
      std::ranges::transform(match.saved->parts, std::back_inserter(blobs), &checkpoint::Part::blob);
    }
    try {
      copies_ = download_blobs(folder, std::move(blobs), spec_, [this] { note_progress(); });
    } catch (const std::exception& error) {
      throw PipelineError({.cause = "cannot resume: " + spec_.options().redact(error.what())});
    }
    for (const auto& [blob, copy] : copies_) restored_.saved.add(copy, blob);
  }

  void restore_lanes(const std::vector<StateMatch>& matches) {
    std::vector<SavedLane> lanes;
    std::uint64_t bytes = 0;
    for (const StateMatch& match : matches) {
      if (match.saved->role != Role::kKeyed) continue;
      const StageId id = match.holder->stage;
      const std::size_t first = lanes.size();
      for (std::size_t index = 0; index < job_.lanes.of(id).size(); ++index)
        lanes.push_back({&match, &job_.lanes.key_group_lane(id, index)});
      for (const checkpoint::Part& part : match.saved->parts) {
        lanes[first + job_.lanes.index_of(id, part.key_group)].parts.push_back(&part);
        bytes += part.blob.live_bytes();
      }
      for (const checkpoint::Hold& hold : match.saved->holds)
        lanes[first + job_.lanes.index_of(id, hold.key_group)].holds.push_back(hold);
    }

    const std::size_t threads = bytes < kSmallCheckpointBytes ? 1 : spec_.budget().workers;
    std::deque<SpillWriter> files;
    while (files.size() < threads) files.emplace_back(spec_.options().temp_location);
    run_in_parallel(lanes.size(), threads, [&](std::size_t lane, std::size_t thread) {
      restore_state_of(*lanes[lane].match, [&] { restore_lane(lanes[lane], files[thread]); });
    });
  }

  void restore_lane(const SavedLane& saved, SpillWriter& file) const {
    const stage::Evolutions& evolutions = saved.match->evolutions;
    for (const checkpoint::Part* part : saved.parts) {
      note_progress();
      saved.lane->restore({part->key_group, copies_.at(part->blob), part->kind}, evolutions, file);
    }
    for (const checkpoint::Hold& hold : saved.holds) saved.lane->restore(hold);
    saved.lane->finish_restore(evolutions, file);
  }

  stage::Batch load_batch(const StateMatch& match, const checkpoint::Part& part) const {
    note_progress();
    const auto evolution = match.evolutions.find(StateHolder::kElements);
    return state::load_batch(copies_.at(part.blob), *spec_.stage(match.holder->stage).queued_type,
                             evolution == match.evolutions.end() ? nullptr : &evolution->second);
  }

  /// The steps that read an unbounded view do not wait for it themselves, and their saved queues and timers are for
  /// windows that were ready. So it must be as far as it was before any step runs.
  void rebuild_view(const StateMatch& match) {
    const StageId id = match.holder->stage;
    Lane& view = *job_.lanes.of(id).front();
    RebuildingHost host(restored_.stages[id].announced, file_);
    for (const checkpoint::Part& part : match.saved->parts) {
      stage::Batch batch = load_batch(match, part);
      view.absorb(batch, host);
    }
    do {
      note_progress();
      view.fire(host);
    } while (view.status().has_ready_output);
  }

  void restore_batches(const StateMatch& match) {
    const StageId id = match.holder->stage;
    const PlannedStage& stage = spec_.stage(id);
    const bool is_unchanged = !match.evolutions.contains(StateHolder::kElements);

    // A lane may now have the key groups of several. The watermarks in each of those never fell, so sorting by them
    // keeps each key's order.
    std::vector<checkpoint::Part> parts = match.saved->parts;
    std::ranges::stable_sort(parts, {}, &checkpoint::Part::watermark);
    for (const checkpoint::Part& part : parts) {
      const Timestamp watermark = part.watermark.value_or(restored_.stages[id].received);
      stage::Batch batch = load_batch(match, part);
      refuse_changed_files(id, batch);
      if (!stage.is_keyed()) {
        enqueue(id, 0, std::move(batch), kMinTimestamp, is_unchanged ? copies_.at(part.blob) : Extent{});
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
    if (was_draining_ && spec_.stage(id).is_unbounded_source) {
      restored_.stages[id].retired.push_back(std::move(queued));
      return;
    }
    if (spec_.stage(id).root != Root::kSplittable) {
      queued.store(file_);
      queued.batch.reset();
    }
    job_.queues[id].push_back_held(lane, std::move(queued));
  }

  const RestoredParts& job_;
  const JobSpec& spec_;
  bool was_draining_;
  Restored& restored_;
  LocalCopies copies_;
  SpillWriter file_;
};

}  // namespace

Restored restore_state(const RestoredParts& job, const checkpoint::FolderReader& folder,
                       const std::vector<StateMatch>& matches, bool was_draining) {
  for (const StateMatch& match : matches) {
    if (match.files) job.input_files.start_list(match.holder->stage, *match.files);
  }
  Restored restored{.saved = {}, .stages = restore_watermarks(job.spec, matches, job.joining_sources)};
  Restorer(job, was_draining, restored).restore(folder, matches);
  for (const StateMatch& match : matches) {
    if (match.saved->role == Role::kImpulse && !match.files && !job.spec.plan().streaming)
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
