#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "state/run_merge.h"

namespace millrace::state {

/// Says which runs of a stack are merged, and how.
struct CompactionPolicy {
  MergeRule rule{};

  /// If this is set, that many runs are merged once they have been merged equally often, which rewrites the data as
  /// seldom as can be. Otherwise runs are merged by size, and the oldest stays larger than all the rest, so that
  /// records which are hidden or could be combined take less room than the others.
  std::size_t fan_in = 0;
};

/// Runs from the oldest to the newest, which compaction keeps few. A merge goes on in slices, and its inputs stay in
/// the stack until it is done, so the stack can be read, saved and added to between any two.
class RunStack {
 public:
  bool empty() const { return runs_.empty(); }
  std::vector<Extent> extents() const;

  /// Returns the size of the indexes and of the merge in progress, which cannot spill.
  std::size_t memory_bytes() const { return memory_bytes_; }

  void set_policy(const CompactionPolicy& policy);
  bool wants_compaction() const { return is_compacting() || next_merge_.count != 0; }

  /// Spends `slice` on the stacks of one lane. Only one merge is in progress among them, which bounds its buffers.
  static void compact(std::span<RunStack* const> stacks, Slice& slice, SpillWriter& file);

  /// Compacts only while so many runs await a merge in some stack that reads and manifests suffer, and returns whether
  /// that is over. An owner calls this wherever it adds runs, in case it is never given time to compact.
  static bool catch_up(std::span<RunStack* const> stacks, Slice& slice, SpillWriter& file);

  /// Obliges the stack to one merge before the present snapshot counts as whole, if it is far behind, or if its runs
  /// would waste much room in the next checkpoint. A job that is stopped soon after each start has no other time for
  /// that.
  void owe_merge_if_behind() { owes_merge_ = is_far_behind_ || wastes_room_; }

  /// Makes those merges, and returns whether they are done. Runs that have been added since oblige no stack, or a busy
  /// job would never finish its snapshot.
  static bool make_owed_merges(std::span<RunStack* const> stacks, Slice& slice, SpillWriter& file);

 protected:
  struct Run {
    Extent extent{};
    RunIndex index{};              ///< It is empty unless the rule keeps the newest record.
    Timestamp earliest = kNoTime;  ///< In a stack that is consumed by time, this is the time of the first record.

    /// The policy goes by this, so that consuming the start of a run never causes the rest to be written again.
    std::uint64_t written_bytes = 0;
    std::size_t tier = 0;  ///< How often the data has been merged.
    bool is_being_merged = false;
  };

  RunStack(const CompactionPolicy& policy, std::size_t page_bytes) : policy_(policy), page_bytes_(page_bytes) {}

  std::vector<Run>& runs() { return runs_; }
  const std::vector<Run>& runs() const { return runs_; }
  std::size_t page_bytes() const { return page_bytes_; }

  void push(Run run);

  /// Must follow any change to `runs()`. It removes those that have become empty.
  void update();

  /// Empties a run, and leaves its disk space for compaction to give back if that would take long.
  void discard(Run& run);

 private:
  struct Range {
    std::size_t first = 0;
    std::size_t count = 0;
  };

  static RunStack& most_urgent(std::span<RunStack* const> stacks);
  bool is_compacting() const { return merge_ != nullptr || !discarded_.empty(); }
  Range choose_by_tier(std::size_t fan_in) const;
  double newer_share_of_oldest() const;
  Range choose_by_size() const;
  void compact_some(Slice& slice, SpillWriter& file);
  void start_merge();
  void finish_merge();

  CompactionPolicy policy_;
  std::size_t page_bytes_;
  std::vector<Run> runs_;
  std::unique_ptr<RunMerge> merge_;
  std::vector<Extent> discarded_;
  bool owes_merge_ = false;

  // `update` keeps these, since a lane is asked for them after each task.
  Range next_merge_;
  bool is_far_behind_ = false;
  bool wastes_room_ = false;
  std::size_t memory_bytes_ = 0;
};

}  // namespace millrace::state
