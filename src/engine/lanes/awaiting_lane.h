#pragma once

#include <cstddef>
#include <deque>
#include <map>
#include <optional>
#include <set>
#include <vector>

#include "engine/lanes/lane.h"
#include "engine/lanes/queued_batch.h"
#include "engine/lanes/view_lane.h"

namespace millrace::engine {

/// Keeps a step's main input, and holds the watermark for it, until its unbounded side inputs are ready for its window.
///
/// Each window has a line of its own, so that one whose side inputs are ready does not wait for another. Where a later
/// step would see that as a change of order, all windows share one line.
class AwaitingLane final : public Lane {
 public:
  AwaitingLane(const graph::Collection& input, std::vector<const ViewLane*> views, bool has_one_line)
      : input_(input), views_(std::move(views)), has_one_line_(has_one_line) {}

  void absorb(stage::Batch& batch, LaneHost& host) override;
  void fire(LaneHost& host) override;
  void spill(SpillWriter& file) override;
  LaneStatus status() const override;
  void begin_snapshot(StateSnapshot& into, SpillWriter& file) override;
  void write_snapshot(SpillWriter& file) override;

 private:
  struct Waiting {
    QueuedBatch queued;
    std::set<Window> windows;
    Timestamp earliest;
    bool can_spill;

    /// Its place in `unsaved_`, while the present snapshot has yet to write it.
    std::optional<std::size_t> unsaved_place{};
  };

  /// A part of the present snapshot, and the batch that is to fill it. The batch is null once it has.
  struct Unsaved {
    std::size_t part;
    Waiting* waiting;
  };

  bool is_ready(const std::set<Window>& windows) const;
  bool is_expired(const Window& window, const LaneHost& host) const;
  void pass_or_keep(stage::Batch batch, std::set<Window> windows, LaneHost& host);
  void save(Waiting& waiting, SpillWriter& file);

  const graph::Collection& input_;
  std::vector<const ViewLane*> views_;
  bool has_one_line_;
  std::map<Window, std::deque<Waiting>> lines_;  // No line is empty.
  std::multiset<Timestamp> holds_;
  std::size_t bytes_ = 0;
  std::size_t pinned_bytes_ = 0;
  bool has_more_ready_ = false;

  // A batch is saved before it leaves its line, and a deque never moves the others, so these pointers stay valid.
  StateSnapshot* snapshot_ = nullptr;
  std::vector<Unsaved> unsaved_;
};

}  // namespace millrace::engine
