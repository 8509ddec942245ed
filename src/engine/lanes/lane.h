#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <limits>
#include <span>
#include <vector>

#include "checkpoint/manifest.h"
#include "fs/spill_file.h"
#include "millrace/stage/keyed.h"

namespace millrace::engine {

/// Stands for the restriction or keyed lane that elements came from. In a stream, those of one origin stay in order.
using Origin = std::uint64_t;

/// A checkpoint does not record origins, so all that is restored from it has this one.
inline constexpr Origin kRestoredOrigin = 0;

/// What a lane works with, during one task.
class LaneHost {
 public:
  virtual ~LaneHost() = default;

  /// Where the stage's steps take input. Each of these starts a bundle if none is open.
  virtual stage::Outlet& input() = 0;
  virtual stage::Operator& first_operator() = 0;
  stage::KeyedOperator& keyed_operator() { return static_cast<stage::KeyedOperator&>(first_operator()); }

  /// Returns a way for any thread to have the stage's only lane fired.
  virtual std::function<void()> waker() const { return nullptr; }

  /// The keys of the rows of the next batch for the keyed operator.
  virtual void set_keys(std::span<const stage::KeyState> keys) = 0;

  virtual Timestamp lane_watermark() const = 0;
  virtual void set_lane_watermark(Timestamp watermark) = 0;
  virtual Timestamp now() const = 0;

  /// For a view, the watermark that all its readers have reached.
  virtual Timestamp readers_watermark() const = 0;

  /// That of the batch being absorbed, and of what is emitted, unless the lane sets another.
  virtual Origin origin() const { return kRestoredOrigin; }
  virtual void set_origin(Origin) {}

  /// The most keys that one call of `fire` should emit or wake. It is small while the steps are slow or have yet to be
  /// timed, since a checkpoint must wait for the call. The lane says how many it has fired.
  virtual std::size_t firing_limit() const { return std::numeric_limits<std::size_t>::max(); }
  virtual void count_fired(std::size_t) {}

  virtual void drop_late(std::size_t count) = 0;
  virtual SpillWriter& file() = 0;
};

struct LaneStatus {
  std::size_t bytes = 0;         ///< That spilling can free.
  std::size_t pinned_bytes = 0;  ///< That it cannot.
  stage::Schedule schedule{};
  bool has_ready_output = false;  ///< `fire` has something to do, whatever the time.
  bool is_snapshotting = false;   ///< The snapshot that has been begun is not yet whole.
  bool wants_compaction = false;  ///< `compact` has something to do.
  bool is_full = false;           ///< See `Lane::is_full`.
};

/// A stage's state at a checkpoint, all of it on local disk.
struct StateSnapshot {
  struct Part {
    std::uint32_t key_group;
    Extent data;
    checkpoint::PartKind kind = checkpoint::PartKind::kRecords;

    /// For a batch that was in a keyed stage's queue, the watermark that had come before it.
    std::optional<Timestamp> watermark{};
  };

  std::vector<Part> parts{};
  std::vector<checkpoint::Hold> holds{};
};

/// The state between one of a stage's queues and its steps. One thread at a time.
class Lane {
 public:
  virtual ~Lane() = default;

  /// May move from `batch`.
  virtual void absorb(stage::Batch& batch, LaneHost& host) = 0;

  /// Whether its input must wait in the queue until it has fired.
  virtual bool is_full() const { return false; }

  /// Does some of what is due, so that other work can come in between.
  virtual void fire(LaneHost& host) = 0;

  /// Works towards freeing half of `status().bytes`, for a few milliseconds at most. One call may free nothing yet,
  /// but repeated calls free all.
  virtual void spill(SpillWriter& file) = 0;

  virtual LaneStatus status() const = 0;

  /// Fixes the present state as that of a checkpoint. The whole job is paused, so long work is left to
  /// `write_snapshot`. Every other call may follow, and changes nothing of the snapshot. `into` lives until it is
  /// whole.
  virtual void begin_snapshot(StateSnapshot& into, SpillWriter& file) = 0;

  // Each of these does about half a millisecond of work, since the lane's elements wait meanwhile. The next call may
  // come from another thread, with another file.
  virtual void write_snapshot(SpillWriter&) {}
  virtual void compact(SpillWriter&) {}
};

/// A lane that owns a range of key groups. Any other lane's snapshot is batches, which are queued again to restore it.
class KeyGroupLane : public Lane {
 public:
  /// A key group's runs come oldest first.
  virtual void restore(const StateSnapshot::Part& part, const stage::Evolutions& evolutions, SpillWriter& file) = 0;
  virtual void restore(const checkpoint::Hold&) {}

  /// Must follow the last part. Different lanes may be restored by different threads at once.
  virtual void finish_restore(const stage::Evolutions&, SpillWriter&) {}
};

}  // namespace millrace::engine
