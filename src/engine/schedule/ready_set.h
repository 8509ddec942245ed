#pragma once

#include <cstddef>
#include <cstdint>
#include <list>
#include <optional>
#include <set>
#include <utility>
#include <vector>

#include "engine/plan/plan.h"
#include "engine/schedule/job_clock.h"
#include "engine/schedule/stage_set.h"

namespace millrace::engine {

/// Overrules the choice among the stages that are ready. A simulation uses it to try orders that threads seldom reach.
class TaskChooser {
 public:
  virtual ~TaskChooser() = default;

  /// Returns a number below `alternatives`, or nothing to leave the choice to the scheduler.
  virtual std::optional<std::size_t> choose(std::size_t alternatives) = 0;
};

/// The work that a stage has for a worker.
struct Offer {
  bool has_foreground = false;  ///< It has input to take, or firing that should not wait.
  bool has_deferred = false;    ///< It has firing that gives way to new elements.
  bool has_background = false;  ///< It has a snapshot to write, or runs to merge.

  /// For a bounded source, the size of all that it has found to read.
  double source_size = 0;

  /// When time alone will change the offer.
  SteadyTime deadline = kNever;
};

/// The stages that have work, in the order in which they should get workers.
///
/// The stage furthest downstream comes first, which keeps queues short. A stream's sources always have more, so they
/// come last and take turns. Its bounded stages take turns with them, so that a backfill cannot starve live input.
///
/// A batch job's sources come last too, the smallest first. A join's small side is then complete before its large side
/// is read, and can be broadcast.
class ReadySet {
 public:
  /// `chooser` may be null.
  ReadySet(const Plan& plan, TaskChooser* chooser);

  void update(StageId id, const Offer& offer, SteadyTime now);

  /// Sends a stage that has been given a worker to the back of its line.
  void note_served(StageId id, SteadyTime now);

  bool empty() const {
    return in_order_of_arrival_.empty() && taking_turns_.empty() && deferred_.empty() && background_.empty();
  }
  std::optional<StageId> foreground(SteadyTime now) const;
  /// How long the stage has been ready without getting a worker.
  SteadyDuration time_passed_over(StageId id, SteadyTime now) const {
    return entries_[id].is_in_line ? now - entries_[id].since : SteadyDuration::zero();
  }

  std::optional<StageId> deferred() const { return deferred_.first(); }
  std::optional<StageId> background() const { return background_.first(); }

  SteadyTime next_deadline() const { return deadlines_.empty() ? kNever : deadlines_.begin()->first; }

  /// Forgets a deadline that has passed, and returns its stage.
  std::optional<StageId> take_expired(SteadyTime now);

 private:
  /// Stages in the order in which they became ready. Moving one between lines allocates nothing.
  using Line = std::list<StageId>;

  struct Entry {
    Line::iterator place;
    bool takes_turns = false;
    bool is_batch_source = false;
    double source_size = 0;
    bool is_in_line = false;
    SteadyTime since{};
    SteadyTime deadline = kNever;
  };

  Line& line_of(const Entry& entry) { return entry.takes_turns ? taking_turns_ : in_order_of_arrival_; }
  std::optional<StageId> overruled() const;
  std::optional<StageId> longest_passed_over(SteadyTime now) const;

  bool is_streaming_;
  TaskChooser* chooser_;
  StageOrder priority_;
  std::vector<Entry> entries_;
  StageSet by_priority_{priority_};
  std::set<std::pair<double, StageId>> sources_by_size_;
  Line in_order_of_arrival_;  // It has the stages of both of those.
  Line taking_turns_;
  Line not_ready_;
  StageSet deferred_{priority_};
  StageSet background_{priority_};
  std::set<std::pair<SteadyTime, StageId>> deadlines_;
};

}  // namespace millrace::engine
